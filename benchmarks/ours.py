"""Onceward as a contender: the real `outbox relay`, with default settings but those given."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import psycopg

from benchmarks.harness import Bench, Receiver, batches, payload, time_drain
from outbox import Intent, Outbox

# Asked once every effect has arrived, so only outcomes can be missing.
UNFINISHED = "SELECT EXISTS (SELECT FROM outbox.claims)"


NOOP = {"type": "python", "call": "benchmarks.handlers:noop", "dedupes_for": "24h"}


def intent(number: int, keys: int = 0, size: int = 256) -> Intent:
    ordering_key = ("key", number % keys) if keys else None
    return Intent(payload(number, size), ("event", number), ordering_key=ordering_key)


def seed(
    url: str, count: int, make: Callable[[int], Intent] = intent, destination: str = "bench"
) -> None:
    box = Outbox(url)
    box.migrate()
    with psycopg.connect(url) as connection:
        for batch in batches(count):
            box.enqueue_many(connection, destination, map(make, batch))
            connection.commit()
    box.close()


def relay_command(
    bench: Bench, url: str, destination: dict[str, Any], names: Iterable[str] = ("bench",)
) -> list[str]:
    lines = [f"{name} = {json.dumps(value)}" for name, value in destination.items()]
    tables = [line for name in names for line in (f"[destinations.{name}]", *lines)]
    settings = "\n".join([f'database = "{url}"', *tables])
    (bench.folder / "outbox.toml").write_text(settings)
    return ["-m", "relay.cli", "relay"]


def drain(
    bench: Bench, url: str, receiver: Receiver, count: int, /, keys: int = 0, **destination: Any
) -> float:
    seed(url, count, lambda number: intent(number, keys))
    worker = relay_command(bench, url, destination)
    return time_drain(bench, url, worker, receiver, count, UNFINISHED)
