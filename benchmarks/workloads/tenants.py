"""How long other tenants delay a healthy tenant's effects, and how fast tenants' effects drain."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import psycopg

from benchmarks import ours
from benchmarks.costs import cpu_seconds, database_costs
from benchmarks.harness import Bench, Workload, peak_megabytes, time_drain
from benchmarks.latency import PER_SECOND
from benchmarks.payloads import payload
from benchmarks.receivers import Tally, arrival_times
from outbox import Intent, Outbox

_TIMEOUT = 3
_EVENTS = 2 * _TIMEOUT * PER_SECOND  # so that the first calls time out while we measure
_IDLE = 2.0
_DESTINATION = {
    "type": "python",
    "call": "benchmarks.handlers:by_tenant",
    "timeout": f"{_TIMEOUT}s",
}
_DEDUPES = {"dedupes_for": "24h"}
# The rows that one enqueue for each effect leaves, which are the most that a backlog can have.
_ONE_BY_ONE = """WITH added AS (
    INSERT INTO outbox.effects
        (id, destination, tenant, key, fingerprint, payload, is_json, created_at, due_at)
    SELECT CAST(lpad(to_hex(n), 32, '0') AS uuid), 'bench', 'big', n, '', '{}', true, at + n, at + n
    FROM generate_series(1, %s) AS n,
        CAST((date_part('epoch', now()) - 60) * 1e6 AS bigint) AS at
    RETURNING seq, due_at
), queued AS (
    INSERT INTO outbox.backlog (due_at, seq, size, ordered, tried, destination)
    SELECT due_at, seq, 2, false, false, 'bench big' FROM added
) INSERT INTO outbox.arrivals (due_at, seq, destination, tenant)
SELECT due_at, seq, 'bench', 'big' FROM added"""


def _worst_lag(
    bench: Bench, url: str, tenant_of: Callable[[int], str], settle: str = "", **settings: Any
) -> float:
    """Enqueue a steady stream, and return the longest wait of a healthy tenant's effect, in ms.

    `settle` is a query that must be true before the stream begins.
    """
    tally, committed = Tally(bench.folder), {}
    worker = ours.relay_command(bench, url, _DESTINATION | settings)
    with (
        closing(Outbox(url)) as box,
        psycopg.connect(url, autocommit=True) as connection,
        (bench.folder / "log").open("wb") as log,
    ):
        box.migrate()
        connection.execute("ANALYZE")
        connection.execute("CHECKPOINT")

        def enqueue(number: int, tenant: str) -> float:
            with connection.transaction():
                box.enqueue(
                    connection, "bench", payload(number), key=("new", number), tenant=tenant
                )
                return time.monotonic()

        with bench.process(*worker, stderr=log) as process:
            # The clock starts with the relay, so its first meeting with the bad tenants counts.
            ready = settle or "SELECT EXISTS (SELECT FROM outbox.relays)"
            began = bench.wait_for(
                process, lambda: connection.execute(ready).fetchall()[0][0], 0.02
            )
            for number in range(bench.size(_EVENTS)):
                time.sleep(max(began + number / PER_SECOND - time.monotonic(), 0))
                at = enqueue(number, tenant := tenant_of(number))
                if tenant.startswith("healthy"):
                    committed[number] = at
            bench.wait_for(process, lambda: tally.count() >= len(committed))
            if settle:
                _note_idle_costs(bench, url, process.pid)
            bench.notes["MB"] = peak_megabytes(process.pid)
    arrived = arrival_times(bench.folder)
    lags = sorted(1000 * (arrived[number] - at) for number, at in committed.items())
    bench.notes["ms at the median"] = lags[len(lags) // 2]
    return lags[-1]


def _note_idle_costs(bench: Bench, url: str, pid: int) -> None:
    time.sleep(1)
    busy, server = cpu_seconds(pid), {}
    with database_costs(url, 1, server):
        time.sleep(_IDLE)
    bench.notes["% of a core when idle"] = 100 * (cpu_seconds(pid) - busy) / _IDLE
    bench.notes["% in PostgreSQL"] = server["µs in PostgreSQL"] / 1e4 / _IDLE


def _healthy(number: int) -> str:
    return f"healthy:{number % 500}"


def _alone(bench: Bench, url: str) -> float:
    return _worst_lag(bench, url, _healthy, "SELECT EXISTS (SELECT FROM outbox.relays)")


def _behind_a_million(bench: Bench, url: str, **settings: Any) -> float:
    ours.seed(url, 0)
    with psycopg.connect(url) as connection:
        connection.execute(_ONE_BY_ONE, [bench.size(1_000_000)])
    return _worst_lag(bench, url, _healthy, **settings)


def _among_bad(kind: str, tenants: int, waiting: int, bench: Bench, url: str, **more: Any) -> float:
    """A tenth of the tenants are of this `kind`. Each has `waiting` effects at the start."""
    bad = tenants // 10
    ours.seed(url, bad * waiting, lambda n: Intent({}, ("old", n), tenant=(kind, n % bad)))

    def tenant_of(number: int) -> str:
        return f"healthy:{number % tenants}" if number % 10 else f"{kind}:{number // 10 % bad}"

    return _worst_lag(bench, url, tenant_of, **more)


def _among_retries(bench: Bench, url: str) -> float:
    count = bench.size(10_000)
    ours.seed(url, count, lambda n: Intent({"retry_after": 3600}, str(n), tenant=("refusing", n)))
    return _worst_lag(bench, url, _healthy, f"SELECT count(*) = {count} FROM outbox.standings")


def _drain(tenants: int, bench: Bench, url: str, key: str | None = None, **settings: Any) -> float:
    def intent(n: int) -> Intent:
        tenant = ("tenant", n % tenants) if tenants else None
        return Intent(payload(n), ("event", n), tenant=tenant, ordering_key=key)

    ours.seed(url, count := bench.size(20_000), intent)
    destination = {"type": "python", "call": "benchmarks.handlers:noop"} | settings
    worker = ours.relay_command(bench, url, destination)
    return time_drain(bench, url, worker, Tally(bench.folder), count, ours.UNFINISHED)


WORKLOADS = [
    Workload(
        "tenants",
        "The longest that a healthy tenant's effect waits, with default settings",
        "ms",
        "alone",
        {
            "alone": _alone,
            "another tenant has 1,000,000": partial(_behind_a_million, **_DEDUPES),
            "50 of 500 refuse": partial(_among_bad, "refusing", 500, 20),
            "50 of 500 take 2 s": partial(_among_bad, "slow", 500, 20),
            "50 of 500 time out": partial(_among_bad, "hanging", 500, 20),
            "50 of 500 time out, dedupes_for": partial(_among_bad, "hanging", 500, 20, **_DEDUPES),
            "1,000 of 10,000 refuse": partial(_among_bad, "refusing", 10_000, 6),
            "10,000 have scheduled retries": _among_retries,
        },
    ),
    Workload(
        "tenants-drain",
        "Onceward's no-op drain of tenants' effects",
        "effects/s",
        "no tenant",
        {
            "no tenant": partial(_drain, 0, **_DEDUPES),
            "one tenant": partial(_drain, 1, **_DEDUPES),
            "500 tenants": partial(_drain, 500, **_DEDUPES),
            "500 tenants, each in order": partial(_drain, 500, key="all", **_DEDUPES),
            "a tenant per effect": partial(_drain, 2**62, **_DEDUPES),
            "no contract, no tenant": partial(_drain, 0),
            "no contract, 500 tenants": partial(_drain, 500),
        },
    ),
]
