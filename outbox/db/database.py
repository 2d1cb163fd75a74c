"""Our own blocking connections, apart from the application's pool."""

import os
import random
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from outbox.common.redaction import describe_error, safe_detail
from outbox.db.dialects import dialects
from outbox.db.dialects.postgresql.borrowing import engine_like
from outbox.db.dialects.postgresql.liveness import (
    CONNECT_AGAIN_AFTER,
    WarmConnection,
    recovers_from,
    replace_dead_connections,
)
from outbox.db.dialects.sqlite.write_lock import thread_holds_write_lock
from outbox.db.encodings import storable
from outbox.db.failures import UNENCODABLE, is_full, unavailable
from outbox.db.programs import committed, run
from outbox.db.sql import Driver, Layout, Program, Rows, Sql, T
from outbox.db.sql import StatementRefused as StatementRefused
from outbox.db.urls import CONNECT_TIMEOUT, connect_options, own_url, shown_url, sqlite_file
from outbox.errors import DatabaseUnavailable, OutboxError, SettingsError, TransactionOpen
from outbox.store.recovery.clock_watch import ClockWatch

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

Source: TypeAlias = "str | URL | Engine | AsyncEngine"
Wrapper: TypeAlias = Callable[[Program[Any]], Program[Any]]

_SQLITE_LOCK_TIMEOUT = 30
_SUSPICIOUS_WAIT = 0.5
_sqlite_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


class _OwnLock(TransactionOpen, DatabaseUnavailable):
    """Whatever copes with a write that failed copes with this one too."""


class _NoConnection(DatabaseUnavailable):
    """Connecting failed, so no statement was sent."""


class Database:
    _connect_at: float  # until then, threads share the connections that we have
    _one_at_a_time: threading.Lock

    def __init__(self, source: Source, schema: str, wrap: Wrapper | None = None) -> None:
        url = getattr(source, "url", source)
        if not isinstance(url, str | URL):
            raise SettingsError(
                f"A {type(source).__name__} is not a database. Pass an Engine or a URL."
            )
        self.url = own_url(url)
        self.layout = Layout(dialects()[self.url.get_backend_name()], schema)
        self.clock_watch = ClockWatch()
        self.wrap: Wrapper = wrap or self.clock_watch.over
        options: dict[str, Any] = {"isolation_level": "AUTOCOMMIT"}
        if isinstance(source, Engine) and self.layout.postgresql and not source.dialect.is_async:
            self._engine = engine_like(source)
            replace_dead_connections(self._engine)
        elif self.layout.postgresql:
            options["connect_args"] = connect_options(self.url) | {"prepare_threshold": None}
            self._engine = create_engine("postgresql+psycopg://", **options)
            event.listen(self._engine, "connect", _prepare_unless_pooled)
            replace_dead_connections(self._engine)
        elif sqlite3.sqlite_version_info < (3, 35):  # the first with RETURNING
            raise SettingsError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and 3.35 or later is needed. "
                "Use a Python with a newer SQLite, or PostgreSQL."
            )
        else:
            self._engine = create_engine(self.url, **options)
            event.listen(self._engine, "connect", _prepare_sqlite)
            _sqlite_engines.add(self._engine)
        self._start_in_this_process()

    def __str__(self) -> str:
        return shown_url(self.url)

    @property
    def is_missing_file(self) -> bool:
        return not self.layout.postgresql and not sqlite_file(self.url).exists()

    @property
    def has_connection(self) -> bool:
        return self._warm.is_open

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        self._leave_parents_connections()
        try:
            with _connected(self.url, self._engine.connect) as connection:
                if not self.layout.postgresql:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {_SQLITE_LOCK_TIMEOUT}000")
                    connection.commit()  # ends the transaction object that SQLAlchemy began
                try:
                    yield connection
                except BaseException:
                    # Under autocommit its rollback() does nothing, and a BEGIN would stay open.
                    if connection.dialect.driver == "psycopg2":
                        connection.invalidate()
                    raise
                finally:
                    if not self.layout.postgresql:
                        connection.invalidate()  # so that its patience does not go back to the pool
        except (DBAPIError, PoolTimeout) as error:
            raise unavailable(self.url, getattr(error, "orig", error)) from None

    def run(self, program: Program[T]) -> T:
        """If the server takes no more connections, threads take turns on those that we have."""
        self._leave_parents_connections()
        program = committed(self.wrap(program))
        began = time.monotonic()
        while True:
            try:
                if time.monotonic() >= self._connect_at:
                    return self._run(program)
                with self._one_at_a_time:
                    return self._run(program)
            except _NoConnection as error:  # the program has not started
                now = time.monotonic()
                if not (self.has_connection or is_full(error)) or now > began + CONNECT_TIMEOUT:
                    raise DatabaseUnavailable(*error.args) from None
                self._connect_at = now + CONNECT_AGAIN_AFTER
            time.sleep(min(0.005 + (now - began) / 4, 0.5))

    def _run(self, program: Program[T]) -> T:
        """On the driver's own cursor: SQLAlchemy's results would double what a `once` costs."""
        layout, dialect = self.layout, self._engine.dialect
        driver = cast(Driver, dialect.driver) if layout.postgresql else "sqlite"

        def execute(sql: Sql, parameters: dict[str, Any]) -> Rows:
            cursor = cursor_for(sql)
            if layout.postgresql:
                parameters = storable(cursor.connection, sql, parameters)
            try:
                cursor.execute(*sql.bind(layout, driver, parameters))
            except UNENCODABLE as error:
                raise unavailable(self.url, error) from None
            return cursor.fetchall() if sql.returns_rows or driver == "sqlite" else ()

        def execute_when_free(sql: Sql, parameters: dict[str, Any]) -> Rows:
            return self._when_free(lambda: execute(sql, parameters))

        warm = self._warm
        is_warm = driver == "psycopg" and warm.lock.acquire(blocking=False)
        try:
            with warm if is_warm else self._check_out() as cursor_for:
                return run(program, execute if layout.postgresql else execute_when_free)
        except (dialect.loaded_dbapi.Error, DBAPIError, PoolTimeout) as error:
            raise unavailable(self.url, getattr(error, "orig", error)) from None
        finally:
            if is_warm:
                warm.lock.release()

    def stop_waiting(self) -> None:
        """Make a `run` fail that waits for a silent server on the connection that we keep open."""
        self._warm.cut()

    def close(self) -> None:
        _close_unless_forked(self._engine, self._warm, self._pid)

    def _when_free(self, execute: Callable[[], Rows]) -> Rows:
        """SQLite's own waiting slows to ten tries a second, which a busy writer starves."""
        began, has_looked = time.monotonic(), False
        while True:
            try:
                return execute()
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - began
                if "database is locked" not in str(error) or waited > _SQLITE_LOCK_TIMEOUT:
                    raise
            if waited > _SUSPICIOUS_WAIT and not has_looked:
                has_looked = True
                if thread_holds_write_lock(sqlite_file(self.url)):
                    raise _OwnLock(
                        f"Cannot write to {self}: this thread has a write transaction open on a "
                        "sqlite3 connection, and SQLite allows one writer. Commit first."
                    )
            time.sleep(random.uniform(0, 0.001))

    @contextmanager
    def _check_out(self) -> Iterator[Callable[[object], Any]]:
        with closing(_connected(self.url, self._engine.raw_connection)) as connection:
            try:
                cursor = connection.cursor()
                yield lambda _statement: cursor
            except BaseException as error:
                if self.layout.postgresql:
                    is_usable = recovers_from(error, connection.driver_connection)
                else:
                    is_usable = isinstance(error, OutboxError)
                if not is_usable:
                    connection.invalidate()
                raise

    def _leave_parents_connections(self) -> None:
        if self._pid != os.getpid():
            self._engine.dispose(close=False)  # the parent process still uses those sockets
            self._start_in_this_process()

    def _start_in_this_process(self) -> None:
        connect = partial(_connected, self.url, self._engine.raw_connection)
        self._warm, self._pid = WarmConnection(self._engine, connect), os.getpid()
        self._connect_at, self._one_at_a_time = 0.0, threading.Lock()
        weakref.finalize(self, _close_unless_forked, self._engine, self._warm, self._pid)


