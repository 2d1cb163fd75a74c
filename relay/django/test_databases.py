"""Empties the ledger and closes its connections as Django creates and destroys test databases.

Django sends no signal when it creates, clones, flushes or destroys a test database. So we wrap
those methods, on the connection object that test runners call them on. This module also reads
`_TestState` and `_from_testcase`, which Django does not document.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

from django.db import connections

from outbox.db.adapters import django
from outbox.db.adapters.django_runs import slots
from outbox.db.adapters.django_tests import DatabaseInTests
from outbox.db.database import Database, Source
from outbox.db.programs import Watch
from outbox.db.urls import database_file, own_url

_opened: WeakSet[DatabaseInTests] = WeakSet()
_runner_connections: dict[str, Any] = {}  # the connections of the thread that started Django


def is_testing() -> bool:
    """Whether a test runner has called Django's `setup_test_environment`."""
    utils = sys.modules.get("django.test.utils")
    return utils is not None and hasattr(utils._TestState, "saved_data")


def open_database(alias: str, source: Source, schema: str, watch: Watch | None) -> DatabaseInTests:
    """Open the ledger's database so that it can share the test runner's connection `alias`."""
    connection = _runner_connections.setdefault(alias, connections[alias])
    database = DatabaseInTests(Database(source, schema, watch), connection)
    _opened.add(database)
    return database


def follow(alias: str, empty_ledger: Callable[[], None]) -> None:
    """Wrap Django's methods that create, clone, flush and destroy the test database `alias`.

    `empty_ledger` is called after that database is created or flushed. Onceward's connections are
    closed before the database is cloned or destroyed.
    """
    # Other aliases are left for later, since making a connection object imports its driver.
    connection = _runner_connections[alias] = connections[alias]
    has_test_database = False
    real_url = own_url(django.url_of(connection))

    def is_off_limits(database: Database) -> bool:
        is_real = database.url.database == real_url.database
        return is_real and is_testing() and not database.is_for_tests

    def starting(*_: Any, **__: Any) -> Iterator[None]:
        nonlocal has_test_database
        yield
        has_test_database = True
        _runner_connections.update({each.alias: each for each in connections.all()})
        empty_ledger()

    def cloning(*_: Any, **__: Any) -> Iterator[None]:
        _disconnect()
        connection.close()  # SQLite then moves its write-ahead log into the file
        yield

    def flushing(*_: Any, **__: Any) -> Iterator[None]:
        yield
        if has_test_database:
            empty_ledger()

    def destroying(name: str, *_: Any, **__: Any) -> Iterator[None]:
        nonlocal has_test_database
        has_test_database = False
        _disconnect()
        yield
        if database_file(real_url) and not django.is_in_memory(connection):
            # A parallel worker exits without closing, and its log would spoil the next run's file.
            for suffix in ("-wal", "-shm"):
                Path(f"{name}{suffix}").unlink(missing_ok=True)

    django.tests.lent, django.tests.is_off_limits = _connections_to_share, is_off_limits
    _wrap(connection.creation, "create_test_db", starting)
    _wrap(connection.creation, "setup_worker_connection", starting)
    _wrap(connection.creation, "clone_test_db", cloning)
    _wrap(connection.creation, "_destroy_test_db", destroying)
    _wrap(connection.ops, "execute_sql_flush", flushing)


def _connections_to_share() -> dict[str, Any]:
    """Return, by alias, the test runner's connections that our threads must share.

    Their database is in memory, or they are inside a `TestCase`'s transaction, so no other
    connection could see their data.
    """
    return {
        alias: each
        for alias, each in _runner_connections.items()
        if django.is_in_memory(each) or any(b._from_testcase for b in each.atomic_blocks[:1])
    }


def _disconnect() -> None:
    slots.close_idle()
    for database in list(_opened):
        database.close()


def _wrap(owner: object, name: str, around: Callable[..., Iterator[None]]) -> None:
    """Replace the method `name` of `owner` with one that runs inside a context manager.

    `around` is that manager as a generator function, and gets the method's arguments.
    """

    def method(*args: Any, **kwargs: Any) -> Any:
        with contextmanager(around)(*args, **kwargs):
            return getattr(type(owner), name)(owner, *args, **kwargs)

    setattr(owner, name, method)
