"""A broker as its other clients see it: the ledger that tests judge by."""

import asyncio
import json
from collections import defaultdict
from uuid import uuid4

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic, RecordsToDelete
from aiokafka.protocol.admin import CreateAclsRequest

from relay.destinations.kafka.cluster import Cluster
from relay.destinations.kafka.reading import TopicReader
from tests.relay.destinations.kafka.quotas import SetQuotasRequest

TOPIC, GROUP = 2, 3
one_broker = pytest.mark.xdist_group("kafka")


class Topics:
    def __init__(self, address):
        self.address = address
        self._admin = AIOKafkaAdminClient(bootstrap_servers=address)
        host, _, port = address.rpartition(":")
        self._cluster = Cluster([(host, int(port))], {}, 30)

    async def __aenter__(self):
        await self._admin.start()
        return self

    async def __aexit__(self, *_):
        self._cluster.close()
        await self._admin.close()

    def destination(self, topic, **settings):
        return {"type": "kafka", "bootstrap_servers": self.address, "topic": topic} | settings

    async def create(self, partitions=3, name=None, replicas=None, **config):
        """Settings are written with _ for the dots. `replicas` are node ids, the leader first."""
        name = name or f"test-{uuid4().hex[:10]}"
        config = {setting.replace("_", "."): str(value) for setting, value in config.items()}
        layout = (partitions, 1, None)
        if replicas:
            layout = (-1, -1, dict.fromkeys(range(partitions), replicas))
        answer = await self._admin.create_topics([NewTopic(name, *layout, config)])
        assert not answer.topic_errors[0][1], answer
        await self._wait_for(name, partitions)
        return name

    async def grow(self, topic, partitions):
        await self._admin.create_partitions({topic: NewPartitions(partitions)})
        await self._wait_for(topic, partitions)

    async def delete(self, topic):
        await self._admin.delete_topics([topic])
        await self._wait_for(topic, 0)

    async def delete_before(self, topic, offset, partition=0):
        """Move the start of the log, as retention does."""
        where = TopicPartition(topic, partition)
        await self._admin.delete_records({where: RecordsToDelete(offset)})

    async def allow(self, user, name, *operations, kind=TOPIC):
        codes = {"Read": 3, "Write": 4, "DescribeConfigs": 10}
        for operation in operations:
            request = CreateAclsRequest(kind, name, 3, f"User:{user}", "*", codes[operation], 3)
            answer = await self._cluster.ask_any(request)
            assert not answer.creation_responses[0][0], answer

    async def set_quotas(self, client_id, **rates):
        """In bytes a second; None lifts one. They are in force once a later topic exists."""
        answer = await self._cluster.ask_any(SetQuotasRequest(client_id, rates))
        assert not answer.entries[0][0], answer

    def producer(self, **options):
        return AIOKafkaProducer(bootstrap_servers=self.address, **options)

    async def write(self, topic, numbers, **options):
        async with self.producer(enable_idempotence=True) as producer:
            values = [json.dumps({"n": n}).encode() for n in numbers]
            await asyncio.gather(*[await producer.send(topic, v, **options) for v in values])

    async def read(self, topic, isolation="read_committed"):
        """All that the topic holds, each partition in order. Waits for open transactions."""
        count = len((await self._cluster.describe([topic]))[topic].leaders)
        partitions = [TopicPartition(topic, n) for n in range(count)]
        options = {"bootstrap_servers": self.address, "fetch_max_wait_ms": 20}
        async with AIOKafkaConsumer(**options) as everything:
            ends = await everything.end_offsets(partitions)
        records = []
        async with AIOKafkaConsumer(
            **options, isolation_level=isolation, auto_offset_reset="earliest"
        ) as consumer:
            consumer.assign(partitions)
            while any([await consumer.position(where) < end for where, end in ends.items()]):
                for batch in (await consumer.getmany(timeout_ms=50)).values():
                    records += batch
        return records

    async def describe(self, topic):
        return (await self._cluster.describe([topic]))[topic]

    async def count_offsets(self, topic):
        described = await self.describe(topic)
        partitions = range(len(described.leaders))
        return sum((await TopicReader(self._cluster, described).ends(partitions)).values())

    async def numbers(self, topic, isolation="read_committed"):
        return [number(record) for record in await self.read(topic, isolation)]

    async def lines(self, topic):
        """Each key's numbers, in the order in which a consumer gets them."""
        lines = defaultdict(list)
        for record in await self.read(topic):
            lines[record.key and record.key.decode()].append(number(record))
        return dict(lines)

    async def _wait_for(self, topic, partitions):
        while len((await self._cluster.describe([topic]))[topic].leaders) != partitions:
            await asyncio.sleep(0.01)


def number(record):
    return json.loads(record.value)["n"]


def in_order(count, keys):
    """What `lines` gives once effects 0 to count - 1, keyed by `key_of(keys)`, have arrived."""
    return {f"k{key}": list(range(key, count, keys)) for key in range(keys)}


def key_of(keys):
    return lambda n: f"k{n % keys}"
