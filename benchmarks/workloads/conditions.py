"""The no-op drain under the conditions that make queues collapse, beside the clean one."""

import sqlite3
import time
from contextlib import closing
from functools import partial
from typing import Any

import psycopg
from sqlalchemy import create_engine

from benchmarks import ours
from benchmarks.harness import Bench, Workload, batches, time_drain
from benchmarks.receivers import Tally
from outbox import Intent, Outbox
from outbox.contracts import Retry
from outbox.ledger import Ledger
from outbox.parsing import Duration
from outbox.states import Ending, Outcome, Terms
from outbox.store import claims, outcomes

_COUNT = 100_000
_OLD_EFFECTS = """
    WITH old AS (
        INSERT INTO outbox.effects
            (created_at, due_at, id, is_json, destination, key, fingerprint, payload)
        SELECT 0, %(due_at)s, gen_random_uuid(), false, 'bench', 'old:' || n, sha256(''),
            CAST(repeat('x', 256) AS bytea)
        FROM generate_series(1, %(count)s) AS n RETURNING seq, due_at
    )"""
_FINISHED = f"""{_OLD_EFFECTS}
    INSERT INTO outbox.standings (seq, changed_at, claim, claimed_at, destination, state, holder)
    SELECT seq, 0, 1, 0, 'bench', 'succeeded', 'earlier' FROM old"""
_SCHEDULED = f"""{_OLD_EFFECTS}
    INSERT INTO outbox.queue (due_at, seq, size, ordered, tried, destination)
    SELECT due_at + seq, seq, 256, false, false, 'bench' FROM old"""


def _drain(bench: Bench, url: str, count: int = _COUNT, keys: int = 0, **more: Any) -> float:
    return ours.drain(bench, url, Tally(bench.folder), bench.size(count), keys, **ours.NOOP | more)


def _drain_seeded(bench: Bench, url: str, count: int, worker: list[str] | None = None) -> float:
    worker = worker or ours.relay_command(bench, url, ours.NOOP)
    return time_drain(bench, url, worker, Tally(bench.folder), count, ours.UNFINISHED)


def _end_attempts(url: str, count: int, ending: Ending, *, ordered: bool = False) -> None:
    """Give the first effects one attempt that ends so."""
    ledger, terms = Ledger(url), Terms("earlier", timeout=1)
    for batch in batches(count):
        claim = claims.Claim("bench", "earlier", terms, lease=600, asked_at=0)
        ledger.run(claims.take(ledger.layout, claim, claims.Want(ordered, 0, len(batch), 2**30)))
        reports = [outcomes.Report(claim, seq, Outcome(ending)) for seq in claim.members]
        ledger.run(outcomes.record("bench", reports, Retry(first_delay=Duration(0.001)), terms))


def _with_stuck_key(bench: Bench, url: str) -> float:
    ours.seed(url, bench.size(_COUNT), lambda n: Intent({}, ("stuck", n), ordering_key="stuck"))
    _end_attempts(url, 1, Ending.REJECTED, ordered=True)
    return _drain(bench, url, keys=1000)


def _with_old_snapshot(bench: Bench, url: str) -> float:
    with psycopg.connect(url) as connection:
        connection.execute("SELECT pg_current_xact_id()")
        return _drain(bench, url)


def _among_old_rows(statement: str, bench: Bench, url: str) -> float:
    ours.seed(url, 0)
    with psycopg.connect(url) as connection:
        connection.execute(statement, {"count": bench.size(1_000_000), "due_at": 4 * 10**15})
    return _drain(bench, url)


def _as_retries(bench: Bench, url: str) -> float:
    count = bench.size(30_000)
    ours.seed(url, count)
    _end_attempts(url, count, Ending.NOT_APPLIED)
    return _drain_seeded(bench, url, count)


def _over_destinations(bench: Bench, url: str) -> float:
    names, each = [f"bench{n}" for n in range(200)], bench.size(_COUNT // 200)
    for name in names:
        ours.seed(url, each, destination=name)
    worker = ours.relay_command(bench, url, ours.NOOP, names)
    return _drain_seeded(bench, url, each * len(names), worker)


def _by_processes(processes: int, bench: Bench, url: str) -> float:
    ours.seed(url, count := bench.size(_COUNT))
    worker = [*ours.relay_command(bench, url, ours.NOOP), "--processes", str(processes)]
    return _drain_seeded(bench, url, count, worker)


def _on_sqlite(bench: Bench, _url: str) -> float:
    file, count, tally = bench.folder / f"{time.time()}.db", bench.size(_COUNT), Tally(bench.folder)
    engine = create_engine(f"sqlite:///{file}")
    box = Outbox(engine)
    box.migrate()
    began = time.monotonic()
    for batch in batches(count):
        with engine.begin() as tx:
            box.enqueue_many(tx, "bench", map(ours.intent, batch))
    bench.notes["enqueued/s"] = count / (time.monotonic() - began)
    worker = ours.relay_command(bench, str(engine.url), ours.NOOP)
    with closing(sqlite3.connect(file)) as reader, bench.process(*worker) as process:
        bench.wait_for(process, tally.count, 0.002)
        began = time.monotonic()
        bench.wait_for(process, lambda: tally.count() == count, 0.02)
        bench.wait_for(
            process, lambda: not reader.execute("SELECT 1 FROM outbox_claims").fetchall()
        )
        return count / (time.monotonic() - began)


WORKLOADS = [
    Workload(
        "conditions",
        "Onceward's no-op drain under other conditions",
        "effects/s",
        "clean",
        {
            "clean": _drain,
            "1,000 ordering keys": partial(_drain, keys=1000),
            "the same, and 100,000 behind a stuck key": _with_stuck_key,
            "an ordering key per effect": partial(_drain, keys=_COUNT),
            "an old transaction pins vacuum": _with_old_snapshot,
            "every effect is a retry": _as_retries,
            "a blocking function": partial(_drain, call="benchmarks.handlers:blocking_noop"),
            "200 destinations": _over_destinations,
            "2 relay processes": partial(_by_processes, 2),
            "4 relay processes": partial(_by_processes, 4),
            "SQLite": _on_sqlite,
        },
    ),
    Workload(
        "million",
        "Onceward's no-op drain in large tables",
        "effects/s",
        "clean",
        {
            "clean": _drain,
            "among 1,000,000 finished effects": partial(_among_old_rows, _FINISHED),
            "among 1,000,000 scheduled effects": partial(_among_old_rows, _SCHEDULED),
            "a backlog of 1,000,000": partial(_drain, count=1_000_000),
        },
    ),
]
