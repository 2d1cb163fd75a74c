"""Packs attempts into Kafka record batches, one for each partition.

Kafka accepts or refuses a batch whole. Among the batches that are sent together, all records of one
ordering key are in the same batch. So no failure can let an effect be written without the earlier
effects of its key.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from random import sample
from typing import Any

from outbox.common.clock import clock
from outbox.model.claims import Claim
from outbox.model.outcomes import GIVEN_BACK
from outbox.model.states import FOREVER, Ending, Outcome
from relay.destinations.attempts import Attempt, not_sent
from relay.destinations.kafka.cluster import Address, Topic
from relay.destinations.kafka.protocol import DefaultRecordBatchBuilder, KafkaProblem
from relay.destinations.kafka.records import RecordFormat, key_hash
from relay.destinations.kafka.settings import KafkaSettings
from relay.destinations.support.templates import Unsendable

_CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
# The most bytes sent to one broker at a time, like the Java client's max.request.size. A larger
# request would be throttled for longer under a quota, and might not cross a slow network within the
# timeout.
_REQUEST_BYTES = 2**20


@dataclass(eq=False, slots=True)
class RecordBatch:
    """The Kafka records that go to one partition in one request, and the attempts behind them."""

    topic: str
    partition: int
    leader: Address
    builder: Any
    attempts: list[Attempt] = field(default_factory=list)
    heads: list[Attempt] = field(default_factory=list)  # each ordering key's first attempt
    cut_after: list[Attempt] = field(default_factory=list)  # attempts whose follower did not fit
    claims: set[Claim] = field(default_factory=set)
    start_by: float = FOREVER
    size: int = 0  # before compression
    data: bytes = b""
    may_have_landed: bool = False
    problem: KafkaProblem | None = None  # why the latest try failed

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}"

    def may_start(self) -> bool:
        now = clock()
        return now < self.start_by and all(now < claim.good_until for claim in self.claims)

    def seal(self, producer_id: int, epoch: int, sequence: int) -> None:
        """Encode the batch into `data`, with the Kafka producer's id, epoch and sequence number.

        Call this once. Every retry then sends the same bytes, so the broker can drop a repeat.
        Despite the name, nothing is encrypted.
        """
        self.size = self.builder.size()
        self.builder.set_producer_state(producer_id, epoch, sequence)
        self.data, self.builder = bytes(self.builder.build()), None


class Packing:
    """Packs attempts into Kafka record batches, one for each partition, to be sent together.

    An attempt passed to `add` normally goes into one of `batches`. If there is no room for it, it
    goes into `later`, for the next round of sending. If it cannot be sent, it goes into `stopped`
    with its outcome.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        records: RecordFormat,
        topics: Mapping[str, Topic],
        size_limits: Mapping[str, int],
    ) -> None:
        self._settings, self._records = settings, records
        self._topics, self._size_limits = topics, size_limits
        self._batches: dict[tuple[str, int], RecordBatch] = {}
        # The bytes that each broker's request can still take.
        self._room = defaultdict[Address, int](lambda: max(_REQUEST_BYTES, settings.batch_bytes))
        self._now = clock()
        self.later: list[Attempt] = []
        self.stopped: list[tuple[Attempt, Outcome]] = []

    @property
    def batches(self) -> list[RecordBatch]:
        return [batch for batch in self._batches.values() if batch.attempts]

    def add(self, heads: Iterable[Attempt]) -> None:
        for (name, partition), group in self._by_partition(heads).items():
            topic = self._topics[name]
            # Like the Java client, fill one partition at a time with records that have no key.
            led = topic.available or [0]
            left = group
            try:
                for each in sample(led, len(led)) if partition is None else [partition]:
                    if left and self._room[topic.leader(each)] > 0:
                        left = self._fill(self._batch(topic, each), left)
            except KafkaProblem as problem:
                self.stopped += [(head, not_sent(problem)) for head in left]
            else:
                self.later += left

    def _by_partition(
        self, heads: Iterable[Attempt]
    ) -> dict[tuple[str, int | None], list[Attempt]]:
        """Group attempts by topic and partition. The partition is None where any will do."""
        groups: defaultdict[tuple[str, int | None], list[Attempt]] = defaultdict(list)
        counts = {name: len(topic.leaders) or 1 for name, topic in self._topics.items()}
        now, records, only_topic = self._now, self._records, self._records.only_topic
        for head in heads:
            if now >= head.claim.good_until or now >= head.start_by:
                self.stopped.append((head, GIVEN_BACK))
                continue
            try:
                name, key = only_topic or records.topic(head.effect), head.effect.ordering_key
            except Unsendable as error:
                self.stopped.append((head, not_sent(error, Ending.REJECTED)))
                continue
            if name in counts:
                groups[name, None if key is None else key_hash(key) % counts[name]].append(head)
            else:  # it arrived after the topics were looked up
                self.later.append(head)
        return groups

    def _batch(self, topic: Topic, partition: int) -> RecordBatch:
        batch = self._batches.get((topic.name, partition))
        if batch is None:
            settings = self._settings
            limit = self._size_limits.get(topic.name, settings.batch_bytes)
            codec = _CODECS[settings.compression]
            builder = DefaultRecordBatchBuilder(2, codec, settings.transactional, -1, -1, -1, limit)
            batch = RecordBatch(topic.name, partition, topic.leader(partition), builder)
            self._batches[topic.name, partition] = batch
        return batch

    def _fill(self, batch: RecordBatch, heads: list[Attempt]) -> list[Attempt]:
        """Append `heads` to `batch`, each with the attempts chained behind it, while they fit.

        Return the heads that did not fit.
        """
        records, attempts, now = self._records, batch.attempts, self._now
        append, headers_of, only_topic = batch.builder.append, records.headers, records.only_topic
        room = self._room[batch.leader]
        left: list[Attempt] = []
        for index, head in enumerate(heads):
            # A lookup searches from the time of the claim, so the record must carry exactly that
            # time.
            timestamp = int(head.claim.claimed_at * 1000)
            key = None if head.effect.ordering_key is None else head.effect.ordering_key.encode()
            attempt: Attempt | None = head
            try:
                while attempt is not None and room > 0 and now < attempt.start_by:
                    effect = attempt.effect
                    if not only_topic and records.topic(effect) != batch.topic:
                        break
                    record = append(len(attempts), timestamp, key, effect.body, headers_of(effect))
                    if record is None:
                        break
                    room -= record.size
                    attempts.append(attempt)
                    if attempt.start_by < batch.start_by:
                        batch.start_by = attempt.start_by
                    attempt = attempt.follower
            except Unsendable as error:
                if attempt is head:
                    self.stopped.append((head, not_sent(error, Ending.REJECTED)))
                    continue
            if attempt is head:
                left = heads[index:]
                break
            batch.heads.append(head)
            batch.claims.add(head.claim)
            if attempt is not None:
                batch.cut_after.append(attempts[-1])
        self._room[batch.leader] = room
        return left
