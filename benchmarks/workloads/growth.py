"""What finished effects go on costing: the time to read the status, and the bytes that are kept."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from statistics import median

from benchmarks import ledgers
from benchmarks.harness import Bench, Workload, engine_for
from outbox import Outbox, Settings
from outbox.operations import Operations
from relay.dashboard import Dashboard
from relay.observing.metrics import _ledger_metrics
from tests.relay.dashboard.support import TOKEN, Client, serving
from tests.support.many import add_many

_DATABASES = {"PostgreSQL": Bench.postgresql, "SQLite": Bench.sqlite}


@contextmanager
def _ledger(bench: Bench, database: Callable, finished: int) -> Iterator[str]:
    """The finished effects are a week old. A fifth of them have rows of their own."""
    with database(bench) as url:
        with closing(Outbox(url)) as box:
            box.migrate()
            for state, count in (("succeeded", finished // 5), ("batched", finished * 4 // 5)):
                add_many(box.ledger, "bench", state, count, days_ago=7, payload=b"{}")
        ledgers.fill(url, {"unknown": 50, "failed": 50, "batched": 1000, "pending": 1000})
        yield url


def _milliseconds(read: Callable[[], object]) -> float:
    times = []
    for _ in range(9):
        began = time.monotonic()
        read()
        times.append(1000 * (time.monotonic() - began))
    return median(times)


def _read_status(database: Callable, finished: int, bench: Bench, _empty: str) -> float:
    url = bench.service(_ledger, bench, database, bench.size(finished))
    dashboard = Dashboard(Settings(url), token=TOKEN)
    operations = dashboard.context.operations
    with closing(dashboard), serving(dashboard) as origin:
        client = Client(origin, Authorization=f"Bearer {TOKEN}")

        def get(path: str) -> None:
            if (answer := client.get(path)).status != 200:
                raise RuntimeError(f"{path} failed: {answer.text}")

        bench.notes = {
            "ms doctor": _milliseconds(operations.doctor),
            "ms scrape": _milliseconds(
                lambda: list(_ledger_metrics(dashboard.context.ledger, ["bench"]))
            ),
            **{f"ms {path}": _milliseconds(partial(get, path)) for path in ("/", "/charts")},
        }
        return _milliseconds(operations.status)


def _pruned_bytes(database: Callable, state: str, bench: Bench, _empty: str) -> float:
    count = bench.size(200_000)
    with database(bench) as url, closing(Outbox(url)) as box:
        box.migrate()
        empty = _compacted_bytes(url)
        add_many(box.ledger, "bench", state, count, days_ago=7)
        if (pruned := Operations(box.ledger).prune("1d").effects) != count:
            raise RuntimeError(f"{pruned} of {count} were pruned")
        return (_compacted_bytes(url) - empty) / count


def _compacted_bytes(url: str) -> int:
    """Free space is left out, since new effects fill it."""
    engine = engine_for(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        ask = connection.exec_driver_sql
        if engine.name == "sqlite":
            ask("VACUUM")
            return ask("PRAGMA page_count").scalar_one() * ask("PRAGMA page_size").scalar_one()
        ask("VACUUM FULL")
        size = ask("""SELECT sum(pg_total_relation_size(oid)) FROM pg_class
            WHERE relnamespace = 'outbox'::regnamespace AND relkind = 'r'""")
        return int(size.scalar_one())


WORKLOADS = [
    Workload(
        "finished",
        "reading the status, as finished effects grow (lower is better)",
        "ms",
        "PostgreSQL, 10,000",
        {
            f"{name}, {count:,}": partial(_read_status, database, count)
            for name, database in _DATABASES.items()
            for count in (10_000, 10_000_000)
        },
    ),
    Workload(
        "pruned-bytes",
        "what is kept of a pruned success, indexes included (lower is better)",
        "bytes",
        "PostgreSQL, recorded in batches",
        {
            f"{name}, recorded {how}": partial(_pruned_bytes, database, state)
            for name, database in _DATABASES.items()
            for how, state in (("in batches", "batched"), ("one by one", "succeeded"))
        },
    ),
]
