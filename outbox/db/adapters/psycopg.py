"""Joins a transaction on the application's psycopg connection, blocking or async.

We use two attributes that psycopg does not document, so pyproject.toml bounds its version.
`Connection.lock` is taken for each statement, and we replace it while a program runs.
`Connection._tpc` shows that the transaction is a two-phase one.

Blocking and async connections share the same coroutines. On a blocking connection those never
suspend, so `run_without_loop` can run them without an event loop.
"""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary, proxy

from outbox.db.adapters.checks import MARK_TWO_PHASE, DatabaseIdentity, autocommit_error
from outbox.db.dialects import Capability
from outbox.db.dialects.postgresql.borrowing import ACTIVE, IDLE
from outbox.db.programs import run_async
from outbox.db.sql import NOW, Layout, Program, Rows, Sql, Step, T, returns_rows
from outbox.errors import StaleRun

# Asks the driver to send `steps`, which all use one statement, without waiting between them.
# The result has one row for each step that was sent. A driver that can't do this sends none.
STREAM = Sql("", Capability.ARRAYS)
# These leave a failed transaction with no savepoint to return to. A pipeline takes one at a time.
_DOOM = ("ROLLBACK", "BEGIN", "SELECT CAST('this transaction is of a fenced cursor run' AS int)")


def is_connection(tx: object, kind: str = "Connection") -> bool:
    # Looked up, not imported: an application on SQLite should not pay for loading psycopg.
    return isinstance(tx, getattr(sys.modules.get("psycopg"), kind, ()))


def run_without_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends, without an event loop, and return its result."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("A coroutine on a blocking connection has suspended.")


class PsycopgAdapter:
    """Runs a program in the transaction that is open on the application's psycopg connection.

    The connection's lock is held for the whole program, since threads or tasks may share the
    connection. Otherwise a program that rolls back to its savepoint would undo their statements
    too.
    """

    def __init__(self, identity: DatabaseIdentity, layout: Layout) -> None:
        self._identity, self._layout = identity, layout
        # Each checked connection keeps its cursor. A new one would slow each enqueue by 10%.
        self._cursors: WeakKeyDictionary[object, ProgramCursor] = WeakKeyDictionary()

    def run(self, connection: Any, program: Program[T]) -> T:
        with connection.lock:
            return run_without_loop(self._run_locked(connection, program, threading.get_ident))

    async def run_async(self, connection: Any, program: Program[T]) -> T:
        async with connection.lock:
            return await self._run_locked(connection, program, asyncio.current_task)

    async def _run_locked(self, connection: Any, program: Program[T], who: Callable[[], Any]) -> T:
        lock = connection.lock
        try:
            connection.lock = _HeldLock(lock, who)
            return await self._run(connection, program)
        finally:
            connection.lock = lock

    async def _run(self, connection: Any, program: Program[T]) -> T:
        known = self._cursors.get(connection)
        cursor = known or ProgramCursor(connection, self._layout)
        if connection.autocommit:
            if connection.pgconn.transaction_status == ACTIVE:
                await cursor.execute(*NOW())  # a pipeline knows its state once its results are in
            if connection.pgconn.transaction_status in (IDLE, ACTIVE):
                raise autocommit_error("Put your writes inside `with conn.transaction():`.")
        if not known:
            self._identity.check_backend("postgresql")
            await run_async(self._identity.check(), cursor.execute)
            self._cursors[connection] = cursor
        if connection._tpc:  # set by `tpc_begin`. psycopg has no public way to ask
            await cursor.execute(*MARK_TWO_PHASE())
        try:
            return await run_async(program, cursor.execute)
        except StaleRun:
            with suppress(Exception):
                await cursor.doom_transaction()
            raise


class ProgramCursor:
    """Executes a program's statements on a psycopg connection, blocking or async.

    It refers to the connection weakly, so that a cached cursor does not keep a connection open.
    """

    def __init__(self, connection: Any, layout: Layout) -> None:
        import psycopg

        is_async = isinstance(connection, psycopg.AsyncConnection)
        kind: Any = psycopg.AsyncCursor if is_async else psycopg.Cursor
        self._open = partial(kind, proxy(connection), row_factory=psycopg.rows.tuple_row)
        self._cursor, self._layout = self._open(), layout
        self._wait: Any = _as_is if is_async else _as_awaitable
        # Applications use client-side cursors to keep prepared statements from a pooler.
        on_client = psycopg.ClientCursor | psycopg.AsyncClientCursor
        self._prepare = False if issubclass(connection.cursor_factory, on_client) else None
        # executemany prepares whenever the connection allows it.
        self._may_stream = self._prepare is None or connection.prepare_threshold is None

    async def execute(self, sql: Sql, parameters: dict[str, Any]) -> Rows:
        if sql is STREAM:
            return await self._stream(parameters["steps"])
        bound = sql.bind(self._layout, "psycopg", parameters)
        await self._wait(self._cursor.execute(*bound, prepare=self._prepare))
        return await self._wait(self._cursor.fetchall()) if returns_rows(bound[0]) else ()

    async def doom_transaction(self) -> None:
        """Roll back the application's transaction, and leave a failed one in its place.

        Every later statement then fails, so a fenced cursor run can commit nothing. This always
        raises the error of the statement that fails on purpose.
        """
        for statement in _DOOM:
            await self._wait(self._cursor.execute(statement, prepare=False))
        await self._wait(self._cursor.fetchall())  # a pipeline raises only here

    async def _stream(self, steps: Iterator[Step]) -> Rows:
        if not self._may_stream or (first := next(steps, None)) is None:
            return ()
        text, _ = first[0].bind(self._layout, "psycopg", first[1])
        each = (parameters for _, parameters in chain([first], steps))
        cursor = self._open()  # in the application's pipeline, `_cursor` may have results to come
        await self._wait(cursor.executemany(text, each, returning=True))
        rows: list[Any] = []
        while not rows or cursor.nextset():
            rows.append(await self._wait(cursor.fetchone()))
        return rows


class _HeldLock:
    """Stands in for a psycopg connection's lock while we hold it, to make that lock reentrant.

    The thread or task that holds the real lock passes without waiting. It must, to run our
    statements, and any query that a payload's property makes while we encode the payload. All other
    threads and tasks wait for the real lock.
    """

    def __init__(self, lock: Any, who: Callable[[], object]) -> None:
        self._lock, self._who, self._holder = lock, who, who()

    def __enter__(self) -> None:
        if self._who() != self._holder:
            self._lock.__enter__()

    def __exit__(self, *error: object) -> None:
        if self._who() != self._holder:
            self._lock.__exit__(*error)

    async def __aenter__(self) -> None:
        if self._who() != self._holder:
            await self._lock.__aenter__()

    async def __aexit__(self, *error: object) -> None:
        if self._who() != self._holder:
            await self._lock.__aexit__(*error)


def _as_is(result: Awaitable[T]) -> Awaitable[T]:
    return result


async def _as_awaitable(result: T) -> T:
    return result
