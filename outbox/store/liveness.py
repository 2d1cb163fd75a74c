"""Keeping our own PostgreSQL connections usable without a round trip before each use."""

import os
import selectors
import threading
import time
from typing import Any

from sqlalchemy import Engine, event
from sqlalchemy.exc import DisconnectionError

_TRUSTED_IDLE = 1.0
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # one system call


def replace_dead_connections(engine: Engine) -> None:
    """Like `pool_pre_ping`, without its round trip for a connection that has only just worked."""

    def on_checkin(_connection: object, record: Any) -> None:
        record.info["outbox.used_at"] = time.monotonic()

    def on_checkout(connection: Any, record: Any, _proxy: object) -> None:
        if _is_dead(engine, connection, record.info.get("outbox.used_at", time.monotonic())):
            raise DisconnectionError

    event.listen(engine, "checkin", on_checkin)
    event.listen(engine, "checkout", on_checkout)


class WarmCursor:
    """One connection beside the pool, for whoever holds `lock`.

    A checkout and a new cursor for each statement would cost a seventh of a `once` call.
    """

    def __init__(self, engine: Engine) -> None:
        self.lock = threading.Lock()
        self._engine, self._pid = engine, os.getpid()
        self._cursor: Any = None
        self._used_at = 0.0

    def get(self) -> Any:
        if self._cursor and _is_dead(self._engine, self._cursor.connection, self._used_at):
            self.discard()
        if self._cursor is None:
            pooled = self._engine.raw_connection()
            self._cursor = pooled.cursor()
            pooled.detach()
        self._used_at = time.monotonic()
        return self._cursor

    def discard(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor is not None and self._pid == os.getpid():  # else the parent still uses it
            cursor.connection.close()


def _is_dead(engine: Engine, connection: Any, used_at: float) -> bool:
    try:
        if time.monotonic() - used_at > _TRUSTED_IDLE or _spoke(connection):
            engine.dialect.do_ping(connection)
    except engine.dialect.loaded_dbapi.Error:
        return True
    return False


def _spoke(connection: Any) -> bool:
    """A server has little to say to an idle connection but goodbye."""
    with _Selector() as selector:
        selector.register(connection.fileno(), selectors.EVENT_READ)
        return bool(selector.select(0))
