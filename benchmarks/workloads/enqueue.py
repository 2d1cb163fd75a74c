"""What enqueueing costs the application."""

import json
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import psycopg
import uvloop
from sqlalchemy import create_engine, text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from benchmarks import ours, peer_pgqueuer
from benchmarks.harness import Bench, Workload, batches, payload
from outbox import AsyncOutbox, Intent, Outbox

# One business transaction: it enqueues the given event too, unless that is None.
Transact = Callable[[int, dict[str, Any] | None], Awaitable[None]]

_ORDERS = "CREATE TABLE orders (id bigserial PRIMARY KEY, amount int NOT NULL)"
_INSERT = "INSERT INTO orders (amount) VALUES ({})"


async def _on_psycopg(url: str, stack: AsyncExitStack) -> Transact:
    box, connection = Outbox(url), stack.enter_context(psycopg.connect(url, autocommit=True))

    async def transact(number: int, event: dict[str, Any] | None) -> None:
        with connection.transaction():
            connection.execute(_INSERT.format("%s"), (number,))
            if event:
                box.enqueue(connection, "bench", event, key=("event", number))

    return transact


async def _on_session(url: str, stack: AsyncExitStack) -> Transact:
    engine = create_engine(url.replace("://", "+psycopg://"))
    stack.callback(engine.dispose)
    box, insert = Outbox(engine), text(_INSERT.format(":amount"))

    async def transact(number: int, event: dict[str, Any] | None) -> None:
        with Session(engine) as tx, tx.begin():
            tx.execute(insert, {"amount": number})
            if event:
                box.enqueue(tx, "bench", event, key=("event", number))

    return transact


async def _on_async_session(url: str, stack: AsyncExitStack) -> Transact:
    engine = create_async_engine(url.replace("://", "+asyncpg://"))
    stack.push_async_callback(engine.dispose)
    box, insert = AsyncOutbox(engine), text(_INSERT.format(":amount"))

    async def transact(number: int, event: dict[str, Any] | None) -> None:
        async with AsyncSession(engine) as tx, tx.begin():
            await tx.execute(insert, {"amount": number})
            if event:
                await box.enqueue(tx, "bench", event, key=("event", number))

    return transact


async def _on_pgqueuer(url: str, stack: AsyncExitStack) -> Transact:
    connection, queries = await peer_pgqueuer.connect(url)
    stack.push_async_callback(connection.close)

    async def transact(number: int, event: dict[str, Any] | None) -> None:
        async with connection.transaction():
            await connection.execute(_INSERT.format("$1"), number)
            if event:
                await queries.enqueue("bench", json.dumps(event).encode())

    return transact


def _share_kept(
    opener: Callable[[str, AsyncExitStack], Awaitable[Transact]], bench: Bench, url: str
) -> float:
    """Blocks with and without an enqueue alternate, so that both see the same noise."""
    ours.seed(url, 0)
    with psycopg.connect(url) as connection:
        connection.execute(_ORDERS)
    block = bench.size(200)

    async def measure() -> float:
        seconds = {False: 0.0, True: 0.0}
        async with AsyncExitStack() as stack:
            transact = await opener(url, stack)
            for turn in range(22):
                enqueues, numbers = bool(turn % 2), range(turn * block, (turn + 1) * block)
                events = [payload(number) if enqueues else None for number in numbers]
                began = time.perf_counter()
                for number, event in zip(numbers, events, strict=True):
                    await transact(number, event)
                if turn >= 2:  # the first two warm up
                    seconds[enqueues] += time.perf_counter() - began
        return 100 * seconds[False] / seconds[True]

    return uvloop.run(measure())


def _ours_bulk(bench: Bench, url: str) -> float:
    ours.seed(url, 0)
    count, box = bench.size(50_000), Outbox(url)
    events = [payload(number) for number in range(count)]
    with psycopg.connect(url) as connection:
        box.enqueue_many(connection, "bench", [])
        began = time.perf_counter()
        for batch in batches(count):
            box.enqueue_many(connection, "bench", [Intent(events[n], ("event", n)) for n in batch])
            connection.commit()
        return count / (time.perf_counter() - began)


def _peer_bulk(bench: Bench, url: str) -> float:
    count = bench.size(50_000)
    events = [payload(number) for number in range(count)]

    async def measure() -> float:
        connection, queries = await peer_pgqueuer.connect(url)
        began = time.perf_counter()
        for batch in batches(count):
            async with connection.transaction():
                await peer_pgqueuer.enqueue_many(queries, events[batch.start : batch.stop])
        seconds = time.perf_counter() - began
        await connection.close()
        return count / seconds

    return uvloop.run(measure())


WORKLOADS = [
    Workload(
        "enqueue",
        "a business row plus one enqueue, as a share of the same transaction's rate without",
        "%",
        "PgQueuer, asyncpg",
        {
            "Onceward, psycopg": partial(_share_kept, _on_psycopg),
            "Onceward, Session": partial(_share_kept, _on_session),
            "Onceward, AsyncSession on asyncpg": partial(_share_kept, _on_async_session),
            "PgQueuer, asyncpg": partial(_share_kept, _on_pgqueuer),
        },
    ),
    Workload(
        "bulk",
        "enqueue 1,000 effects per transaction",
        "rows/s",
        "PgQueuer",
        {"Onceward": _ours_bulk, "PgQueuer": _peer_bulk},
    ),
]
