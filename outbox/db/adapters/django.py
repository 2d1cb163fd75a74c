"""Runs our statements inside a Django `atomic()` block, without importing Django.

`awaits_commit` reads the connection's `run_on_commit` list, and `open_atomic_block` reads its
`atomic_blocks`. Django documents neither. `on_commit` raises an error if a version of Django keeps
its hooks in another way.
"""

import sys
import threading
from collections.abc import Callable
from contextlib import closing
from contextvars import ContextVar
from functools import partial
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from outbox.db.adapters import psycopg
from outbox.db.adapters.checks import DatabaseIdentity
from outbox.db.database import Database
from outbox.db.dialect import dialects
from outbox.db.dialects.postgresql.borrowing import IN_FAILED_TRANSACTION
from outbox.db.programs import run
from outbox.db.sql import Layout, Program, Rows, Sql, T
from outbox.db.urls import own_url
from outbox.errors import NoTransaction, SettingsError, StaleRun


class DjangoConnection(Protocol):
    in_atomic_block: bool


class _Tests:
    """Lets all of our threads use a Django test's database connections, one thread at a time.

    `relay.django` sets two attributes to functions. `lent()` returns the connections that the
    running test shares with us, by alias. `is_off_limits(database)` is true if a test is running
    and `database` is the project's real one, not a test database.
    """

    def __init__(self) -> None:
        self.lent: Callable[[], dict[str, Any]] = dict  # returns them by alias
        self.is_off_limits: Callable[[Database], bool] = lambda _: False
        self._lock, self._holder = threading.Lock(), object()
        self._mine = ContextVar[object]("outbox_test_turn", default=None)

    def take_turn(self, patience: float | None = None) -> Callable[[], None] | None:
        """Wait for sole use of the test's connections, and return a function that ends that use.

        Without turns, one thread's rollback would undo another's work. Threads and tasks that
        inherit the caller's context variables share its turn. Returns None after waiting `patience`
        seconds in vain.
        """
        if self._mine.get() is self._holder:
            return lambda: None
        if not self._lock.acquire(timeout=-1 if patience is None else patience):
            return None
        self._mine.set(self._holder)
        return self._end_turn

    def _end_turn(self) -> None:
        self._holder = object()
        self._lock.release()


tests = _Tests()
in_async_handler = ContextVar("outbox_in_async_handler", default=False)


def is_loaded() -> bool:
    return "django.db" in sys.modules and sys.modules["django.conf"].settings.configured


def is_in_memory(connection: Any) -> bool:
    return bool(hasattr(connection, "is_in_memory_db") and connection.is_in_memory_db())


def is_broken(connection: Any) -> bool:
    """Return whether a Django connection's transaction has failed, and can only be rolled back."""
    info = getattr(connection.connection, "info", None)
    has_failed = info is not None and info.transaction_status == IN_FAILED_TRANSACTION
    return bool(connection.needs_rollback or has_failed)


def open_atomic_block() -> str | None:
    """Return the alias of a database on which this thread is inside `atomic()`, or None.

    The block that Django's `TestCase` puts around a test does not count.
    """
    for each in _connections():
        if each.atomic_blocks and not each.atomic_blocks[-1]._from_testcase:
            return str(each.alias)
    return None


async def open_atomic_block_async() -> str | None:
    """Do what `open_atomic_block` does, for a coroutine.

    A coroutine can be inside `atomic()` only if `async_to_sync` or an outcome handler runs it.
    """
    from asgiref.sync import AsyncToSync, sync_to_async

    if getattr(AsyncToSync.executors, "current", None) or in_async_handler.get():
        return await sync_to_async(open_atomic_block)()
    return None


def alias_of(database: Database) -> str | None:
    """Return the alias under which Django's DATABASES has our database, or None if it has none.

    An entry with exactly our URL is preferred, since a replica has the same database name. Failing
    that, the same name is enough, since one of the two URLs may lead through a connection pooler.
    """
    urls = {
        str(each.alias): own_url(url_of(each))
        for each in (sys.modules["django.db"].connections.all() if is_loaded() else ())
        if each.vendor == database.layout.dialect.name
    }
    alike = [alias for alias, url in urls.items() if url.database == database.url.database]
    return min(alike, key=lambda alias: urls[alias] != database.url, default=None)


