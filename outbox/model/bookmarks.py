"""A bookmark says where a provider's log ended before effects were appended to it."""

from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol

from outbox.model.states import Doubt


class Bookmark(NamedTuple):
    log_id: str  # tells the log from another of the same name
    ends: Sequence[int]  # by partition: whatever is appended later gets at least this offset
    taken_at: float | None = None  # on its relay's clock; None in those of the first release


class NoBookmark(Enum):
    UNSENT = auto()  # none was stored, so nothing was appended
    LOST = auto()  # it may have been, before a restore or too long ago


class Bookmarks(Protocol):
    """One destination's bookmarks. It appends only under a claim that a stored bookmark covers."""

    async def store(self, taken: Mapping[str, Bookmark], claimed_at: float) -> float:
        """Returns the latest `claimed_at` that they cover, which is after the one given."""

    async def before(
        self, log: str, doubts: Collection[Doubt]
    ) -> dict[Doubt, Bookmark | NoBookmark]:
        """For each attempt, a bookmark that was taken before it could append anything."""
