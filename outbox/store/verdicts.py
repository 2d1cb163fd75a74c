"""Operators' actions on one effect. Each is conditional, and leaves who, why and what before."""

from enum import StrEnum
from typing import NamedTuple

from outbox import rules
from outbox.durations import describe_duration
from outbox.errors import ActionRefused
from outbox.states import CLOSED, Standing, State, Stop, Terms
from outbox.store.changes import Change, Entry, begin_change
from outbox.store.outcomes import recover_entry
from outbox.store.sql import Program, Sql

_RELEASED_BEFORE = Sql("""SELECT 1 FROM {events}
    WHERE seq = :seq AND kind IN ('resolved_not_applied', 'retried') LIMIT 1""")


class Action(StrEnum):
    """The values are the kinds of event that the actions leave in the history."""

    APPLIED = "resolved_applied"
    NOT_APPLIED = "resolved_not_applied"
    ABANDON = "abandoned"
    CANCEL = "cancelled"
    RETRY = "retried"


class Verdict(NamedTuple):
    action: Action
    actor: str
    reason: str
    attempt: int | None = None  # the attempt that the operator looked at
    result: str | None = None
    force: bool = False
    terms: Terms | None = None


def act(destination: str, seq: int, seen_attempts: int, verdict: Verdict) -> Program[None]:
    change = yield from begin_change(destination, [seq])
    entry = change.entries[seq]
    recover_entry(change, entry)
    attempts = entry.standing.attempts + (entry.shown_state is State.RUNNING)
    if attempts != (seen_attempts if verdict.attempt is None else verdict.attempt):
        raise ActionRefused(
            f"The effect is at attempt {attempts} now, and {entry.shown_state}. "
            "Look at it again with `outbox show`."
        )
    standing = _decide(change, entry, verdict)
    releases = verdict.action in (Action.NOT_APPLIED, Action.RETRY)
    if releases and verdict.attempt is None and (yield _RELEASED_BEFORE(seq=seq)):
        raise ActionRefused(
            "An operator has released this effect before, and it was attempted again since. "
            f"If you mean the new attempt, add --attempt {attempts}."
        )
    entry.result = verdict.result
    change.apply(entry, standing, verdict.action, verdict.actor, verdict.reason)
    yield from change.save()


def _decide(change: Change, entry: Entry, verdict: Verdict) -> Standing:
    standing, state, action = entry.standing, entry.shown_state, verdict.action
    situation = change.situation(entry, verdict.terms)
    if action is Action.CANCEL:
        if state in CLOSED or standing.stop is Stop.CANCELLED:
            raise ActionRefused(f"The effect is {state}, and will not be sent again as it is.")
        return rules.after_cancel(standing, situation)
    if action is Action.RETRY:
        if state is not State.FAILED:
            raise ActionRefused(
                f"The effect is {state}, and only a failed one can be retried. "
                "One in doubt needs `outbox reconcile` or `outbox resolve`."
            )
        if entry.expires_at is not None and entry.expires_at <= change.now:
            raise ActionRefused("The effect has expired. Cancel it, and enqueue under a new key.")
        return rules.after_release(standing, situation)

    if state is State.RUNNING:
        raise ActionRefused("An attempt is running. Wait for its outcome, then look again.")
    if not standing.doubts or (state is State.ABANDONED and action is not Action.APPLIED):
        raise ActionRefused(
            f"The effect is {state}, so there is no doubt to resolve. `outbox show` says why."
        )
    if action is Action.APPLIED:
        return rules.after_found(standing)
    if action is Action.ABANDON:
        return rules.after_abandon(standing)
    if entry.claim or rules.call_lives(standing, change.now):
        raise ActionRefused(
            "The call is still running past its timeout, and could yet apply the effect. "
            "Wait for it, or restart the process that runs it."
        )
    wait = rules.settled_at(standing, verdict.terms) - change.now
    if wait > 0 and not verdict.force:
        raise ActionRefused(
            f"The last attempt may still land for another {describe_duration(wait)}. "
            "Check again after that, or add --force."
        )
    return rules.after_release(standing, situation)