def run_on(connection: Connection, layout: Layout, program: Program[T]) -> T:
    return run(program, partial(execute_on, connection, layout))


def execute_on(
    connection: Connection, layout: Layout, sql: Sql, parameters: dict[str, Any]
) -> Rows:
    driver = cast(Driver, connection.dialect.driver) if layout.postgresql else "sqlite"
    result = connection.exec_driver_sql(*sql.bind(layout, driver, parameters))
    return result.fetchall() if result.returns_rows else ()


def _connected(url: URL, connect: Callable[[], T]) -> T:
    """Connecting runs the application's hooks, which may raise anything."""
    try:
        return connect()
    except Exception as error:
        from_driver = type(error).__module__.startswith(("psycopg", "sqlite3"))
        if from_driver or isinstance(error, DBAPIError | PoolTimeout):
            raise _NoConnection(*unavailable(url, getattr(error, "orig", error)).args) from None
        raise DatabaseUnavailable(
            f"Cannot connect to the database {shown_url(url)}: "
            f"{safe_detail(describe_error(error))}. Check the engine's `creator` and connect hooks."
        ) from None


def _prepare_unless_pooled(connection: Any, _record: object) -> None:
    """A pooler announces a process id of its own, and may not keep any session state."""
    backend = connection.execute("SELECT pg_backend_pid()").fetchone()
    if backend == (connection.info.backend_pid,):
        connection.execute("SET default_transaction_isolation = 'read committed'")
        connection.prepare_threshold = 5
    connection.commit()


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync leaves data in the drive's cache
    connection.execute("PRAGMA busy_timeout = 0")  # `Database.run` does the waiting


def _close_unless_forked(engine: Engine, warm: WarmConnection, pid: int) -> None:
    engine.dispose(close=pid == os.getpid())
    if warm.lock.acquire(blocking=False):
        warm.discard()
        warm.lock.release()


def _close_sqlite_connections() -> None:
    """A child that inherits one believes that it holds the file's locks, and it does not."""
    for engine in list(_sqlite_engines):
        engine.dispose()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_sqlite_connections)
