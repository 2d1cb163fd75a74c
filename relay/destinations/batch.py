"""A batch: the attempts that a destination sends in one call."""

from collections.abc import Callable, Iterable, Sequence

from outbox.model.states import Ending, Outcome
from relay.destinations.attempts import Attempt


class Batch:
    """What `Destination.send_batch` is given: `attempts` to send, and ways to report outcomes.

    No two attempts share an ordering key, so the provider may apply them in any order. The first
    outcome reported for an attempt is final. An attempt that is neither reported nor postponed ends
    as unknown.
    """

    def __init__(
        self,
        attempts: list[Attempt],
        call: Attempt,
        finish: Callable[[list[Attempt], Outcome], None],
        resend: Callable[[list[Attempt]], None],
    ) -> None:
        self.attempts: Sequence[Attempt] = attempts
        self._open = {id(attempt): attempt for attempt in attempts}
        self._call, self._finish, self._resend = call, finish, resend

    @property
    def unreported(self) -> list[Attempt]:
        return list(self._open.values())

    def may_start(self) -> bool:
        """Return whether every unreported attempt may still be sent. See `Attempt.may_start`.

        Call this after any wait, just before sending.
        """
        return all(attempt.may_start() for attempt in self.unreported)

    def restart_timeout(self) -> None:
        """Restart the call's timeout from now, so that a wait for a connection does not count."""
        self._call.restart_timeout()

    def report(self, outcome: Outcome, attempts: Iterable[Attempt] | None = None) -> None:
        """Report `outcome` for `attempts`, or by default for all attempts that have none yet."""
        if ended := self._take(attempts):
            self._finish(ended, outcome)

    def report_each(self, outcomes: Sequence[Outcome]) -> None:
        """Report one outcome for each attempt in `unreported`, in that order.

        If there are too many or too few outcomes, all of those attempts end as unknown.
        """
        attempts = self.unreported
        if len(outcomes) != len(attempts):
            problem = f"{len(outcomes)} outcomes came back for {len(attempts)} effects"
            self.report(Outcome(Ending.UNKNOWN, f"{problem}. Give one for each, in their order."))
        elif outcomes and all(outcome is outcomes[0] for outcome in outcomes):
            self.report(outcomes[0])
        else:
            # Successes go last: they show the circuit breaker that the provider is up.
            pairs = zip(attempts, outcomes, strict=True)
            for attempt, outcome in sorted(pairs, key=_is_applied):
                self.report(outcome, (attempt,))

    def postpone(self, attempts: Iterable[Attempt] | None = None) -> None:
        """Move `attempts`, which were not sent, to a later call. The default is all unreported.

        Use this when they do not fit into this call.
        """
        self._resend(self._take(attempts))

    def split(self) -> None:
        """Divide the unreported attempts into two halves, and have each sent in a call of its own.

        Use this only if the provider applied none of them. When a provider refuses a whole call for
        one bad effect, repeated splitting finds that effect. Once a refused batch has only one
        attempt, report the refusal instead of splitting.
        """
        attempts = self._take(None)
        self._resend(attempts[len(attempts) // 2 :])
        self._resend(attempts[: len(attempts) // 2])

    def _take(self, attempts: Iterable[Attempt] | None) -> list[Attempt]:
        if attempts is None:
            taken, self._open = self.unreported, {}
            return taken
        return [each for each in attempts if self._open.pop(id(each), None) is not None]


def _is_applied(pair: tuple[Attempt, Outcome]) -> bool:
    return getattr(pair[1], "ending", None) is Ending.APPLIED  # a custom type may report anything
