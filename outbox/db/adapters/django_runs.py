"""Manages Django's connections while one of the application's functions runs in our thread.

Django gives each thread its own connections, and expects a request's end to close them. A relay has
many threads and no requests, so it keeps a few sets of connections, called slots. A function that
uses the ORM borrows a slot for each call. One that does not use it never waits for a slot.

Django has no signal before it connects, so we wrap `BaseDatabaseWrapper.connect`. An async function
gets a thread for the ORM through three attributes that asgiref does not document.
"""

import sys
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any, TypeVar

from outbox.common.redaction import describe_error, safe_detail
from outbox.common.threads import after_fork
from outbox.db.adapters import django

T = TypeVar("T")
# Called repeatedly while a function that has started waits for a slot, to put off its timeout.
OnWait = Callable[[], None] | None
DEFAULT_SLOTS = 4
IDLE_SECONDS = 5.0
_TICK = 0.02  # how often a started function that waits for a slot says so
_MOST_DEAD = 100  # after a restart, Django's own pool hands out its dead connections one by one

_thread = threading.local()  # `run` is the _Run that this thread serves


class NotStarted(Exception):
    """The function was not called, because its database can't be reached."""


class AllBusy(NotStarted):
    """The function was not called, because other functions hold all the connections."""


@dataclass(eq=False)
class _Slot:
    connections: dict[str, Any] = field(default_factory=dict)  # Django's, by alias
    idle_since: float = 0.0

    def close(self) -> None:
        while self.connections:
            with suppress(Exception):
                self.connections.popitem()[1].close()


