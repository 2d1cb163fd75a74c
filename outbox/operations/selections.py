"""The effects that an action by filter is about."""

from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from outbox.errors import ActionRefused
from outbox.model.states import State
from outbox.store.admin.actions import Action, ActionTarget, Skip
from outbox.store.delivery.reading import Summary
from outbox.store.delivery.rows import to_json

# The states that an action by filter takes unless told, and those that it can be told.
_USUAL_STATES = {
    Action.RETRY: [State.FAILED],
    Action.CANCEL: [State.RUNNING, State.PENDING, State.UNKNOWN, State.FAILED],
}
_OTHER_STATES = {
    Action.APPLIED: [State.PENDING, State.ABANDONED],
    Action.NOT_APPLIED: [State.PENDING],
    Action.ABANDON: [State.PENDING],
}


@dataclass
class Selection:
    """The effects that an action would change, each at the state and attempt that was seen."""

    action: Action
    force: bool
    again: bool
    targets: dict[str, list[ActionTarget]] = field(default_factory=dict, repr=False)
    skipped: Counter[Skip] = field(default_factory=Counter)  # match, but can't be acted on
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
        """Equal only for the same action on the same effects, states and attempts."""
        content = self.action, self.force, self.again, sorted(self.targets.items())
        return sha256(to_json(content).encode()).hexdigest()


class Applied(NamedTuple):
    changed: int
    skipped: Counter[Skip]


def in_safe_order(action: Action, targets: list[ActionTarget]) -> list[ActionTarget]:
    """Cancel from the back: closing a line's head would let a relay send those behind it."""
    return targets[::-1] if action is Action.CANCEL else targets


def states_for(action: Action, named: State | None) -> list[State]:
    usual = _USUAL_STATES.get(action, [State.UNKNOWN])
    possible = usual + _OTHER_STATES.get(action, [])
    if named is not None and named not in possible:
        raise ActionRefused(
            f"That can't be done to {named} effects, only to {' or '.join(possible)} ones. "
            "`outbox show` says what would move an effect."
        )
    return usual if named is None else [named]
