"""The `outbox` command on a million effects, from its start to its exit."""

import os
import subprocess
import sys
import time
from functools import partial
from typing import Any

import psycopg

from benchmarks import ours
from benchmarks.harness import IN_FLIGHT, Bench, Workload
from benchmarks.receivers import Nginx
from outbox import Outbox, Settings
from relay.cli.common import run_async
from relay.reconciling import Reconciliation
from tests.support.many import add_many

_COMMANDS = (
    "status",
    "list",
    "list rare",
    "list --state succeeded",
    "list --state pending",
    "list --state unknown",
    "list --key-prefix nothing",
    "list --error nothing",
    "list --run 7",
    "list --since 1s",
    "list --state pending --key-prefix nothing",
)
_LEDGERS = {
    "delivered": {"unknown": 500, "failed": 500, "succeeded": 990_000, "pending": 9000},
    "backlog": {"succeeded": 30_000, "pending": 970_000},
}


def _slowest(shape: str, on_sqlite: bool, bench: Bench, url: str) -> float:
    file = bench.folder / "operating.db"
    url = f"sqlite:///{file}" if on_sqlite else url
    box = Outbox(url)
    box.migrate()
    add_many(box.ledger, "rare", "succeeded", 10)
    for state, count in _LEDGERS[shape].items():
        add_many(box.ledger, "bench", state, bench.size(count))
    box.close()
    if not on_sqlite:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
    (bench.folder / "outbox.toml").write_text(f'database = "{url}"')
    _milliseconds(bench, "status")  # compiles the modules, as installing them does
    bench.notes = {f"ms {command}": _milliseconds(bench, command) for command in _COMMANDS}
    file.unlink(missing_ok=True)
    return max(bench.notes.values())


def _milliseconds(bench: Bench, command: str) -> float:
    began = time.monotonic()
    arguments = [sys.executable, "-m", "relay.cli", *command.split()]
    compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(bench.folder / "pyc")}
    done = subprocess.run(
        arguments, cwd=bench.folder, env=os.environ | compiled, capture_output=True, text=True
    )
    if done.returncode not in (0, 3):
        raise RuntimeError(f"outbox {command} failed: {done.stderr}")
    return (time.monotonic() - began) * 1000


def _http(bench: Bench) -> dict[str, Any]:
    return {"type": "http", "url": bench.service(Nginx).url, "concurrency": IN_FLIGHT}


def _drain(bench: Bench, url: str) -> float:
    sink, count = bench.service(Nginx), bench.size(100_000)
    return ours.drain(bench, url, sink, count, **_http(bench), dedupes_for="24h")


def _reconcile(bench: Bench, url: str) -> float:
    box, count = Outbox(url), bench.size(100_000)
    box.migrate()
    add_many(box.ledger, "bench", "unknown", count)
    box.close()
    table = _http(bench) | {"lookup": {"url": bench.service(Nginx).url + "found/{id}"}}
    job = Reconciliation(Settings(url, destinations={"bench": table}))
    began = time.monotonic()
    if (report := run_async(job.run())["bench"]).unknown:
        raise RuntimeError(f"reconcile left some: {report}")
    return count / (time.monotonic() - began)


WORKLOADS = [
    Workload(
        "reconcile",
        "look up 100,000 unknown effects at nginx, which finds each",
        "effects/s",
        "drain to nginx",
        {"reconcile": _reconcile, "drain to nginx": _drain},
    ),
    Workload(
        "operating",
        "the slowest of `status` and `list` with each filter, start-up included",
        "ms",
        "PostgreSQL, delivered",
        {
            f"{name}, {shape}": partial(_slowest, shape, name == "SQLite")
            for name in ("PostgreSQL", "SQLite")
            for shape in _LEDGERS
        },
    ),
]
