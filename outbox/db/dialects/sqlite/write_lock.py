"""Detects that the calling code holds SQLite's write lock, so that we don't wait for it in vain."""

import gc
import os
import sqlite3
import threading
from contextlib import closing, suppress
from itertools import filterfalse
from pathlib import Path
from typing import Any, TypeGuard

_PROBE_TIMEOUT = 0.5  # long enough for other writers, if our own transaction only reads


def is_held_by(connections: list[Any], file: Path) -> bool:
    """Whether one of these sqlite3 or aiosqlite connections holds the write lock of `file`."""
    in_transaction = list(filter(_is_in_transaction, connections))
    if any(_is_writing(each, file) for each in in_transaction):
        return True
    if all(map(_may_use, in_transaction)):
        return False
    # aiosqlite's connections can't be queried from this thread, so try to take the lock instead.
    try:
        with closing(sqlite3.connect(file, _PROBE_TIMEOUT)) as probe:
            probe.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def thread_holds_write_lock(file: Path) -> bool:
    """Whether the write lock of `file` is held by a sqlite3 connection that is tied to this thread.

    Nothing lists sqlite3's connections, so this searches all of the process's objects. That is
    slow, so call this only after waiting for the lock.
    """
    found = [each for each in gc.get_objects() if issubclass(type(each), sqlite3.Connection)]
    usable = list(filter(_may_use, found))
    ours: list[sqlite3.Connection] = []
    # A connection is tied to this thread if another thread may not use it. That other thread is a
    # plain one, since an executor refuses work once the main thread has returned.
    other_thread = threading.Thread(target=lambda: ours.extend(filterfalse(_may_use, usable)))
    try:
        other_thread.start()
    except RuntimeError:  # no thread is to be had, so the caller waits as for another's lock
        return False
    other_thread.join()
    return any(_is_writing(each, file) for each in ours)


def roll_back_for_good(connection: sqlite3.Connection) -> None:
    """Roll back another thread's connection, which frees the write lock, and make it read-only.

    Closing the connection would also stop its writes, but may crash a thread that is using it.
    """
    with suppress(sqlite3.ProgrammingError):  # its thread has closed it
        connection.execute("PRAGMA query_only = ON")
        connection.rollback()


def _may_use(connection: object) -> TypeGuard[sqlite3.Connection]:
    """Whether this is an open sqlite3 connection that the current thread is allowed to use."""
    with suppress(sqlite3.ProgrammingError):
        return isinstance(connection, sqlite3.Connection) and bool(connection.cursor())
    return False


def _is_writing(connection: object, file: Path) -> bool:
    """Whether the connection has written to the file in its open transaction.

    `in_transaction` is true of a reader too. So we start a backup from the connection, which SQLite
    refuses only if the connection is writing.
    """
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
        for _, name, path in attached:
            if Path(os.fsdecode(path)).resolve() == file:
                with closing(sqlite3.connect(":memory:")) as copy:
                    connection.backup(copy, pages=1, progress=stop, name=os.fsdecode(name))
    return statuses in ([sqlite3.SQLITE_BUSY], [sqlite3.SQLITE_LOCKED])


def _is_in_transaction(connection: Any) -> bool:
    """Whether this is an open connection of sqlite3 or aiosqlite that is in a transaction."""
    with suppress(sqlite3.ProgrammingError, ValueError):
        return bool(getattr(connection, "in_transaction", False))
    return False
