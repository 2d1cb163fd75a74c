"""`box.wait`: one thread reads the ledger for all the callers in a process that are waiting.

The thread polls. Using NOTIFY would slow every relay down whether or not anybody waits, and
notifications do not pass through a connection pooler.
"""

import asyncio
import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from time import monotonic

from outbox.common.durations import DurationLike
from outbox.config.parsing import seconds
from outbox.errors import DatabaseUnavailable
from outbox.ledger import Ledger
from outbox.model.effects import Effect
from outbox.model.keys import Key, check_name, key_text
from outbox.store.delivery import watching
from outbox.store.delivery.watching import IN_PROGRESS

# The pause between two reads for a caller is a tenth of its wait so far, within these limits.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.025
_PAUSE_IN_OUTAGE = 0.2
_LAST_READ = 2.0  # seconds that a caller allows, after its timeout, for a database that is slow


@dataclass(eq=False)
class _Waiter:
    """One call of `box.wait`: which effect it waits for, and the latest reading of it."""

    destination: str
    key: str
    timeout: float
    began: float = field(default_factory=monotonic)
    done: Future[None] = field(default_factory=Future)
    id: str = ""
    # The next read is due between these two times, so that callers can share one read.
    read_from: float = 0.0
    read_by: float = 0.0
    effect: Effect | None = None  # as last read
    # What the caller raises at its timeout. It is None once a read has succeeded.
    error: Exception | None = field(
        default_factory=lambda: DatabaseUnavailable(
            "The database did not answer within the timeout. Check that it is up and reachable."
        )
    )

    def is_late(self, now: float) -> bool:
        return now >= self.began + self.timeout

    def schedule(self, now: float, least_pause: float) -> None:
        pause = max(min((now - self.began) / 10, _LONGEST_PAUSE), _SHORTEST_PAUSE, least_pause)
        self.read_by = min(now + pause, self.began + self.timeout)
        self.read_from = min(now + pause * 0.75, self.read_by)

    def answer(self) -> Effect | None:
        if self.error:
            raise self.error
        return self.effect


@dataclass
class _ProcessWaiters:
    """One process's callers of `box.wait`. A thread polls for them while there are any."""

    waiters: set[_Waiter] = field(default_factory=set)
    lock: threading.Lock = field(default_factory=threading.Lock)
    arrived: threading.Event = field(default_factory=threading.Event)
    has_thread: bool = False


class Waiters:
    """Implements `box.wait` for one box, for blocking and for async callers."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._by_process: dict[int, _ProcessWaiters] = {}  # a forked child inherits no thread

    def wait(self, destination: str, key: Key, timeout: DurationLike) -> Effect | None:
        with self._waiting(destination, key, timeout) as waiter:
            waiter.done.result(min(waiter.timeout + _LAST_READ, threading.TIMEOUT_MAX))
        return waiter.answer()

    async def wait_async(self, destination: str, key: Key, timeout: DurationLike) -> Effect | None:
        with self._waiting(destination, key, timeout) as waiter:
            await asyncio.wait_for(asyncio.wrap_future(waiter.done), waiter.timeout + _LAST_READ)
        return waiter.answer()

    @contextmanager
    def _waiting(self, destination: str, key: Key, timeout: DurationLike) -> Iterator[_Waiter]:
        name = check_name(destination, "destination name")
        waiter = _Waiter(name, key_text(key), seconds(timeout, "timeout"))
        # A running future can't be cancelled, so the polling thread can always set its result.
        waiter.done.set_running_or_notify_cancel()
        local = self._by_process.get(os.getpid()) or self._by_process.setdefault(
            os.getpid(), _ProcessWaiters()
        )
        with local.lock:
            if not local.has_thread:
                thread = threading.Thread(target=self._poll, args=(local,), daemon=True)
                thread.name = "outbox-wait"
                thread.start()
                local.has_thread = True
            local.waiters.add(waiter)
            local.arrived.set()
        try:
            with suppress(TimeoutError):
                yield waiter
        finally:
            with local.lock:
                local.waiters.discard(waiter)

    def _poll(self, local: _ProcessWaiters) -> None:
        while True:
            with local.lock:
                local.arrived.clear()
                waiters = [waiter for waiter in local.waiters if not waiter.done.done()]
                if not waiters:
                    local.has_thread = False
                    return
            now = monotonic()
            if (pause := min(waiter.read_by for waiter in waiters) - now) > 0:
                local.arrived.wait(pause)
            else:
                self._read_and_wake([waiter for waiter in waiters if waiter.read_from <= now], now)

    def _read_and_wake(self, waiters: list[_Waiter], now: float) -> None:
        """Wake the waiters whose effect has ended or whose time is up, and schedule the others."""
        try:
            self._read(waiters, now)
            # Rest for twice as long as the read took, so that polling leaves the application time.
            least_pause = 2 * (monotonic() - now)
        except DatabaseUnavailable as error:
            least_pause = _PAUSE_IN_OUTAGE
            for waiter in waiters:
                waiter.error = waiter.error and error  # None stays: an earlier read is the answer
        except Exception as error:  # such as a SchemaError, which waiting will not cure
            for waiter in waiters:
                waiter.error = error
                waiter.done.set_result(None)
            return
        ended = monotonic()
        for waiter in waiters:
            if waiter.is_late(now) or (waiter.effect and waiter.effect.state not in IN_PROGRESS):
                waiter.done.set_result(None)
            else:
                waiter.schedule(ended, min(least_pause, _PAUSE_IN_OUTAGE))

    def _read(self, waiters: list[_Waiter], now: float) -> None:
        by_destination = defaultdict(list)
        for waiter in waiters:
            waiter.id = waiter.id or self._ledger.effect_id(waiter.destination, waiter.key)
            by_destination[waiter.destination].append(waiter)
        for destination, group in by_destination.items():
            to_load = {w.id for w in group if w.effect is None or w.is_late(now)}
            known = [w.effect for w in group if w.effect and w.id not in to_load]
            found = self._ledger.run(watching.read(destination, to_load, known))
            for waiter in group:
                waiter.effect, waiter.error = found.get(waiter.id, waiter.effect), None
