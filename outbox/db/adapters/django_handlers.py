"""Runs outcome handlers in Django's `atomic()`. Import this only if Django is loaded."""

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from asgiref.sync import sync_to_async
from django.db import connections, transaction
from django.utils.connection import ConnectionProxy

from outbox.db.adapters import django
from outbox.db.adapters.django_runs import ConnectionCare
from outbox.db.adapters.transactions import Transactions
from outbox.db.database import Database
from outbox.db.dialects.sqlite.write_lock import roll_back_for_good
from outbox.db.sql import Program
from outbox.errors import NoTransaction


class AtomicBlocks:
    """Runs each outcome handler in a Django `atomic()` block, as `HandlerTransactions` specifies.

    The handler's `tx` is Django's connection.
    """

    def __init__(self, database: Database, *, has_async: bool) -> None:
        alias = django.alias_of(database)
        assert alias is not None
        self._alias, self._care = alias, ConnectionCare(alias)
        self._transactions = Transactions(database)

    @contextmanager
    def begin(self, first: Program[None]) -> Iterator[Any]:
        with self._care.running(), self._atomic(first) as connection:
            yield connection

    @asynccontextmanager
    async def begin_async(self, first: Program[None]) -> AsyncIterator[Any]:
        """Enter `atomic()` for an async handler, in the thread where its ORM calls will run."""
        block = self._atomic(first)
        async with self._care.running_async():
            await sync_to_async(block.__enter__)()
            token = django.in_async_handler.set(True)
            try:
                yield ConnectionProxy(connections, self._alias)
            except BaseException:
                await sync_to_async(block.__exit__)(*sys.exc_info())
                raise
            finally:
                django.in_async_handler.reset(token)
            await sync_to_async(block.__exit__)(None, None, None)

    def abort(self, tx: Any) -> None:
        tx.close_at = 0  # as if past its CONN_MAX_AGE, so that no later run is given it
        if driver := tx.connection:
            roll_back_for_good(driver)

    def leave_thread(self) -> None:
        pass

    async def close(self) -> None:
        pass

    @contextmanager
    def _atomic(self, first: Program[None]) -> Iterator[Any]:
        connection = connections[self._alias]
        with transaction.atomic(self._alias):
            self._transactions.run(connection, first)
            yield connection
            if django.is_broken(connection):  # Django would roll back without raising
                raise NoTransaction(
                    "The handler caught a database error or called set_rollback(), so nothing was "
                    "kept. Put the statement that may fail in `with transaction.atomic():`."
                )
