"""Commits a hash of the URL that an effect is about to be sent to.

A resend or a lookup first checks against that hash that it would go to the same URL.
"""

import asyncio
import logging
from hashlib import sha256
from typing import NamedTuple

from outbox.db.async_database import AsyncDatabase
from outbox.model.effects import Effect
from outbox.model.targets import TargetMatch
from outbox.recovery.restoring import restored_since
from outbox.store.recovery import targets

log = logging.getLogger("outbox.relay")


class _Write(NamedTuple):
    effect: Effect
    digest: str
    accepted: asyncio.Future[bool]


class StoredTargets:
    """Stores in the database a hash of the URL that each effect was sent to, until it is pruned.

    It implements `Targets`. Calls of `commit` that arrive while one transaction is under way are
    written together in the next.
    """

    def __init__(self, database: AsyncDatabase) -> None:
        self._database = database
        self._waiting: dict[int, _Write] = {}  # by seq
        self._writer: asyncio.Task[None] | None = None

    async def compare(self, effect: Effect, target: str) -> TargetMatch:
        if not (doubts := effect.status.doubts):
            return TargetMatch.SAME
        stored = await self._database.run(targets.read(effect.seq))
        if stored not in (None, _digest(effect, target)):
            return TargetMatch.CHANGED
        if any(doubt.restore for doubt in doubts):
            return TargetMatch.LOST
        # With no target stored, the attempts in doubt died before they could send anything, unless
        # the database has lost the target since.
        if not stored and await self._database.run(restored_since(doubts)):
            return TargetMatch.LOST
        return TargetMatch.SAME

    async def commit(self, effect: Effect, target: str) -> bool:
        write = _Write(effect, _digest(effect, target), asyncio.get_running_loop().create_future())
        if self._waiting.setdefault(effect.seq, write) is not write:
            return False
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_waiting())
        return await write.accepted

    async def _write_waiting(self) -> None:
        while writes := list(self._waiting.values()):
            self._waiting.clear()
            try:
                seqs = await self._database.run(targets.store([write[:2] for write in writes]))
            except Exception as error:
                log.warning("Effects wait, since their targets can't be stored. %s", error)
                for write in writes:
                    if not write.accepted.done():  # its attempt may have timed out
                        write.accepted.set_exception(error)
            else:
                for write in writes:
                    if not write.accepted.done():
                        write.accepted.set_result(write.effect.seq in seqs)


def _digest(effect: Effect, target: str) -> str:
    """Hash the target with the effect's id, so that rows don't show which effects share a URL."""
    return sha256(f"{effect.id_text} {target}".encode()).hexdigest()[:32]
