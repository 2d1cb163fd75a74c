"""The same SIGKILLs for Onceward, PgQueuer and DBOS, before a provider that drops no repeats.

Each has one worker with the same number of calls in flight, killed when the provider's ledger
reaches the same lengths. As a program, this file is a peer's worker.
"""

import asyncio
import json
import sys
import tempfile
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.chaos.faults import kill
from benchmarks.chaos.processes import Supervised
from benchmarks.chaos.providers import LEASE, Contract, Unreliable
from benchmarks.chaos.verdict import Verdict, judge
from outbox.operations import Filter
from tests.support.app import App
from tests.support.postgres import Postgres
from tests.support.waiting import wait_until

IN_FLIGHT = 8
_DBOS_ENQUEUE = """SELECT dbos.enqueue_workflow('effect', 'effects', ARRAY[to_json(n)])
    FROM generate_series(0, :count - 1) AS n"""


def compare(effects: int, kills: int, seed: int) -> dict[str, Verdict]:
    marks = sorted(Random(seed).sample(range(50, effects - 100, 50), kills))
    contenders = {
        "Onceward, with a lookup": (Contract(has_lookup=True), _onceward),
        "Onceward, with no contract": (Contract(settles=False), _onceward),
        "PgQueuer": (Contract(), _pgqueuer),
        "DBOS": (Contract(), _dbos),
    }
    with Postgres(fsync="off") as server:
        return {name: _kill_at(marks, effects, server, *how) for name, how in contenders.items()}


def _kill_at(marks: list[int], effects: int, server: Postgres, contract, prepare) -> Verdict:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="onceward-chaos-")))
        provider = stack.enter_context(Unreliable(contract, ""))
        app = App(server.create_database(), folder)
        stack.callback(app.close)
        arguments, is_done = prepare(app, provider, effects)
        worker = Supervised("worker", ["-m", *arguments], folder)
        stack.callback(worker.kill)
        for mark in marks:
            # Also wait for the new worker's own calls, or it could be killed while it starts.
            length = max(mark, len(provider.numbers) + 2 * IN_FLIGHT)
            wait_until(lambda n=length: worker.check() or len(provider.numbers) >= n, timeout=300)
            kill(worker, Random())
        wait_until(lambda: worker.check() or is_done(), timeout=300)
        unknown = app.operations.each(Filter("ship", "unknown")) if prepare is _onceward else ()
        return judge(range(effects), provider.numbers, [int(effect.key) for effect in unknown])


def _onceward(app: App, provider: Unreliable, effects: int):
    app.box.migrate()
    app.configure(lease=LEASE, ship=provider.destination() | {"concurrency": IN_FLIGHT})
    app.enqueue_many("ship", effects)
    final = {"succeeded"} if provider.contract.settles else {"succeeded", "unknown"}
    return ["relay.cli", "relay"], lambda: app.counts("ship").keys() <= final


def _pgqueuer(app: App, provider: Unreliable, effects: int):
    from benchmarks.peer_pgqueuer import connect, enqueue_many

    async def enqueue() -> None:
        connection, queries = await connect(app.url)
        await enqueue_many(queries, [{"n": n} for n in range(effects)])
        await connection.close()

    asyncio.run(enqueue())
    unfinished = partial(app.sql, "SELECT 1 FROM pgqueuer LIMIT 1")
    return [__spec__.name, "pgqueuer", app.url, provider.url], lambda: not unfinished()


def _dbos(app: App, provider: Unreliable, effects: int):
    _launch_dbos(app.url, None).destroy()  # runs its migrations
    app.sql(_DBOS_ENQUEUE, count=effects)
    query = "SELECT 1 FROM dbos.workflow_status WHERE status IN ('ENQUEUED', 'PENDING') LIMIT 1"
    return [__spec__.name, "dbos", app.url, provider.url], lambda: not app.sql(query)


def _launch_dbos(url: str, post):
    from dbos import DBOS

    config = {"name": "chaos", "application_version": "1", "log_level": "ERROR"}
    DBOS(config=config | {"system_database_url": url})

    @DBOS.step()
    async def deliver(n):
        await post(n)

    @DBOS.workflow(name="effect")
    async def effect(n):
        await deliver(n)

    DBOS.launch()
    return DBOS


async def _work_as_dbos(url: str, post) -> None:
    await _launch_dbos(url, post).register_queue_async(
        "effects", worker_concurrency=IN_FLIGHT, polling_interval_sec=0.02
    )
    await asyncio.Event().wait()


async def _work_as_pgqueuer(url: str, post) -> None:
    import asyncpg
    from pgqueuer import AsyncpgDriver, Queries, QueueManager

    manager = QueueManager(Queries(AsyncpgDriver(await asyncpg.connect(url))))

    @manager.entrypoint("bench")
    async def deliver(job) -> None:
        await post(json.loads(job.payload)["n"])

    await manager.run(
        dequeue_timeout=timedelta(seconds=0.1),
        batch_size=IN_FLIGHT // 2,
        max_concurrent_tasks=IN_FLIGHT,
        heartbeat_timeout=timedelta(seconds=LEASE),
    )


async def _work(peer: str, url: str, provider_url: str) -> None:
    import aiohttp

    async with aiohttp.ClientSession(raise_for_status=True) as session:

        async def post(n: int) -> None:
            async with session.post(
                provider_url, json={"n": n}, headers={"Idempotency-Key": str(n)}
            ):
                pass

        await {"pgqueuer": _work_as_pgqueuer, "dbos": _work_as_dbos}[peer](url, post)


if __name__ == "__main__":
    asyncio.run(_work(*sys.argv[1:]))
