"""Runs a handler and a cursor's advance in one transaction, for sync and async applications."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import copy_context
from functools import partial
from inspect import isawaitable
from typing import Any, NamedTuple, Protocol, TypeAlias

from outbox.box import AsyncOutbox, Outbox

Step: TypeAlias = Callable[[Any], Any]  # is given the transaction


class OpenCursor(NamedTuple):
    """An open cursor. `commit` takes steps, and the position to advance to with them."""

    position: Any
    commit: Callable[[Sequence[Step], Any], Any]


class Transacting(Protocol):
    """One transaction at a time, so that many partitions need no more than one connection."""

    def open(self, name: str, **options: Any) -> AbstractAsyncContextManager[OpenCursor]: ...

    def close(self) -> None: ...


def transacting(box: Outbox | AsyncOutbox, begin: Callable[[], Any]) -> Transacting:
    return _Awaiting(box, begin) if isinstance(box, AsyncOutbox) else _InThread(box, begin)


@asynccontextmanager
async def _ending(leave: Callable[..., Awaitable[None]]) -> AsyncIterator[None]:
    """Being cancelled is how a consumer's run usually ends, and is no failure."""
    failure = None
    try:
        yield
    except Exception as error:
        failure = error
        raise
    finally:
        await leave(None, failure, None)


class _Awaiting:
    def __init__(self, box: AsyncOutbox, begin: Callable[[], Any]) -> None:
        self._box, self._begin, self._turn = box, begin, asyncio.Lock()

    @asynccontextmanager
    async def open(self, name: str, **options: Any) -> AsyncIterator[OpenCursor]:
        cursor = await self._box.cursor(name, **options).__aenter__()
        async with _ending(cursor.__aexit__):
            yield OpenCursor(cursor.position, partial(self._commit, cursor))

    def close(self) -> None:
        pass

    async def _commit(self, cursor: Any, steps: Sequence[Step], position: Any) -> None:
        async with self._turn, self._begin() as tx:
            for step in steps:
                if isawaitable(result := step(tx)):
                    await result
            await cursor.advance(tx, position)


class _InThread:
    def __init__(self, box: Outbox, begin: Callable[[], Any]) -> None:
        self._box, self._begin = box, begin
        self._thread = ThreadPoolExecutor(1, "outbox-source")

    @asynccontextmanager
    async def open(self, name: str, **options: Any) -> AsyncIterator[OpenCursor]:
        # New effects are attributed to the cursor that is open in their context.
        loop, context = asyncio.get_running_loop(), copy_context()
        in_context: Callable[..., Any] = context.run
        call = partial(loop.run_in_executor, self._thread, in_context)
        cursor = self._box.cursor(name, **options)
        await call(cursor.__enter__)
        async with _ending(partial(call, cursor.__exit__)):  # queues behind a running transaction
            yield OpenCursor(cursor.position, partial(call, self._commit, cursor))

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _commit(self, cursor: Any, steps: Sequence[Step], position: Any) -> None:
        with self._begin() as tx:
            for step in steps:
                if isawaitable(step(tx)):
                    raise TypeError("The handler returned an awaitable. Pass an AsyncOutbox.")
            cursor.advance(tx, position)
