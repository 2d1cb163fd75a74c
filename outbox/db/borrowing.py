"""An application's `creator` may lend from a pool, where `close()` gives a connection back."""

import os
import socket
from contextlib import closing, suppress
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import Engine, create_engine, event

_IN_TRANSACTION = (2, 3)  # libpq's PQTRANS_INTRANS and PQTRANS_INERROR


def engine_like(source: Engine) -> Engine:
    """In autocommit, with a pool of our own that connects as `source` does, hooks included."""
    as_found: WeakKeyDictionary[Any, tuple[bool, object]] = WeakKeyDictionary()

    def take(connection: Any, _record: object) -> None:
        connection.commit()  # turning autocommit on fails in a hook's transaction, or undoes it
        as_found.setdefault(connection, (connection.autocommit, connection.isolation_level))

    def give_back(connection: Any) -> None:
        with closing(connection):
            if settings := as_found.pop(connection, None):
                _restore(connection, *settings)

    pool = source.pool.recreate()
    event.listen(pool, "connect", take)
    engine = create_engine(source.url, pool=pool, isolation_level="AUTOCOMMIT")
    # Every close ends here, whereas the pool's events miss a connection whose set-up failed.
    engine.dialect.do_close = give_back  # type: ignore[method-assign, assignment]
    return engine


def cut(connection: Any) -> None:
    """Fail the pending read and all later use, without waiting for the server."""
    with suppress(Exception), socket.socket(fileno=os.dup(connection.fileno())) as s:
        s.shutdown(socket.SHUT_RDWR)


def _restore(connection: Any, autocommit: bool, isolation_level: object) -> None:
    try:
        if connection.info.transaction_status in _IN_TRANSACTION:
            connection.cursor().execute("ROLLBACK")  # psycopg2's rollback() would do nothing
        connection.autocommit = autocommit
        connection.isolation_level = isolation_level
    except Exception:
        cut(connection)  # better dead than ignoring the application's rollbacks