def connection_of(tx: Any) -> Any:
    """Return the Django connection that `tx` is, or is a proxy for. Otherwise return None."""
    base = sys.modules.get("django.db.backends.base.base")
    if base is not None and isinstance(tx, base.BaseDatabaseWrapper):
        return tx
    db = sys.modules.get("django.db")
    proxies = sys.modules.get("django.utils.connection")
    is_proxy = db and proxies and type(tx) is proxies.ConnectionProxy
    return (
        db.connections[tx._alias] if db and is_proxy and tx._connections is db.connections else None
    )


def url_of(connection: Any) -> str:
    """Return the URL of the database that one of Django's connections leads to."""
    if (dialect := dialects().get(connection.vendor)) is None:
        raise SettingsError(
            f"Onceward runs on PostgreSQL and SQLite, and DATABASES[{connection.alias!r}] has the "
            f"ENGINE {connection.settings_dict['ENGINE']!r}. Use one of those two."
        )
    return str(dialect.module("django").url_of(connection))


def driver_connections() -> list[Any]:
    """Return the DB-API connections behind this thread's Django connections.

    Those that a running test shares with our threads are left out.
    """
    return [each.connection for each in _connections() if each.alias not in tests.lent()]


def _connections() -> list[Any]:
    return sys.modules["django.db"].connections.all(initialized_only=True) if is_loaded() else []


def on_commit(connection: Any, hook: Callable[[], None]) -> None:
    """Register `hook` with Django's `on_commit`, and check that `awaits_commit` can see it."""
    connection.on_commit(hook)
    match getattr(connection, "run_on_commit", None):
        case [*_, (_, last, _)] if last is hook:
            return
    raise SettingsError(
        f"Cursors can't follow the transactions of Django {sys.modules['django'].__version__}. "
        "Use Django 4.2 to 6.1, or upgrade onceward."
    )


def awaits_commit(connection: Any, hook: object) -> bool:
    """Return whether Django still holds `hook`, to run when the transaction commits.

    Django drops a hook at the commit, and when its transaction or savepoint is rolled back.
    """
    return any(waiting is hook for _, waiting, _ in reversed(connection.run_on_commit))


class DjangoAdapter:
    """Runs a program in the `atomic()` block that is open on a Django connection."""

    def __init__(
        self, identity: DatabaseIdentity, layout: Layout, on_psycopg: psycopg.PsycopgAdapter
    ) -> None:
        self._identity, self._layout, self._psycopg = identity, layout, on_psycopg
        # For each of Django's connections, the driver's connection that was last checked.
        self._checked: WeakKeyDictionary[object, object] = WeakKeyDictionary()

    def run(self, connection: Any, program: Program[T]) -> T:
        connection.validate_thread_sharing()
        if not connection.in_atomic_block:
            raise NoTransaction(
                "This Django connection is not in an atomic block, so the write could outlive a "
                "failure of the work that it belongs to. Put both inside "
                f"`with transaction.atomic(using={connection.alias!r}):`."
            )
        connection.validate_no_broken_transaction()
        self._identity.check_backend(connection.vendor)
        raw = connection.connection
        try:
            with connection.wrap_database_errors:
                if psycopg.is_connection(raw):
                    return self._psycopg.run(raw, program)
                execute = partial(self._execute, raw)
                if self._checked.get(connection) is not raw:
                    run(self._identity.check(), execute)
                    self._checked[connection] = raw
                return run(program, execute)
        except StaleRun:
            connection.close()  # set_rollback() would reach only the innermost atomic block
            raise

    def _execute(self, raw: Any, sql: Sql, parameters: dict[str, Any]) -> Rows:
        if sql is psycopg.STREAM:
            return ()
        with closing(raw.cursor()) as cursor:
            cursor.execute(*sql.bind(self._layout, type(raw).__module__, parameters))
            return cursor.fetchall() if cursor.description else ()
