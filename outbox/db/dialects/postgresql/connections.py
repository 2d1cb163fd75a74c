"""Our own blocking connections to PostgreSQL."""

import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event

from outbox.db.database import Database, NoConnection, Source
from outbox.db.dialects.postgresql.borrowing import engine_like
from outbox.db.dialects.postgresql.encodings import storable
from outbox.db.dialects.postgresql.failures import fix_for, is_full
from outbox.db.dialects.postgresql.liveness import (
    CONNECT_AGAIN_AFTER,
    WarmConnection,
    recovers_from,
    replace_dead_connections,
)
from outbox.db.dialects.postgresql.urls import CONNECT_TIMEOUT, connect_options
from outbox.db.failures import UNENCODABLE
from outbox.db.programs import run
from outbox.db.sql import Program, Rows, Sql, T, returns_rows


class Connections(Database):
    """Runs programs on one connection that is kept open, or on a pool while that one is busy."""

    _driver_packages = ("psycopg",)
    _fix = staticmethod(fix_for)
    _connect_at: float  # after a refused connection, threads take turns until this time
    _one_at_a_time: threading.Lock

    @property
    def has_connection(self) -> bool:
        return self._warm.is_open

    def stop_waiting(self) -> None:
        """Shut down the connection that we keep open, so that a `run` which hangs on it fails."""
        self._warm.cut()

    def close(self) -> None:
        super().close()
        _discard_unless_busy(self._warm)

    def _create_engine(self, source: Source) -> Engine:
        if isinstance(source, Engine) and not source.dialect.is_async:
            engine = engine_like(source)
        else:
            options = connect_options(self.url) | {"prepare_threshold": None}
            engine = create_engine(
                "postgresql+psycopg://", isolation_level="AUTOCOMMIT", connect_args=options
            )
            event.listen(engine, "connect", prepare_unless_pooled)
        replace_dead_connections(engine)
        return engine

    def _run(self, program: Program[T]) -> T:
        """Run a program. If the server takes no more connections, wait for one of our open ones."""
        began = time.monotonic()
        while True:
            try:
                if time.monotonic() >= self._connect_at:
                    return self._run_once(program)
                with self._one_at_a_time:
                    return self._run_once(program)
            except NoConnection as error:  # the program has not started
                now = time.monotonic()
                if not (self.has_connection or is_full(error)) or now > began + CONNECT_TIMEOUT:
                    raise
                self._connect_at = now + CONNECT_AGAIN_AFTER
            time.sleep(min(0.005 + (now - began) / 4, 0.5))

    def _run_once(self, program: Program[T]) -> T:
        layout, driver, warm = self.layout, self._engine.dialect.driver, self._warm

        def execute(sql: Sql, parameters: dict[str, Any]) -> Rows:
            cursor = cursor_for(sql)
            text, values = sql.bind(layout, driver, storable(cursor.connection, sql, parameters))
            try:
                cursor.execute(text, values)
            except UNENCODABLE as error:
                raise self.unavailable(error) from None
            return cursor.fetchall() if returns_rows(text) else ()

        is_warm = driver == "psycopg" and warm.lock.acquire(blocking=False)
        try:
            with warm if is_warm else self._check_out() as cursor_for:
                return run(program, execute)
        finally:
            if is_warm:
                warm.lock.release()

    @contextmanager
    def _check_out(self) -> Iterator[Callable[[object], Any]]:
        with closing(self._connected(self._engine.raw_connection)) as connection:
            try:
                cursor = connection.cursor()
                yield lambda _statement: cursor
            except BaseException as error:
                if not recovers_from(error, connection.driver_connection):
                    connection.invalidate()
                raise

    @contextmanager
    def _lending(self, connection: Connection) -> Iterator[None]:
        try:
            yield
        except BaseException:
            # Under autocommit, psycopg2's rollback() does nothing, so a BEGIN would stay open.
            if connection.dialect.driver == "psycopg2":
                connection.invalidate()
            raise

    def _start_in_this_process(self) -> None:
        super()._start_in_this_process()
        # The finalizer holds the warm connection, so that must refer to `self` only weakly.
        this, engine = weakref.proxy(self), self._engine
        self._warm = WarmConnection(engine, lambda: this._connected(engine.raw_connection))
        self._connect_at, self._one_at_a_time = 0.0, threading.Lock()
        weakref.finalize(self, _discard_unless_busy, self._warm)


def prepare_unless_pooled(connection: Any, _record: object) -> None:
    """Turn on READ COMMITTED and prepared statements, if a new connection bypasses any pooler.

    A pooler such as PgBouncer would pass the setting and the statements on to its other clients. We
    recognise a pooler because the process id that it announces differs from `pg_backend_pid()`.
    """
    backend = connection.execute("SELECT pg_backend_pid()").fetchone()
    if backend == (connection.info.backend_pid,):
        connection.execute("SET default_transaction_isolation = 'read committed'")
        connection.prepare_threshold = 5
    connection.commit()


def _discard_unless_busy(warm: WarmConnection) -> None:
    if warm.lock.acquire(blocking=False):
        warm.discard()
        warm.lock.release()
