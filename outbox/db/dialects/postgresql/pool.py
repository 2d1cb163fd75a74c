"""A pool of async PostgreSQL connections."""

import asyncio
from bisect import insort
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from outbox.common.clock import clock
from outbox.db.dialects.postgresql.borrowing import cut
from outbox.db.dialects.postgresql.liveness import CONNECT_AGAIN_AFTER

Connection = psycopg.AsyncConnection[Any]

_PING_TIMEOUT = 2.0


class Pool:
    """A pool with no size limit: it opens a connection for each caller that finds none idle.

    If the server refuses a new connection, callers wait for one of those that are already open.
    """

    def __init__(self, connect: Callable[[], Awaitable[Connection]]) -> None:
        self._connect = connect
        self._idle: list[Connection] = []
        self._busy = 0
        self._connect_at = 0.0
        self._queue = asyncio.Lock()  # first come, first served, so that no lease renewal starves
        self._freed = asyncio.Event()

    async def take(self) -> Connection:
        while True:
            async with self._queue:
                while not self._idle and self._busy and clock() < self._connect_at:
                    self._freed.clear()
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._freed.wait(), CONNECT_AGAIN_AFTER)
            try:
                connection = self._idle.pop() if self._idle else await self._connect()
            except psycopg.OperationalError:
                if not (self._idle or self._busy):
                    raise
                self._connect_at = clock() + CONNECT_AGAIN_AFTER
            else:
                self._busy += 1
                return connection

    async def give_back(self, connection: Connection) -> None:
        self._busy -= 1
        self._freed.set()
        if connection.pgconn.transaction_status == TransactionStatus.IDLE:
            # A fixed order reuses the same few connections, which have our statements prepared.
            insort(self._idle, connection, key=id)
        else:
            await connection.close()

    async def drop_dead(self) -> None:
        """Ping the idle connections and close the dead. Call this when a connection has broken."""
        suspects, self._idle = self._idle, []
        self._busy += len(suspects)
        await asyncio.gather(*map(self._ping, suspects))

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()

    async def _ping(self, connection: Connection) -> None:
        timer = asyncio.get_running_loop().call_later(_PING_TIMEOUT, cut, connection)
        try:
            with suppress(psycopg.Error):
                await connection.execute("SELECT")
        finally:
            timer.cancel()
            await self.give_back(connection)
