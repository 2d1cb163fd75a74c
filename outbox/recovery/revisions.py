"""Chooses the document revision that an attempt is sent with, and commits it before sending."""

from collections.abc import Awaitable, Callable

from outbox.db.async_database import AsyncDatabase
from outbox.model.effects import Effect
from outbox.model.revisions import Revision, RevisionLost
from outbox.recovery.restoring import restored_since
from outbox.store.recovery import revisions


class StoredRevisions:
    """Stores in the database the revision that each effect was sent with, until it is pruned.

    It implements `Revisions`.
    """

    def __init__(self, database: AsyncDatabase) -> None:
        self._database = database

    async def for_attempt(
        self, effect: Effect, read: Callable[[], Awaitable[Revision]]
    ) -> Revision | None:
        if doubts := effect.status.doubts:
            if (kept := await self._database.run(revisions.take_up(effect))) is not None:
                return kept
            # With no revision stored, the attempts in doubt died before they could send anything,
            # unless the database has lost the revision since.
            if await self._database.run(restored_since(doubts)):
                raise RevisionLost
        return await self._database.run(revisions.store(effect, await read()))
