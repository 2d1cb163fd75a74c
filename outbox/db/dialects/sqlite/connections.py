"""Our own blocking connections to SQLite."""

import os
import random
import sqlite3
import time
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event

from outbox.db.database import Database, Source
from outbox.db.dialects.sqlite.write_lock import thread_holds_write_lock
from outbox.db.failures import UNENCODABLE
from outbox.db.programs import run
from outbox.db.sql import Program, Rows, Sql, T
from outbox.errors import DatabaseUnavailable, OutboxError, SettingsError, TransactionOpen

_LOCK_TIMEOUT = 30
_SUSPICIOUS_WAIT = 0.5  # after this long, we check whether this very thread holds the lock


class _OwnLock(TransactionOpen, DatabaseUnavailable):
    """Raised when a write waits for a lock that its own thread holds, and so can never succeed."""


class Connections(Database):
    _driver_packages = ("sqlite3",)

    def _create_engine(self, source: Source) -> Engine:
        if sqlite3.sqlite_version_info < (3, 35):  # the first with RETURNING
            raise SettingsError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and 3.35 or later is needed. "
                "Use a Python with a newer SQLite, or PostgreSQL."
            )
        engine = create_engine(self.url, isolation_level="AUTOCOMMIT")
        event.listen(engine, "connect", _prepare)
        _disposed_before_fork().add(engine)
        return engine

    def _run(self, program: Program[T]) -> T:
        with closing(self._connected(self._engine.raw_connection)) as connection:
            try:
                # An open cursor keeps the write lock alive even after its connection is closed.
                with closing(connection.cursor()) as cursor:
                    return run(program, partial(self._execute, cursor))
            except BaseException as error:
                if not isinstance(error, OutboxError):
                    connection.invalidate()
                raise

    def _execute(self, cursor: Any, sql: Sql, parameters: dict[str, Any]) -> Rows:
        """Run one statement and return its rows, retrying while the database file is locked.

        SQLite's own busy timeout retries so seldom that other writers could keep the lock from us.
        """
        began, has_looked = time.monotonic(), False
        while True:
            try:
                rows: Rows = cursor.execute(*sql.bind(self.layout, "sqlite", parameters)).fetchall()
                return rows
            except UNENCODABLE as error:
                raise self.unavailable(error) from None
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - began
                if "database is locked" not in str(error) or waited > _LOCK_TIMEOUT:
                    raise
            if waited > _SUSPICIOUS_WAIT and not has_looked:
                has_looked = True
                if self.file and thread_holds_write_lock(self.file):
                    raise _OwnLock(
                        f"Cannot write to {self}: this thread has a write transaction open on a "
                        "sqlite3 connection, and SQLite allows one writer. Commit first."
                    )
            time.sleep(random.uniform(0, 0.001))

    @contextmanager
    def _lending(self, connection: Connection) -> Iterator[None]:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {_LOCK_TIMEOUT}000")
        connection.commit()  # ends the transaction object that SQLAlchemy began
        try:
            yield
        finally:
            connection.invalidate()  # so that the long timeout does not go back to the pool

    def _fix(self, error: BaseException) -> str:
        if "locked" in str(error):
            return "Another connection holds a write transaction: commit it first."
        return "Check that the folder exists and is writable, and that the file is a database."


def _prepare(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync leaves data in the drive's cache
    connection.execute("PRAGMA busy_timeout = 0")  # `_execute` does the waiting


@cache
def _disposed_before_fork() -> weakref.WeakSet[Engine]:
    """Return the set of engines whose connections are closed each time this process forks.

    A child would otherwise inherit SQLite connections without the file locks that protect them.
    """
    engines: weakref.WeakSet[Engine] = weakref.WeakSet()

    def dispose() -> None:
        for engine in list(engines):
            engine.dispose()

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=dispose)
    return engines
