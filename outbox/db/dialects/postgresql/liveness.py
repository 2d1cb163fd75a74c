"""Detects and replaces our dead PostgreSQL connections, without a ping before each use."""

import os
import selectors
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from selectors import BaseSelector
from typing import Any

from sqlalchemy import Engine, PoolProxiedConnection, event
from sqlalchemy.exc import DisconnectionError

from outbox.db.dialects.postgresql.borrowing import IDLE, cut, restore_settings, roll_back
from outbox.db.dialects.postgresql.failures import is_read_only

CONNECT_AGAIN_AFTER = 1.0  # seconds for which we open no new connection after one was refused
_TRUSTED_IDLE = 1.0  # a connection that was used within this many seconds is not pinged
_CURSORS = 4  # enough for a job's statements. Each cursor holds on to its last rows
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # one system call


def replace_dead_connections(engine: Engine) -> None:
    """Make the engine's pool check connections at checkout, and replace those that are dead.

    Unlike `pool_pre_ping`, this spends no round trip on a connection that was used a moment ago.
    """

    def on_checkin(_connection: object, record: Any) -> None:
        record.info["outbox.used_at"] = time.monotonic()

    def on_checkout(connection: Any, record: Any, _proxy: object) -> None:
        if _is_dead(engine, connection, record.info.get("outbox.used_at", time.monotonic())):
            raise DisconnectionError

    event.listen(engine, "checkin", on_checkin)
    event.listen(engine, "checkout", on_checkout)


def recovers_from(error: BaseException, connection: Any) -> bool:
    """Roll back after a program has failed, and return whether the connection can be reused.

    We keep a working connection, since a server at its connection limit would not replace it. One
    that leads to a standby must be closed, so that the next can find the primary.
    """
    try:
        if not isinstance(error, Exception) or is_read_only(connection, error):
            return False
        roll_back(connection)
        return bool(connection.info.transaction_status == IDLE)
    except Exception:
        return False


class WarmConnection:
    """A connection that is kept open outside the pool, for use by the thread that holds `lock`.

    Checking a connection out of the pool and making a cursor for each statement would take a fifth
    of the time of a `once` call.
    """

    def __init__(self, engine: Engine, connect: Callable[[], PoolProxiedConnection]) -> None:
        self.lock = threading.Lock()
        self._engine, self._connect, self._pid = engine, connect, os.getpid()
        self._connection: Any = None
        self._selector: BaseSelector | None = None
        self._used_at = 0.0

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    def __enter__(self) -> Callable[[object], Any]:
        """Connect if necessary, and return a function that maps a statement to its own cursor.

        psycopg is quicker when a cursor runs the same statement again.
        """
        if self._connection and _is_dead(
            self._engine, self._connection, self._used_at, self._selector
        ):
            self.discard()
        if self._connection is None:
            pooled = self._connect()
            connection: Any = pooled.driver_connection
            pooled.detach()
            self._cursor_for = lru_cache(_CURSORS)(lambda _statement: connection.cursor())
            self._connection, self._selector = connection, _selector_for(connection)
        self._used_at = time.monotonic()
        return self._cursor_for

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is not None and not recovers_from(error, self._connection):
            self.discard()

    def cut(self) -> None:
        """Make the statement that is waiting for the server fail. Any thread may call this."""
        if connection := self._connection:
            cut(connection)

    def discard(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None and self._pid == os.getpid():  # else the parent still uses it
            restore_settings(connection)
            connection.close()


def _is_dead(
    engine: Engine, connection: Any, used_at: float, selector: BaseSelector | None = None
) -> bool:
    """Return whether the connection is broken.

    The server is pinged only if the connection has been idle for long or its socket is readable.
    An idle socket becomes readable when the server closes it.
    """
    try:
        is_stale = time.monotonic() - used_at > _TRUSTED_IDLE
        if is_stale or (selector or _selector_for(connection)).select(0):
            engine.dialect.do_ping(connection)
    except engine.dialect.loaded_dbapi.Error:
        return True
    return False


def _selector_for(connection: Any) -> BaseSelector:
    selector = _Selector()  # has no descriptor of its own to close
    selector.register(connection.fileno(), selectors.EVENT_READ)
    return selector
