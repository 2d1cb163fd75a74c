"""How the end of a Python call counts."""

from outbox.errors import InProgress, NotApplied, OutcomeUnknown, Rejected
from outbox.secrets import describe_error
from outbox.states import Ending, Outcome, Wait

APPLIED = Outcome(Ending.APPLIED)


def outcome_of_error(
    error: BaseException,
    not_applied: tuple[type[BaseException], ...] = (),
    rejected: tuple[type[BaseException], ...] = (),
) -> Outcome:
    """Unknown unless declared otherwise. The most specific declared class decides."""
    detail = describe_error(error)
    if isinstance(error, OutcomeUnknown | InProgress):  # no declared base class outranks doubt
        wait = Wait(error.effect.seq, error.effect.standing.state)
        return Outcome(Ending.UNKNOWN, detail, retry_after=error.retry_after, wait=wait)
    for kind in type(error).__mro__:
        if kind is Rejected or kind in rejected:
            return Outcome(Ending.REJECTED, detail)
        if kind is NotApplied or kind in not_applied:
            retry_after = error.retry_after if isinstance(error, NotApplied) else None
            return Outcome(Ending.NOT_APPLIED, detail, retry_after=retry_after)
    return Outcome(Ending.UNKNOWN, detail)
