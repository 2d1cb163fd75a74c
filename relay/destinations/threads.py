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


class Threads:
    """A pool of daemon threads: unlike an executor's, one that hangs lets the process exit."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._started = self._busy = 0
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
            threading.Thread(target=self._work, name="outbox-call", daemon=True).start()
            self._started += 1
        self._busy += 1
        self._jobs.put((future, partial(copy_context().run, function)))  # with the active span
        return future

    def close(self) -> None:
        for _ in range(self._started):
            self._jobs.put(None)
        self._started = 0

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
