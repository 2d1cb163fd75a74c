"""Tells whether the running code itself holds SQLite's one write lock, and so can't wait for it."""

import sqlite3
from contextlib import closing, suppress
from contextvars import ContextVar
from typing import Any

from sqlalchemy import Pool, event
from sqlalchemy.dialects.sqlite.base import SQLiteDialect
from sqlalchemy.pool import ConnectionPoolEntry

from outbox.store.database import Database
from outbox.store.urls import sqlite_file

_PATIENCE = 0.5  # long enough for other writers, if our own transaction only reads
_LOAN = "outbox.loan"
# Each loan holds a driver's connection until that goes back to its pool.
_loans: ContextVar[tuple[list[Any], ...]] = ContextVar("outbox_loans", default=())


def holds_write_lock(database: Database) -> bool:
    """Only connections of SQLAlchemy engines are known here."""
    if database.layout.postgresql or not any(map(_is_in_transaction, _loans.get())):
        return False
    try:
        with closing(sqlite3.connect(sqlite_file(database.url), _PATIENCE)) as probe:
            probe.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def _is_in_transaction(loan: list[Any]) -> bool:
    with suppress(sqlite3.ProgrammingError, ValueError):  # it is closed
        return any(connection.in_transaction for connection in loan)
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
