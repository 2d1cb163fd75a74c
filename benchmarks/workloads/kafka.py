"""One worker process publishes to a topic of six partitions.

Debezium needs wal_level=logical, so every contender here runs on such a server.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from benchmarks import kafka_workers, one_by_one, ours, peer_debezium, peer_pgqueuer
from benchmarks.harness import Bench, Workload, time_drain
from benchmarks.kafka_workers import KEYS
from benchmarks.latency import PER_SECOND, time_paced
from benchmarks.payloads import payload
from benchmarks.topics import Topic, new_topic
from benchmarks.writers import on_pgqueuer, on_psycopg
from tests.support.postgres import Postgres

_WORKERS = kafka_workers.__name__
_COUNT = 100_000
_LONG_COUNT = 250_000  # for the fast contenders, whose drains would last less than a second
_REHEARSALS = 3
_ENQUEUE = "PERFORM outbox.enqueue('{}', body::jsonb, 'event:' || n, ordering_key => line)"
_LOGICAL = partial(Bench.postgresql, server=partial(Postgres, wal_level="logical"))


def _ours(bench: Bench, url: str, keys: int) -> float:
    topic = new_topic(bench)
    return ours.drain(bench, url, topic, bench.size(_LONG_COUNT), keys, **topic.destination)


@contextmanager
def _rehearsal(bench: Bench) -> Iterator[None]:
    """Drain backlogs that are not timed.

    However long a bare client has warmed it, the broker compiles through the first real drains,
    which takes a third of a core from whichever contender goes first.
    """
    for _ in range(_REHEARSALS):
        with _LOGICAL(bench) as url:
            _ours(bench, url, KEYS)
    bench.notes = {}
    yield


def _after_rehearsal(bench: Bench) -> AbstractContextManager[str]:
    bench.service(_rehearsal, bench)
    return _LOGICAL(bench)


def _ours_written_singly(bench: Bench, url: str) -> float:
    """The relay does not serve the other destination, whose effects stay in the ledger."""
    topic, count = new_topic(bench), bench.size(_COUNT)
    ours.seed(url, 0)
    one_by_one.write_backlog(url, count, _ENQUEUE.format("bench"), _ENQUEUE.format("other"))
    relay = ours.relay_command(bench, url, topic.destination)
    return time_drain(bench, url, relay, topic, count, ours.UNFINISHED)


def _pgqueuer(bench: Bench, url: str) -> float:
    topic = new_topic(bench)
    worker = _WORKERS, "pgqueuer", "throughput", topic.address, topic.name
    return peer_pgqueuer.drain(bench, url, topic, bench.size(_COUNT), *worker)


async def _debezium(bench: Bench, url: str, count: int, **how: Any) -> float:
    return await peer_debezium.drain(bench, url, new_topic(bench), bench.size(count), **how)


def _bare(bench: Bench, url: str) -> float:
    topic, count = new_topic(bench), bench.size(_COUNT)
    worker = ["-m", _WORKERS, "bare", topic.address, topic.name, str(count)]
    return time_drain(bench, url, worker, topic, count, unfinished="SELECT false")


def _consumer(bench: Bench, topic: Topic) -> AbstractContextManager[object]:
    return bench.process("-m", _WORKERS, "consumer", topic.address, topic.name)


async def _our_latency(keys: int, bench: Bench, url: str) -> float:
    topic = new_topic(bench)
    ours.seed(url, 0)
    relay = ours.relay_command(bench, url, topic.destination)
    async with on_psycopg(url, keys=keys) as writer:
        with _consumer(bench, topic), bench.process(*relay) as process:
            return await time_paced(bench, writer, process)


async def _pgqueuer_latency(bench: Bench, url: str) -> float:
    topic = new_topic(bench)
    worker = "-m", _WORKERS, "pgqueuer", "latency", topic.address, topic.name, url
    async with on_pgqueuer(url) as writer:
        with _consumer(bench, topic), bench.process(*worker) as process:
            return await time_paced(bench, writer, process)


async def _debezium_latency(bench: Bench, url: str) -> float:
    """A backlog, and then a run of small transactions, warm its JVM up."""
    topic, backlog, singles = new_topic(bench), bench.size(50_000), bench.size(5000)
    with _consumer(bench, topic), peer_debezium.router(bench, url, topic) as process:
        async with peer_debezium.writer(url, topic) as writer:
            await peer_debezium.write_backlog(writer, backlog)
            for number in range(backlog, backlog + singles):
                await writer.commit((writer.enqueue, payload(number)))
            return await time_paced(bench, writer, process, earlier=backlog + singles)


WORKLOADS = [
    Workload(
        "kafka",
        "publish a backlog to Apache Kafka with acks=all",
        "records/s",
        "PgQueuer with aiokafka",
        {
            "Onceward, 1,000 ordering keys": partial(_ours, keys=KEYS),
            "Onceward, one ordering key": partial(_ours, keys=1),
            "PgQueuer with aiokafka": _pgqueuer,
            "Debezium": partial(_debezium, count=_LONG_COUNT, backlogs=6),
            "aiokafka alone, no database": _bare,
        },
        database=_after_rehearsal,
        second_reference="Debezium",
    ),
    Workload(
        "kafka-singles",
        "publish a backlog written one effect a transaction, between another destination's",
        "records/s",
        "Debezium",
        {
            "Onceward, 1,000 ordering keys": _ours_written_singly,
            "Debezium": partial(_debezium, count=_COUNT, backlogs=8, singly=True),
        },
        database=_after_rehearsal,
    ),
    Workload(
        "kafka-latency",
        f"from commit to a consumer at {PER_SECOND} records a second, median (lower is better)",
        "ms",
        "PgQueuer with aiokafka",
        {
            "Onceward, 1,000 ordering keys": partial(_our_latency, KEYS),
            "Onceward, no ordering keys": partial(_our_latency, 0),
            "PgQueuer with aiokafka": _pgqueuer_latency,
            "Debezium": _debezium_latency,
        },
        database=_LOGICAL,
        second_reference="Debezium",
    ),
]
