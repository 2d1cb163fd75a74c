"""What encryption at rest costs the no-op drain, and how fast `outbox encrypt` works."""

from base64 import b64encode
from contextlib import closing
from functools import partial

from benchmarks import ours
from benchmarks.harness import Bench, Workload, batches, engine_for, time_drain
from benchmarks.receivers import Tally
from outbox import Outbox

_KEY = b64encode(b"a key that is only for benchmarks"[:32]).decode()
_EFFECTS = 100_000


def _add_keys(bench: Bench, keys: list[str]) -> None:
    with (bench.folder / "outbox.toml").open("a") as file:
        file.write(f"\nencryption_keys = {keys}")


def _drain(keys: list[str], bench: Bench, url: str) -> float:
    count = bench.size(_EFFECTS)
    with closing(Outbox(url, encryption_keys=keys)) as box, engine_for(url).connect() as connection:
        box.migrate()
        for batch in batches(count):
            with connection.begin():
                box.enqueue_many(connection, "bench", map(ours.intent, batch))
    worker = ours.relay_command(bench, url, ours.NOOP)
    _add_keys(bench, keys)
    return time_drain(bench, url, worker, Tally(bench.folder), count, ours.UNFINISHED)


def _encrypt(bench: Bench, url: str) -> float:
    ours.seed(url, count := bench.size(_EFFECTS))
    ours.write_settings(bench, url)
    _add_keys(bench, [_KEY])
    rate, report = ours.time_command(bench, count, "encrypt")
    if report["rewritten"] != count:
        raise RuntimeError(f"Expected {count:,} rows to be encrypted: {report}")
    return rate


WORKLOADS = [
    Workload(
        "noop-encrypted",
        "drain to an async function that does nothing, with payloads of 256 bytes",
        "effects/s",
        "Onceward",
        {"Onceward": partial(_drain, []), "Onceward, encrypted": partial(_drain, [_KEY])},
    ),
    Workload(
        "encrypt",
        "`outbox encrypt` on a ledger of plain effects",
        "effects/s",
        "Onceward",
        {"Onceward": _encrypt},
    ),
]
