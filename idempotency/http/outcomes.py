"""Records how a request ended, once the middleware has let the application run it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from idempotency.calls.attempts import CallerAttempt
from idempotency.calls.flows import Blocking, Flow
from idempotency.http import frameworks
from idempotency.http.replies import Recording, StoredReply, redirect_path
from idempotency.serialization import results
from outbox.common.redaction import describe_error
from outbox.errors import DatabaseUnavailable
from outbox.model.states import Ending, Outcome

# Seconds that a reply may go on streaming after its client has left, so that it can be saved.
PATIENCE_WITHOUT_CLIENT = 60.0
INCOMPLETE = "the application gave no complete reply"


@dataclass
class AdmittedRequest:
    """A request that may run, because its key is claimed. Call `save` or `fail` when it ends."""

    attempt: CallerAttempt
    recording: Recording
    not_applied: Collection[int]
    after_save: Callable[[], None]

    def save(self, scope: Mapping[str, Any]) -> Flow[None]:
        """Record the request's outcome: applied, not applied or unknown, as its reply shows.

        If the request was applied, its reply is saved as the result. `scope` is the ASGI scope or
        WSGI environ.
        """
        recording, status = self.recording, self.recording.status
        if not status or recording.is_cut_short:
            outcome = Outcome(Ending.UNKNOWN, INCOMPLETE)
        elif status >= 500 and (crash := frameworks.crash_in(self.attempt)):
            outcome = Outcome(Ending.UNKNOWN, describe_error(crash))
        elif status in self.not_applied or self._is_routers_redirect(scope):
            outcome = Outcome(Ending.NOT_APPLIED, f"HTTP {status}")
        else:
            stored = results.to_stored(recording.stored(), StoredReply, self.attempt.effect)
            outcome = Outcome(Ending.APPLIED, result=stored)
        yield Blocking(partial(self._finish, outcome))

    def fail(self, cause: BaseException | str) -> Flow[None]:
        """Record the outcome as unknown, since the application may have done part of its work."""
        detail = cause if isinstance(cause, str) else describe_error(cause)
        yield Blocking(partial(self._finish, Outcome(Ending.UNKNOWN, detail)))

    def _finish(self, outcome: Outcome) -> None:
        try:
            self.attempt.finish(outcome)
        except DatabaseUnavailable as error:  # the client still gets its reply
            effect = self.attempt.effect
            results.log.error("The outcome of %r is not recorded yet. %s", effect, error)
        else:
            self.after_save()

    def _is_routers_redirect(self, scope: Mapping[str, Any]) -> bool:
        """Return whether the router redirected to add or drop a slash, so that no handler ran."""
        status = self.recording.status
        if status not in (301, 307, 308) or not (location := redirect_path(self.recording.headers)):
            return False
        location, path = location.rstrip("/"), self.attempt.effect.payload["path"].rstrip("/")
        if (found := frameworks.found_a_handler(scope)) is None:
            # 307 and 308 ask for the same request again. A 301 could follow real work.
            return status != 301 and location == path
        # Behind a proxy, the framework may have put a prefix before the path.
        return not found and location.endswith(path)
