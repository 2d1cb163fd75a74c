"""Runs blocking functions in other threads. Each function sees its caller's context variables.

- `in_own_thread` is for occasional work that may hang, such as a user's lookup.
- `in_shared_thread` is for frequent database work, from any thread or event loop.
- `ThreadPool` is for frequent work that may hang, and belongs to one event loop.
"""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial
from inspect import iscoroutinefunction
from queue import SimpleQueue
from types import FunctionType
from typing import Any, TypeVar

T = TypeVar("T")
_Job = tuple[asyncio.Future[tuple[Any, BaseException | None]], Callable[[], Any]]
IDLE_SECONDS = 5.0


def is_async(function: object) -> bool:
    """Return whether `function` is an `async def`, or an object with an `async def __call__`."""
    if type(function) is FunctionType:
        return iscoroutinefunction(function)
    return iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__)


def after_fork(reset: Callable[[], object]) -> None:
    """Have `reset` called in every forked child, which inherits no threads from its parent."""
    if hasattr(os, "register_at_fork"):  # Windows has no fork
        os.register_at_fork(after_in_child=reset)


def in_own_thread(work: Callable[[], T]) -> Future[T]:
    """Start `work` in a new daemon thread, and return a future of its result.

    If `work` hangs, the caller can stop waiting, and the process can still exit.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def run_coroutine(start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Block until the coroutine `start()` returns. Works even if this thread runs an event loop."""
    return in_own_thread(lambda: asyncio.run(start())).result()


@cache
def _shared_executor() -> ThreadPoolExecutor:
    after_fork(_shared_executor.cache_clear)  # here, so that importing outbox registers no hook
    return ThreadPoolExecutor(16, "outbox-once")


def in_shared_thread(work: Callable[[], T]) -> Future[T]:
    """Start `work` in Onceward's process-wide thread pool, and return a future of its result.

    The event loop's default pool is not used, since the application may have filled it.
    """
    try:
        return _shared_executor().submit(copy_context().run, work)
    except RuntimeError as error:
        if "cannot schedule" not in str(error):  # after any other error, the work is queued
            raise
    return in_own_thread(work)  # executors refuse work once the main thread has returned


class NoThread(Exception):
    """The system refused to start a thread, so the function was not called."""


class ThreadPool:
    """A pool of daemon threads. A thread that hangs does not keep the process from exiting.

    Threads start when they are needed, and end once they have not been needed for a few seconds.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._started = self._busy = self._most_busy = 0
        self._shrinking: asyncio.TimerHandle | None = None
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._finished: deque[tuple[asyncio.Future[Any], Any]] = deque()
        self._delivery_is_scheduled = False

    @property
    def is_full(self) -> bool:
        return self._busy >= self._size

    def submit(
        self, function: Callable[[], Any]
    ) -> asyncio.Future[tuple[Any, BaseException | None]]:
        """Queue `function`. The future's result is the pair (return value, exception or None)."""
        future = asyncio.get_running_loop().create_future()
        if self._started < min(self._busy + 1, self._size):
            self._start_thread()
        self._busy += 1
        self._most_busy = max(self._most_busy, self._busy)
        self._jobs.put((future, partial(copy_context().run, function)))  # with the active span
        return future

    def close(self) -> None:
        if self._shrinking:
            self._shrinking.cancel()
        self._keep_only(0)

    def _start_thread(self) -> None:
        try:
            threading.Thread(target=self._work, name="outbox-call", daemon=True).start()
        except RuntimeError as error:
            raise NoThread(f"{error}. Lower `concurrency`, or allow more threads") from None
        self._started += 1
        if self._started == 1:
            self._shrink_later()

    def _shrink_later(self) -> None:
        self._most_busy = self._busy
        self._shrinking = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._shrink)

    def _shrink(self) -> None:
        self._keep_only(self._most_busy)
        if self._started:
            self._shrink_later()

    def _keep_only(self, count: int) -> None:
        while self._started > count:
            self._jobs.put(None)
            self._started -= 1

    def _work(self) -> None:
        while job := self._jobs.get():
            future, function = job
            try:
                self._finished.append((future, (None if future.done() else function(), None)))
            except BaseException as error:
                self._finished.append((future, (None, error)))
            if not self._delivery_is_scheduled:
                self._delivery_is_scheduled = True
                with suppress(RuntimeError):  # the loop is closed
                    future.get_loop().call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        """In the event loop's thread, set the results of all the functions that have finished."""
        self._delivery_is_scheduled = False
        while self._finished:
            future, ending = self._finished.popleft()
            self._busy -= 1
            if not future.done():
                future.set_result(ending)
