"""The lookup: one reading of the partitions that effects in doubt could be in.

An effect is absent only if all of them were read from before its first attempt to their end, and
nothing in that range can have been removed.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from time import time

from outbox.effects import ABSENT, Answer, CantTell, Effect, Found
from outbox.secrets import describe_error
from outbox.states import FOREVER
from relay.destinations.kafka.cluster import Cluster, Topic
from relay.destinations.kafka.protocol import KafkaProblem
from relay.destinations.kafka.reading import TopicReader
from relay.destinations.kafka.records import ID_HEADER, RecordFormat, key_hash
from relay.destinations.kafka.settings import ReadBackSettings
from relay.destinations.kafka.transactions import Coordinator
from relay.destinations.templates import Unsendable

_FOUND = Found()
_BY_HAND = "Check with the topic's consumers and run `outbox resolve`"


@dataclass(frozen=True, slots=True)
class _Blind:
    """A record that was sent before `until` could have been missed."""

    reason: str
    until: float = FOREVER


@dataclass(slots=True)
class _Search:
    """Of one topic."""

    missing: set[bytes] = field(default_factory=set)  # ids
    hashes: set[int | None] = field(default_factory=set)  # of ordering keys
    since: float = FOREVER
    partitions: int = 0
    blind: list[_Blind] = field(default_factory=list)
    blind_in: dict[int, _Blind] = field(default_factory=dict)  # by partition


class TopicScan:
    def __init__(
        self, cluster: Cluster, records: RecordFormat, settings: ReadBackSettings, dry_run: bool
    ) -> None:
        self._cluster, self._records, self._settings = cluster, records, settings
        self._dry_run = dry_run
        self._searches: defaultdict[str, _Search] = defaultdict(_Search)
        self._fences: set[str] = set()
        self._unfenced: dict[str, str] = {}  # with the reason

    def want(self, effect: Effect) -> None:
        if topic := self._topic(effect):
            search = self._searches[topic]
            search.missing.add(effect.id_text.encode())
            search.hashes.add(_hash(effect))
            search.since = min(search.since, _first_attempt(effect))
            self._fences.update(d.terms.fence for d in effect.standing.doubts if d.terms.fence)

    async def run(self, witnesses: Sequence[Effect]) -> None:
        written_before = {self._topic(witness) for witness in witnesses}
        with closing(self._cluster):
            for fence in () if self._dry_run else self._fences:
                await self._shut_out(fence)
            try:
                if witnesses or self._dry_run:
                    topics = await self._cluster.describe(self._searches)
                else:  # only a send would create the topic, and all of them may be waiting for us
                    topics = await self._cluster.create_missing(self._searches, self._searches)
            except KafkaProblem as problem:
                for search in self._searches.values():
                    search.blind.append(_Blind(str(problem)))
                return
            for name, search in self._searches.items():
                try:
                    await self._search(topics[name], search, name in written_before)
                except Exception as error:
                    search.blind.insert(0, _Blind(_reason(error)))

    def answer(self, effect: Effect) -> Answer:
        if not (topic := self._topic(effect)):
            return ABSENT  # no record can be made of it
        search = self._searches[topic]
        if effect.id_text.encode() not in search.missing:
            return _FOUND
        for doubt in effect.standing.doubts:
            if reason := self._unfenced.get(doubt.terms.fence):
                return CantTell(f"the sender could not be fenced. {reason}")
        spots = search.blind
        if search.blind_in:
            possible = _possible_partitions(_hash(effect), search.partitions)
            spots = [spot for n, spot in search.blind_in.items() if n in possible] + spots
        began = _first_attempt(effect)
        return next((CantTell(spot.reason) for spot in spots if began < spot.until), ABSENT)

    def _topic(self, effect: Effect) -> str | None:
        with suppress(Unsendable):
            return self._records.topic(effect)
        return None

    async def _shut_out(self, transactional_id: str) -> None:
        try:
            async with asyncio.timeout(self._cluster.timeout):
                await Coordinator(self._cluster, transactional_id).take_over()
        except (KafkaProblem, TimeoutError) as error:
            self._unfenced[transactional_id] = _reason(error)

    async def _search(self, topic: Topic, search: _Search, was_written_before: bool) -> None:
        if topic.problem:
            raise topic.problem
        reader, skew = TopicReader(self._cluster, topic), self._settings.clock_skew
        search.partitions = len(topic.leaders)
        try:
            config = await reader.config()
        except KafkaProblem as problem:
            config = {}  # what is found is found all the same
            search.blind.append(_Blind(str(problem)))
        stamped_by_us = config.get("message.timestamp.type") == "CreateTime"
        read = await self._read(reader, search, search.since - (0.001 if stamped_by_us else skew))
        if not search.missing or not config:
            return

        # After reading, so that what was removed meanwhile counts too.
        starts, oldest = await reader.starts(read), await reader.first_since(read, 0)
        if "compact" in config["cleanup.policy"]:
            reason = (
                f"{topic.name} is compacted, so a later record may have replaced it. {_BY_HAND}. "
                "A min.compaction.lag.ms longer than any outage prevents this."
            )
            search.blind.append(_Blind(reason, self._aged(config["min.compaction.lag.ms"])))
        for partition in (n for n, start in starts.items() if start > 0):
            until = oldest[partition].timestamp + skew if partition in oldest else FOREVER
            if self._settings.trust_absent and int(config["retention.bytes"]) < 0:
                until = min(until, self._aged(config["retention.ms"]))
            reason = (
                f"retention has removed records of {topic.name}/{partition}, and none is left "
                f"from well before the first attempt. {_BY_HAND}. Longer retention prevents this; "
                "so does lookup.trust_absent, on a topic whose records nobody deletes by hand."
            )
            search.blind_in[partition] = _Blind(reason, until)
        if was_written_before and not self._settings.trust_absent:
            await self._doubt_a_new_topic(reader, search, 0.0 if stamped_by_us else skew)

    async def _read(self, reader: TopicReader, search: _Search, since: float) -> list[int]:
        """Cross off what is there. Returns the partitions that were read to their end."""
        partitions: set[int] = set()
        for hashed in search.hashes:
            partitions |= _possible_partitions(hashed, search.partitions)
            if len(partitions) == search.partitions:
                break
        missing, whole = search.missing, []
        for partition in sorted(partitions):
            try:
                end = (await reader.ends([partition]))[partition]
                # Timestamps find only what is replicated, so the rest is read regardless.
                start = (await reader.ends([partition], visible=True))[partition]
                if first := (await reader.first_since([partition], since)).get(partition):
                    start = min(start, first.offset)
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
                search.blind_in[partition] = _Blind(str(problem))
        return whole

    async def _doubt_a_new_topic(self, reader: TopicReader, search: _Search, skew: float) -> None:
        """We wrote here before the attempts. A topic with no trace of that is not the same one."""
        everywhere = range(search.partitions)
        if any((await reader.starts(everywhere)).values()):
            return
        oldest = (await reader.first_since(everywhere, 0)).values()
        reason = (
            f"{reader.topic.name} lacks what this destination sent earlier, so it may have been "
            f"deleted and created again. {_BY_HAND}. If the destination has only moved to a new "
            "topic or cluster, set lookup.trust_absent."
        )
        until = min((place.timestamp - skew for place in oldest), default=FOREVER)
        search.blind.append(_Blind(reason, until))

    def _aged(self, milliseconds: str) -> float:
        """What was sent before this may look that old to a broker. -1 stands for never."""
        age = int(milliseconds) / 1000
        return 0.0 if age < 0 else time() - age + self._settings.clock_skew


def _hash(effect: Effect) -> int | None:
    return None if effect.ordering_key is None else key_hash(effect.ordering_key)


def _possible_partitions(hashed: int | None, count: int) -> set[int]:
    """The topic may have had fewer partitions when the record was sent."""
    return set(range(count)) if hashed is None else {hashed % n for n in range(1, count + 1)}


def _first_attempt(effect: Effect) -> float:
    """Of those in doubt. Any other is known to have left no record."""
    return min(doubt.began for doubt in effect.standing.doubts)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, KafkaProblem) else describe_error(error)
