"""A claim is a batch of effects that one relay or caller holds under one lease."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from secrets import randbits
from typing import NamedTuple

from outbox.model.effects import Effect
from outbox.model.states import NEW, Contract, EffectStatus

_OBJECT_BYTES = 700  # what Python needs for a claimed effect, apart from its payload


def new_token() -> int:
    """Return a random id for a claim, a mark or a cursor run.

    A counter in the database would hand out the same id again after a restore.
    """
    return randbits(63)


class ClaimGate(NamedTuple):
    """The parameters with which a claim's statement checks that the database was not restored.

    The statement claims nothing if the epoch has changed, or one of this process's earlier marks is
    gone. With the default values, nothing is checked.
    """

    epoch: int | None = None  # the database must still be in this epoch
    witness: str = ""  # the name under which this process stores its marks
    expected: str = "[]"  # the tokens of earlier marks that must still be stored, as JSON
    spent: str = "[]"  # the tokens of marks to remove, as JSON
    file_site: str = ""  # on SQLite, what tells the file from its copies


@dataclass(eq=False, slots=True)
class Claim:
    """A sender's in-memory record of a claim that it holds.

    `members` maps the seq of each claimed effect to its ordering key.
    """

    destination: str
    holder: str
    contract: Contract
    lease: float
    asked_at: float  # on the holder's clock, before the claim was written
    token: int = field(default_factory=new_token)
    claimed_at: float = 0.0  # on the database's clock
    members: dict[int, str | None] = field(default_factory=dict)  # until an outcome is recorded
    unsure: bool = False  # a write got no answer, so `members` may list recorded effects
    good_until: float = 0.0  # on the holder's clock; 0 once the claim is known to be lost
    mean_size: int = 0  # of the payloads, in bytes
    statuses: dict[int, EffectStatus] = field(default_factory=dict)  # of effects tried before
    gate: ClaimGate = field(default_factory=ClaimGate)
    # This keeps the effects alive until all are done. They are sent by ordering key, but Python
    # frees them much faster in the order in which they were read.
    _effects: Sequence[Effect] = ()
    _ids: dict[int, str] = field(default_factory=dict)

    @property
    def ids(self) -> dict[int, str]:
        """The ids of the claimed effects, by seq.

        After a restore the same seq can belong to another effect, and the id shows that.
        """
        self._keep_only_ids()
        return self._ids

    @property
    def memory_each(self) -> int:
        """About how many bytes each of the claim's effects takes in its holder's memory."""
        return self.mean_size + _OBJECT_BYTES

    def extend(self, asked_at: float) -> None:
        """Set `good_until`, the time after which none of the claim's effects may start to be sent.

        Call this once the lease is granted or renewed. `asked_at` is when that was requested, on
        our clock. Only 90% of the lease is relied on, since the database's clock can run faster.
        """
        self.good_until = asked_at + 0.9 * self.lease

    def on_own_clock(self, at: float) -> float:
        """Convert the time `at` from the database's clock to this process's clock.

        The result may be early by up to one round trip to the database, but is never late.
        """
        return at + self.asked_at - self.claimed_at

    def fill(self, members: dict[int, str | None], effects: list[Effect], now: int) -> None:
        """Remember which effects the database has given to this claim, and start its lease.

        `members` maps their seqs to their ordering keys. `now` is the database's time of the claim,
        in microseconds.
        """
        self.members, self.claimed_at = members, now / 1e6
        self.statuses = {e.seq: e.status for e in effects if e.status is not NEW}
        self._effects = tuple(effects)
        self.mean_size = sum([len(effect.body) for effect in effects]) // len(effects) + 1
        self.extend(self.asked_at)

    def release(self, seqs: Collection[int]) -> None:
        """Remove these effects from the claim, once their outcomes are committed."""
        if len(seqs) == len(self.members):
            self.members.clear()
            self._effects = ()
        else:
            self._keep_only_ids()  # or one slow call would keep every payload in memory
            for seq in seqs:
                del self.members[seq]

    def _keep_only_ids(self) -> None:
        if self._effects:
            self._ids = {effect.seq: effect.id_text for effect in self._effects}
            self._effects = ()
