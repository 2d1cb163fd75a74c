"""Runs a source's handler and advances its cursor in one transaction, sync or async.

Transactions run one at a time, so that many partitions need only one database connection.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import copy_context
from functools import partial
from inspect import isawaitable
from typing import Any, NamedTuple, TypeAlias

from outbox.box import AsyncOutbox, Outbox

HandlerCall: TypeAlias = Callable[[Any], Any]  # called with the transaction


class OpenCursor(NamedTuple):
    """A cursor that a source has opened: its position at opening, and a function to advance it.

    `commit(calls, position)` begins a database transaction, calls each function in `calls` with
    that transaction, and advances the cursor to `position` in the same transaction.
    """

    position: Any
    commit: Callable[[Sequence[HandlerCall], Any], Any]


@asynccontextmanager
async def _closing_cursor(exit_cursor: Callable[..., Awaitable[None]]) -> AsyncIterator[None]:
    """When the block ends, call `exit_cursor`, a cursor's `__exit__`, with the block's error.

    If the block was cancelled, no error is passed, so that a source which is merely stopped has its
    cursor's run recorded as finished and not as failed.
    """
    failure = None
    try:
        yield
    except Exception as error:
        failure = error
        raise
    finally:
        await exit_cursor(None, failure, None)


class AsyncTransactions:
    """Opens cursors and commits a source's transactions in the event loop, for `AsyncOutbox`."""

    def __init__(self, box: AsyncOutbox, begin: Callable[[], Any]) -> None:
        self._box, self._begin, self._lock = box, begin, asyncio.Lock()

    @asynccontextmanager
    async def open(self, name: str, **options: Any) -> AsyncIterator[OpenCursor]:
        cursor = await self._box.cursor(name, **options).__aenter__()
        async with _closing_cursor(cursor.__aexit__):
            yield OpenCursor(cursor.position, partial(self._commit, cursor))

    def close(self) -> None:
        pass

    async def _commit(self, cursor: Any, calls: Sequence[HandlerCall], position: Any) -> None:
        async with self._lock, self._begin() as tx:
            for call_handler in calls:
                if isawaitable(result := call_handler(tx)):
                    await result
            await cursor.advance(tx, position)


class SyncTransactions:
    """Opens cursors and commits a source's transactions in one thread, for a sync `Outbox`."""

    def __init__(self, box: Outbox, begin: Callable[[], Any]) -> None:
        self._box, self._begin = box, begin
        self._thread = ThreadPoolExecutor(1, "outbox-source")

    @asynccontextmanager
    async def open(self, name: str, **options: Any) -> AsyncIterator[OpenCursor]:
        # All of a cursor's calls share one context, because an effect that the handler enqueues is
        # attributed to the cursor that is open in the context.
        loop, context = asyncio.get_running_loop(), copy_context()
        in_context: Callable[..., Any] = context.run
        call = partial(loop.run_in_executor, self._thread, in_context)
        cursor = self._box.cursor(name, **options)
        await call(cursor.__enter__)
        async with _closing_cursor(partial(call, cursor.__exit__)):  # waits for the transaction
            yield OpenCursor(cursor.position, partial(call, self._commit, cursor))

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _commit(self, cursor: Any, calls: Sequence[HandlerCall], position: Any) -> None:
        with self._begin() as tx:
            for call_handler in calls:
                if isawaitable(call_handler(tx)):
                    raise TypeError("The handler returned an awaitable. Pass an AsyncOutbox.")
            cursor.advance(tx, position)


Transactions: TypeAlias = AsyncTransactions | SyncTransactions
