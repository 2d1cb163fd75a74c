"""Opens the transactions in which outcome handlers run. By default they are SQLAlchemy Sessions."""

import re
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
)
from importlib.util import find_spec
from typing import Any, Protocol

from sqlalchemy import Connection, Engine, RootTransaction, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from outbox.db.database import Database
from outbox.db.dialects.postgresql.connections import prepare_unless_pooled
from outbox.db.dialects.postgresql.liveness import replace_dead_connections
from outbox.db.dialects.postgresql.urls import connect_options
from outbox.db.dialects.sqlite.write_lock import roll_back_for_good
from outbox.db.programs import run
from outbox.db.sql import Program, Rows, Sql
from outbox.errors import NoTransaction, SettingsError

_ENDS_TRANSACTION = re.compile(r"\s*(COMMIT|END|ABORT|ROLLBACK(?!.*\bTO\b))\b", re.IGNORECASE)
# Keys in `Connection.info`, which lasts as long as the driver's connection.
_MAY_COMMIT, _CURSOR = "outbox.may_commit", "outbox.cursor"
_SQLITE_LOCK_TIMEOUT = 30
# With "rollback_only", `Session.commit()` flushes and leaves the connection's transaction open.
_JOINED: dict[str, Any] = {"join_transaction_mode": "rollback_only", "expire_on_commit": False}


class HandlerTransactions(Protocol):
    """The interface of a class that opens the transactions in which outcome handlers run.

    The setting `[relay] handler_transactions` names such a class. A transaction may be of any type
    that `box.enqueue` accepts.

    `begin` and `begin_async` are given a program, `first`, which marks the handler's run as ended.
    They must run it in the new transaction before the `with` block starts, for example with
    `Transactions(database).run`, and commit when the block ends normally. If the block raises, they
    must roll back and raise. They must also do so if the handler has left the transaction unable to
    commit whole, for example by catching a database error.
    """

    def __init__(self, database: Database, *, has_async: bool) -> None:
        """Open no connection yet. `has_async` says whether any handler is an `async def`."""

    def begin(self, first: Program[None]) -> AbstractContextManager[Any]:
        """Return a context manager that opens a transaction for a handler that is a plain `def`.

        Several threads call this at once.
        """

    def begin_async(self, first: Program[None]) -> AbstractAsyncContextManager[Any]:
        """Like `begin`, but for a handler that is an `async def`, on the relay's event loop."""

    def abort(self, tx: Any) -> None:
        """Roll back the SQLite transaction `tx` of a handler that hangs, from another thread.

        Pass the transaction's connection to `roll_back_for_good`, and never use that connection
        again.
        """

    def leave_thread(self) -> None:
        """Close the current thread's connections. A thread calls this after its last handler."""

    async def close(self) -> None: ...


