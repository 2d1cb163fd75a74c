"""`Outbox` and `AsyncOutbox`, with which an application enqueues effects and opens cursors."""

import asyncio
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import Any, TypedDict, Unpack

from outbox.common.durations import DurationLike
from outbox.cursors import AsyncCursor, AsyncCursors, Cursor, CursorOptions, Cursors, attributed
from outbox.db.adapters.transactions import AsyncTransaction, Transaction
from outbox.db.sql import Program
from outbox.ledger import DatabaseLike, Ledger
from outbox.model.effects import Effect
from outbox.model.intents import Intent, OnMismatch, Receipt, check_intents
from outbox.model.keys import Key, KeyPart
from outbox.store.delivery import reading
from outbox.store.delivery.enqueue import enqueue


class EnqueueOptions(TypedDict, total=False):
    ordering_key: Key | None
    delay: DurationLike | None
    at: datetime | None
    expires: DurationLike | datetime | None
    headers: Mapping[str, str] | None
    params: Mapping[str, KeyPart] | None
    on_mismatch: OnMismatch


class _Box:
    def __init__(
        self,
        database: DatabaseLike = None,
        *,
        namespace: str | None = None,
        schema: str | None = None,
    ) -> None:
        """`database` is an engine, a URL or Settings; else OUTBOX_DATABASE_URL or outbox.toml."""
        self.ledger = Ledger(database, namespace, schema)

    def _enqueue(
        self, tx: object, destination: str, intents: Iterable[Intent], on_mismatch: OnMismatch
    ) -> Program[list[Receipt]]:
        namespace = self.ledger.check()
        checked = check_intents(namespace, destination, intents, on_mismatch)
        write = partial(enqueue, self.ledger.layout, namespace, destination, checked)
        return attributed(self.ledger, tx, write)

    def _get(self, destination: str, key: Key) -> Effect | None:
        return self.ledger.run(reading.get(destination, self.ledger.effect_id(destination, key)))


class Outbox(_Box):
    """Enqueues effects in the application's transaction, which it never commits. Thread-safe."""

    def migrate(self) -> None:
        """Create or upgrade the tables. Safe to call at every start, from many processes."""
        self.ledger.migrate()

    def enqueue(
        self,
        tx: Transaction,
        destination: str,
        payload: Any,
        *,
        key: Key,
        **options: Unpack[EnqueueOptions],
    ) -> Receipt:
        """Write an intent in `tx`. `key` names the business operation, which happens once."""
        return self.enqueue_many(tx, destination, (Intent(payload, key, **options),))[0]

    def enqueue_many(
        self,
        tx: Transaction,
        destination: str,
        intents: Iterable[Intent],
        *,
        on_mismatch: OnMismatch = "raise",
    ) -> list[Receipt]:
        """Write all intents in `tx`, in order, or none of them."""
        program = self._enqueue(tx, destination, intents, on_mismatch)
        return self.ledger.transactions.run(tx, program)

    def get(self, destination: str, key: Key) -> Effect | None:
        """Return the effect with this key as it is committed now, or None if there is none."""
        return self._get(destination, key)

    def cursor(
        self,
        name: str,
        *,
        source: str,
        schema: str,
        start: Any = None,
        partition: str | int = "",
        **options: Unpack[CursorOptions],
    ) -> Cursor:
        """Return a cursor, a stored position in some input, to open with a `with` block.

        `source` identifies the input, and `schema` is the version of the position's format. Opening
        fails if either differs from what is stored. A new cursor begins at `start`.
        """
        return Cursor(self.ledger, name, source, schema, start, partition, **options)

    @property
    def cursors(self) -> Cursors:
        """List, rewind and migrate cursors."""
        return Cursors(self.ledger)

    def close(self) -> None:
        """Close the box's own connections. They reopen on demand."""
        self.ledger.close()


class AsyncOutbox(_Box):
    """The async form of `Outbox`. It reads in threads, so any event loop can use it."""

    async def migrate(self) -> None:
        await asyncio.to_thread(self.ledger.migrate)

    async def enqueue(
        self,
        tx: AsyncTransaction,
        destination: str,
        payload: Any,
        *,
        key: Key,
        **options: Unpack[EnqueueOptions],
    ) -> Receipt:
        return (await self.enqueue_many(tx, destination, (Intent(payload, key, **options),)))[0]

    async def enqueue_many(
        self,
        tx: AsyncTransaction,
        destination: str,
        intents: Iterable[Intent],
        *,
        on_mismatch: OnMismatch = "raise",
    ) -> list[Receipt]:
        if not self.ledger.is_checked:
            await asyncio.to_thread(self.ledger.check)
        program = self._enqueue(tx, destination, intents, on_mismatch)
        return await self.ledger.transactions.run_async(tx, program)

    async def get(self, destination: str, key: Key) -> Effect | None:
        return await asyncio.to_thread(self._get, destination, key)

    def cursor(
        self,
        name: str,
        *,
        source: str,
        schema: str,
        start: Any = None,
        partition: str | int = "",
        **options: Unpack[CursorOptions],
    ) -> AsyncCursor:
        return AsyncCursor(self.ledger, name, source, schema, start, partition, **options)

    @property
    def cursors(self) -> AsyncCursors:
        return AsyncCursors(self.ledger)

    async def close(self) -> None:
        await asyncio.to_thread(self.ledger.close)
