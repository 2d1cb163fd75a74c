"""Packs attempts into record batches, one for each partition.

Kafka accepts or refuses a batch whole. In each round, an ordering key's records are consecutive in
a single batch, so no failure can let an effect land without those in front of it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from random import choice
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
# What a round sends to one broker, like the Java client's max.request.size. A quota's wait is
# in proportion to it, and a slow network must carry it within the timeout.
_REQUEST_BYTES = 2**20


@dataclass(eq=False, slots=True)
class Batch:
    topic: str
    partition: int
    leader: Address
    builder: Any
    attempts: list[Attempt] = field(default_factory=list)
    heads: list[Attempt] = field(default_factory=list)  # those that follow no other in here
    cut_after: list[Attempt] = field(default_factory=list)  # their followers did not fit
    claims: set[Claim] = field(default_factory=set)
    start_by: float = FOREVER
    is_full: bool = False
    size: int = 0  # before compression
    data: bytes = b""
    may_have_landed: bool = False
    problem: KafkaProblem | None = None  # the latest

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}"

    def may_start(self) -> bool:
        now = clock()
        return now < self.start_by and all(now < claim.good_until for claim in self.claims)

    def seal(self, producer_id: int, epoch: int, sequence: int) -> None:
        self.size = self.builder.size()
        self.builder.set_producer_state(producer_id, epoch, sequence)
        self.data, self.builder = bytes(self.builder.build()), None


class Packing:
    """Packs attempts into Kafka record batches, one for each partition, to be sent together.

    An attempt passed to `add` goes into a batch, into the list `later` if it must wait for another
    send, or into the list `stopped`, with its outcome, if it cannot be sent.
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
        self._batches: dict[tuple[str, int], Batch] = {}
        self._keyless: dict[str, Batch] = {}
        self._request_bytes = max(_REQUEST_BYTES, settings.batch_bytes)
        self._room: dict[Address, int] = {}  # bytes that each broker's request can still take
        self._now = clock()
        self.later: list[Attempt] = []
        self.stopped: list[tuple[Attempt, Outcome]] = []

    @property
    def batches(self) -> list[Batch]:
        return [batch for batch in self._batches.values() if batch.attempts]

    def add(self, head: Attempt) -> None:
        if self._now >= head.claim.good_until or self._now >= head.start_by:
            self.stopped.append((head, GIVEN_BACK))
            return
        try:
            topic = self._topics.get(self._records.only_topic or self._records.topic(head.effect))
            batch = topic and self._batch_for(topic, head.effect.ordering_key)
            if not batch or batch.is_full or not self._append_with_followers(batch, head):
                self.later.append(head)
        except Unsendable as error:
            self.stopped.append((head, not_sent(error, Ending.REJECTED)))
        except KafkaProblem as problem:
            self.stopped.append((head, not_sent(problem)))

    def _batch_for(self, topic: Topic, key: str | None) -> Batch:
        if key is not None:
            return self._batch(topic, key_hash(key) % (len(topic.leaders) or 1))
        # Like the Java client, stick to one partition that has a leader until its batch is full.
        batch = self._keyless.get(topic.name)
        if batch is None or batch.is_full:
            led = topic.available
            unused = [n for n in led if (topic.name, n) not in self._batches]
            batch = self._keyless[topic.name] = self._batch(topic, choice(unused or led or [0]))
        return batch

    def _batch(self, topic: Topic, partition: int) -> Batch:
        batch = self._batches.get((topic.name, partition))
        if batch is None:
            leader = topic.leader(partition)
            self._room.setdefault(leader, self._request_bytes)
            settings = self._settings
            limit = self._size_limits.get(topic.name, settings.batch_bytes)
            codec = _CODECS[settings.compression]
            builder = DefaultRecordBatchBuilder(2, codec, settings.transactional, -1, -1, -1, limit)
            batch = Batch(topic.name, partition, leader, builder)
            self._batches[topic.name, partition] = batch
        return batch

    def _append_with_followers(self, batch: Batch, head: Attempt) -> bool:
        """Append the attempt `head` to `batch`, or return False if it does not fit.

        The later attempts with the same ordering key are appended too, as far as they fit.
        """
        claim, records, attempts = head.claim, self._records, batch.attempts
        # A scan compares this with when attempts began, so it must be neither earlier nor later.
        timestamp = int(claim.claimed_at * 1000)
        key = None if head.effect.ordering_key is None else head.effect.ordering_key.encode()
        append, headers_of, only_topic = batch.builder.append, records.headers, records.only_topic
        attempt: Attempt | None = head
        room = self._room[batch.leader]
        try:
            while attempt is not None and room > 0 and self._now < attempt.start_by:
                effect = attempt.effect
                if not only_topic and records.topic(effect) != batch.topic:
                    break
                record = append(len(attempts), timestamp, key, effect.body, headers_of(effect))
                if record is None:
                    batch.is_full = True
                    break
                room -= record.size
                attempts.append(attempt)
                if attempt.start_by < batch.start_by:
                    batch.start_by = attempt.start_by
                attempt = attempt.follower
        except Unsendable:
            if attempt is head:
                raise
        if attempt is head:
            return False
        self._room[batch.leader] = room
        batch.heads.append(head)
        batch.claims.add(claim)
        if attempt is not None:
            batch.cut_after.append(attempts[-1])
        return True
