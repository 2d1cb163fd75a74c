"""Lists a Kafka destination's records for an audit, as its consumers would see them."""

from collections.abc import AsyncIterator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from typing import Any

from outbox.audit.listings import Listed, PartialListing, Record, canonical_id
from outbox.errors import SettingsError
from relay.destinations.kafka import KafkaDestination
from relay.destinations.kafka.protocol import KafkaProblem
from relay.destinations.kafka.reading import TopicReader
from relay.destinations.kafka.records import ID_HEADER
from relay.destinations.kafka.settings import ReadBackSettings


class TopicListing:
    """The listing of a Kafka destination. Calling it yields the records of `topics`.

    After the last record, it raises PartialListing if some records may be missing.
    """

    def __init__(self, destination: KafkaDestination, topics: Sequence[str]) -> None:
        only = destination.records.only_topic
        if not (topics or only):
            raise SettingsError(
                "The destination's topic has a placeholder. Name each with --topic."
            )
        self._destination, self._topics = destination, list(topics) or [only or ""]
        self._covers_all_topics = only in self._topics
        self._skew = (destination.settings.lookup or ReadBackSettings()).clock_skew

    async def __call__(self, since: datetime | None) -> AsyncIterator[Listed]:
        gaps: list[PartialListing] = []
        with closing(self._destination.new_cluster()) as cluster:
            try:
                for topic in (await cluster.describe(self._topics)).values():
                    if topic.problem:
                        raise topic.problem
                    reader = TopicReader(cluster, topic)
                    for partition in range(len(topic.leaders)):
                        try:
                            async for records in _read_partition(reader, partition, since):
                                yield records
                        except KafkaProblem as problem:
                            if isinstance(problem.__cause__, TimeoutError):
                                raise
                            gaps.append(PartialListing(str(problem)))
                    gaps += await self._gaps_from_cleanup(reader)
            except KafkaProblem as problem:
                raise PartialListing(str(problem)) from None
        if gaps:
            worst = max(gaps, key=lambda gap: (gap.whole_since is None, gap.whole_since or 0))
            if self._covers_all_topics or worst.whole_since is None:
                raise worst
            raise PartialListing(str(worst), whole_since=float("inf"))
        if not self._covers_all_topics:
            raise PartialListing("effects may have gone to other topics too.", vouchable=True)

    async def _gaps_from_cleanup(self, reader: TopicReader) -> list[PartialListing]:
        """Return a `PartialListing` wherever compaction or retention may have removed records.

        Call this after reading the topic, since Kafka may remove records during the read.
        """
        name, partitions = reader.topic.name, range(len(reader.topic.leaders))
        if "compact" in (await reader.config())["cleanup.policy"]:
            reason = f"{name} is compacted, so later records may have replaced earlier ones."
            return [PartialListing(reason, whole_since=float("inf"))]
        return [
            PartialListing(
                f"retention has removed the older records of {name}/{partition}.",
                whole_since=await _first_sent_at(reader, partition, start) + self._skew,
            )
            for partition, start in (await reader.starts(partitions)).items()
            if start > 0
        ]


async def _first_sent_at(reader: TopicReader, partition: int, start: int) -> float:
    """Return when the oldest effect still in the partition was sent, or infinity if unknown.

    Other producers' records are skipped, because their timestamps may be backdated.
    """
    end = (await reader.ends([partition], visible=True))[partition]
    with suppress(KafkaProblem):
        async for records in reader.records(partition, start, end):
            for record in records:
                if canonical_id(_id_of(record)):
                    return float(record.timestamp / 1000)
    return float("inf")


async def _read_partition(
    reader: TopicReader, partition: int, since: datetime | None
) -> AsyncIterator[Listed]:
    end = (await reader.ends([partition], visible=True))[partition]
    since_time = since.timestamp() if since else 0
    first = (await reader.first_since([partition], since_time)).get(partition)
    async for records in reader.records(partition, first.offset if first else end, end):
        yield [
            Record(_id_of(record), ref=f"{reader.topic.name}/{partition}@{record.offset}")
            for record in records
        ]


def _id_of(record: Any) -> str:
    return (dict(record.headers).get(ID_HEADER) or b"").decode(errors="replace")
