"""One worker process empties a backlog."""

from functools import partial
from typing import Any

from benchmarks import ours, peer_pgqueuer
from benchmarks.harness import IN_FLIGHT, Bench, Workload
from benchmarks.receivers import Nginx, Tally

_PEER = peer_pgqueuer.__name__


def _ours_noop(bench: Bench, url: str, **more: Any) -> float:
    settings = {"type": "python", "call": "benchmarks.handlers:noop", "dedupes_for": "24h"}
    return ours.drain(bench, url, Tally(bench.folder), bench.size(100_000), **settings | more)


def _peer_noop(bench: Bench, url: str) -> float:
    return peer_pgqueuer.drain(bench, url, Tally(bench.folder), bench.size(100_000), _PEER, "noop")


def _ours_http(bench: Bench, url: str, **contract: Any) -> float:
    sink = bench.service(Nginx)
    settings = {"type": "http", "url": sink.url, "concurrency": IN_FLIGHT}
    return ours.drain(bench, url, sink, bench.size(50_000), **settings | contract)


def _peer_http(bench: Bench, url: str) -> float:
    sink = bench.service(Nginx)
    return peer_pgqueuer.drain(bench, url, sink, bench.size(50_000), _PEER, "http", sink.url)


WORKLOADS = [
    Workload(
        "noop",
        "drain to an async function that does nothing",
        "effects/s",
        "PgQueuer",
        {
            "Onceward": _ours_noop,
            "Onceward, 1,000 ordering keys": partial(_ours_noop, keys=1000),
            "PgQueuer": _peer_noop,
        },
    ),
    Workload(
        "http",
        f"drain to nginx, {IN_FLIGHT} requests in flight",
        "effects/s",
        "PgQueuer with aiohttp",
        {
            "Onceward": partial(_ours_http, dedupes_for="24h"),
            "Onceward, no contract": _ours_http,
            "PgQueuer with aiohttp": _peer_http,
        },
    ),
]
