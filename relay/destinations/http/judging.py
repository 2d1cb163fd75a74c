"""Runs the user's `judge` function, which decides from an HTTP reply how an attempt ended."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from outbox.common.redaction import brief, describe_error
from outbox.errors import NotApplied, Rejected
from outbox.model.effects import ABSENT, Absent, CantTell
from outbox.model.outcomes import outcome_of_error
from outbox.model.states import Ending, Outcome
from relay.destinations.http.bodies import describe_reply, response_body
from relay.destinations.http.transfer import Response

_VERDICTS = (Ending.APPLIED, Ending.NOT_APPLIED, Ending.REJECTED, Ending.UNKNOWN)


@dataclass(frozen=True, slots=True)
class Reply:
    """A provider's HTTP response, as the user's `judge` function sees it.

    `body` is parsed JSON if possible, or else text, or None if the body is empty.
    """

    method: str
    status: int
    headers: Mapping[str, str]  # by lower-case name
    body: Any


class Judge:
    """Calls the user's `judge` function, which reads a response and says how the attempt ended.

    If the function raises an unexpected error or returns no valid verdict, the outcome is unknown.
    """

    def __init__(self, function: Callable[[Reply], object], method: str) -> None:
        self._function, self._method = function, method

    def of_write(self, reply: Response) -> Outcome | None:
        """Ask `judge` about the response to a sent effect, and return the attempt's outcome.

        Return None if `judge` leaves the decision to the HTTP status.
        """
        if not reply.is_whole:
            return Outcome(Ending.UNKNOWN, "`judge` can't read an answer that was cut off")
        try:
            verdict = self._ask(self._method, reply)
        except (NotApplied, Rejected) as error:
            return outcome_of_error(error)
        except Exception as error:
            return Outcome(Ending.UNKNOWN, f"`judge` raised {describe_error(error)}")
        if verdict is None:
            return None
        if isinstance(verdict, str) and verdict in _VERDICTS:
            return Outcome(Ending(verdict))
        fix = 'Return "applied", "not_applied", "rejected", "unknown" or None'
        return Outcome(Ending.UNKNOWN, f"`judge` returned {brief(verdict)}. {fix}")

    def of_read(self, reply: Response) -> Absent | CantTell | None:
        """Ask `judge` about a 200 response to a GET, such as a lookup's.

        Returns None if `judge` accepts the response or has no opinion, so that the caller reads it
        as usual. Returns ABSENT if `judge` says that it means "not found", and otherwise CantTell.
        """
        try:
            verdict = self._ask("GET", reply)
        except Exception as error:
            return CantTell(f"`judge` raised {describe_error(error)}, given a reply to a GET.")
        if verdict is None or verdict is ABSENT:
            return verdict
        if isinstance(verdict, str) and verdict == Ending.APPLIED:
            return None
        said = str(verdict) if isinstance(verdict, str) else verdict
        return CantTell(f"`judge` says {brief(said)} to {describe_reply(reply):.200}.")

    def _ask(self, method: str, reply: Response) -> object:
        return self._function(Reply(method, reply.status, reply.headers, response_body(reply)))
