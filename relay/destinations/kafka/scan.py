"""Kafka's lookup: searches a topic for the records of all effects in doubt, in one pass.

An effect counts as absent only if every partition that it could be in was read from before its
first attempt to the end, the topic has not been recreated, and no record in that range can have
been removed.
"""

import asyncio
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, field
from time import time

from outbox.common.redaction import describe_error
from outbox.model.bookmarks import Bookmark, Bookmarks, NoBookmark
from outbox.model.effects import ABSENT, Answer, CantTell, Effect, Found
from outbox.model.states import FOREVER, Doubt
from relay.destinations.kafka.cluster import NO_TOPIC_ID, Cluster, Topic
from relay.destinations.kafka.protocol import KafkaProblem
from relay.destinations.kafka.reading import TopicReader
from relay.destinations.kafka.records import ID_HEADER, RecordFormat, key_hash
from relay.destinations.kafka.settings import ReadBackSettings
from relay.destinations.kafka.transactions import Coordinator
from relay.destinations.support.templates import Unsendable

_FOUND = Found()
_ASK_CONSUMERS = "Check with the topic's consumers and run `outbox resolve`"


@dataclass(slots=True)
class _Search:
    """What a lookup seeks in one Kafka topic, and what it has learned about that topic."""

    missing: set[bytes] = field(default_factory=set)  # the ids that have not been found yet
    hashes: set[int | None] = field(default_factory=set)  # of those effects' ordering keys
    bookmarks: dict[Doubt, Bookmark | NoBookmark] = field(default_factory=dict)
    problem: str = ""  # why the scan can't prove any record absent
    unread: dict[int, str] = field(default_factory=dict)  # why each partition was not read
    partitions: int = 0
    topic_id: str = ""
    starts: dict[int, int] = field(default_factory=dict)  # first offsets, where they are above 0
    # What was sent before these moments may have been removed for its age.
    compacted_until: float = 0.0
    expired_until: float = FOREVER
    stamped_by_us: bool = False

    def earliest_stamp(self, doubt: Doubt) -> float:
        """Return the earliest timestamp that the Kafka record of an attempt in doubt can have.

        Normally the relay sets the timestamp, and this is when the attempt began, on the database's
        clock. If the broker sets timestamps, the database's clock may have been ahead of the
        broker's. Then this is the time of the bookmark taken before the attempt, if that is
        earlier. The setting `clock_skew` is not subtracted here.
        """
        bookmark = self.bookmarks[doubt]
        if self.stamped_by_us or isinstance(bookmark, NoBookmark):
            return doubt.began
        return min(doubt.began, bookmark.taken_at or FOREVER)

    def ends_before_erased(self, topic: Topic) -> set[tuple[int, ...]]:
        """Return the bookmarked end offsets from before each attempt that a restore erased.

        Each tuple has an offset for each partition, and the scan must start at or before it. The
        scan can't find its start by time for these attempts: the restore erased when they were
        made, and that could be any time if the clock jumped back.
        """
        return {
            tuple(bookmark.ends)
            for doubt, bookmark in self.bookmarks.items()
            if doubt.restore and isinstance(bookmark, Bookmark) and bookmark.log_id == topic.id
        }


