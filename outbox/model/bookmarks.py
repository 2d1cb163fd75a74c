"""A bookmark records where a provider's log, such as a Kafka topic, ended before we wrote to it.

A lookup reads the log from a bookmark on, to learn whether an attempt in doubt arrived.
"""

from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol

from outbox.model.states import Doubt


class Bookmark(NamedTuple):
    log_id: str  # tells the log from a recreated one with the same name
    ends: Sequence[int]  # by partition: whatever is appended later gets at least this offset
    taken_at: float | None = None  # on its relay's clock; version 0.1.0 stored none


class NoBookmark(Enum):
    """Why there is no bookmark from before an attempt."""

    UNSENT = auto()  # none was stored, so nothing was appended
    LOST = auto()  # one may have been stored, and then erased by a restore or deleted as old


class Bookmarks(Protocol):
    """The storage in which a destination keeps its bookmarks.

    The destination must store a bookmark before it sends the effects of a claim.
    """

    async def store(self, taken: Mapping[str, Bookmark], claimed_at: float) -> float:
        """Save the bookmarks in `taken`, keyed by log name, before a claim's effects are sent.

        `claimed_at` is the time of that claim. Returns the time until which later claims can use
        the same bookmarks, and need store none.
        """

    async def before(
        self, log: str, doubts: Collection[Doubt]
    ) -> dict[Doubt, Bookmark | NoBookmark]:
        """For each attempt in doubt, return where to start reading `log` to find what it sent.

        That is a bookmark from before the attempt, or else the reason why there is none.
        """
