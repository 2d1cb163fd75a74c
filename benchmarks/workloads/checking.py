"""Holding the ledger against the provider: `outbox reconcile` and `outbox audit`."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import psycopg

from benchmarks import ledgers, ours
from benchmarks.harness import Bench, Workload, batches
from benchmarks.receivers import Nginx
from benchmarks.topics import new_topic
from outbox.model.states import Ending

# Given the effects' ids, it sets up a provider that has them, and returns the destination.
Provider = Callable[[Bench, list[str]], dict[str, Any]]
_COUNT = 100_000
_PAGE = 100


def _ids(url: str) -> list[str]:
    with psycopg.connect(url) as connection:
        rows = connection.execute("SELECT id::text FROM outbox.effects ORDER BY seq")
        return [effect_id for (effect_id,) in rows]


def _topic_with(bench: Bench, ids: list[str]) -> dict[str, Any]:
    topic = new_topic(bench)
    topic.write(ids)
    return topic.destination


def _http_lookup(bench: Bench, _ids: list[str]) -> dict[str, Any]:
    sink = bench.service(Nginx)
    return sink.destination | {"lookup": {"url": sink.url + "found/{id}"}}


def _reconcile(provider: Provider, bench: Bench, url: str) -> float:
    ledgers.fill(url, {"unknown": bench.size(_COUNT)})
    ids = _ids(url)
    ours.write_settings(bench, url, provider(bench, ids))
    return ours.time_command(bench, len(ids), "reconcile")[0]  # it fails if any stays unknown


def _drain(bench: Bench, url: str) -> float:
    sink = bench.service(Nginx)
    return ours.drain(bench, url, sink, bench.size(30_000), **sink.destination, dedupes_for="24h")


@contextmanager
def _delivered(bench: Bench) -> Iterator[tuple[str, list[str]]]:
    """A database that all audits share, and its effects' ids."""
    with bench.postgresql() as url:
        ours.seed(url, bench.size(_COUNT))
        ours.end_attempts(url, bench.size(_COUNT), Ending.APPLIED)
        yield url, _ids(url)


def _records(ids: list[str]) -> list[dict[str, str]]:
    return [
        {"id": f"shp_{n}", "reference": effect_id, "status": "delivered", "city": "Leeds"}
        for n, effect_id in enumerate(ids)
    ]


def _listing(bench: Bench, ids: list[str]) -> dict[str, Any]:
    sink, records = bench.service(Nginx), _records(ids)
    for number, page in enumerate(batches(len(ids), _PAGE)):
        following = number + 1 if page.stop < len(ids) else None
        answer = {"data": records[page.start : page.stop], "next": following}
        (sink.pages / str(number)).write_text(json.dumps(answer))
    paging = {"items": "data", "paging": "cursor", "next": "next", "param": "page"}
    return sink.destination | {"listing": {"url": sink.url + "listing?page=0", **paging}}


def _audit(bench: Bench, ids: list[str], *options: str) -> float:
    """It fails on any finding, and if an effect stays unverified."""
    return ours.time_command(bench, len(ids), "audit", "bench", *options)[0]


def _audit_provider(provider: Provider, bench: Bench, _empty: str) -> float:
    url, ids = bench.service(_delivered, bench)
    ours.write_settings(bench, url, provider(bench, ids))
    return _audit(bench, ids)


def _audit_export(name: str, bench: Bench, _empty: str) -> float:
    url, ids = bench.service(_delivered, bench)
    records = _records(ids)
    if name.endswith(".csv"):
        lines = map(",".join, [records[0], *map(dict.values, records)])
    else:
        lines = map(json.dumps, records)
    (bench.folder / name).write_text("\n".join(lines))
    ours.write_settings(bench, url, ours.NOOP)
    return _audit(bench, ids, "--file", name, "--complete")


WORKLOADS = [
    Workload(
        "reconcile",
        f"`outbox reconcile` finds each of {_COUNT:,} unknown effects, start-up included",
        "effects/s",
        "drain to nginx",
        {
            "a request each to nginx": partial(_reconcile, _http_lookup),
            "a scan of a Kafka topic": partial(_reconcile, _topic_with),
            "drain to nginx": _drain,
        },
    ),
    Workload(
        "audit",
        f"`outbox audit` on {_COUNT:,} succeeded effects, start-up included",
        "effects/s",
        "a CSV export",
        {
            "a CSV export": partial(_audit_export, "export.csv"),
            "a JSON Lines export": partial(_audit_export, "export.jsonl"),
            f"an HTTP listing, {_PAGE} to a page": partial(_audit_provider, _listing),
            "a Kafka topic": partial(_audit_provider, _topic_with),
        },
    ),
]
