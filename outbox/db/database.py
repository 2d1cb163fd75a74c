"""Our own blocking connections to the database, separate from the application's pool."""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from sqlalchemy import URL, Connection, Engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from outbox.common.redaction import describe_error, safe_detail
from outbox.db.failures import is_about_data
from outbox.db.programs import Watch, committed, run
from outbox.db.sql import Layout, Program, Rows, Sql, StatementRefused, T
from outbox.db.urls import database_file, dialect_of, own_url, shown_url
from outbox.errors import DatabaseUnavailable, SettingsError

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

Source: TypeAlias = "str | URL | Engine | AsyncEngine"


class NoConnection(DatabaseUnavailable):
    """Connecting failed, so no statement was sent."""


class Database:
    """Runs programs on our own connections, which autocommit. Any thread may use it.

    `Database(...)` creates the subclass `Connections` from the dialect's `connections.py`.
    """

    url: URL
    is_for_tests = False  # true of `DatabaseInTests`, which replaces this class in Django tests
    _driver_packages: tuple[str, ...]  # the names of the packages that the drivers' errors are from

    def __new__(cls, source: Source, schema: str, watch: Watch | None = None) -> "Database":
        url = getattr(source, "url", source)
        if not isinstance(url, str | URL):
            raise SettingsError(
                f"A {type(source).__name__} is not a database. Pass an Engine or a URL."
            )
        url = own_url(url)
        database: Database = super().__new__(dialect_of(url).module("connections").Connections)
        database.url = url
        return database

    def __init__(self, source: Source, schema: str, watch: Watch | None = None) -> None:
        self.layout = Layout(dialect_of(self.url), schema)
        self.file = database_file(self.url)
        self.clock_watch = watch
        self._engine = self._create_engine(source)
        self._start_in_this_process()

    def __str__(self) -> str:
        return shown_url(self.url)

    @property
    def is_missing_file(self) -> bool:
        return self.file is not None and not self.file.exists()

    def run(self, program: Program[T]) -> T:
        """Run and commit a program. After DatabaseUnavailable, it may or may not have committed."""
        self._leave_parents_connections()
        try:
            return self._run(committed(self.layout.keyring.around(program), self.clock_watch))
        except NoConnection as error:
            raise DatabaseUnavailable(*error.args) from None
        except (self._engine.dialect.loaded_dbapi.Error, DBAPIError, PoolTimeout) as error:
            raise self.unavailable(error) from None

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Lend a SQLAlchemy connection, for statements that are not programs."""
        self._leave_parents_connections()
        try:
            with self._connected(self._engine.connect) as connection, self._lending(connection):
                yield connection
        except (DBAPIError, PoolTimeout) as error:
            raise self.unavailable(error) from None

    def close(self) -> None:
        _dispose(self._engine, self._pid)

    def unavailable(self, error: BaseException) -> DatabaseUnavailable:
        """Turn a driver's error into an error of ours that names the cause and the fix."""
        error = getattr(error, "orig", error)
        cause = safe_detail(" ".join(str(error).split("\n")[0].split()).rstrip("."))
        if is_about_data(error):
            return StatementRefused(
                f"The database {self} refused a statement: {cause}. "
                "Run `outbox doctor`, and check that nothing else writes to the outbox's tables."
            )
        return DatabaseUnavailable(f"Cannot use the database {self}: {cause}. {self._fix(error)}")

    def _create_engine(self, source: Source) -> Engine:
        """Return an engine of our own, in autocommit."""
        raise NotImplementedError

    def _run(self, program: Program[T]) -> T:
        """Run and commit a program. Each dialect implements this on the driver's own cursor.

        Going through SQLAlchemy's result objects would double the cost of a `once` call.
        """
        raise NotImplementedError

    @contextmanager
    def _lending(self, connection: Connection) -> Iterator[None]:
        """Wrap the block of `connect`, so that a dialect can set up and clean up `connection`."""
        yield

    def _fix(self, error: BaseException) -> str:
        """Return a sentence that tells the user what to do about a driver's error."""
        raise NotImplementedError

    def _connected(self, connect: Callable[[], T]) -> T:
        """Return the connection that `connect` opens, or raise its error as DatabaseUnavailable.

        Errors from the connect hooks that the application has put on its engine are converted too.
        """
        try:
            return connect()
        except Exception as error:
            is_from_driver = type(error).__module__.startswith(self._driver_packages)
            if is_from_driver or isinstance(error, DBAPIError | PoolTimeout):
                raise NoConnection(*self.unavailable(error).args) from None
            raise DatabaseUnavailable(
                f"Cannot connect to the database {self}: {safe_detail(describe_error(error))}. "
                "Check the engine's `creator` and connect hooks."
            ) from None

    def _leave_parents_connections(self) -> None:
        """After a fork, drop the inherited connections without closing them, and start afresh."""
        if self._pid != os.getpid():
            self._engine.dispose(close=False)  # the parent process still uses those sockets
            self._start_in_this_process()

    def _start_in_this_process(self) -> None:
        self._pid = os.getpid()
        weakref.finalize(self, _dispose, self._engine, self._pid)


def run_on(connection: Connection, layout: Layout, program: Program[T]) -> T:
    """Run a program on a SQLAlchemy connection, without committing it."""
    return run(program, partial(execute_on, connection, layout))


def execute_on(
    connection: Connection, layout: Layout, sql: Sql, parameters: dict[str, Any]
) -> Rows:
    """Run one statement on a SQLAlchemy connection, and return its rows."""
    result = connection.exec_driver_sql(*sql.bind(layout, connection.dialect.driver, parameters))
    return result.fetchall() if result.returns_rows else ()


def _dispose(engine: Engine, pid: int) -> None:
    engine.dispose(close=pid == os.getpid())
