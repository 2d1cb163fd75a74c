"""Reads a range of a topic's partitions as a read_committed consumer would, with no group."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from typing import Any, NamedTuple

from outbox.common.clock import clock
from relay.destinations.kafka.cluster import Cluster, Topic, pauses
from relay.destinations.kafka.protocol import (
    READ_COMMITTED,
    READ_UNCOMMITTED,
    Code,
    DescribeConfigsRequest,
    FetchRequest,
    KafkaProblem,
    MemoryRecords,
    OffsetRequest,
    PartitionRecords,
    TopicPartition,
    refusal,
)

# Kafka's replica ids for a client. Only a debugger is told of records not yet replicated.
_CONSUMER, _DEBUGGER = -1, -2
_LATEST, _EARLIEST = -1, -2
_TOPIC_RESOURCE = 2
_FETCH_BYTES = 2**20
_STALL = 1.0  # transactions and replication take less than this when all is well
_LONGEST_THROTTLE = 60.0  # how long to keep fetching while a quota lets no record through


class LogPosition(NamedTuple):
    offset: int
    timestamp: float  # in seconds


class TopicReader:
    """Reads a Kafka topic's offsets, settings and records.

    A method raises KafkaProblem rather than give an incomplete answer.
    """

    def __init__(self, cluster: Cluster, topic: Topic) -> None:
        self._cluster, self.topic = cluster, topic

    async def starts(self, partitions: Collection[int]) -> dict[int, int]:
        """Return the first offset that each partition still keeps."""
        return {n: p.offset for n, p in (await self._offsets(partitions, _EARLIEST)).items()}

    async def ends(self, partitions: Collection[int], *, visible: bool = False) -> dict[int, int]:
        """Return each partition's end offset, which is the offset after its last record.

        With `visible`, return the end that consumers see, before any records not yet replicated.
        """
        positions = await self._offsets(partitions, _LATEST, _CONSUMER if visible else _DEBUGGER)
        return {n: position.offset for n, position in positions.items()}

    async def first_since(
        self, partitions: Collection[int], moment: float
    ) -> dict[int, LogPosition]:
        """Return the position of each partition's first record at or after `moment`, if any."""
        positions = await self._offsets(partitions, max(0, int(moment * 1000)))
        return {n: position for n, position in positions.items() if position.offset >= 0}

    async def config(self) -> dict[str, str]:
        name = self.topic.name
        request = DescribeConfigsRequest([(_TOPIC_RESOURCE, name, None)])
        [(code, _, _, _, entries)] = (await self._cluster.ask_any(request)).resources
        if code:
            raise refusal(code, f"the settings of the topic {name}")
        return {setting: value for setting, value, *_ in entries}

    async def records(self, partition: int, start: int, end: int) -> AsyncIterator[list[Any]]:
        """Yield the committed records from `start` up to `end`, about a megabyte at a time."""
        where = TopicPartition(self.topic.name, partition)
        delays, moved_at = pauses(), clock()
        while start < end:
            _, code, replicated, stable, _, aborted, _, data = await self._fetch(partition, start)
            if code == Code.OFFSET_OUT_OF_RANGE:
                raise KafkaProblem(
                    f"records of {where.topic}/{partition} were deleted while it was read. "
                    "Raise the topic's retention."
                )
            if code:
                raise refusal(code, f"reading {where.topic}/{partition}")
            batches = PartitionRecords(
                where, MemoryRecords(data or b""), aborted, start, None, None, True, READ_COMMITTED
            )
            yield [record for record in batches if record.offset < end]
            if batches.next_fetch_offset > start:
                start, delays, moved_at = batches.next_fetch_offset, pauses(), clock()
            elif clock() < moved_at + _STALL:
                await asyncio.sleep(next(delays))
            else:
                raise _unreadable_records_problem(
                    f"{where.topic}/{partition}", start, stable < replicated
                )

    async def _fetch(self, partition: int, start: int) -> Any:
        """Fetch from an offset, repeating while a quota makes the broker answer with nothing."""
        asked = [(self.topic.name, [(partition, start, _FETCH_BYTES)])]
        request = FetchRequest(0, 1, _FETCH_BYTES, READ_COMMITTED, asked)
        leader, give_up_at = self.topic.leader(partition), clock() + _LONGEST_THROTTLE
        while not (answer := await self._cluster.ask(leader, request)).topics:
            if clock() + answer.throttle_time_ms / 1000 > give_up_at:
                self._cluster.close()  # or the next request would wait that long
                raise KafkaProblem(
                    f"a quota keeps {self.topic.name}/{partition} from being read. "
                    "Raise this client's consumer_byte_rate."
                ) from TimeoutError()  # so that callers try no other partition
        [(_, [row])] = answer.topics
        return row

    async def _offsets(
        self, partitions: Collection[int], timestamp: int, asker: int = _CONSUMER
    ) -> dict[int, LogPosition]:
        by_leader = defaultdict(list)
        for partition in partitions:
            by_leader[self.topic.leader(partition)].append((partition, timestamp))
        positions = {}
        for leader, asked in by_leader.items():
            request = OffsetRequest(asker, READ_UNCOMMITTED, [(self.topic.name, asked)])
            [(name, rows)] = (await self._cluster.ask(leader, request)).topics
            for partition, code, stamp, offset in rows:
                if code:
                    raise refusal(code, f"the offsets of {name}/{partition}")
                positions[partition] = LogPosition(offset, stamp / 1000)
        return positions


def _unreadable_records_problem(where: str, offset: int, by_transaction: bool) -> KafkaProblem:
    if by_transaction:
        return KafkaProblem(
            f"an open transaction hides {where} from offset {offset} on. Wait for it to end or "
            "time out; kafka-transactions.sh find-hanging finds one that never will."
        )
    return KafkaProblem(
        f"{where} has records from offset {offset} on that are not replicated yet, and may still "
        "appear. Bring its replicas back in sync."
    )
