"""Runs programs inside the application's transaction, after checking that it is a real one."""

import sqlite3
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine, TwoPhaseTransaction, event
from sqlalchemy.exc import DBAPIError, UnboundExecutionError

from outbox.db.adapters.django import DjangoConnection, django_connection, require_atomic
from outbox.db.adapters.psycopg import STREAM, OwnCursor
from outbox.db.database import Database, execute_on, run_on
from outbox.db.sql import NOW, Driver, Program, Rows, Sql, T, run, run_async
from outbox.db.urls import sqlite_file
from outbox.errors import NoTransaction, StaleRun, WrongDatabase

if TYPE_CHECKING:
    import psycopg
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession, async_scoped_session
    from sqlalchemy.orm import Session, scoped_session

Transaction: TypeAlias = (
    "Session | scoped_session[Any] | Connection | psycopg.Connection[Any] | DjangoConnection"
)
AsyncTransaction: TypeAlias = (
    "AsyncSession | async_scoped_session[Any] | AsyncConnection | psycopg.AsyncConnection[Any]"
)

# Unlike anything stored in it, this tells a database from its copy.
_IDENTITY = Sql(
    postgresql="""SELECT CAST(date_part('epoch', pg_postmaster_start_time()) * 1e6 AS bigint),
        CAST(current_database() AS text)""",
    # A SELECT would begin a read, and SQLite does not wait for the lock to make that a write.
    sqlite="PRAGMA database_list",
)
_MARK_TWO_PHASE = Sql("SET LOCAL outbox.two_phase = on")  # enqueue then sends no NOTIFY
# Leaves a failed transaction with no savepoint to return to. A pipeline takes them only singly.
_DOOM = ("ROLLBACK", "BEGIN", "SELECT CAST('this transaction is of a fenced cursor run' AS int)")
_DRIVERS = frozenset({"psycopg", "psycopg2", "asyncpg", "pysqlite", "aiosqlite"})
_IDLE, _BUSY, _IN_TRANSACTION = 0, 1, 2  # libpq's transaction states
_IS_ON = "outbox.is_on"
_SAVEPOINT_IS_SAFE = "outbox.savepoint_is_safe"
_sqlite_files: set[Path] = set()


