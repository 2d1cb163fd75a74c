"""Keeps bookmarks in the database, and picks the right one for each attempt in doubt.

Not finding an effect in a log, such as a Kafka topic, proves nothing if the log was recreated or
has dropped records since the attempt. A bookmark shows whether that happened. The records' own
timestamps can't, since any writer may set them.
"""

from bisect import bisect_left
from collections.abc import Collection, Mapping

from outbox.db.async_database import AsyncDatabase
from outbox.db.sql import micros, read_clock
from outbox.model.bookmarks import Bookmark, NoBookmark
from outbox.model.states import Doubt
from outbox.store.recovery import bookmarks, restores

# A bookmark covers the claims of this many seconds. Readers rely on every writer using the same
# value, so it is part of the stored format.
_COVERS = 60.0
_KEEP_FOR = 30 * 86400.0


class StoredBookmarks:
    """Stores and finds one destination's bookmarks in the database. It implements `Bookmarks`."""

    def __init__(self, database: AsyncDatabase, destination: str) -> None:
        self._database, self._destination = database, destination

    async def store(self, taken: Mapping[str, Bookmark], claimed_at: float) -> float:
        add = bookmarks.add(self._destination, taken, claimed_at, _KEEP_FOR)
        return await self._database.run(add) + _COVERS

    async def before(
        self, log: str, doubts: Collection[Doubt]
    ) -> dict[Doubt, Bookmark | NoBookmark]:
        chosen: dict[Doubt, Bookmark | NoBookmark] = {}
        for restore in {doubt.restore for doubt in doubts}:
            chosen |= await self._before(log, [d for d in doubts if d.restore == restore], restore)
        return chosen

    async def _before(
        self, log: str, doubts: list[Doubt], restore: int
    ) -> dict[Doubt, Bookmark | NoBookmark]:
        """Return for each doubt a bookmark of `log` from before its attempt, or why there is none.

        `restore` is the number of the restore that caused all of these doubts, or 0 if none did.
        """
        moments = {doubt.began - _COVERS for doubt in doubts}
        # A bookmark from after a restore is too late for what it erased, whatever its time says.
        around = bookmarks.around(self._destination, log, moments, restore)
        stored = await self._database.run(around)
        # Storing a bookmark deletes those that are `_KEEP_FOR` older. If the clock was ahead then,
        # more are gone than today's time suggests.
        now = await self._database.run(read_clock())
        kept_since = max([now, *(at for at, _ in stored)]) - _KEEP_FOR
        restored = [r.at for r in await self._database.run(restores.history())]

        def may_be_gone(doubt: Doubt) -> bool:
            # A sender that outlives a restore goes on counting on the bookmark that it erased.
            # A failover that kept a sender's claim may also have lost the bookmark stored after it.
            spans_restore = any(doubt.began <= at + _COVERS for at in restored)
            return bool(doubt.restore) or spans_restore or doubt.began < kept_since + _COVERS

        return {doubt: _choose(stored, doubt, may_be_gone(doubt)) for doubt in doubts}


def _choose(
    stored: list[tuple[float, Bookmark]], doubt: Doubt, senders_may_be_gone: bool
) -> Bookmark | NoBookmark:
    """Return the bookmark from which to look for an attempt in doubt, or why there is none.

    `stored` has (time, bookmark) pairs, oldest first. The oldest that the attempt's sender may have
    used is chosen. A nearer one would not do: if the database's clock has gone back, it may have
    been taken after the record was sent. `senders_may_be_gone` says that the bookmark which the
    sender stored may have expired or been lost in a restore. An earlier one is then used.
    """
    first = bisect_left(stored, micros(doubt.began - _COVERS), key=lambda pair: micros(pair[0]))
    if first < len(stored) and (not senders_may_be_gone or stored[first][0] < doubt.began):
        return stored[first][1]
    if not senders_may_be_gone:
        return NoBookmark.UNSENT
    return stored[first - 1][1] if first else NoBookmark.LOST
