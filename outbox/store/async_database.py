"""Our own connections for an event loop: the relay's and the reconciler's."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import psycopg
from psycopg.pq import TransactionStatus

from outbox.store.borrowing import cut
from outbox.store.database import CONNECT_TIMEOUT, UNENCODABLE, Database, unavailable
from outbox.store.sql import Program, Rows, Sql, T, committed, run_async

Connection = psycopg.AsyncConnection[Any]
OnCommit = Callable[[str | None], None]

_POOL_SIZE = 6
_SQLITE_WATCH_INTERVAL = 0.01
_DATA_VERSION = Sql("PRAGMA data_version")
# Queue tables swing between empty and huge faster than statistics follow, so pin index plans.
_SESSION = """
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET plan_cache_mode = force_generic_plan; SET tcp_user_timeout = '30s';
    SET default_transaction_isolation = 'read committed'
"""


class AsyncDatabase(Protocol):
    async def run(self, program: Program[T]) -> T:
        """Raises DatabaseUnavailable, after which the program may or may not have committed."""

    async def watch(self, on_commit: OnCommit) -> None:
        """Call back when new work may be committed, with its queue if known, until cancelled."""

    async def close(self) -> None: ...


def open_async(database: Database, patience: float = 60.0) -> AsyncDatabase:
    """`patience` is how long a silent server is waited for."""
    return _PostgreSQL(database, patience) if database.layout.postgresql else _SQLite(database)


class _PostgreSQL:
    def __init__(self, database: Database, patience: float) -> None:
        self._url, self._layout, self._patience = database.url, database.layout, patience
        self._clock_watch = database.clock_watch
        self._idle: list[Connection] = []
        self._slots = asyncio.Semaphore(_POOL_SIZE)

    async def run(self, program: Program[T]) -> T:
        async with self._slots:
            try:
                connection = self._idle.pop() if self._idle else await self._connect()
                return await self._run_on(connection, committed(self._clock_watch.over(program)))
            except psycopg.Error as error:
                if isinstance(error, psycopg.OperationalError):
                    await self.close()  # what broke one connection has broken the idle ones too
                raise unavailable(self._url, error) from None

    async def _run_on(self, connection: Connection, program: Program[T]) -> T:
        cursor = connection.cursor(binary=True)

        async def execute(sql: Sql, parameters: dict[str, Any]) -> Rows:
            try:
                await cursor.execute(*sql.bind(self._layout, "psycopg", parameters))
            except UNENCODABLE as error:
                raise unavailable(self._url, error) from None
            return await cursor.fetchall() if sql.returns_rows else ()

        timer = asyncio.get_running_loop().call_later(self._patience, cut, connection)
        try:
            return await run_async(program, execute)
        finally:
            timer.cancel()
            if connection.pgconn.transaction_status == TransactionStatus.IDLE:
                self._idle.append(connection)
            else:
                await connection.close()

    async def _connect(self) -> Connection:
        options: dict[str, Any] = {
            "application_name": "outbox",
            "connect_timeout": CONNECT_TIMEOUT,
            "keepalives_idle": 30,
            "client_encoding": "utf8",
            **self._url.get_dialect()().create_connect_args(self._url)[1],
        }
        connection = await Connection.connect(autocommit=True, **options)
        timer = asyncio.get_running_loop().call_later(self._patience, cut, connection)
        try:
            cursor = await connection.execute("SELECT pg_backend_pid()")
            if await cursor.fetchone() == (connection.info.backend_pid,):
                await connection.execute(_SESSION)
            else:  # a pooler, which would hand our session state to others
                connection.prepare_threshold = None
        except BaseException:
            await connection.close()
            raise
        finally:
            timer.cancel()
        return connection

    async def watch(self, on_commit: OnCommit) -> None:
        try:
            async with await self._connect() as connection:
                if connection.prepare_threshold is None:
                    return  # LISTEN needs a session of its own, so only polling is left
                await connection.execute(f'LISTEN "{self._layout.schema}"')
                on_commit(None)
                async for notification in connection.notifies():
                    on_commit(notification.payload)
        except psycopg.Error as error:
            raise unavailable(self._url, error) from None

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()


class _SQLite:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "outbox-sqlite")

    async def run(self, program: Program[T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._database.run, program))

    async def watch(self, on_commit: OnCommit) -> None:
        loop, stopped = asyncio.get_running_loop(), threading.Event()

        def changes() -> Program[None]:
            seen = None
            while not stopped.wait(_SQLITE_WATCH_INTERVAL):
                [(version,)] = yield _DATA_VERSION()
                if version != seen:
                    seen = version
                    loop.call_soon_threadsafe(on_commit, None)

        try:
            await asyncio.to_thread(self._database.run, changes())
        finally:
            stopped.set()

    async def close(self) -> None:
        await asyncio.to_thread(self._thread.shutdown)