class Transactions:
    """A StaleRun from a program ends the whole transaction, past any savepoint."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._layout = database.layout
        self._identity: object = None
        # Of each checked psycopg connection. Threads can share a connection, but not a cursor.
        self._idle_cursors: WeakKeyDictionary[object, list[OwnCursor]] = WeakKeyDictionary()
        self._checked_for_django: WeakKeyDictionary[object, object] = WeakKeyDictionary()
        if not self._layout.postgresql:
            _sqlite_files.add(sqlite_file(database.url))
            if not event.contains(Engine, "savepoint", _begin_before_savepoint):
                event.listen(Engine, "savepoint", _begin_before_savepoint)

    def learn_identity(self) -> None:
        self._identity = self._database.run(self._identify())

    def run(self, tx: Transaction, program: Program[T], *, alone: bool = False) -> T:
        """`alone` keeps out the statements of threads and tasks that share a psycopg connection.

        A rollback to a savepoint would undo those too.
        """
        if _is_psycopg(tx, "Connection"):
            if alone:
                connection: Any = tx
                cursor = OwnCursor(connection, self._layout, holds_lock=True)
                with connection.lock:
                    return run(self._checked_for_psycopg(connection, program), cursor.execute)
            return self._on_psycopg(tx, program)
        if isinstance(tx, Connection):
            return self._on_sqlalchemy(tx, program)
        if _is_session(tx):
            return self._on_sqlalchemy(self._connection_of(tx), program)
        if (connection := django_connection(tx)) is not None:
            return self._on_django(connection, program)
        raise _unfit(tx, "Outbox", "AsyncOutbox")

    async def run_async(
        self, tx: AsyncTransaction, program: Program[T], *, alone: bool = False
    ) -> T:
        given: Any = tx
        if _is_psycopg(given, "AsyncConnection"):
            if alone:
                cursor = OwnCursor(given, self._layout, holds_lock=True)
                async with given.lock:
                    checked = self._checked_for_psycopg(given, program)
                    return await run_async(checked, cursor.execute_async)
            return await self._on_async_psycopg(given, program)
        if hasattr(given, "registry") and not _is_session(given):
            given = given()
        if not hasattr(given, "run_sync"):
            raise _unfit(tx, "AsyncOutbox", "Outbox")
        result: T = await given.run_sync(self.run, program)
        return result

    def _connection_of(self, session: Any) -> Connection:
        try:
            connection: Connection = session.connection()
        except UnboundExecutionError:
            raise NoTransaction(
                "This Session has no default engine, so it is unclear which transaction to join. "
                "Pass session.connection(bind_arguments={'bind': engine})."
            ) from None
        return connection

    def _on_sqlalchemy(self, connection: Connection, program: Program[T]) -> T:
        info, dialect = connection.info, connection.dialect
        if info.get(_IS_ON, "") != self._identity:
            if dialect.name != self._database.url.get_backend_name():
                raise self._wrong_database()
            if dialect.driver not in _DRIVERS:
                raise NoTransaction(
                    f"The driver {dialect.driver} is not supported. Use postgresql+psycopg://."
                )
            run_on(connection, self._layout, self._check_identity())
            info[_IS_ON] = self._identity
        if self._layout.postgresql:
            _require_postgresql_transaction(connection)
            if isinstance(connection.get_transaction(), TwoPhaseTransaction):
                execute_on(connection, self._layout, *_MARK_TWO_PHASE())
        else:
            _require_sqlite_transaction(connection)
        try:
            return run(program, partial(self._execute_on, connection))
        except StaleRun:
            connection.invalidate()
            raise

    def _execute_on(self, connection: Connection, sql: Sql, parameters: dict[str, Any]) -> Rows:
        if sql is not STREAM:
            return execute_on(connection, self._layout, sql, parameters)
        if connection.dialect.driver != "psycopg":
            return ()
        pooled: Any = connection.connection
        dbapi = connection.dialect.loaded_dbapi
        cursor = OwnCursor(pooled.driver_connection, self._layout)
        try:
            if not connection.dialect.is_async:
                return cursor.execute(sql, parameters)
            rows: Rows = pooled.run_async(lambda _: cursor.execute_async(sql, parameters))
            return rows
        except dbapi.Error as error:
            if lost := connection.dialect.is_disconnect(error, pooled, None):
                connection.invalidate(error)
            raise DBAPIError.instance(
                None, None, error, dbapi.Error, connection_invalidated=lost
            ) from error

    def _on_django(self, connection: Any, program: Program[T]) -> T:
        require_atomic(connection)
        if connection.vendor != self._database.url.get_backend_name():
            raise self._wrong_database()
        raw = connection.connection
        driver: Driver = "psycopg2" if self._layout.postgresql else "sqlite"

        def execute(sql: Sql, parameters: dict[str, Any]) -> Rows:
            if sql is STREAM:
                return ()
            with closing(raw.cursor()) as cursor:
                cursor.execute(*sql.bind(self._layout, driver, parameters))
                return cursor.fetchall() if cursor.description else ()

        try:
            with connection.wrap_database_errors:
                if _is_psycopg(raw, "Connection"):
                    return self._on_psycopg(raw, program)
                if self._checked_for_django.get(connection) is not raw:
                    run(self._check_identity(), execute)
                    self._checked_for_django[connection] = raw
                return run(program, execute)
        except StaleRun:
            connection.close()  # set_rollback() would reach only the innermost atomic block
            raise

    def _on_psycopg(self, connection: Any, program: Program[T]) -> T:
        cursor, idle, checked = self._prepare_psycopg(connection, program)
        try:
            return run(checked, cursor.execute)
        except StaleRun as stale:
            try:
                for statement in _DOOM:
                    cursor.raw.execute(statement, prepare=False)
                cursor.raw.fetchall()  # a pipeline raises only here
            finally:
                raise stale from None
        finally:
            idle.append(cursor)

    async def _on_async_psycopg(self, connection: Any, program: Program[T]) -> T:
        cursor, idle, checked = self._prepare_psycopg(connection, program)
        try:
            return await run_async(checked, cursor.execute_async)
        except StaleRun as stale:
            try:
                for statement in _DOOM:
                    await cursor.raw.execute(statement, prepare=False)
                await cursor.raw.fetchall()
            finally:
                raise stale from None
        finally:
            idle.append(cursor)

    def _prepare_psycopg(
        self, connection: Any, program: Program[T]
    ) -> tuple[OwnCursor, list[OwnCursor], Program[T]]:
        """A cursor, where to put it back, and the program behind the checks that it needs."""
        idle = self._idle_cursors.get(connection)
        if (
            idle is None
            or connection.pgconn.transaction_status != _IN_TRANSACTION
            or _is_tpc(connection)
        ):
            program = self._checked_for_psycopg(connection, program)
        if idle is None:
            idle = []
        try:
            return idle.pop(), idle, program
        except IndexError:
            return OwnCursor(connection, self._layout), idle, program

    def _checked_for_psycopg(self, connection: Any, program: Program[T]) -> Program[T]:
        if connection.autocommit:
            if connection.pgconn.transaction_status == _BUSY:
                yield NOW()  # a pipeline tells its state only once its results are in
            if connection.pgconn.transaction_status in (_IDLE, _BUSY):
                raise _autocommit("Put your writes inside `with conn.transaction():`.")
        if connection not in self._idle_cursors:
            if not self._layout.postgresql:
                raise self._wrong_database()
            yield from self._check_identity()
            self._idle_cursors[connection] = []
        if _is_tpc(connection):
            yield _MARK_TWO_PHASE()
        return (yield from program)

    def _identify(self) -> Program[object]:
        main, *_attached = yield _IDENTITY()
        return tuple(main) if self._layout.postgresql else Path(main[2]).resolve()

    def _check_identity(self) -> Program[None]:
        theirs = yield from self._identify()
        if theirs != self._identity:
            self.learn_identity()  # the server may have restarted or failed over
        if theirs != self._identity:
            raise self._wrong_database()

    def _wrong_database(self) -> WrongDatabase:
        return WrongDatabase(
            f"This transaction is on another database than the outbox ({self._database}), so the "
            "two could not commit together. Build the Outbox on the transaction's database."
        )


def _is_psycopg(tx: object, kind: str) -> bool:
    # Looked up, not imported: an application on SQLite should not pay for loading psycopg.
    return isinstance(tx, getattr(sys.modules.get("psycopg"), kind, ()))


def _is_tpc(connection: object) -> bool:
    """Whether psycopg's `tpc_begin` began the transaction. It has no public way to ask."""
    return bool(getattr(connection, "_tpc", None))


