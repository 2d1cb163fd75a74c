"""Async access to SQLite: a background thread runs each program on the blocking connections."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from outbox.db.async_database import OnCommit
from outbox.db.database import Database
from outbox.db.sql import Program, Sql, T

_WATCH_INTERVAL = 0.01
_DATA_VERSION = Sql("PRAGMA data_version")  # changes whenever another connection commits


class AsyncConnections:
    def __init__(self, database: Database, patience: float) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "outbox-sqlite")

    async def run(self, program: Program[T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._database.run, program))

    async def watch(self, on_commit: OnCommit) -> None:
        loop, stopped = asyncio.get_running_loop(), threading.Event()

        def changes() -> Program[None]:
            seen = None
            while not stopped.wait(_WATCH_INTERVAL):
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
