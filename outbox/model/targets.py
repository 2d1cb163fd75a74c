"""Remembers where each effect was sent, for a destination whose tenants each have their own URL.

A provider's promise to drop repeats, or to find an effect, holds only at the URL that the effect
was sent to. If a destination has one URL, the claim's contract has a hash of it. A tenant's URL is
not known until after the claim, so each attempt commits the hash itself before it sends anything.
"""

from enum import Enum, auto
from typing import Protocol

from outbox.model.effects import Effect


class TargetMatch(Enum):
    """Whether a URL is the one to which an effect's attempts in doubt were sent."""

    SAME = auto()  # also if no attempt is in doubt, or none got as far as sending
    CHANGED = auto()
    LOST = auto()  # a restore may have erased the record of where they were sent


# Why an effect in doubt is neither resent nor taken for absent.
MISMATCHES = {
    TargetMatch.CHANGED: "the tenant's URL changed after an attempt that may have applied it",
    TargetMatch.LOST: "a restore may have erased the record of the URL that it was sent to",
}
NOT_RESENT = "not resent, since "  # an effect's error is this text followed by the reason


class Targets(Protocol):
    """The storage that remembers, as a hash, the URL that each effect was sent to."""

    async def compare(self, effect: Effect, target: str) -> TargetMatch:
        """Return whether the effect's attempts in doubt were sent to `target`."""

    async def commit(self, effect: Effect, target: str) -> bool:
        """Record in the database that the claimed effect is about to be sent to `target`.

        Returns False if another attempt has recorded another target. Nothing may be sent then.
        """
