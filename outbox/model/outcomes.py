"""Turns what a Python call raised or returned into the outcome of its attempt."""

import sys
from operator import attrgetter

from outbox.common.durations import parse_retry_after
from outbox.common.redaction import brief, describe_error
from outbox.errors import AwaitingApproval, InProgress, NotApplied, OutcomeUnknown, Rejected
from outbox.model.states import AWAITING_APPROVAL, Ending, Outcome, Wait

APPLIED = Outcome(Ending.APPLIED)
GIVEN_BACK = Outcome(Ending.GIVEN_BACK, sent=False)
SUSPENDED = Outcome(Ending.GIVEN_BACK, sent=False, suspended=True)
WITHHELD = "withheld"  # names an attempt that was not made, in the log and the history


def outcome_of_error(
    error: BaseException,
    not_applied: tuple[type[BaseException], ...] = (),
    rejected: tuple[type[BaseException], ...] = (),
) -> Outcome:
    """Return the outcome of an attempt that raised `error`.

    The outcome is unknown, unless the error is a NotApplied, a Rejected, or of a class listed in
    `not_applied` or `rejected`. If several of its base classes are listed, the most specific one
    decides.
    """
    detail = describe_error(error)
    # A `once` call inside the function may have been applied, whatever classes are listed.
    if isinstance(error, OutcomeUnknown | InProgress):
        wait = Wait(error.effect.seq, error.effect.status.state)
        return Outcome(Ending.UNKNOWN, detail, retry_after=error.retry_after, wait=wait)
    if isinstance(error, AwaitingApproval) and AwaitingApproval not in not_applied:
        return Outcome(Ending.UNKNOWN, detail, wait=Wait(error.effect.seq, AWAITING_APPROVAL))
    for kind in type(error).__mro__:
        if kind is Rejected or kind in rejected:
            return Outcome(Ending.REJECTED, detail)
        if kind is NotApplied or kind in not_applied:
            retry_after = error.retry_after if isinstance(error, NotApplied) else None
            detail = ". ".join([detail, *map(str, getattr(error, "__notes__", ()))])
            return well_formed(Outcome(Ending.NOT_APPLIED, detail, retry_after=retry_after))
    return Outcome(Ending.UNKNOWN, detail, raised=import_name(type(error)))


def name_of(outcome: Outcome, in_doubt: bool) -> str:
    """Return the word for an attempt's outcome in the log and the history: usually its ending.

    The word is "withheld" if the effect is `in_doubt` and the outcome is REJECTED with
    `sent=False`, which is how a destination declines to resend. "Rejected" would mislead there: the
    provider has rejected nothing, and may have applied an earlier attempt.
    """
    is_withheld = in_doubt and outcome.ending is Ending.REJECTED and not outcome.sent
    return WITHHELD if is_withheld else outcome.ending


def import_name(kind: type) -> str:
    """Return the "module:Class" by which the setting `not_applied` can name an exception class.

    Returns "" if the class can't be imported by name, or is not an `Exception`.
    """
    try:
        found = attrgetter(kind.__qualname__)(sys.modules[kind.__module__])
    except (KeyError, AttributeError):  # it was defined in a function, or made at run time
        return ""
    is_listable = found is kind and issubclass(kind, Exception)
    return f"{kind.__module__}:{kind.__qualname__}" if is_listable else ""


def well_formed(outcome: Outcome) -> Outcome:
    """Return a copy of `outcome` in which every field has the type that the store expects.

    Application code may build an `Outcome` from any values. An invalid `ending` becomes unknown.
    """
    try:
        ending = Ending(outcome.ending)
    except ValueError:
        return Outcome(Ending.UNKNOWN, f"{brief(outcome.ending)} is not a member of Ending")
    detail, retry_after = str(outcome.detail or ""), None
    if outcome.retry_after is not None:
        try:
            retry_after = parse_retry_after(outcome.retry_after)
        except ValueError as error:
            detail += f". retry_after was ignored: {error}"
    wait = outcome.wait if isinstance(outcome.wait, Wait) else None
    sent, no_route = bool(outcome.sent), bool(outcome.no_route)
    rest = no_route, str(outcome.raised), bool(outcome.suspended), bool(outcome.cancels)
    return Outcome(ending, detail, outcome.result, retry_after, sent, wait, *rest)
