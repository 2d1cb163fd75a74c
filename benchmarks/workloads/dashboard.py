"""The dashboard's pages on a million effects, from the request to the last byte."""

import time
from functools import partial

import psycopg

from benchmarks.harness import Bench, Workload
from benchmarks.workloads.operating import _LEDGERS
from outbox import Settings
from relay.dashboard import Dashboard
from tests.dashboard.support import TOKEN, Client, serving
from tests.support.many import add_many

_PAGES = (
    "/",
    "/charts",
    "/charts?name=bench&range=7d",
    "/destination?name=bench",
    "/effects",
    "/effects?state=pending",
    "/effects?key_prefix=nothing",
    "/effects/{id}",
    "/bulk?action=retried",
    "/cursors",
)


def _slowest(shape: str, on_sqlite: bool, bench: Bench, url: str) -> float:
    file = bench.folder / "dashboard.db"
    dashboard = Dashboard(Settings(f"sqlite:///{file}" if on_sqlite else url), token=TOKEN)
    dashboard.site.ledger.migrate()
    for state, count in _LEDGERS[shape].items():
        add_many(dashboard.site.ledger, "bench", state, bench.size(count))
    if not on_sqlite:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
    newest = dashboard.site.operations.page().effects[0].id
    with serving(dashboard) as origin:
        client = Client(origin, Authorization=f"Bearer {TOKEN}")
        bench.notes = {f"ms {p}": _milliseconds(client, p.format(id=newest)) for p in _PAGES}
    dashboard.close()
    file.unlink(missing_ok=True)
    return max(bench.notes.values())


def _milliseconds(client: Client, path: str) -> float:
    began = time.monotonic()
    if (answer := client.get(path)).status != 200:
        raise RuntimeError(f"{path} failed: {answer.text}")
    return (time.monotonic() - began) * 1000


WORKLOADS = [
    Workload(
        "dashboard",
        "the slowest of the dashboard's pages, with every effect inside the charts' range",
        "ms",
        "PostgreSQL, delivered",
        {
            f"{name}, {shape}": partial(_slowest, shape, name == "SQLite")
            for name in ("PostgreSQL", "SQLite")
            for shape in _LEDGERS
        },
    )
]
