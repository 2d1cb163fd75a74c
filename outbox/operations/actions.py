"""Applies operator actions to effects: resolve, abandon, cancel and retry.

An action applies only if the effect is still at the state and attempt that the operator saw. The
effect's history records the actor, the reason and the previous state.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from outbox.db.sql import Program, read_clock
from outbox.errors import ActionRefused
from outbox.model import rules
from outbox.model.states import State
from outbox.operations.refusals import OperatorAction as OperatorAction
from outbox.operations.refusals import Refusal, Skip, find_refusal
from outbox.store.admin.actions import Action, released_before
from outbox.store.delivery.changes import Change, begin_change
from outbox.store.delivery.outcomes import recover_entry
from outbox.store.delivery.reading import Summary
from outbox.store.delivery.rows import to_json
from outbox.store.handlers import admin as handlers

# The states that an action by filter covers by default, and the others that the filter may name.
_USUAL_STATES = {
    Action.RETRY: [State.FAILED],
    Action.CANCEL: [State.RUNNING, State.PENDING, State.UNKNOWN, State.FAILED],
}
_OTHER_STATES = {
    Action.APPLIED: [State.PENDING, State.ABANDONED],
    Action.NOT_APPLIED: [State.PENDING],
    Action.ABANDON: [State.PENDING],
}


class EffectActionRefused(ActionRefused):
    """An operator's action on one effect was refused.

    `fact` is the message without its hint about the command line, for the dashboard to show.
    """

    def __init__(self, fact: str, hint: str = "", why: Skip | None = None) -> None:
        super().__init__(f"{fact} {hint}".rstrip())
        self.fact, self.why = fact, why


class ActionTarget(NamedTuple):
    """An effect to act on, with the state and attempt at which the operator saw it."""

    seq: int
    id: str
    state: State
    attempts: int


@dataclass
class Selection:
    """The effects that a bulk action would change, found by `Operations.select` from a filter."""

    action: Action
    force: bool
    again: bool
    targets: dict[str, list[ActionTarget]] = field(default_factory=dict, repr=False)
    skipped: Counter[Skip] = field(default_factory=Counter)  # matches that would be refused
    causes: Counter[str] = field(default_factory=Counter)  # of the unknown and failed targets
    sample: list[Summary] = field(default_factory=list)

    @property
    def count(self) -> int:
        return sum(map(len, self.targets.values()))

    @property
    def counts(self) -> dict[str, dict[State, int]]:
        return {
            name: dict(Counter(target.state for target in targets))
            for name, targets in sorted(self.targets.items())
        }

    @property
    def digest(self) -> str:
        """A hash of the action, and of each selected effect with its state and attempt.

        Equal hashes show that a new selection is still the one that the operator has reviewed.
        """
        content = self.action, self.force, self.again, sorted(self.targets.items())
        return sha256(to_json(content).encode()).hexdigest()


class Applied(NamedTuple):
    """How many effects a bulk action changed, and how many it skipped for each reason."""

    changed: int
    skipped: Counter[Skip]


def states_for(action: Action, named: State | None) -> list[State]:
    """Return the states in which to look for effects, when `action` is applied by a filter.

    `named` is the state that the filter asks for, if any. Raises ActionRefused if the action is
    impossible in that state.
    """
    usual = _USUAL_STATES.get(action, [State.UNKNOWN])
    possible = usual + _OTHER_STATES.get(action, [])
    if named is not None and named not in possible:
        raise ActionRefused(
            f"That can't be done to {named} effects, only to {' or '.join(possible)} ones. "
            "`outbox show` says what would move an effect."
        )
    return usual if named is None else [named]


def preview(effects: Sequence[Summary], request: OperatorAction) -> Program[list[Refusal | None]]:
    """Return, for each effect, why the action would be refused now, or None if it would not.

    Nothing is changed.
    """
    seqs = [effect.seq for effect in effects]
    released = yield from _released(seqs, request)
    compensated = yield from _compensated(seqs, request)
    now = yield from read_clock()
    refusals = []
    for effect in effects:
        expiry = effect.expires_at.timestamp() if effect.expires_at else None
        context = rules.DecisionContext(now, request.contract, expiry)
        past = effect.seq in released, effect.seq in compensated, effect.pruned
        refusals.append(find_refusal(request, effect.state, effect.status, context, *past))
    return refusals


def act(
    destination: str, targets: Sequence[ActionTarget], request: OperatorAction
) -> Program[list[Refusal]]:
    """Apply an operator's action to `targets` in one transaction.

    Returns a refusal for each effect that was left unchanged.
    """
    seqs = [target.seq for target in targets]
    change = yield from begin_change(destination, seqs)
    released = yield from _released(seqs, request)
    compensated = yield from _compensated(seqs, request)
    refusals = [
        _act_on(change, target, request, target.seq in released, target.seq in compensated)
        for target in targets
    ]
    yield from change.save()
    return [refusal for refusal in refusals if refusal]


def _act_on(
    change: Change,
    target: ActionTarget,
    request: OperatorAction,
    released: bool,
    compensated: bool,
) -> Refusal | None:
    if (entry := change.find(target.seq, target.id)) is None:
        return Refusal(Skip.CHANGED, "The effect is gone, by its ttl or by a restore.")
    recover_entry(change, entry)
    status, state = entry.status, entry.shown_state
    attempts = status.attempts + (state is State.RUNNING)
    if (state, attempts) != (target.state, target.attempts):
        message = f"The effect is at attempt {attempts} now, and {state}."
        return Refusal(Skip.CHANGED, message, "Look at it again with `outbox show`.")
    context = change.context(entry, request.contract)
    if refusal := find_refusal(
        request, state, status, context, released, compensated, entry.pruned
    ):
        return refusal
    match request.action:
        case Action.APPLIED:
            entry.result, status = request.result, rules.after_found(status)
        case Action.ABANDON:
            status = rules.after_abandon(status)
        case Action.CANCEL:
            status = rules.after_cancel(status, context)
        case Action.RETRY | Action.NOT_APPLIED:
            status = rules.after_release(status, context)
    change.apply(entry, status, request.action, request.actor, request.reason)
    return None


def _released(seqs: list[int], request: OperatorAction) -> Program[set[int]]:
    """Return those of `seqs` that an operator has released before, so that `request` is refused.

    Suppose that `outbox resolve --not-applied` is run, the effect is resent, and it ends unknown
    again. Repeating the command would send it a third time, although nobody has looked for the
    second attempt at the provider. The result is empty if `request.again` accepts that, or if the
    action sends nothing.
    """
    if request.again or request.action not in (Action.NOT_APPLIED, Action.RETRY):
        return set()
    return (yield from released_before(seqs))


def _compensated(seqs: list[int], request: OperatorAction) -> Program[set[int]]:
    """Return the seqs of effects that may not be retried without `force`.

    These are the ones for which `on_failed` has run or will run, for example to refund an order.
    """
    if request.force or request.action is not Action.RETRY:
        return set()
    return (yield from handlers.compensated(seqs))
