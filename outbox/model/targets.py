"""Remembers where each effect was sent, for a destination whose effects go to different places.

A provider's promise to drop repeats, or to find an effect, holds only where the effect was sent.
A claim stores that place for a destination with one URL. A tenant's URL is not known until after
the claim, so each attempt commits a digest of it before it sends anything.
"""

from enum import Enum, auto
from typing import Protocol

from outbox.model.effects import Effect


class TargetMatch(Enum):
    """How a target compares with the one to which an effect's attempts in doubt were sent."""

    SAME = auto()  # also if no attempt is in doubt, or none got as far as sending
    CHANGED = auto()
    LOST = auto()  # a restore may have erased the record of where they were sent


# Why an effect in doubt is neither resent nor taken for absent.
MISMATCHES = {
    TargetMatch.CHANGED: "the tenant's URL changed after an attempt that may have applied it",
    TargetMatch.LOST: "a restore may have erased the record of the URL that it was sent to",
}
NOT_RESENT = "not resent, since "  # an effect's error is this and one of those


class Targets(Protocol):
    """Keeps a digest of the place to which each of a destination's effects is sent."""

    async def compare(self, effect: Effect, target: str) -> TargetMatch:
        """Return whether the effect's attempts in doubt were sent to `target`."""

    async def commit(self, effect: Effect, target: str) -> bool:
        """Durably record that the claimed effect is about to be sent to `target`.

        False means that another attempt has recorded another target, so nothing may be sent.
        """
