"""Runs our programs on a Django test's connection, if other connections can't see its data.

That is the case inside a `TestCase`, which never commits, and on an in-memory SQLite database. Our
transactions become savepoints, so the test's rollback removes all that we wrote.
"""

import asyncio
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import Any

from django.core.exceptions import SynchronousOnlyOperation
from sqlalchemy import Connection, NullPool, create_engine

from outbox.db.adapters import django, psycopg
from outbox.db.async_database import AsyncDatabase, OnCommit, open_async
from outbox.db.database import Database
from outbox.db.dialects import Capability
from outbox.db.programs import committed, run
from outbox.db.sql import BEGIN, BEGIN_READ, COMMIT, Program, Rows, Sql, T
from outbox.errors import DatabaseUnavailable

_one_program = threading.RLock()
# Our transactions set these for themselves, and a savepoint would leave them to the test.
_LIMITS = ("idle_in_transaction_session_timeout", "statement_timeout")
_LIFT_LIMITS = "; ".join(f"SET LOCAL {name} TO DEFAULT" for name in _LIMITS)


class DatabaseInTests:
    """Replaces our `Database` during Django's tests.

    If only the test's connection can see the test's data, programs run on that connection.
    Otherwise they run on `own`, the real `Database`.
    """

    is_for_tests = True

    def __init__(self, own: Database, connection: Any) -> None:
        self._own, self._connection = own, connection
        self._name = connection.settings_dict["NAME"]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def __str__(self) -> str:
        return str(self._own)

    @property
    def is_missing_file(self) -> bool:
        return not django.is_in_memory(self._connection) and self._own.is_missing_file

    def run(self, program: Program[T]) -> T:
        if (raw := self._lent()) is None:
            return self._own.run(program)
        program = self._own.layout.keyring.around(program)
        try:
            with _in_turn(), closing(_Statements(self._own, raw)) as statements:
                return run(committed(program, self._own.clock_watch), statements.execute)
        except self._connection.Database.Error as error:
            raise self._own.unavailable(error) from None

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        if (raw := self._lent()) is None:
            with self._own.connect() as connection:
                yield connection
            return
        url, options = "sqlite://", {}
        if self._own.layout.supports(Capability.SERVER):
            url, options = f"postgresql+{_driver(raw)}://", {"use_native_hstore": False}
        engine = create_engine(
            url, creator=lambda: _ProtectedConnection(raw), poolclass=NullPool, **options
        )
        with _in_turn(), engine.connect() as connection:
            yield connection

    def open_async(self, patience: float) -> AsyncDatabase:
        is_lent = self._connection.alias in django.tests.lent()
        return _AsyncDatabaseInTests(self) if is_lent else open_async(self._own, patience)

    def _lent(self) -> Any:
        """Return the test's DB-API connection if only it can see the test's data, or else None."""
        connection = self._connection
        if connection.settings_dict["NAME"] != self._name:
            raise DatabaseUnavailable(f"Django has left {self}. Use `relay.django.box`.")
        connection.inc_thread_sharing()
        try:
            # This fails in a test that may use no database, where ours could be the real one.
            with suppress(SynchronousOnlyOperation):
                connection.cursor().close()
        finally:
            connection.dec_thread_sharing()
        return connection.connection if connection.alias in django.tests.lent() else None


@contextmanager
def _in_turn() -> Iterator[None]:
    end_turn = django.tests.take_turn()
    assert end_turn
    try:
        with _one_program:
            yield
    finally:
        end_turn()


class _Statements:
    """Executes a program's statements on a test's connection, with savepoints for transactions.

    To the program, the connection seems to be in autocommit mode, as our own connections are.
    """

    def __init__(self, own: Database, raw: Any) -> None:
        self._layout, self._driver = own.layout, _driver(raw)
        self._is_open = False
        if psycopg.is_connection(raw):
            from psycopg import Cursor  # Django's own kind binds its parameters in the client

            self._cursor: Any = Cursor(raw)
        else:
            self._cursor = raw.cursor()

    def execute(self, sql: Sql, parameters: dict[str, Any]) -> Rows:
        if sql in (BEGIN, BEGIN_READ):
            self._cursor.execute("SAVEPOINT outbox_test")
            self._is_open = True
        elif sql is COMMIT:
            self._release()
        elif self._is_open or not self._layout.supports(Capability.ERRORS_ABORT_TRANSACTIONS):
            self._cursor.execute(*sql.bind(self._layout, self._driver, parameters))
            rows: Rows = self._cursor.fetchall() if self._cursor.description else ()
            return rows
        else:
            self.execute(*BEGIN())
            try:
                rows = self.execute(sql, parameters)
                self._release()
                return rows
            finally:
                self._roll_back()
        return ()

    def close(self) -> None:
        self._roll_back()
        self._cursor.close()

    def _roll_back(self) -> None:
        if self._is_open:
            self._cursor.execute("ROLLBACK TO SAVEPOINT outbox_test")
            self._release()

    def _release(self) -> None:
        self._is_open = False
        lift = f"; {_LIFT_LIMITS}" if self._layout.supports(Capability.SERVER) else ""
        self._cursor.execute(f"RELEASE SAVEPOINT outbox_test{lift}")


class _AsyncDatabaseInTests:
    """Lets a relay in a Django test run its programs on the test's connection, in one thread."""

    def __init__(self, database: DatabaseInTests) -> None:
        self._database, self._thread = database, ThreadPoolExecutor(1, "outbox-test")

    async def run(self, program: Program[T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._database.run, program))

    async def watch(self, on_commit: OnCommit) -> None:
        pass  # nothing commits, so the relay polls

    async def close(self) -> None:
        await asyncio.to_thread(self._thread.shutdown)


class _ProtectedConnection:
    """Wraps a test's connection for SQLAlchemy, and ignores calls that would end or alter it."""

    _IGNORED = ("close", "commit", "rollback", "create_function", "add_notice_handler")

    def __init__(self, raw: Any) -> None:
        self._raw = raw

    def __getattr__(self, name: str) -> Any:
        return (lambda *_, **__: None) if name in self._IGNORED else getattr(self._raw, name)


def _driver(raw: Any) -> str:
    return type(raw).__module__.partition(".")[0]
