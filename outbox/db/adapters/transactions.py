"""Runs programs inside the application's transaction, through the adapter for its library."""

from typing import TYPE_CHECKING, Any, TypeAlias

from outbox.db.adapters import django, psycopg, sqlalchemy
from outbox.db.adapters.checks import DatabaseIdentity
from outbox.db.database import Database
from outbox.db.dialects.sqlite import write_lock
from outbox.db.sql import Program, T
from outbox.errors import NoTransaction

if TYPE_CHECKING:
    from psycopg import AsyncConnection as AsyncPsycopg
    from psycopg import Connection as Psycopg
    from sqlalchemy import Connection
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession, async_scoped_session
    from sqlalchemy.orm import Session, scoped_session

Transaction: TypeAlias = (
    "Session | scoped_session[Any] | Connection | Psycopg[Any] | django.DjangoConnection"
)
AsyncTransaction: TypeAlias = (
    "AsyncSession | async_scoped_session[Any] | AsyncConnection | AsyncPsycopg[Any]"
)


class Transactions:
    """Runs a program in the application's SQLAlchemy, psycopg or Django transaction.

    If the program raises StaleRun, the whole transaction is rolled back, past any savepoint.
    """

    def __init__(self, database: Database) -> None:
        identity, layout = DatabaseIdentity(database), database.layout
        self.learn_identity = identity.learn
        self._psycopg = psycopg.PsycopgAdapter(identity, layout)
        self._sqlalchemy = sqlalchemy.SQLAlchemyAdapter(identity, layout)
        self._django = django.DjangoAdapter(identity, layout, self._psycopg)
        self._file, self._with_keys = database.file, layout.keyring.around
        if self._file:
            sqlalchemy.watch_sqlite_file(self._file)

    def run(self, tx: Transaction, program: Program[T]) -> T:
        program = self._with_keys(program)
        if psycopg.is_connection(tx):
            return self._psycopg.run(tx, program)
        if sqlalchemy.is_transaction(tx):
            return self._sqlalchemy.run(tx, program)
        if (connection := django.connection_of(tx)) is not None:
            return self._django.run(connection, program)
        raise _unsupported(tx, "Outbox", "async ones need AsyncOutbox")

    async def run_async(self, tx: AsyncTransaction, program: Program[T]) -> T:
        program = self._with_keys(program)
        if psycopg.is_connection(tx, "AsyncConnection"):
            return await self._psycopg.run_async(tx, program)
        if sqlalchemy.is_async_transaction(tx):
            return await self._sqlalchemy.run_async(tx, program)
        raise _unsupported(tx, "AsyncOutbox", "blocking ones need Outbox")

    def holds_write_lock(self) -> bool:
        """Return whether the calling code holds SQLite's write lock, through SQLAlchemy or Django.

        If it does, a write on one of our own connections would wait for that lock in vain. The
        check is quick enough to make before each write.
        """
        return self._file is not None and write_lock.is_held_by(
            [*django.driver_connections(), *sqlalchemy.sqlite_connections_in_use()], self._file
        )


def _unsupported(tx: object, box: str, hint: str) -> NoTransaction:
    return NoTransaction(
        f"{box} can't join this {type(tx).__name__}. Pass a SQLAlchemy Session or Connection, or a "
        f"connection of psycopg or Django; {hint}."
    )
