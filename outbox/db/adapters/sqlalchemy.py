"""Lets the outbox write inside the application's SQLAlchemy transaction.

On SQLite it also records which connections each thread has open, so that a thread that holds the
file's write lock gets an error and does not wait for itself. For that, `watch_sqlite_file` listens
to SQLAlchemy's public events on every engine in the process, because any of them may open the file.
A box on PostgreSQL never calls that function.
"""

import sys
import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Pool, PoolProxiedConnection, TwoPhaseTransaction, event
from sqlalchemy.dialects.sqlite.base import SQLiteDialect
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, UnboundExecutionError
from sqlalchemy.sql.expression import SavepointClause

from outbox.db.adapters.checks import MARK_TWO_PHASE, DatabaseIdentity, autocommit_error
from outbox.db.adapters.psycopg import STREAM, ProgramCursor, run_without_loop
from outbox.db.database import execute_on, run_on
from outbox.db.programs import run
from outbox.db.sql import Layout, Program, Rows, Sql, T
from outbox.db.urls import database_file
from outbox.errors import NoTransaction, StaleRun

_AVOID_AUTOCOMMIT = "Use an engine without isolation_level='AUTOCOMMIT'."
# Keys in `Connection.info`, which lasts as long as the driver's connection.
_CHECKED_IDENTITY = "outbox.checked_identity"
_SAVEPOINT_IS_SAFE = "outbox.savepoint_is_safe"
_TRANSACTION_EVENTS = ("commit", "rollback", "savepoint", "release_savepoint", "rollback_savepoint")

_followed: weakref.WeakSet[object] = weakref.WeakSet()
_following = threading.Lock()
_watched_files: set[Path] = set()
# The SQLite connections that the running thread or task has checked out or run a statement on.
_in_use: ContextVar[tuple[weakref.ref[PoolProxiedConnection], ...]] = ContextVar(
    "outbox_sqlite_connections", default=()
)


def is_transaction(tx: object) -> bool:
    """Return whether `tx` is a blocking Connection or Session, without importing the ORM."""
    if isinstance(tx, Connection):
        return True
    orm = sys.modules.get("sqlalchemy.orm")
    return orm is not None and isinstance(tx, orm.Session | orm.scoped_session)


def is_async_transaction(tx: object) -> bool:
    return hasattr(tx, "run_sync") or (hasattr(tx, "registry") and not is_transaction(tx))


def connection_of(tx: Any) -> Connection:
    """Return the blocking Connection behind any kind of Session or Connection. This may block."""
    if isinstance(tx, Connection):
        return tx
    if hasattr(tx, "registry"):  # a scoped session
        tx = tx()
    try:
        connection: Connection = (
            getattr(tx, "sync_connection", None) or getattr(tx, "sync_session", tx).connection()
        )
    except UnboundExecutionError:
        raise NoTransaction(
            "This Session has no default engine, so it is unclear which transaction to join. "
            "Pass session.connection(bind_arguments={'bind': engine})."
        ) from None
    return connection


class SQLAlchemyAdapter:
    """Runs a program in the transaction of the application's SQLAlchemy Session or Connection."""

    def __init__(self, identity: DatabaseIdentity, layout: Layout) -> None:
        self._identity, self._layout = identity, layout

    def run(self, tx: object, program: Program[T]) -> T:
        connection = connection_of(tx)
        info, dialect = connection.info, connection.dialect
        if info.get(_CHECKED_IDENTITY, "") != self._identity.value:
            self._identity.check_backend(dialect.name)
            if dialect.driver not in (ours := self._layout.dialect).drivers:
                raise NoTransaction(
                    f"The driver {dialect.driver} is not supported. "
                    f"Use {ours.name}+{ours.drivers[0]}://."
                )
            run_on(connection, self._layout, self._identity.check())
            info[_CHECKED_IDENTITY] = self._identity.value
        dbapi_connection: Any = connection.connection.dbapi_connection
        if self._layout.dialect.begins_lazily:
            _require_sqlite_transaction(connection)
        elif dialect.detect_autocommit_setting(dbapi_connection):
            raise autocommit_error(_AVOID_AUTOCOMMIT)
        elif isinstance(connection.get_transaction(), TwoPhaseTransaction):
            execute_on(connection, self._layout, *MARK_TWO_PHASE())
        try:
            return run(program, partial(self._execute, connection))
        except StaleRun:
            connection.invalidate()
            raise

    async def run_async(self, tx: Any, program: Program[T]) -> T:
        result: T = await (tx() if hasattr(tx, "registry") else tx).run_sync(self.run, program)
        return result

    def _execute(self, connection: Connection, sql: Sql, parameters: dict[str, Any]) -> Rows:
        if sql is not STREAM:
            return execute_on(connection, self._layout, sql, parameters)
        if connection.dialect.driver != "psycopg":
            return ()
        # A stream goes straight to psycopg, so we translate its errors as SQLAlchemy would.
        pooled: Any = connection.connection
        dialect, dbapi = connection.dialect, connection.dialect.loaded_dbapi
        stream = ProgramCursor(pooled.driver_connection, self._layout).execute(sql, parameters)
        try:
            return (
                pooled.run_async(lambda _: stream) if dialect.is_async else run_without_loop(stream)
            )
        except dbapi.Error as error:
            if lost := dialect.is_disconnect(error, pooled, None):
                connection.invalidate(error)
            raise DBAPIError.instance(
                None, None, error, dbapi.Error, connection_invalidated=lost
            ) from error


