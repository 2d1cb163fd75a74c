"""`Outbox` and `AsyncOutbox`, with which an application enqueues effects and opens cursors."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, TypedDict, Unpack
from uuid import UUID

from outbox.common.durations import DurationLike
from outbox.common.redaction import brief
from outbox.cursors import AsyncCursor, AsyncCursors, Cursor, CursorOptions, Cursors, attributed
from outbox.db.adapters.transactions import AsyncTransaction, Transaction
from outbox.db.sql import Program
from outbox.errors import InvalidKey
from outbox.ledger import DatabaseLike, Ledger
from outbox.model.effects import Effect
from outbox.model.intents import Intent, OnMismatch, Receipt, check_intents
from outbox.model.keys import Key, KeyPart, Label
from outbox.model.payloads import encode_json
from outbox.model.results import MAX_RESULT_BYTES
from outbox.model.signals import check_signal
from outbox.store.delivery import confirming
from outbox.store.delivery.enqueue import enqueue
from outbox.store.idempotency import signals
from outbox.waiting import Waiters


class EnqueueOptions(TypedDict, total=False):
    ordering_key: Key | None
    delay: DurationLike | None
    at: datetime | None
    expires: DurationLike | datetime | None
    headers: Mapping[str, str] | None
    params: Mapping[str, KeyPart] | None
    on_mismatch: OnMismatch
    tenant: Label | None
    subject: Label | None
    approval: bool


class _Box:
    """The set-up and helpers that `Outbox` and `AsyncOutbox` share."""

    def __init__(
        self,
        database: "DatabaseLike | Ledger" = None,
        *,
        namespace: str | None = None,
        schema: str | None = None,
        encryption_keys: Sequence[str] | None = None,
    ) -> None:
        """Make a box on `database`, which is a SQLAlchemy engine, a URL or a `Settings` object.

        If `database` is omitted, its URL comes from OUTBOX_DATABASE_URL, or else from outbox.toml.
        """
        if not isinstance(database, Ledger):
            database = Ledger(database, namespace, schema, encryption_keys)
        self.ledger = database
        self._waiters = Waiters(self.ledger)

    def _enqueue(
        self, tx: object, destination: str, intents: Iterable[Intent], on_mismatch: OnMismatch
    ) -> Program[list[Receipt]]:
        namespace = self.ledger.check()
        checked = check_intents(namespace, destination, intents, on_mismatch)
        write = partial(enqueue, self.ledger.layout, destination, checked)
        return attributed(self.ledger, tx, write)

    def _get(self, destination: str, key: Key) -> Effect | None:
        return self.ledger.run(confirming.get(destination, self.ledger.effect_id(destination, key)))


def _confirmation(id: UUID | str, result: Any) -> tuple[str | None, str | None]:
    """Check the arguments of `box.confirm`, and return (effect id, result as JSON).

    The id is None if the given text is not a UUID, and so can name no effect.
    """
    if not isinstance(id, UUID | str):
        raise InvalidKey(
            f"{brief(id)} is not an effect's id. Pass the UUID, or its text, that the provider "
            "sent back. It is `effect.id`, and not the key."
        )
    stored = None if result is None else encode_json(result, "result", MAX_RESULT_BYTES)
    try:
        return str(UUID(str(id))), stored
    except ValueError:  # a provider also reports on objects that others have made
        return None, stored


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
        """Record in the transaction `tx` that `payload` is to be sent to `destination`.

        A relay sends it once `tx` has committed. `key` names the business operation: enqueueing the
        same key again adds no second effect.
        """
        return self.enqueue_many(tx, destination, (Intent(payload, key, **options),))[0]

    def enqueue_many(
        self,
        tx: Transaction,
        destination: str,
        intents: Iterable[Intent],
        *,
        on_mismatch: OnMismatch = "raise",
    ) -> list[Receipt]:
        """Do what `enqueue` does for each intent, in order. If one is refused, none is written."""
        program = self._enqueue(tx, destination, intents, on_mismatch)
        return self.ledger.transactions.run(tx, program)

    def get(self, destination: str, key: Key) -> Effect | None:
        """Return the effect with this key as it is committed now, or None if there is none."""
        return self._get(destination, key)

    def wait(self, destination: str, key: Key, *, timeout: DurationLike) -> Effect | None:
        """Block until the effect with this key is neither pending nor running, and return it.

        At the timeout, returns the effect in whatever state it has, or None if no effect with this
        key has been committed.
        """
        return self._waiters.wait(destination, key, timeout)

    def confirm(self, tx: Transaction, id: UUID | str, *, result: Any = None) -> bool:
        """Record in `tx` that the provider has applied an effect, as a webhook may report.

        The effect becomes succeeded, whatever its state was. Returns False if the ledger has no
        effect with this id. Confirming an effect that has already succeeded changes nothing.
        """
        ledger, (checked, stored) = self.ledger, _confirmation(id, result)
        if checked is None:
            return False
        ledger.check()
        exists = ledger.transactions.run(tx, confirming.confirm(checked, stored))
        if exists is None and (found := ledger.run(confirming.find(checked))):
            exists = ledger.transactions.run(tx, confirming.add(*found, stored))
        return bool(exists)

    def signal(
        self,
        tx: Transaction,
        job: str,
        job_key: Key,
        name: str,
        value: Any = None,
        *,
        key: Key | None = None,
        subject: Label | None = None,
    ) -> bool:
        """Send `value` to the job named `job` with the key `job_key`, when `tx` commits.

        One call of `job.wait_for(name)` receives the value, even if the job starts to wait only
        later. The optional `key` identifies the signal itself, so that it is sent only once. If the
        job has already had a signal with this `name` and `key`, this writes nothing and returns
        False.
        """
        signal = check_signal(self.ledger.check(), job, job_key, name, value, key, subject)
        return self.ledger.transactions.run(tx, signals.add(signal))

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
        """The object with which to list, rewind and migrate cursors."""
        return Cursors(self.ledger)

    def close(self) -> None:
        """Close the box's own connections. They reopen on demand."""
        self.ledger.close()


class AsyncOutbox(_Box):
    """The async form of `Outbox`. Its own queries run in threads, so any event loop can use it."""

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

    async def wait(self, destination: str, key: Key, *, timeout: DurationLike) -> Effect | None:
        return await self._waiters.wait_async(destination, key, timeout)

    async def confirm(self, tx: AsyncTransaction, id: UUID | str, *, result: Any = None) -> bool:
        ledger, (checked, stored) = self.ledger, _confirmation(id, result)
        if checked is None:
            return False
        if not ledger.is_checked:
            await asyncio.to_thread(ledger.check)
        exists = await ledger.transactions.run_async(tx, confirming.confirm(checked, stored))
        if exists is None and (
            found := await asyncio.to_thread(ledger.run, confirming.find(checked))
        ):
            exists = await ledger.transactions.run_async(tx, confirming.add(*found, stored))
        return bool(exists)

    async def signal(
        self,
        tx: AsyncTransaction,
        job: str,
        job_key: Key,
        name: str,
        value: Any = None,
        *,
        key: Key | None = None,
        subject: Label | None = None,
    ) -> bool:
        if not self.ledger.is_checked:
            await asyncio.to_thread(self.ledger.check)
        signal = check_signal(self.ledger.check(), job, job_key, name, value, key, subject)
        return await self.ledger.transactions.run_async(tx, signals.add(signal))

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