class Sessions:
    """Gives each outcome handler a Session or an AsyncSession that it can't commit early."""

    def __init__(self, database: Database, *, has_async: bool) -> None:
        self._layout, self._thread = database.layout, threading.local()
        options: dict[str, Any] = {"hide_parameters": True, "max_overflow": -1}
        if database.file:
            url, async_url = database.url, database.url.set(drivername="sqlite+aiosqlite")
            options["connect_args"] = {"timeout": _SQLITE_LOCK_TIMEOUT}
            if has_async and not find_spec("aiosqlite"):
                raise SettingsError(
                    "An async handler on SQLite needs aiosqlite. Run `pip install aiosqlite`, "
                    "or write the handler as a plain function."
                )
        else:
            url = async_url = database.url.create("postgresql+psycopg")
            options["connect_args"] = connect_options(database.url) | {"prepare_threshold": None}
        self._engine = _guarded(create_engine(url, **options), database)
        self._async_engine: AsyncEngine | None = None
        if has_async:
            self._async_engine = create_async_engine(async_url, pool_pre_ping=True, **options)
            _guarded(self._async_engine.sync_engine, database)
        if not database.file:
            event.listen(self._engine, "connect", prepare_unless_pooled)
            replace_dead_connections(self._engine)

    @contextmanager
    def begin(self, first: Program[None]) -> Iterator[Session]:
        if (connection := getattr(self._thread, "connection", None)) is None:
            connection = self._thread.connection = self._engine.connect()
        try:
            transaction = self._begin(connection, first)
            with Session(connection, **_JOINED) as session:
                yield session
                session.commit()
            _commit(connection, transaction)
        except BaseException:
            _discard(connection)
            self.leave_thread()
            raise

    @asynccontextmanager
    async def begin_async(self, first: Program[None]) -> AsyncIterator[AsyncSession]:
        assert self._async_engine
        async with self._async_engine.connect() as connection:
            try:
                transaction = await connection.run_sync(self._begin, first)
                async with AsyncSession(connection, **_JOINED) as session:
                    yield session
                    await session.commit()
                await connection.run_sync(_commit, transaction)
            except BaseException:
                await connection.run_sync(_discard)
                raise

    def abort(self, tx: Any) -> None:
        if not (connection := tx.bind).invalidated and not connection.closed:
            driver = connection.connection.driver_connection
            connection.detach()  # so that it never returns to the pool
            roll_back_for_good(driver)

    def leave_thread(self) -> None:
        if connection := vars(self._thread).pop("connection", None):
            connection.close()

    async def close(self) -> None:
        self._engine.dispose()
        if self._async_engine:
            await self._async_engine.dispose()

    def _begin(self, connection: Connection, first: Program[None]) -> RootTransaction:
        """Begin a handler's transaction, run the program `first` in it, and return it.

        The program uses the driver's cursor, since going through SQLAlchemy would double its cost.
        """
        transaction, info = connection.begin(), connection.info
        if (cursor := info.get(_CURSOR)) is None:
            cursor = info[_CURSOR] = connection.connection.cursor()
        if self._layout.dialect.begins_lazily:
            cursor.execute("BEGIN IMMEDIATE")

        def execute(sql: Sql, parameters: dict[str, Any]) -> Rows:
            cursor.execute(*sql.bind(self._layout, connection.dialect.driver, parameters))
            return cursor.fetchall()

        run(first, execute)
        return transaction


def _guarded(engine: Engine, database: Database) -> Engine:
    event.listen(engine, "commit", _refuse_early_commit)
    for name in ("do_execute", "do_execute_no_params"):
        event.listen(engine, name, _refuse_ending_statement)
    if database.file:
        event.listen(engine, "handle_error", _notice_sqlite_rollback)
    return engine


def _commit(connection: Connection, transaction: RootTransaction) -> None:
    if not transaction.is_active:
        raise _ended_early()
    driver: Any = connection.connection.driver_connection
    # PostgreSQL answers the COMMIT of an aborted transaction by rolling back, with no error.
    if hasattr(driver, "info") and driver.info.transaction_status.name == "INERROR":
        raise NoTransaction(
            "The handler caught a database error that had aborted its transaction, so nothing "
            "was kept. Put the statement that may fail in `with tx.begin_nested():`."
        )
    connection.info[_MAY_COMMIT] = True
    transaction.commit()


def _discard(connection: Connection) -> None:
    """Drop a connection whose commit has failed, since SQLAlchemy would not roll it back."""
    if not (connection.closed or connection.in_transaction()):
        connection.invalidate()


def _refuse_early_commit(connection: Connection) -> None:
    if not connection.info.pop(_MAY_COMMIT, False):
        connection.invalidate()
        raise _ended_early()


def _refuse_ending_statement(_cursor: object, text: str, *_: object) -> None:
    if _ENDS_TRANSACTION.match(text):
        raise _ended_early()


def _notice_sqlite_rollback(context: ExceptionContext) -> None:
    """After an error, discard the connection if SQLite has rolled the transaction back by itself.

    Otherwise a handler that catches the error could commit its later writes without the earlier
    ones.
    """
    if (connection := context.connection) is not None and not connection.invalidated:
        driver: Any = connection.connection.driver_connection
        context.is_disconnect = context.is_disconnect or not driver.in_transaction


def _ended_early() -> NoTransaction:
    return NoTransaction(
        "A handler may not end its transaction, which also records that it ran. Return to commit, "
        "raise to roll back, and use `with tx.begin_nested():` to undo a part."
    )
