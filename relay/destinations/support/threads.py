"""Runs blocking functions beside the event loop."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any

_Job = tuple[asyncio.Future[tuple[Any, BaseException | None]], Callable[[], Any]]
IDLE_SECONDS = 5.0


class NoThread(Exception):
    """The system would start no thread, so the function was not called."""


class Threads:
    """A pool of daemon threads: unlike an executor's, one that hangs lets the process exit.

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
        """The future holds what the function returned and what it raised."""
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
        self._delivery_is_scheduled = False
        while self._finished:
            future, ending = self._finished.popleft()
            self._busy -= 1
            if not future.done():
                future.set_result(ending)
