"""Operators' actions on effects. Each is conditional, and leaves who, why and what before."""

from collections import Counter
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from outbox.common.durations import describe_duration
from outbox.db.sql import Program, Sql, read_clock
from outbox.errors import ActionRefused
from outbox.model import rules
from outbox.model.states import CLOSED, Contract, EffectStatus, State, StopReason
from outbox.store.delivery.changes import Change, LockedEffect, begin_change
from outbox.store.delivery.outcomes import recover_entry
from outbox.store.delivery.reading import Summary

_RELEASED_BEFORE = Sql(
    """SELECT seq FROM {wanted} WHERE (
        SELECT count(*) FROM {events}
        WHERE seq = wanted.seq AND kind IN ('resolved_not_applied', 'retried')
    ) > 0""",
    wanted="seq bigint",
)


class Action(StrEnum):
    """The values are the kinds of event that the actions leave in the history."""

    APPLIED = "resolved_applied"
    NOT_APPLIED = "resolved_not_applied"
    ABANDON = "abandoned"
    CANCEL = "cancelled"
    RETRY = "retried"


class Skip(StrEnum):
    """Why an action leaves an effect alone."""

    CHANGED = "changed"
    WRONG_STATE = "wrong_state"
    EXPIRED = "expired"
    STILL_RUNNING = "still_running"
    TOO_EARLY = "too_early"
    RELEASED_BEFORE = "released_before"
    UNKNOWN = "unknown"  # counted only when a retry finds nothing else


class Refusal(NamedTuple):
    why: Skip
    message: str
    hint: str = ""  # which command or option to use instead


class EffectActionRefused(ActionRefused):
    """Its text ends with a hint for the command line. `fact` is the text without that."""

    def __init__(self, fact: str, hint: str = "") -> None:
        super().__init__(f"{fact} {hint}".rstrip())
        self.fact = fact


class OperatorAction(NamedTuple):
    action: Action
    actor: str = ""
    reason: str = ""
    result: str | None = None
    force: bool = False  # even if the last attempt may still land
    again: bool = False  # even if an operator has released the effect before
    contract: Contract | None = None


class ActionTarget(NamedTuple):
    """An effect as the operator saw it."""

    seq: int
    id: str
    state: State
    attempts: int


def preview(effects: Sequence[Summary], verdict: OperatorAction) -> Program[list[Refusal | None]]:
    """What `act` would say to each of these, as they stand. Takes no lock."""
    released = yield from _released_before([effect.seq for effect in effects], verdict)
    now = yield from read_clock()
    refusals = []
    for effect in effects:
        expiry = effect.expires_at.timestamp() if effect.expires_at else None
        context = rules.DecisionContext(now, verdict.contract, expiry)
        again = effect.seq in released
        refusals.append(_refusal(effect.state, effect.status, context, verdict, again))
    return refusals


def act(destination: str, target: ActionTarget, verdict: OperatorAction) -> Program[None]:
    for refusal in (yield from _act(destination, [target], verdict)):
        raise EffectActionRefused(refusal.message, refusal.hint)


def act_on_many(
    destination: str, targets: Sequence[ActionTarget], verdict: OperatorAction
) -> Program[Counter[Skip]]:
    """Counts those that it left alone."""
    return Counter(refusal.why for refusal in (yield from _act(destination, targets, verdict)))


def _act(
    destination: str, targets: Sequence[ActionTarget], verdict: OperatorAction
) -> Program[list[Refusal]]:
    seqs = [target.seq for target in targets]
    change = yield from begin_change(destination, seqs)
    released = yield from _released_before(seqs, verdict)
    refusals = []
    for target in targets:
        if (entry := change.find(target.seq, target.id)) is None:
            refusals.append(
                Refusal(Skip.CHANGED, "The effect is gone, by its ttl or by a restore.")
            )
        elif refusal := _act_on(change, entry, target, verdict, target.seq in released):
            refusals.append(refusal)
    yield from change.save()
    return refusals


def _act_on(
    change: Change,
    entry: LockedEffect,
    target: ActionTarget,
    verdict: OperatorAction,
    released: bool,
) -> Refusal | None:
    recover_entry(change, entry)
    status, state = entry.status, entry.shown_state
    attempts = status.attempts + (state is State.RUNNING)
    if (state, attempts) != (target.state, target.attempts):
        return Refusal(
            Skip.CHANGED,
            f"The effect is at attempt {attempts} now, and {state}.",
            "Look at it again with `outbox show`.",
        )
    context = change.context(entry, verdict.contract)
    if refusal := _refusal(state, status, context, verdict, released):
        return refusal
    match verdict.action:
        case Action.APPLIED:
            entry.result, status = verdict.result, rules.after_found(status)
        case Action.ABANDON:
            status = rules.after_abandon(status)
        case Action.CANCEL:
            status = rules.after_cancel(status, context)
        case Action.RETRY | Action.NOT_APPLIED:
            status = rules.after_release(status, context)
    change.apply(entry, status, verdict.action, verdict.actor, verdict.reason)
    return None


def _released_before(seqs: Collection[int], verdict: OperatorAction) -> Program[set[int]]:
    """A command that is run twice must not release the attempt that its first run allowed."""
    if verdict.again or verdict.action not in (Action.NOT_APPLIED, Action.RETRY):
        return set()
    return {seq for (seq,) in (yield _RELEASED_BEFORE(wanted=list(seqs)))}


def _refusal(
    state: State,
    status: EffectStatus,
    context: rules.DecisionContext,
    verdict: OperatorAction,
    released: bool,
) -> Refusal | None:
    if verdict.action is Action.CANCEL:
        if state in CLOSED or status.stop is StopReason.CANCELLED:
            message = f"The effect is {state}, and will not be sent again as it is."
            return Refusal(Skip.WRONG_STATE, message)
        return None
    if verdict.action is Action.RETRY:
        refusal = _against_retrying(state, context)
    else:
        refusal = _against_resolving(state, status, context, verdict)
    if released and not refusal:
        return Refusal(
            Skip.RELEASED_BEFORE,
            "An operator has released this effect before, and it was attempted again since.",
            f"If you mean the new attempt, add --attempt {status.attempts}.",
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
    state: State, status: EffectStatus, context: rules.DecisionContext, verdict: OperatorAction
) -> Refusal | None:
    if state is State.RUNNING:
        message = "An attempt is running. Wait for its outcome, then look again."
        return Refusal(Skip.STILL_RUNNING, message)
    if not status.doubts or (state is State.ABANDONED and verdict.action is not Action.APPLIED):
        return Refusal(
            Skip.WRONG_STATE,
            f"The effect is {state}, so there is no doubt to resolve.",
            "`outbox show` says why.",
        )
    if verdict.action is not Action.NOT_APPLIED:
        return None
    if context.claimed or rules.call_lives(status, context.now):
        return Refusal(
            Skip.STILL_RUNNING,
            "The call is still running past its timeout, and could yet apply the effect. "
            "Wait for it, or restart the process that runs it.",
        )
    wait = rules.settled_at(status, verdict.contract) - context.now
    if wait > 0 and not verdict.force:
        return Refusal(
            Skip.TOO_EARLY,
            f"The last attempt may still land for another {describe_duration(wait)}.",
            "Check again after that, or add --force.",
        )
    return None
