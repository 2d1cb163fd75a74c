"""One worker process publishes a backlog to a topic of six partitions."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from benchmarks import kafka_workers, ours, peer_pgqueuer
from benchmarks.harness import Bench, Workload, time_drain
from benchmarks.kafka_workers import KEYS
from tests.kafka.topics import Topics
from tests.support.kafka import Kafka, broker_address

_WORKERS = kafka_workers.__name__
_COUNT = 100_000


class _Topic:
    """A receiver. Records are counted by offsets, which transactions' markers would inflate."""

    def __init__(self, runner: asyncio.Runner, topics: Topics) -> None:
        self._runner, self._topics, self.address = runner, topics, topics.address
        self.name = runner.run(topics.create(6))

    def count(self) -> int:
        return self._runner.run(self._topics.count_offsets(self.name))


@contextmanager
def _broker() -> Iterator[partial[_Topic]]:
    async def connect(address: str) -> Topics:
        topics = await Topics(address).__aenter__()
        # Or the first contender would pay for warming the JVM up.
        await topics.write(await topics.create(6), range(50_000))
        return topics

    own = partial(Kafka, jvm=("-Xmx1g",))
    with broker_address(own) as address, asyncio.Runner() as runner:
        topics = runner.run(connect(address))
        yield partial(_Topic, runner, topics)
        runner.run(topics.__aexit__())


def _ours(bench: Bench, url: str, keys: int, **more: Any) -> float:
    topic = bench.service(_broker)()
    settings = {"type": "kafka", "bootstrap_servers": topic.address, "topic": topic.name}
    return ours.drain(bench, url, topic, bench.size(_COUNT), keys, **settings | more)


def _pgqueuer(bench: Bench, url: str) -> float:
    topic = bench.service(_broker)()
    worker = _WORKERS, "pgqueuer", topic.address, topic.name
    return peer_pgqueuer.drain(bench, url, topic, bench.size(_COUNT), *worker)


def _bare(bench: Bench, url: str) -> float:
    topic, count = bench.service(_broker)(), bench.size(_COUNT)
    worker = ["-m", _WORKERS, "bare", topic.address, topic.name, str(count)]
    return time_drain(bench, url, worker, topic, count, unfinished="SELECT false")


WORKLOADS = [
    Workload(
        "kafka",
        "publish to Apache Kafka with acks=all",
        "records/s",
        "PgQueuer with aiokafka",
        {
            "Onceward, 1,000 ordering keys": partial(_ours, keys=KEYS),
            "Onceward, one ordering key": partial(_ours, keys=1),
            "PgQueuer with aiokafka": _pgqueuer,
            "aiokafka alone, no database": _bare,
        },
    ),
]
