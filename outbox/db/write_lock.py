"""Tells whether the running code itself holds SQLite's one write lock, and so can't wait for it."""

import gc
import os
import sqlite3
import threading
from contextlib import closing, suppress
from contextvars import ContextVar
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from sqlalchemy import Pool, event
from sqlalchemy.dialects.sqlite.base import SQLiteDialect
from sqlalchemy.pool import ConnectionPoolEntry

from outbox.db.adapters.django import driver_connections
from outbox.db.urls import sqlite_file

if TYPE_CHECKING:
    from outbox.db.database import Database

_PATIENCE = 0.5  # long enough for other writers, if our own transaction only reads
_LOAN = "outbox.loan"
# Each loan holds a driver's connection until that goes back to its pool.
_loans: ContextVar[tuple[list[Any], ...]] = ContextVar("outbox_loans", default=())


def holds_write_lock(database: "Database") -> bool:
    """Through a connection of SQLAlchemy's or Django's. Quick enough to ask before each write."""
    if database.layout.postgresql:
        return False
    lent = [each for loan in _loans.get() for each in loan if _is_in_transaction(each)]
    if any(_is_writing(each, database) for each in (*driver_connections(), *lent)):
        return True
    if all(map(_may_use, lent)):
        return False
    # Only its own thread may ask a connection such as aiosqlite's, so try the lock instead.
    try:
        with closing(sqlite3.connect(sqlite_file(database.url), _PATIENCE)) as probe:
            probe.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def thread_holds_write_lock(database: "Database") -> bool:
    """Through a bare connection that only this thread may use. Slow, since nothing lists those."""
    found = [each for each in gc.get_objects() if issubclass(type(each), sqlite3.Connection)]
    usable = list(filter(_may_use, found))
    ours: list[sqlite3.Connection] = []
    # Not an executor, which refuses work once the main thread has returned.
    stranger = threading.Thread(target=lambda: ours.extend(filterfalse(_may_use, usable)))
    try:
        stranger.start()
    except RuntimeError:  # no thread is to be had, so the caller waits as for another's lock
        return False
    stranger.join()
    return any(_is_writing(each, database) for each in ours)


def _may_use(connection: object) -> TypeGuard[sqlite3.Connection]:
    with suppress(sqlite3.ProgrammingError):  # it is closed, or another thread's
        return isinstance(connection, sqlite3.Connection) and bool(connection.cursor())
    return False


def _is_writing(connection: object, database: "Database") -> bool:
    """`in_transaction` is true of a reader too. Only a writer can't be backed up from."""
    if not (_may_use(connection) and _is_in_transaction(connection)):
        return False
    statuses = []

    def stop(status: int, *_pages: int) -> None:
        statuses.append(status)
        raise InterruptedError

    # A thread that shares the connection may close it meanwhile.
    with suppress(InterruptedError, sqlite3.ProgrammingError):
        with closing(connection.cursor()) as cursor:
            cursor.row_factory = None
            attached = cursor.execute("PRAGMA database_list").fetchall()
        for _, name, file in attached:
            if Path(os.fsdecode(file)).resolve() == sqlite_file(database.url):
                with closing(sqlite3.connect(":memory:")) as copy:
                    connection.backup(copy, pages=1, progress=stop, name=os.fsdecode(name))
    return statuses in ([sqlite3.SQLITE_BUSY], [sqlite3.SQLITE_LOCKED])


def _is_in_transaction(connection: Any) -> bool:
    with suppress(sqlite3.ProgrammingError, ValueError):  # it is closed
        return bool(connection.in_transaction)
    return False


@event.listens_for(Pool, "checkout")
def _lend(_connection: object, entry: ConnectionPoolEntry, _proxy: object) -> None:
    if hasattr(type(driver := entry.driver_connection), "in_transaction"):
        entry.info[_LOAN] = loan = [driver]
        _note(loan)


@event.listens_for(SQLiteDialect, "do_execute")
@event.listens_for(SQLiteDialect, "do_executemany")
def _borrow(_cursor: object, _statement: str, _parameters: object, context: Any) -> None:
    """A connection may be opened in one context, such as a dependency's, and used in another."""
    if context is not None and (loan := context.root_connection.info.get(_LOAN)):
        _note(loan)


def _note(loan: list[Any]) -> None:
    if not any(loan is other for other in _loans.get()):
        _loans.set((*filter(None, _loans.get()), loan))


@event.listens_for(Pool, "checkin")
def _take_back(_connection: object, entry: ConnectionPoolEntry) -> None:
    entry.info.pop(_LOAN, []).clear()
