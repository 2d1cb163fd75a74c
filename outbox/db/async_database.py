"""The interface to our own async database connections, which relays and lookups use."""

from collections.abc import Callable
from typing import Any, Protocol, cast

from outbox.db.database import Database
from outbox.db.sql import Program, T

OnCommit = Callable[[str | None], None]


class AsyncDatabase(Protocol):
    """Runs programs from an event loop. Each dialect implements it as `AsyncConnections`."""

    async def run(self, program: Program[T]) -> T:
        """Run and commit a program. After DatabaseUnavailable, it may or may not have committed."""

    async def watch(self, on_commit: OnCommit) -> None:
        """Call `on_commit` whenever new effects may have been committed, until cancelled.

        `on_commit` is given the name of the effects' queue, or None if the database does not say.
        """

    async def close(self) -> None: ...


def open_async(database: Database, patience: float = 60.0) -> AsyncDatabase:
    """Return async connections to the same database as the blocking `database`.

    A program fails if the server has not let it finish within `patience` seconds.
    """
    if database.is_for_tests:
        return cast(AsyncDatabase, cast(Any, database).open_async(patience))
    module = database.layout.dialect.module("async_connections")
    connections: AsyncDatabase = module.AsyncConnections(database, patience)
    return connections