class _Slots:
    """A pool that limits how many functions use Django's ORM at once.

    A slot is one set of Django connections. At most `limit` slots are lent out, first come first
    served. An idle slot's connections are closed after a while.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._idle: list[_Slot] = []
        self._line: deque[object] = deque()
        self._lent, self._has_sweeper = 0, False

    def take(self, patience: float | None, *, is_urgent: bool = False) -> _Slot:
        with self._changed:
            ticket = object()
            self._line.insert(0 if is_urgent else len(self._line), ticket)
            has_turn = self._changed.wait_for(
                lambda: self._line[0] is ticket and self._lent < self.limit, patience
            )
            self._line.remove(ticket)
            if self._lent + has_turn < self.limit:
                self._changed.notify_all()
            if not has_turn:
                raise AllBusy
            self._lent += 1
            return self._idle.pop() if self._idle else _Slot()

    def give_back(self, slot: _Slot) -> None:
        with self._changed:
            self._lent -= 1
            slot.idle_since = time.monotonic()
            self._idle.append(slot)
            self._changed.notify_all()
            if not self._has_sweeper:
                with suppress(RuntimeError):  # no thread is to be had; the next run tries again
                    threading.Thread(target=self._sweep, name="outbox-django", daemon=True).start()
                    self._has_sweeper = True

    def close_idle(self, longer_than: float = 0.0) -> None:
        with self._changed:
            while self._idle and self._idle[0].idle_since <= time.monotonic() - longer_than:
                self._idle.pop(0).close()

    def _sweep(self) -> None:
        while True:
            time.sleep(IDLE_SECONDS / 5)
            with self._changed:
                self.close_idle(IDLE_SECONDS)
                if not self._idle:
                    self._has_sweeper = False
                    return


slots = _Slots(DEFAULT_SLOTS)


class ConnectionCare:
    """Manages Django's connections around each call of one function, as Django does for a view.

    If Django is not loaded, the function is simply called. This object remembers which databases
    the function has used, and connects to those before later calls start. If connecting fails then,
    the function has not run, so nothing is in doubt.

    Only a few functions may hold Django's connections at once. Pass `is_bounded=False` to lift that
    limit if the function's caller may itself hold some, since the two could then deadlock.
    """

    def __init__(self, *aliases: str, is_bounded: bool = True) -> None:
        self.aliases, self.is_bounded = frozenset(aliases), is_bounded

    def call(
        self, function: Callable[[], T], patience: float | None = None, on_wait: OnWait = None
    ) -> T:
        if not django.is_loaded():
            return function()
        with self.running(patience, on_wait):
            return function()

    @contextmanager
    def running(self, patience: float | None = None, on_wait: OnWait = None) -> Iterator[None]:
        """Lend Django connections to the `with` block, which must run in one of our threads.

        If the function has used the ORM before, a slot is taken first, and AllBusy is raised if
        none is free within `patience` seconds. Otherwise the block waits for a slot when it first
        connects, and `on_wait` is called repeatedly during that wait.
        """
        run = _Run(self, on_wait)
        try:
            run.begin(patience)
            yield
        finally:
            run.end()

    @asynccontextmanager
    async def running_async(
        self, patience: float | None = None, on_wait: OnWait = None
    ) -> AsyncIterator[None]:
        """Do what `running` does for async code, whose ORM calls get a thread of their own."""
        if not django.is_loaded():
            yield
            return
        from asgiref.sync import AsyncToSync, SyncToAsync, ThreadSensitiveContext, sync_to_async

        run, context = _Run(self, on_wait), ThreadSensitiveContext()
        executor = ThreadPoolExecutor(1, "outbox-orm", run.enter_thread)  # starts on first use
        SyncToAsync.context_to_thread_executor[context] = executor
        token = SyncToAsync.thread_sensitive_context.set(context)
        outer, AsyncToSync.executors.current = getattr(AsyncToSync.executors, "current", None), None
        try:
            if must_prepare := bool(self.aliases or django.tests.lent()):
                await sync_to_async(run.begin)(patience)
            yield
        finally:
            AsyncToSync.executors.current = outer
            SyncToAsync.thread_sensitive_context.reset(token)
            # A task that the function has left running goes on in asgiref's own way.
            del SyncToAsync.context_to_thread_executor[context]
            if must_prepare or run.has_thread:
                executor.submit(run.end)  # after any query that a cancellation has left running
            executor.shutdown(wait=False)


class _Run:
    """One call of the application's function, with the slot of connections that it has borrowed."""

    def __init__(self, care: ConnectionCare, on_wait: OnWait) -> None:
        self._on_wait = on_wait or (lambda: None)
        self._care, self._handler = care, sys.modules["django.db"].connections
        self._slot: _Slot | None = None
        self._cleanup = ExitStack()
        self.has_thread = False
        _watch_connecting()

    def enter_thread(self) -> None:
        _thread.run, self.has_thread = self, True

    def begin(self, patience: float | None) -> None:
        self.enter_thread()
        if lent := django.tests.lent():
            self._join_test(lent, patience)
        if aliases := self._care.aliases - lent.keys():
            for alias, connection in self._take_slot(patience).connections.items():
                self._handler[alias] = connection
            for alias in aliases:
                _make_usable(self._handler[alias])

    def before_connecting(self, connection: Any) -> None:
        self._care.aliases |= {connection.alias}
        while self._slot is None:
            # The function has started, so it goes first. It already has its own connection object.
            with suppress(AllBusy):
                self._take_slot(_TICK, is_urgent=True).close()
                break
            self._on_wait()
        assert self._slot
        if connection.alias not in self._slot.connections:
            connection.inc_thread_sharing()
            self._slot.connections[connection.alias] = connection

    def end(self) -> None:
        _thread.run = None
        self._cleanup.close()

    def _take_slot(self, patience: float | None, *, is_urgent: bool = False) -> _Slot:
        if self._care.is_bounded:
            slot = slots.take(patience, is_urgent=is_urgent)
            self._cleanup.callback(slots.give_back, slot)
        else:
            self._cleanup.callback((slot := _Slot()).close)
        self._cleanup.callback(self._tidy, slot)
        self._slot = slot
        return slot

    def _tidy(self, slot: _Slot) -> None:
        """Detach the slot's connections from this thread, and close those that can't be reused.

        Those are the broken ones, those past CONN_MAX_AGE, and those left inside `atomic()`.
        """
        for alias, connection in list(slot.connections.items()):
            with suppress(AttributeError):
                del self._handler[alias]
            with suppress(Exception):
                connection.close_if_unusable_or_obsolete()
            connection.queries_log.clear()
            if connection.connection is None or connection.in_atomic_block:
                with suppress(Exception):
                    slot.connections.pop(alias).close()

    def _join_test(self, lent: dict[str, Any], patience: float | None) -> None:
        if (end_turn := django.tests.take_turn(patience)) is None:
            raise AllBusy
        self._cleanup.callback(end_turn)
        for alias, connection in lent.items():
            connection.inc_thread_sharing()
            self._handler[alias] = connection
            self._cleanup.callback(connection.dec_thread_sharing)
            self._cleanup.callback(self._handler.__delitem__, alias)
            if connection.in_atomic_block:
                self._cleanup.callback(_recover, connection, connection.savepoint())


def _recover(connection: Any, savepoint: str) -> None:
    """Roll back to `savepoint` if the application's function has broken the test's transaction.

    The test can then go on. Outside tests the function runs in autocommit, where its database
    errors harm nothing else.
    """
    if django.is_broken(connection):
        connection.needs_rollback = False
        connection.savepoint_rollback(savepoint)
    connection.savepoint_commit(savepoint)


def _make_usable(connection: Any) -> None:
    try:
        connection.close_if_unusable_or_obsolete()
        for _ in range(_MOST_DEAD):
            connection.ensure_connection()
            if connection.is_usable():
                connection.health_check_done = True
                return
            connection.close()
        raise ConnectionError("each new connection is dead")
    except Exception as error:
        cause = safe_detail(describe_error(error).partition("\n")[0])
        raise NotStarted(
            f"Django can't connect to its database {connection.alias!r} ({cause}). "
            "Check DATABASES, and that the server is up and not full."
        ) from None


@cache
def _watch_connecting() -> None:
    from django.db import connections
    from django.db.backends.base.base import BaseDatabaseWrapper

    after_fork(slots.reset)
    original = BaseDatabaseWrapper.connect

    @wraps(original)
    def connect(connection: Any) -> None:
        run: _Run | None = getattr(_thread, "run", None)
        if run and connection in connections.all(initialized_only=True):
            run.before_connecting(connection)
        original(connection)

    BaseDatabaseWrapper.connect = connect
