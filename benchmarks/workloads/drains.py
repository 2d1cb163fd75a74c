"""One worker process empties a backlog."""

from functools import partial
from typing import Any

from benchmarks import ours, peer_pgqueuer
from benchmarks.harness import IN_FLIGHT, Bench, Workload, time_drain
from benchmarks.receivers import Nginx, Tally

_PEER = peer_pgqueuer.__name__


def _ours_noop(bench: Bench, url: str) -> float:
    return ours.drain(bench, url, Tally(bench.folder), bench.size(100_000), **ours.NOOP)


def _peer_noop(bench: Bench, url: str) -> float:
    worker = _PEER, "call", "noop", "500", "4000"
    return peer_pgqueuer.drain(bench, url, Tally(bench.folder), bench.size(100_000), *worker)


def _ours_slow(bench: Bench, url: str) -> float:
    settings = ours.NOOP | {"call": "benchmarks.handlers:slow", "concurrency": 1000}
    return ours.drain(bench, url, Tally(bench.folder), bench.size(15_000), **settings)


def _peer_slow(bench: Bench, url: str) -> float:
    worker = _PEER, "call", "slow", "100", "1000"
    return peer_pgqueuer.drain(bench, url, Tally(bench.folder), bench.size(15_000), *worker)


def _ours_sized(size: int, count: int, bench: Bench, url: str) -> float:
    count = bench.size(count)
    ours.seed(url, count, partial(ours.intent, size=size))
    worker = ours.relay_command(bench, url, ours.NOOP)
    return time_drain(bench, url, worker, Tally(bench.folder), count, ours.UNFINISHED)


def _peer_sized(size: int, count: int, bench: Bench, url: str) -> float:
    batch = min(500, 2**24 // size)
    worker = _PEER, "call", "noop", str(batch), str(8 * batch)
    return peer_pgqueuer.drain(
        bench, url, Tally(bench.folder), bench.size(count), *worker, size=size
    )


def _ours_http(bench: Bench, url: str, **contract: Any) -> float:
    sink = bench.service(Nginx)
    settings = {"type": "http", "url": sink.url, "concurrency": IN_FLIGHT}
    return ours.drain(bench, url, sink, bench.size(50_000), **settings | contract)


def _peer_http(client: str, bench: Bench, url: str) -> float:
    sink = bench.service(Nginx)
    return peer_pgqueuer.drain(bench, url, sink, bench.size(50_000), _PEER, client, sink.url)


def _bare_http(bench: Bench, url: str) -> float:
    sink, count = bench.service(Nginx), bench.size(50_000)
    worker = ["-m", "benchmarks.bare_http", sink.url, str(count)]
    return time_drain(bench, url, worker, sink, count, "SELECT false")


WORKLOADS = [
    Workload(
        "noop",
        "drain to an async function that does nothing",
        "effects/s",
        "PgQueuer",
        {
            "Onceward": _ours_noop,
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
            "PgQueuer with aiohttp": partial(_peer_http, "http"),
            "PgQueuer with Onceward's client": partial(_peer_http, "our-client"),
            "Onceward's client alone": _bare_http,
        },
    ),
    Workload(
        "slow",
        "drain to a function that takes 200 ms, 1,000 calls in flight",
        "effects/s",
        "PgQueuer",
        {"Onceward": _ours_slow, "PgQueuer": _peer_slow},
    ),
    *(
        Workload(
            f"noop-{label}",
            f"the no-op drain with payloads of {size:,} bytes",
            "effects/s",
            "PgQueuer",
            {
                "Onceward": partial(_ours_sized, size, count),
                "PgQueuer": partial(_peer_sized, size, count),
            },
        )
        for label, size, count in [
            ("100B", 100, 50_000),
            ("10KB", 10_000, 20_000),
            ("500KB", 500_000, 1000),
        ]
    ),
]
