"""Opens our PostgreSQL connections with the settings and hooks of the application's engine.

The engine's `creator` may lend us a connection from another pool, to which `close()` returns it. So
we restore each connection's settings before closing it. If it went back in autocommit, the
application's rollbacks on it would do nothing.
"""

import os
import socket
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import Engine, create_engine, event

# libpq's transaction states, which psycopg and psycopg2 share. Naming them here loads neither.
IDLE, ACTIVE, IN_TRANSACTION, IN_FAILED_TRANSACTION = range(4)

# The autocommit setting and the isolation level that each borrowed connection came with.
_as_found: WeakKeyDictionary[Any, tuple[bool, object]] = WeakKeyDictionary()


def engine_like(source: Engine) -> Engine:
    """Return an autocommit engine that connects as `source` does, but has a pool of its own."""
    pool = source.pool.recreate()
    # SQLAlchemy rolls back its first connection, which would undo what a hook has not committed.
    event.listen(pool, "connect", lambda connection, _record: connection.commit())
    engine = create_engine(source.url, pool=pool)
    set_isolation_level = engine.dialect.set_isolation_level

    # This is the last step of connecting, since no close event follows a step that fails.
    @event.listens_for(pool, "connect")
    def turn_on_autocommit(connection: Any, _record: object) -> None:
        connection.commit()
        _as_found.setdefault(connection, (connection.autocommit, connection.isolation_level))
        set_isolation_level(connection, "AUTOCOMMIT")

    event.listen(pool, "close", lambda connection, _record: restore_settings(connection))
    event.listen(pool, "close_detached", restore_settings)
    return engine


def restore_settings(connection: Any) -> None:
    """Put back the autocommit and isolation settings that a borrowed connection came with."""
    if settings := _as_found.pop(connection, None):
        try:
            roll_back(connection)
            connection.autocommit, connection.isolation_level = settings
        except Exception:
            cut(connection)  # a dead connection is better than one that ignores rollbacks


def roll_back(connection: Any) -> None:
    """End a transaction that BEGIN opened under autocommit. psycopg2's rollback() does not."""
    if connection.info.transaction_status in (IN_TRANSACTION, IN_FAILED_TRANSACTION):
        connection.cursor().execute("ROLLBACK")


def cut(connection: Any) -> None:
    """Shut down a connection's socket, so that a read that is waiting, and all later use, fail."""
    with suppress(Exception), socket.socket(fileno=os.dup(connection.fileno())) as duplicate:
        duplicate.shutdown(socket.SHUT_RDWR)
