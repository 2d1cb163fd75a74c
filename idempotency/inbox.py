"""`Inbox`: detects repeated messages, inside the transaction that handles them."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, Generic, TypeAlias, overload

from idempotency.calls.decorator import Box, ledger_of
from outbox import AsyncOutbox, InvalidKey, Outbox
from outbox.common.durations import DurationLike
from outbox.config.parsing import seconds
from outbox.db.adapters.transactions import AsyncTransaction, Transaction
from outbox.db.sql import Program, T
from outbox.model.keys import Key, KeyPart, check_name, key_text
from outbox.store.idempotency import inbox

MessageId: TypeAlias = Key | KeyPart | bytes


class Inbox(Generic[Box]):
    """Remembers which message ids a consumer has handled, so that it can skip redeliveries.

    With an `AsyncOutbox`, its methods must be awaited.
    """

    def __init__(self, box: Box, consumer: str) -> None:
        self._ledger, self._awaited = ledger_of(box), isinstance(box, AsyncOutbox)
        self.consumer = check_name(consumer, "consumer name")

    @overload
    def accept(self: "Inbox[Outbox]", tx: Transaction, message_id: MessageId) -> bool: ...
    @overload
    def accept(
        self: "Inbox[AsyncOutbox]", tx: AsyncTransaction, message_id: MessageId
    ) -> Coroutine[Any, Any, bool]: ...
    def accept(self, tx: Any, message_id: MessageId) -> Any:
        """Record the id in `tx`. Return True if the message is new, and False for a repeat."""
        return self._run(tx, inbox.accept(self.consumer, _text(message_id)))

    @overload
    def accept_many(
        self: "Inbox[Outbox]", tx: Transaction, message_ids: Iterable[MessageId]
    ) -> list[bool]: ...
    @overload
    def accept_many(
        self: "Inbox[AsyncOutbox]", tx: AsyncTransaction, message_ids: Iterable[MessageId]
    ) -> Coroutine[Any, Any, list[bool]]: ...
    def accept_many(self, tx: Any, message_ids: Iterable[MessageId]) -> Any:
        """Like `accept` for many ids, in one statement. A repeat within the batch gives False."""
        if isinstance(message_ids, str | bytes):
            raise InvalidKey("accept_many was given one id. Pass a list of ids, or use accept.")
        return self._run(tx, inbox.accept_many(self.consumer, [_text(id) for id in message_ids]))

    @overload
    def forget(self: "Inbox[Outbox]", *, older_than: DurationLike) -> int: ...
    @overload
    def forget(
        self: "Inbox[AsyncOutbox]", *, older_than: DurationLike
    ) -> Coroutine[Any, Any, int]: ...
    def forget(self, *, older_than: DurationLike) -> Any:
        """Delete the ids recorded over `older_than` ago, and return how many.

        A message whose id has been deleted counts as new again.
        """
        program = inbox.forget(self.consumer, seconds(older_than, "older_than"))
        run = self._ledger.run
        return asyncio.to_thread(run, program) if self._awaited else run(program)

    def _run(self, tx: Any, program: Program[T]) -> T | Coroutine[Any, Any, T]:
        if self._awaited:
            return self._run_async(tx, program)
        self._ledger.check()
        return self._ledger.transactions.run(tx, program)

    async def _run_async(self, tx: AsyncTransaction, program: Program[T]) -> T:
        if not self._ledger.is_checked:
            await asyncio.to_thread(self._ledger.check)
        return await self._ledger.transactions.run_async(tx, program)


def _text(id: MessageId) -> str:
    if isinstance(id, bytes):  # Kafka's headers are bytes
        try:
            id = id.decode()
        except UnicodeDecodeError:
            raise InvalidKey("The message id is not UTF-8. Pass its .hex().") from None
    return key_text(id if isinstance(id, str | tuple) else (id,), "message id")