class TopicScan:
    """One lookup in Kafka. Call `want` for each effect, then `run`, then `answer` for each."""

    def __init__(
        self, cluster: Cluster, records: RecordFormat, settings: ReadBackSettings, dry_run: bool
    ) -> None:
        self._cluster, self._records, self._settings = cluster, records, settings
        self._dry_run = dry_run
        self._searches: defaultdict[str, _Search] = defaultdict(_Search)
        self._unfenced: dict[str, str] = {}  # why each transactional id was not fenced
        self._is_trusting = settings.trust_absent

    def want(self, effect: Effect) -> None:
        if topic := self._topic(effect):
            search = self._searches[topic]
            search.missing.add(effect.id_text.encode())
            search.hashes.add(_hash(effect))
            search.bookmarks |= dict.fromkeys(effect.status.doubts, NoBookmark.LOST)

    async def run(self, bookmarks: Bookmarks | None = None) -> None:
        self._is_trusting |= bookmarks is None
        fences = {d.contract.fence for search in self._searches.values() for d in search.bookmarks}
        with closing(self._cluster):
            for fence in () if self._dry_run else filter(None, fences):
                await self._fence(fence)
            try:
                topics = await self._cluster.describe(self._searches)
            except KafkaProblem as problem:
                topics = {name: Topic(name, "", [], problem) for name in self._searches}
            for name, search in self._searches.items():
                if bookmarks:
                    search.bookmarks = await bookmarks.before(name, search.bookmarks)
                try:
                    await self._search(topics[name], search)
                except Exception as error:
                    search.problem = _reason(error)
                if bookmarks is None:  # a drill, whose records are too young for retention
                    search.starts = {}

    def answer(self, effect: Effect) -> Answer:
        if not (topic := self._topic(effect)):
            return ABSENT  # it has no valid topic, so it can never have been sent
        search = self._searches[topic]
        if effect.id_text.encode() not in search.missing:
            return _FOUND
        partitions = set[int]()
        if search.unread or search.starts:
            partitions = _possible_partitions(_hash(effect), search.partitions)
        for doubt in effect.status.doubts:
            if reason := self._why_unsure(doubt, topic, partitions):
                return CantTell(reason)
        return ABSENT

    def _why_unsure(self, doubt: Doubt, topic: str, partitions: set[int]) -> str:
        """Return why the record of an attempt in doubt may exist although the scan did not see it.

        Return "" if the record is certainly absent.
        """
        search = self._searches[topic]
        bookmark = search.bookmarks[doubt]
        if reason := self._unfenced.get(doubt.contract.fence):
            return f"the sender could not be fenced. {reason}"
        if bookmark is NoBookmark.UNSENT:
            return ""
        if search.problem:
            return search.problem
        for partition in partitions & search.unread.keys():
            return search.unread[partition]
        if bookmark is NoBookmark.LOST or bookmark.log_id == NO_TOPIC_ID:
            if not self._is_trusting:
                return (
                    f"the id that {topic} had at the attempt is not on record, so it may be "
                    f"another topic now. {_ASK_CONSUMERS}, or set lookup.trust_absent if nobody "
                    "has deleted it."
                )
            bookmark = Bookmark(search.topic_id, ())
        if bookmark.log_id != search.topic_id:
            return (
                f"{topic} was deleted and created again around the attempt or since. "
                f"{_ASK_CONSUMERS}."
            )
        stamp = search.earliest_stamp(doubt)
        if stamp < search.compacted_until:
            return (
                f"{topic} is compacted, so a later record may have replaced it. {_ASK_CONSUMERS}. "
                "A min.compaction.lag.ms longer than any outage prevents this."
            )
        if self._is_trusting and stamp >= search.expired_until:
            return ""
        for n in partitions & search.starts.keys():
            if n >= len(bookmark.ends) or search.starts[n] > bookmark.ends[n]:
                return (
                    f"records of {topic}/{n} from the time of the attempt have been removed. "
                    f"{_ASK_CONSUMERS}. Longer retention prevents this."
                )
        return ""

    def _topic(self, effect: Effect) -> str | None:
        with suppress(Unsendable):
            return self._records.topic(effect)
        return None

    async def _fence(self, transactional_id: str) -> None:
        try:
            async with asyncio.timeout(self._cluster.timeout):
                await Coordinator(self._cluster, transactional_id).take_over()
        except (KafkaProblem, TimeoutError) as error:
            self._unfenced[transactional_id] = _reason(error)

    async def _search(self, topic: Topic, search: _Search) -> None:
        if topic.problem:
            raise topic.problem
        reader, search.partitions = TopicReader(self._cluster, topic), len(topic.leaders)
        try:
            config = await reader.config()
        except KafkaProblem as problem:
            config, search.problem = {}, str(problem)  # go on: records can still be found
        search.stamped_by_us = config.get("message.timestamp.type") == "CreateTime"
        margin = 0.001 if search.stamped_by_us else self._settings.clock_skew
        since = min(map(search.earliest_stamp, search.bookmarks)) - margin
        read = await self._read(reader, search, since)
        if not search.missing or not config:
            return

        # Get the first offsets after reading, so that records removed meanwhile count too.
        search.starts = {n: start for n, start in (await reader.starts(read)).items() if start}
        if (await self._cluster.describe([topic.name]))[topic.name].id != topic.id:
            raise KafkaProblem(f"{topic.name} was deleted while it was read.")
        search.topic_id = topic.id
        if "compact" in config["cleanup.policy"]:
            search.compacted_until = self._cutoff_for_age(config["min.compaction.lag.ms"])
        if int(config["retention.bytes"]) < 0:
            search.expired_until = self._cutoff_for_age(config["retention.ms"])

    async def _read(self, reader: TopicReader, search: _Search, since: float) -> list[int]:
        """Read the records from the time `since` on, and remove their ids from `search.missing`.

        Returns the partitions that were read to their end. If every id is found, reading stops
        early and the result is [], since no absence has to be proved.
        """
        partitions: set[int] = set()
        for hashed in search.hashes:
            partitions |= _possible_partitions(hashed, search.partitions)
            if len(partitions) == search.partitions:
                break
        missing, whole = search.missing, []
        erased = search.ends_before_erased(reader.topic)
        for partition in sorted(partitions):
            try:
                end = (await reader.ends([partition]))[partition]
                # Timestamps find only what is replicated, so the rest is read regardless.
                start = (await reader.ends([partition], visible=True))[partition]
                if first := (await reader.first_since([partition], since)).get(partition):
                    start = min(start, first.offset)
                if erased:
                    noted = min(ends[partition] if partition < len(ends) else 0 for ends in erased)
                    oldest = (await reader.starts([partition]))[partition]
                    start = min(start, max(noted, oldest))
                async for records in reader.records(partition, start, end):
                    missing.difference_update(
                        [v for record in records for n, v in record.headers if n == ID_HEADER]
                    )
                    if not missing:
                        return []
                whole.append(partition)
            except KafkaProblem as problem:
                if isinstance(problem.__cause__, TimeoutError):
                    raise  # rather than wait as long for every partition
                search.unread[partition] = str(problem)
        return whole

    def _cutoff_for_age(self, milliseconds: str) -> float:
        """Return the Unix time before which records may be older than a topic's age limit.

        `milliseconds` is the limit, such as the value of `retention.ms`. The result is moved later
        by `clock_skew`, in case the broker's clock is ahead. A negative limit means no limit, and
        gives 0.
        """
        age = int(milliseconds) / 1000
        return 0.0 if age < 0 else time() - age + self._settings.clock_skew


def _hash(effect: Effect) -> int | None:
    return None if effect.ordering_key is None else key_hash(effect.ordering_key)


def _possible_partitions(hashed: int | None, count: int) -> set[int]:
    """Return the partitions that a record may be in, given its key's hash, or None for no key.

    The topic has `count` partitions now, but may have had fewer when the record was sent.
    """
    return set(range(count)) if hashed is None else {hashed % n for n in range(1, count + 1)}


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, KafkaProblem) else describe_error(error)
