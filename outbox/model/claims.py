"""A claim as its holder knows it: a batch of effects under one lease."""

from dataclasses import dataclass, field
from secrets import randbits
from typing import NamedTuple

from outbox.model.effects import Effect
from outbox.model.states import Contract


def new_token() -> int:
    """Random, because a counter would repeat after the database is restored."""
    return randbits(63)


class ClaimGate(NamedTuple):
    """What must still hold for a claim to be made. The defaults check nothing and mark nothing."""

    epoch: int | None = None  # the one that the claimant has caught up with
    witness: str = ""
    expected: str = "[]"  # the tokens of marks that must be there, as JSON
    spent: str = "[]"  # the tokens of marks to remove
    file_site: str = ""


@dataclass(eq=False, slots=True)
class Claim:
    """A claim as its holder knows it."""

    destination: str
    holder: str
    contract: Contract
    lease: float
    asked_at: float  # on the holder's clock, before the claim was written
    token: int = field(default_factory=new_token)
    claimed_at: float = 0.0  # on the database's clock
    members: dict[int, str | None] = field(default_factory=dict)  # as last committed
    unsure: bool = False  # a write went unacknowledged, so `members` may be behind
    good_until: float = 0.0  # on the holder's clock; 0 once the claim is known to be lost
    mean_size: int = 0
    ids: dict[int, str] = field(default_factory=dict)  # after a restore, a seq can be another's
    gate: ClaimGate = field(default_factory=ClaimGate)

    def extend(self, asked_at: float) -> None:
        """The database granted a lease that was asked for then. Clocks drift, so keep a margin."""
        self.good_until = asked_at + 0.9 * self.lease

    def on_own_clock(self, at: float) -> float:
        """A time of the database's as the holder's clock has it, early by a round trip."""
        return at + self.asked_at - self.claimed_at

    def fill(self, members: dict[int, str | None], effects: list[Effect], now: int) -> None:
        self.members, self.claimed_at = members, now / 1e6
        self.ids = {effect.seq: effect.id_text for effect in effects}
        self.mean_size = sum([len(effect.body) for effect in effects]) // len(effects) + 1
        self.extend(self.asked_at)