def _is_session(tx: object) -> bool:
    orm = sys.modules.get("sqlalchemy.orm")
    return orm is not None and isinstance(tx, orm.Session | orm.scoped_session)


def _require_postgresql_transaction(connection: Connection) -> None:
    dbapi_connection: Any = connection.connection.dbapi_connection
    if connection.dialect.detect_autocommit_setting(dbapi_connection):
        raise _autocommit("Use an engine without isolation_level='AUTOCOMMIT'.")


def _require_sqlite_transaction(connection: Connection) -> None:
    if connection.in_nested_transaction() and _SAVEPOINT_IS_SAFE not in connection.info:
        raise NoTransaction(
            "This savepoint was opened before the Outbox existed, and SQLite's driver may commit "
            "it on release. Create the Outbox before the transaction starts."
        )
    if not connection.in_transaction():
        connection.begin()  # the application's own hook may issue BEGIN here
    if not _begin_on_sqlite(connection):
        raise _autocommit("Use an engine without isolation_level='AUTOCOMMIT'.")


def _begin_on_sqlite(connection: Connection) -> bool:
    """Open the transaction that sqlite3 puts off until the first write. False under autocommit."""
    driver: sqlite3.Connection | Any = connection.connection.driver_connection
    if not driver.in_transaction:
        if driver.isolation_level is None or getattr(driver, "autocommit", None) is True:
            return False
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    return True


def _begin_before_savepoint(connection: Connection, _name: object) -> None:
    """sqlite3 omits BEGIN before SAVEPOINT, and RELEASE then commits despite a later rollback."""
    if connection.dialect.name == "sqlite" and sqlite_file(connection.engine.url) in _sqlite_files:
        _begin_on_sqlite(connection)
        connection.info[_SAVEPOINT_IS_SAFE] = True


def _autocommit(fix: str) -> NoTransaction:
    return NoTransaction(
        "This connection autocommits and has no open transaction, so the write could outlive "
        f"a failure of the work that it belongs to. {fix}"
    )


def _unfit(tx: object, box: str, other_box: str) -> NoTransaction:
    return NoTransaction(
        f"{box} can't join this {type(tx).__name__}. Pass a SQLAlchemy Session or Connection, or a "
        "connection of psycopg or Django; "
        f"{'async' if box == 'Outbox' else 'blocking'} ones need {other_box}."
    )
