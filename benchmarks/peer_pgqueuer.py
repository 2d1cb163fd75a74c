"""PgQueuer as a contender, at its fastest: asyncpg with a pool of 4, uvloop, large batches."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Queries, QueueManager

from benchmarks.harness import BULK_ROWS, IN_FLIGHT, Bench, Receiver, batches, payload, time_drain

UNFINISHED = "SELECT EXISTS (SELECT FROM pgqueuer)"


async def connect(url: str) -> tuple[asyncpg.Connection, Queries]:
    connection = await asyncpg.connect(url)
    queries = Queries(AsyncpgDriver(connection))
    await queries.install()
    return connection, queries


async def enqueue_many(queries: Queries, events: list[dict[str, object]]) -> None:
    bodies = [json.dumps(event).encode() for event in events]
    await queries.enqueue(["bench"] * len(bodies), bodies, [0] * len(bodies))


async def seed(url: str, count: int, size: int = 256) -> None:
    connection, queries = await connect(url)
    for batch in batches(count, min(BULK_ROWS, 2**24 // size)):
        await enqueue_many(queries, [payload(number, size) for number in batch])
    await connection.close()


def drain(
    bench: Bench, url: str, receiver: Receiver, count: int, *worker: str, size: int = 256
) -> float:
    """`worker` is a module that calls `work`, and its arguments; the database's URL goes last."""
    uvloop.run(seed(url, count, size))
    return time_drain(bench, url, ["-m", *worker, url], receiver, count, UNFINISHED)


async def work(url: str, handler: Callable[..., Awaitable[None]], batch: int, tasks: int) -> None:
    pool = await asyncpg.create_pool(url, min_size=4, max_size=4)
    manager = QueueManager(Queries(AsyncpgPoolDriver(pool)))
    manager.entrypoint("bench")(handler)
    await manager.run(batch_size=batch, max_concurrent_tasks=tasks)


async def _call(handler: str, batch: str, tasks: str, url: str) -> None:
    from benchmarks import handlers

    await work(url, getattr(handlers, handler), int(batch), int(tasks))


async def _post_with_our_client(sink: str, url: str) -> None:
    from benchmarks.bare_http import poster

    slots, post = asyncio.Semaphore(IN_FLIGHT), poster(sink)

    async def handle(job) -> None:
        async with slots:
            await post(job.payload)

    await work(url, handle, batch=500, tasks=2000)


async def _post(sink: str, url: str) -> None:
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
    workers = {"call": _call, "http": _post, "our-client": _post_with_our_client}
    uvloop.run(workers[sys.argv[1]](*sys.argv[2:]))
