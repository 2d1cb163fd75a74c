"""Our own connections to PostgreSQL for an event loop."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

import psycopg

from outbox.db.async_database import OnCommit
from outbox.db.dialects.postgresql.borrowing import cut
from outbox.db.dialects.postgresql.connections import Connections
from outbox.db.dialects.postgresql.encodings import storable
from outbox.db.dialects.postgresql.failures import is_full, is_read_only
from outbox.db.dialects.postgresql.pool import Connection, Pool
from outbox.db.dialects.postgresql.urls import connect_options
from outbox.db.failures import UNENCODABLE
from outbox.db.programs import committed, run_async
from outbox.db.sql import Program, Rows, Sql, T, returns_rows

log = logging.getLogger("outbox")

_POOL_SIZE = 6
# Queue tables swing between empty and huge faster than statistics follow, so pin index plans.
_SESSION = """
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET plan_cache_mode = force_generic_plan; SET tcp_user_timeout = '30s';
    SET default_transaction_isolation = 'read committed'
"""
# libpq keeps its input buffer as large as the largest row so far. At the initial 16 KB, reading a
# claim takes a hundred passes of the event loop.
_GROW_BUFFER = "SELECT repeat(' ', 250000)"


class AsyncConnections:
    """Runs programs on a small pool of async psycopg connections, and listens for NOTIFY."""

    def __init__(self, database: Connections, patience: float) -> None:
        self._url, self._layout, self._patience = database.url, database.layout, patience
        self._blocking = database
        self._pool = Pool(self._connect)
        self._limit = asyncio.Semaphore(_POOL_SIZE)

    async def run(self, program: Program[T]) -> T:
        async with self._limit:
            try:
                connection = await self._pool.take()
            except psycopg.Error as error:
                was_refused = not isinstance(error, psycopg.errors.ConnectionTimeout)
                if is_full(error) or (was_refused and self._blocking.has_connection):
                    return await self._run_on_blocking(program)
                raise self._blocking.unavailable(error) from None
            try:
                return await self._run_on(connection, program)
            except psycopg.Error as error:
                if connection.closed:
                    await self._pool.drop_dead()
                elif is_read_only(connection, error):
                    await self._pool.close()  # new connections may find the primary
                raise self._blocking.unavailable(error) from None

    async def _run_on_blocking(self, program: Program[T]) -> T:
        """Run a program in a thread, on the connection that the blocking `Database` keeps open.

        This is the last resort when the server refuses new connections.
        """
        timer = asyncio.get_running_loop().call_later(self._patience, self._blocking.stop_waiting)
        try:
            return await asyncio.to_thread(self._blocking.run, program)
        finally:
            timer.cancel()

    async def _run_on(self, connection: Connection, program: Program[T]) -> T:
        async def execute(sql: Sql, parameters: dict[str, Any]) -> Rows:
            # A raw cursor takes $1, as asyncpg does, so psycopg need not parse the text each time.
            text, values = sql.bind(self._layout, "asyncpg", storable(connection, sql, parameters))
            try:
                await cursor.execute(text, values, binary=True)
            except UNENCODABLE as error:
                raise self._blocking.unavailable(error) from None
            return await cursor.fetchall() if returns_rows(text) else ()

        timer = asyncio.get_running_loop().call_later(self._patience, cut, connection)
        try:
            cursor = psycopg.AsyncRawCursor(connection)
            program = self._layout.keyring.around(program)
            return await run_async(committed(program, self._blocking.clock_watch), execute)
        except Exception:
            with suppress(psycopg.Error):
                await connection.rollback()
            raise
        finally:
            timer.cancel()
            await self._pool.give_back(connection)

    async def _connect(self) -> Connection:
        options: dict[str, Any] = {
            "application_name": "outbox",
            "keepalives_idle": 30,
            **connect_options(self._url),
        }
        connection = await Connection.connect(autocommit=True, **options)
        timer = asyncio.get_running_loop().call_later(self._patience, cut, connection)
        try:
            cursor = await connection.execute("SELECT pg_backend_pid()")
            if await cursor.fetchone() == (connection.info.backend_pid,):
                await connection.execute(_SESSION)
                await connection.execute(_GROW_BUFFER)
                # Planning a claim takes longer than running it, so keep each plan from the start.
                connection.prepare_threshold = 0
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
            if not is_full(error):
                raise self._blocking.unavailable(error) from None
            log.warning("The database has no connection to spare for LISTEN. Polling for a while.")

    async def close(self) -> None:
        await self._pool.close()