def follow_transaction(tx: object, on_event: Callable[[object, str], None]) -> object:
    """Return `tx`'s SQLAlchemy transaction, and have `on_event` told of commits and rollbacks.

    From now on, for every transaction of `tx`'s engine, `on_event` is called with the transaction
    and a name from `_TRANSACTION_EVENTS`. Only the first `on_event` that is given for an engine is
    used.
    """
    connection = connection_of(tx)
    if (engine := connection.engine) not in _followed:
        with _following:
            for name, listener in _listeners(on_event).items():
                # Engines that `execution_options` has made share their dialect.
                target = engine.dialect if name == "handle_error" else engine
                if target not in _followed:
                    event.listen(target, name, listener)
            _followed.update((engine, engine.dialect))
    return connection.get_transaction() or connection.begin()


def _listeners(on_event: Callable[[object, str], None]) -> dict[str, Callable[..., None]]:
    def tell(name: str, connection: Connection, *_: object) -> None:
        if (transaction := connection.get_transaction()) is not None:
            on_event(transaction, name)

    def on_error(context: ExceptionContext) -> None:
        # The `commit` event comes before the COMMIT, which can still fail.
        if context.connection is not None and context.statement is None:
            tell("rollback", context.connection)

    return {name: partial(tell, name) for name in _TRANSACTION_EVENTS} | {"handle_error": on_error}


def _require_sqlite_transaction(connection: Connection) -> None:
    if connection.in_nested_transaction() and _SAVEPOINT_IS_SAFE not in connection.info:
        raise NoTransaction(
            "This savepoint was opened before the Outbox existed, and SQLite's driver may commit "
            "it on release. Create the Outbox before the transaction starts."
        )
    if not connection.in_transaction():
        connection.begin()  # the application's own hook may issue BEGIN here
    if not _begin_on_sqlite(connection):
        raise autocommit_error(_AVOID_AUTOCOMMIT)


def _begin_on_sqlite(connection: Connection) -> bool:
    """Send BEGIN unless a transaction is open, since sqlite3 would wait for the first write.

    Returns whether a transaction is now open. None is started on an autocommit connection.
    """
    driver: Any = connection.connection.driver_connection
    if not driver.in_transaction:
        if driver.isolation_level is None or getattr(driver, "autocommit", None) is True:
            return False
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    return True


def watch_sqlite_file(file: Path) -> None:
    """Start watching SQLAlchemy's connections to this SQLite file.

    A savepoint then gets the BEGIN that sqlite3 omits, so that releasing it does not commit. Each
    thread's connections are also recorded, for `sqlite_connections_in_use`.
    """
    if not _watched_files:
        event.listen(Pool, "checkout", _on_checkout)
        for name in ("do_execute", "do_executemany", "do_execute_no_params"):
            event.listen(SQLiteDialect, name, _before_sqlite_statement)
    _watched_files.add(file)


def sqlite_connections_in_use() -> list[Any]:
    """Return the SQLite connections that this thread or task has checked out from SQLAlchemy."""
    return [pooled.driver_connection for pooled in _checked_out()]


def _checked_out() -> list[PoolProxiedConnection]:
    return [pooled for ref in _in_use.get() if (pooled := ref()) is not None and pooled.is_valid]


def _note_in_use(pooled: PoolProxiedConnection) -> None:
    if weakref.ref(pooled) not in _in_use.get():
        _in_use.set(tuple(map(weakref.ref, [*_checked_out(), pooled])))


def _on_checkout(_connection: object, _entry: object, pooled: PoolProxiedConnection) -> None:
    if hasattr(type(pooled.driver_connection), "in_transaction"):  # sqlite3's or aiosqlite's
        _note_in_use(pooled)


def _before_sqlite_statement(*arguments: Any) -> None:
    if (context := arguments[-1]) is None:
        return
    connection = context.root_connection
    # A connection may be checked out in one context, such as a dependency's, and used in another.
    _note_in_use(connection.connection)
    # sqlite3 omits BEGIN before SAVEPOINT, so RELEASE would commit despite a later rollback.
    is_savepoint = isinstance(context.invoked_statement, SavepointClause)
    if is_savepoint and database_file(connection.engine.url) in _watched_files:
        _begin_on_sqlite(connection)
        connection.info[_SAVEPOINT_IS_SAFE] = True
