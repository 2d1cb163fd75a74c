"""The rules for refusing an operator action on an effect, and the message of each refusal."""

from enum import StrEnum
from typing import NamedTuple

from outbox.common.durations import describe_duration
from outbox.model import rules
from outbox.model.states import CLOSED, Contract, EffectStatus, State, StopReason
from outbox.store.admin.actions import Action


class OperatorAction(NamedTuple):
    """What an operator asks to have done to effects, with the options that they gave."""

    action: Action
    actor: str = ""
    reason: str = ""
    result: str | None = None
    force: bool = False  # even if the last attempt may still land, or `on_failed` has run
    again: bool = False  # even if an operator has released the effect before
    contract: Contract | None = None  # the destination's current one, if that is known


class Skip(StrEnum):
    """Why an operator action leaves an effect alone."""

    CHANGED = "changed"
    WRONG_STATE = "wrong_state"
    EXPIRED = "expired"
    STILL_RUNNING = "still_running"
    TOO_EARLY = "too_early"
    RELEASED_BEFORE = "released_before"
    COMPENSATED = "compensated"
    PRUNED = "pruned"
    UNKNOWN = "unknown"  # counted only when a retry finds no failed effects


class Refusal(NamedTuple):
    why: Skip
    message: str
    hint: str = ""  # which command or option to use instead


def find_refusal(
    request: OperatorAction,
    state: State,
    status: EffectStatus,
    context: rules.DecisionContext,
    released: bool,
    compensated: bool,
    pruned: bool,
) -> Refusal | None:
    """Return why an operator's action must not be applied to an effect, or None if it may be.

    `released` says that an operator has already let the effect be sent again once. `compensated`
    says that the handler `on_failed` has run for the effect, or is going to. `pruned` says that the
    effect's content is gone.
    """
    if request.action is Action.CANCEL:
        if state in CLOSED or status.stop is StopReason.CANCELLED:
            message = f"The effect is {state}, and will not be sent again as it is."
            return Refusal(Skip.WRONG_STATE, message)
        return None
    if request.action is Action.RETRY:
        refusal = _against_retrying(state, context)
        if pruned and not refusal:
            message = "Its payload has been pruned. Cancel it, and enqueue under a new key."
            return Refusal(Skip.PRUNED, message)
    else:
        refusal = _against_resolving(state, status, context, request)
    if released and not refusal:
        return Refusal(
            Skip.RELEASED_BEFORE,
            "An operator has released this effect before, and it was attempted again since.",
            f"If you mean the new attempt, add --attempt {status.attempts}.",
        )
    if compensated and not refusal:
        return Refusal(
            Skip.COMPENSATED,
            "The handler on_failed has run for this effect, or is about to. A retry does not undo "
            "what it did, such as a refund, and another failure runs it again.",
            "To send it anyway, add --force (in Python, force=True).",
        )
    return refusal


def _against_retrying(state: State, context: rules.DecisionContext) -> Refusal | None:
    if state is not State.FAILED:
        return Refusal(
            Skip.WRONG_STATE,
            f"The effect is {state}, and only a failed one can be retried.",
            "One in doubt needs `outbox reconcile` or `outbox resolve`.",
        )
    if context.expires_at is not None and context.expires_at <= context.now:
        message = "The effect has expired. Cancel it, and enqueue under a new key."
        return Refusal(Skip.EXPIRED, message)
    return None


def _against_resolving(
    state: State, status: EffectStatus, context: rules.DecisionContext, request: OperatorAction
) -> Refusal | None:
    if state is State.RUNNING:
        message = "An attempt is running. Wait for its outcome, then look again."
        return Refusal(Skip.STILL_RUNNING, message)
    if not status.doubts or (state is State.ABANDONED and request.action is not Action.APPLIED):
        return Refusal(
            Skip.WRONG_STATE,
            f"The effect is {state}, so there is no doubt to resolve.",
            "`outbox show` says why.",
        )
    if request.action is not Action.NOT_APPLIED:
        return None
    if context.claimed or rules.call_lives(status, context.now):
        return Refusal(
            Skip.STILL_RUNNING,
            "The call is still running past its timeout, and could yet apply the effect. "
            "Wait for it, or restart the process that runs it.",
        )
    wait = rules.settled_at(status, request.contract) - context.now
    if wait > 0 and not request.force:
        return Refusal(
            Skip.TOO_EARLY,
            f"The last attempt may still land for another {describe_duration(wait)}.",
            "Check again after that, or add --force.",
        )
    return None
