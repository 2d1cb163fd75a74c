"""A steady stream of commits: how soon each is called, and what waking relays costs writers."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from functools import partial
from statistics import quantiles

import psycopg
import uvloop

from benchmarks import ours, peer_pgqueuer
from benchmarks.harness import Bench, Workload, cpu_seconds, payload
from benchmarks.receivers import Tally
from outbox import AsyncOutbox

_PER_SECOND = 100
_WARM_UP = 50
_IDLE = 3.0
_WRITERS = 32


async def _latency(
    bench: Bench, worker: list[str], commit: Callable[[int], Awaitable[float]]
) -> float:
    """`commit` returns the time just before its COMMIT, so the figures include that fsync."""
    count, tally, times = _WARM_UP + bench.size(500), Tally(bench.folder), bench.folder / "times"
    times.unlink(missing_ok=True)
    with bench.process(*worker) as process:
        committed = [await commit(0)]
        bench.wait_for(process, tally.count)
        began = time.monotonic()
        for number in range(1, count):
            await asyncio.sleep(began + number / _PER_SECOND - time.monotonic())
            committed.append(await commit(number))
        bench.wait_for(process, lambda: tally.count() == count)
        await asyncio.sleep(1)
        busy = cpu_seconds(process.pid)
        await asyncio.sleep(_IDLE)
        idle = (cpu_seconds(process.pid) - busy) / _IDLE
    called = {int(n): float(at) for n, at in map(str.split, times.read_text().splitlines())}
    cuts = quantiles([1000 * (called[n] - committed[n]) for n in range(_WARM_UP, count)], n=100)
    bench.notes |= {"ms at p99": cuts[98], "% of a core when idle": 100 * idle}
    return cuts[49]


async def _ours(ordered: bool, bench: Bench, url: str) -> float:
    ours.seed(url, 0)
    box, settings = AsyncOutbox(url), ours.NOOP | {"call": "benchmarks.handlers:note_time"}
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:

        async def commit(n: int) -> float:
            async with connection.transaction():
                line = ("key", n) if ordered else None
                await box.enqueue(connection, "bench", payload(n), key=str(n), ordering_key=line)
                return time.monotonic()

        return await _latency(bench, ours.relay_command(bench, url, settings), commit)


async def _peer(bench: Bench, url: str) -> float:
    connection, queries = await peer_pgqueuer.connect(url)

    async def commit(number: int) -> float:
        async with connection.transaction():
            await queries.enqueue("bench", json.dumps(payload(number)).encode())
            return time.monotonic()

    try:
        worker = ["-m", peer_pgqueuer.__name__, "call", "note_time", "10", "100", url]
        return await _latency(bench, worker, commit)
    finally:
        await connection.close()


async def _writers(delay: str | None, bench: Bench, url: str) -> float:
    """An effect with a delay wakes nobody, and is otherwise written alike."""
    ours.seed(url, 0)
    box, count = AsyncOutbox(url), bench.size(10_000)
    numbers = iter(range(count))

    async def write(connection: psycopg.AsyncConnection) -> None:
        async with connection:
            for n in numbers:
                async with connection.transaction():
                    await box.enqueue(connection, "bench", payload(n), key=str(n), delay=delay)

    connect = partial(psycopg.AsyncConnection.connect, url, autocommit=True)
    connections = [await connect() for _ in range(_WRITERS)]
    began = time.monotonic()
    await asyncio.gather(*map(write, connections))
    return count / (time.monotonic() - began)


def _run(contender: Callable[..., Awaitable[float]], *arguments: object) -> float:
    return uvloop.run(contender(*arguments))


WORKLOADS = [
    Workload(
        "latency",
        f"from commit to call at {_PER_SECOND} effects a second, median (lower is better)",
        "ms",
        "PgQueuer",
        {
            "Onceward": partial(_run, _ours, False),
            "Onceward, with ordering keys": partial(_run, _ours, True),
            "PgQueuer": partial(_run, _peer),
        },
    ),
    Workload(
        "writers",
        f"{_WRITERS} connections that each enqueue and commit",
        "transactions/s",
        "without wake-ups",
        {
            "with wake-ups": partial(_run, _writers, "0s"),
            "without wake-ups": partial(_run, _writers, "1h"),
        },
    ),
]
