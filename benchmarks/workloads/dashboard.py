"""The dashboard's pages on a million effects, from the request to the last byte."""

import time

from benchmarks import ledgers
from benchmarks.harness import Bench, Workload
from outbox import Settings
from relay.dashboard import Dashboard
from tests.relay.dashboard.support import TOKEN, Client, serving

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


def _slowest(bench: Bench, url: str) -> float:
    dashboard = Dashboard(Settings(url), token=TOKEN)
    newest = dashboard.context.operations.page().effects[0].id
    with serving(dashboard) as origin:
        client = Client(origin, Authorization=f"Bearer {TOKEN}")
        bench.notes = {f"ms {p}": _milliseconds(client, p.format(id=newest)) for p in _PAGES}
    dashboard.close()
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
        ledgers.on_each(_slowest),
    )
]
