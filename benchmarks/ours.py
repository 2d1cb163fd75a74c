"""Onceward as a contender: the real `outbox relay`, with default settings but those given."""

import json
from collections.abc import Callable
from typing import Any

import psycopg

from benchmarks.harness import Bench, Receiver, batches, payload, time_drain
from outbox import Intent, Outbox

_NEXT = "(SELECT min(due_at) FROM outbox.queue WHERE destination = 'bench' AND ordered = {})"
UNFINISHED = f"""SELECT EXISTS (SELECT FROM outbox.claims)
    OR coalesce({_NEXT.format(False)}, {_NEXT.format(True)}) IS NOT NULL"""


def intent(number: int, keys: int = 0) -> Intent:
    ordering_key = ("key", number % keys) if keys else None
    return Intent(payload(number), ("event", number), ordering_key=ordering_key)


def seed(url: str, count: int, make: Callable[[int], Intent] = intent) -> None:
    box = Outbox(url)
    box.migrate()
    with psycopg.connect(url) as connection:
        for batch in batches(count):
            box.enqueue_many(connection, "bench", map(make, batch))
            connection.commit()
    box.close()


def relay_command(bench: Bench, url: str, destination: dict[str, Any]) -> list[str]:
    lines = [f"{name} = {json.dumps(value)}" for name, value in destination.items()]
    settings = "\n".join([f'database = "{url}"', "[destinations.bench]", *lines])
    (bench.folder / "outbox.toml").write_text(settings)
    return ["-m", "relay.cli", "relay"]


def drain(
    bench: Bench, url: str, receiver: Receiver, count: int, /, keys: int = 0, **destination: Any
) -> float:
    seed(url, count, lambda number: intent(number, keys))
    worker = relay_command(bench, url, destination)
    return time_drain(bench, url, worker, receiver, count, UNFINISHED)
