"""What waking relays costs writers. pgbench drives, as Python would tire before the database."""

import re
from functools import partial

import psycopg

from benchmarks import ours
from benchmarks.harness import Bench, Workload, check_delivered
from benchmarks.payloads import payload
from outbox import Intent
from outbox.db.dialects.postgresql import DIALECT
from outbox.db.sql import Layout
from outbox.store.delivery.inserts import Origin, insert
from tests.support.intents import encode_intent
from tests.support.postgres import programs

_WRITERS = 32
_SECONDS = 3
_SCRIPT = """\\set key random(1, 1000000000000)
BEGIN;
{};
COMMIT;
"""


def _statement(delay: str) -> tuple[str, list[str]]:
    """What `enqueue` runs, with made-up ids and keys, and the options that fill it in."""
    layout, intent = Layout(DIALECT, "outbox"), Intent(payload(0), "made-up", delay=delay)
    rows = [encode_intent("bench", "bench", intent)]
    sql, parameters = insert(layout, "bench", rows, Origin())
    text, values = sql.bind(layout, "psycopg", parameters)
    options = [
        f"--define={name}=\\x{value.hex()}"
        if isinstance(value, bytes)
        else f"--define={name}={value}"
        for name, value in values.items()
    ]
    return text % ({name: f":{name}" for name in values} | {"id": "gen_random_uuid()"}), options


def _rate(delay: str, bench: Bench, url: str, *, always_notify: bool = False) -> float:
    """An effect with a delay wakes nobody, and is otherwise written alike."""
    ours.seed(url, 0)
    statement, options = _statement(delay)
    if always_notify:  # in the same statement, so that it costs no round trip
        statement = f"{statement} AND pg_notify('outbox', 'ubench') IS NOT NULL"
    (script := bench.folder / "enqueue.sql").write_text(_SCRIPT.format(statement))
    options += [f"--client={_WRITERS}", f"--time={bench.size(_SECONDS)}", f"--file={script}"]
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CHECKPOINT")
        pgbench = str(programs() / "pgbench"), "--no-vacuum", "--protocol=prepared"
        report = bench.run(*pgbench, *options, url).output
        [(written,)] = connection.execute("SELECT count(*) FROM outbox.backlog")
    [committed] = re.findall(r"actually processed: (\d+)", report)
    check_delivered("pgbench", written, int(committed))
    [rate] = re.findall(r"tps = ([\d.]+)", report)
    return float(rate)


WORKLOADS = [
    Workload(
        "writers",
        f"{_WRITERS} connections of pgbench that each run enqueue's statement and commit",
        "transactions/s",
        "without wake-ups",
        {
            "with wake-ups": partial(_rate, "0s"),
            "without wake-ups": partial(_rate, "1h"),
            "control: NOTIFY in every transaction": partial(_rate, "1h", always_notify=True),
        },
    )
]
