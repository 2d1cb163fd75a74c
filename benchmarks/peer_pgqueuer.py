"""PgQueuer as a contender, at its fastest: asyncpg with a pool of 4, uvloop, large batches."""

import json
import sys
from collections.abc import Awaitable, Callable

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Queries, QueueManager

from benchmarks.harness import IN_FLIGHT, Bench, Receiver, batches, payload, time_drain

UNFINISHED = "SELECT EXISTS (SELECT FROM pgqueuer)"


async def connect(url: str) -> tuple[asyncpg.Connection, Queries]:
    connection = await asyncpg.connect(url)
    queries = Queries(AsyncpgDriver(connection))
    await queries.install()
    return connection, queries


async def enqueue_many(queries: Queries, events: list[dict[str, object]]) -> None:
    bodies = [json.dumps(event).encode() for event in events]
    await queries.enqueue(["bench"] * len(bodies), bodies, [0] * len(bodies))


async def seed(url: str, count: int) -> None:
    connection, queries = await connect(url)
    for batch in batches(count):
        await enqueue_many(queries, [payload(number) for number in batch])
    await connection.close()


def drain(bench: Bench, url: str, receiver: Receiver, count: int, *worker: str) -> float:
    """`worker` is a module that calls `work`, and its arguments; the database's URL goes last."""
    uvloop.run(seed(url, count))
    return time_drain(bench, url, ["-m", *worker, url], receiver, count, UNFINISHED)


async def work(url: str, handler: Callable[..., Awaitable[None]], batch: int, tasks: int) -> None:
    pool = await asyncpg.create_pool(url, min_size=4, max_size=4)
    manager = QueueManager(Queries(AsyncpgPoolDriver(pool)))
    manager.entrypoint("bench")(handler)
    await manager.run(batch_size=batch, max_concurrent_tasks=tasks)


async def _call_noop(url: str) -> None:
    from benchmarks.handlers import noop

    await work(url, noop, batch=500, tasks=4000)


async def _post(sink: str, url: str) -> None:
    import asyncio

    import aiohttp

    slots = asyncio.Semaphore(IN_FLIGHT)
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=IN_FLIGHT),
        headers={"Content-Type": "application/json"},
    )

    async def post(job) -> None:
        async with slots, session.post(sink, data=job.payload) as response:
            await response.read()
            response.raise_for_status()

    await work(url, post, batch=100, tasks=300)


if __name__ == "__main__":
    uvloop.run({"noop": _call_noop, "http": _post}[sys.argv[1]](*sys.argv[2:]))
