"""An idempotent Kafka producer, with acks=all, that stops at a deadline.

It has one batch in flight for each partition, and retries only with the same bytes, which the
broker deduplicates by sequence number. At the deadline it closes its connections and drops its
producer id, so nothing more is sent once a batch is reported as unknown.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from enum import Enum, auto
from typing import TypeAlias

from outbox.common.clock import clock
from outbox.common.durations import describe_duration
from relay.destinations.kafka.batches import RecordBatch
from relay.destinations.kafka.cluster import Address, Cluster, Topic, pauses
from relay.destinations.kafka.deadlines import time_limit
from relay.destinations.kafka.protocol import (
    BUSY,
    FENCED,
    Code,
    InitProducerIdRequest,
    KafkaProblem,
    ProduceRequest,
    refusal,
)

_ALL_REPLICAS = -1
_METADATA_AGE = 30.0
_LAST_SEQUENCE = 2**30  # well before it would wrap
_UNFIT = (Code.MESSAGE_TOO_LARGE, Code.RECORD_LIST_TOO_LARGE, Code.INVALID_RECORD)
_IDENTITY_LOST = (
    *FENCED,
    Code.OUT_OF_ORDER_SEQUENCE_NUMBER,
    Code.UNKNOWN_PRODUCER_ID,
    Code.INVALID_PRODUCER_ID_MAPPING,
    Code.INVALID_TXN_STATE,
)
# A broker gives these codes before it appends a batch to its log. Any other code leaves the batch
# in doubt, since some can come after the append: REQUEST_TIMED_OUT, NOT_LEADER_OR_FOLLOWER and
# storage errors, for example.
_REFUSED = (
    *_UNFIT,
    *_IDENTITY_LOST,
    Code.CORRUPT_MESSAGE,
    Code.INVALID_TOPIC,
    Code.NOT_ENOUGH_REPLICAS,
    Code.TOPIC_AUTHORIZATION_FAILED,
    Code.CLUSTER_AUTHORIZATION_FAILED,
    Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    Code.INVALID_TIMESTAMP,
    Code.UNSUPPORTED_COMPRESSION_TYPE,
)
# These also come before the append, but are temporary, as when a topic has just been created.
_NOT_YET = (Code.UNKNOWN_TOPIC_OR_PARTITION, *BUSY)


class BatchResult(Enum):
    """How sending one record batch to Kafka ended."""

    LANDED = auto()  # the broker has written it
    UNSENT = auto()  # may be packed again, since nothing was wrong with it
    REFUSED = auto()  # certainly not written
    UNFIT = auto()  # refused for its size, or for one of its records
    UNKNOWN = auto()


OnResult: TypeAlias = Callable[[RecordBatch, BatchResult], None]


class Producer:
    """Sends record batches to their partitions' leaders, and reports whether each was written."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._identity: tuple[int, int] | None = None
        self._sequences: dict[tuple[str, int], int] = {}
        self._topics: dict[str, Topic] = {}
        self._fresh_until: dict[str, float] = {}
        self._transactional_id: str | None = None
        self.fenced_at = 0.0

    async def prepare(self, names: Collection[str]) -> Mapping[str, Topic]:
        """Get ready to send to the topics in `names`, and return their metadata.

        This does the slow work: waiting out quotas, and fetching a producer id. The caller can then
        check its leases just before sending.
        """
        await self._cluster.wait_out_throttles()  # a quota may ask for longer than any timeout
        try:
            async with time_limit(self._cluster.timeout):
                await self._describe(names)
                if self._identity is None:
                    self._identity, self._sequences = await self._new_identity(), {}
        except TimeoutError:
            raise self._too_slow() from None
        return {name: self._topics[name] for name in names}

    async def send(self, batches: list[RecordBatch], on_result: OnResult) -> None:
        """Send the batches, and call `on_result` exactly once for each, within the timeout."""
        assert self._identity is not None
        await self._write(batches, self._identity, on_result, clock() + self._cluster.timeout)

    def close(self) -> None:
        self._identity = None
        self._cluster.close()

    def _too_slow(self) -> KafkaProblem:
        timeout = describe_duration(self._cluster.timeout)
        return KafkaProblem(f"Kafka gave no outcome within the timeout of {timeout}.")

    async def _new_identity(self) -> tuple[int, int]:
        delays = pauses()
        while (answer := await self._cluster.ask_any(InitProducerIdRequest(None, 0))).error_code:
            if answer.error_code not in BUSY:
                raise refusal(answer.error_code, "a producer id")
            await asyncio.sleep(next(delays))
        return answer.producer_id, answer.producer_epoch

    async def _describe(self, names: Collection[str]) -> None:
        now = clock()
        stale = [name for name in names if self._fresh_until.get(name, 0.0) < now]
        if stale:
            new = [name for name in stale if name not in self._topics]
            self._topics |= await self._cluster.create_missing(stale, wait_for=new)
        for name in stale:
            topic = self._topics[name]
            is_whole = not topic.problem and all(topic.leaders)
            self._fresh_until[name] = now + (_METADATA_AGE if is_whole else 0.0)

    async def _write(
        self,
        batches: list[RecordBatch],
        identity: tuple[int, int],
        on_result: OnResult,
        deadline: float,
    ) -> None:
        for batch in batches:
            batch.seal(*identity, self._sequences.get((batch.topic, batch.partition), 0))
        pending = dict.fromkeys(batches)

        def finish(batch: RecordBatch, result: BatchResult) -> None:
            del pending[batch]
            if result is not BatchResult.LANDED and batch.may_have_landed:
                result, self._identity = BatchResult.UNKNOWN, None
            on_result(batch, result)

        try:
            async with time_limit(deadline - clock()):
                for pause in pauses():
                    await self._try_once(list(pending), finish)
                    if not pending:
                        return
                    await asyncio.sleep(pause)
                    with suppress(KafkaProblem):
                        await self._describe({batch.topic for batch in pending})
        except TimeoutError:
            self.close()
            self._fresh_until.clear()
            for batch in list(pending):
                batch.problem = KafkaProblem(f"{self._too_slow()} {batch.problem or ''}".strip())
                finish(batch, BatchResult.REFUSED)

    async def _try_once(self, batches: list[RecordBatch], finish: OnResult) -> None:
        by_leader = defaultdict(list)
        for batch in batches:
            try:
                by_leader[self._topics[batch.topic].leader(batch.partition)].append(batch)
            except KafkaProblem as problem:
                self._unreachable([batch], problem, finish)
        async with asyncio.TaskGroup() as requests:
            for leader, led in by_leader.items():
                requests.create_task(self._request(leader, led, finish))

    async def _request(self, leader: Address, batches: list[RecordBatch], finish: OnResult) -> None:
        try:
            link = await self._cluster.link(leader, for_records=True)
        except KafkaProblem as problem:
            self._unreachable(batches, problem, finish)
            return
        going = {(b.topic, b.partition): b for b in batches if b.may_start()}
        for batch in batches:
            if (batch.topic, batch.partition) not in going:
                finish(batch, BatchResult.UNSENT)
        if not going:
            return
        in_doubt = {batch for batch in going.values() if batch.may_have_landed}
        for batch in going.values():
            batch.may_have_landed = True
        topics = by_topic(going.values(), lambda batch: (batch.partition, batch.data))
        patience = int(self._cluster.timeout * 1000)
        try:
            answer = await link.ask(
                ProduceRequest(self._transactional_id, _ALL_REPLICAS, patience, topics)
            )
        except KafkaProblem as problem:
            if problem.code == Code.UNSUPPORTED_VERSION:  # so it was never written
                for batch in going.values():
                    batch.may_have_landed = batch in in_doubt
            self._unreachable(going.values(), problem, finish)
            return
        for topic, partitions in answer.topics:
            for partition, code, *_ in partitions:
                batch = going[topic, partition]
                if code in _REFUSED or code in _NOT_YET:
                    batch.may_have_landed = batch in in_doubt
                if result := self._read_answer(batch, code):
                    finish(batch, result)

    def _read_answer(self, batch: RecordBatch, code: int) -> BatchResult | None:
        """Turn a broker's code for a batch (0 for success) into a result, or None to retry."""
        if code in (0, Code.DUPLICATE_SEQUENCE_NUMBER):
            key = batch.topic, batch.partition
            self._sequences[key] = self._sequences.get(key, 0) + len(batch.attempts)
            if self._sequences[key] > _LAST_SEQUENCE:
                self._identity = None
            return BatchResult.LANDED
        batch.problem = refusal(code, str(batch))
        self._note_refusal(code)
        if code in _REFUSED:
            return BatchResult.UNFIT if code in _UNFIT else BatchResult.REFUSED
        self._fresh_until.pop(batch.topic, None)
        return None

    def _note_refusal(self, code: int) -> None:
        if code in _IDENTITY_LOST:
            self._identity = None
        if code in FENCED:
            self.fenced_at = clock()

    def _unreachable(
        self, batches: Iterable[RecordBatch], problem: KafkaProblem, finish: OnResult
    ) -> None:
        """Record `problem` on batches that got no answer from their broker.

        A batch that cannot have been written is passed to `finish` as REFUSED. The others get no
        result yet and are sent again, because an answer to the retry can still show that they were
        written.
        """
        for batch in batches:
            batch.problem = problem
            self._fresh_until.pop(batch.topic, None)
            if not batch.may_have_landed:
                finish(batch, BatchResult.REFUSED)


def by_topic(
    batches: Iterable[RecordBatch], item: Callable[[RecordBatch], object]
) -> list[tuple[str, list[object]]]:
    topics = defaultdict(list)
    for batch in batches:
        topics[batch.topic].append(item(batch))
    return list(topics.items())
