"""Consumes a topic with offsets that are cursors in the application's database.

The consumer group only shares out partitions. What keeps a record from being applied twice is the
cursor: a partition's new owner opens it, and from then on the former owner can commit nothing.
"""

# mypy: disable-error-code="import-untyped, misc"

import asyncio
import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener
from aiokafka.errors import NoOffsetForPartitionError, OffsetOutOfRangeError
from msgspec import Meta, field

from outbox.box import AsyncOutbox, Outbox
from outbox.contracts import Retry
from outbox.errors import DatabaseUnavailable, OutboxError, SettingsError, SourceChanged, StaleRun
from outbox.keys import check_name
from outbox.parsing import Duration, Table, parse_table
from outbox.secrets import describe_error, safe_detail
from relay.attempts import clock
from relay.destinations.base import TlsSettings
from relay.destinations.kafka.cluster import Cluster, Topic
from relay.destinations.kafka.protocol import (
    ConsumerRecord,
    KafkaError,
    KafkaProblem,
    TopicPartition,
)
from relay.destinations.kafka.reading import TopicReader
from relay.destinations.kafka.records import check_topic
from relay.destinations.kafka.settings import (
    SaslSettings,
    Text,
    bootstrap_addresses,
    connection_options,
)
from relay.shared import RECONNECT
from relay.sources.transacting import Run, Step, transacting

log = logging.getLogger("outbox.source")

POSITION_SCHEMA = "kafka-next-offset/1"
_POLL_MS = 1000
_WATCH_EVERY = 2.0


class SourceUnavailable(OutboxError):
    """The topic can't be read."""


class OffsetsLost(OutboxError):
    """The record at a cursor's position is no longer in the topic. Nothing was skipped."""


class RecordFailed(OutboxError):
    """A record has failed as often as `retry` allows. The cursor stands in front of it."""

    def __init__(self, message: str, record: ConsumerRecord) -> None:
        super().__init__(message)
        self.record = record


class SourceSettings(Table, frozen=True, kw_only=True):
    bootstrap_servers: str | list[str]
    topic: str
    group: Text | None = None
    start: Literal["earliest", "latest"] = "earliest"
    batch_size: Annotated[int, Meta(ge=1, le=100_000)] = 200
    retry: Retry = field(default_factory=lambda: Retry(max_attempts=8))
    timeout: Duration = Duration(10)
    session_timeout: Duration = Duration(10)
    client_id: Text = "onceward"
    tls: TlsSettings | None = None
    sasl: SaslSettings | None = None

    def __post_init__(self) -> None:
        check_topic(self.topic)
        if min(self.timeout, self.session_timeout) < 1:
            raise ValueError('timeout and session_timeout must be "1s" or more')


class KafkaSource:
    """`await source.run()`, or `async with source:` to run it beside other work.

    `begin()` gives a transaction for a `with` block, as `engine.begin` does. `handler(tx, record)`
    writes in it. `on_failure(tx, record, error)` takes its place for a record that keeps failing.
    With an `Outbox` they run in a thread; with an `AsyncOutbox` they are awaited.
    """

    def __init__(
        self,
        box: Outbox | AsyncOutbox,
        name: str,
        *,
        begin: Callable[[], Any],
        handler: Callable[[Any, ConsumerRecord], Any],
        on_failure: Callable[[Any, ConsumerRecord, Exception], Any] | None = None,
        **settings: Any,
    ) -> None:
        self.name, self.handler, self.on_failure = check_name(name, "name"), handler, on_failure
        self.settings = parse_table(SourceSettings, settings, "KafkaSource")
        try:
            self._bootstrap = bootstrap_addresses(self.settings)
            self._options = connection_options(self.settings, Path.cwd())
        except ValueError as error:
            raise SettingsError(f"KafkaSource: {safe_detail(str(error))}.") from None
        if not isinstance(box, AsyncOutbox) and any(
            map(iscoroutinefunction, (handler, on_failure))
        ):
            raise SettingsError("KafkaSource: an async handler needs an AsyncOutbox. Pass one.")
        self.transacting = transacting(box, begin)
        self._cluster = Cluster(self._bootstrap, self._options, self.settings.timeout)
        self._stop = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self.identity = ""

    def stop(self) -> None:
        """Leave the group. A transaction that is under way commits whole or not at all."""
        self._stop.set()

    async def run(self) -> None:
        """Consume until stopped or cancelled. Raises what needs a person."""
        async with self:
            assert self._task is not None
            await asyncio.wait([self._task])

    async def __aenter__(self) -> Self:
        if self._task:
            raise RuntimeError("A KafkaSource runs once. Create a new one.")
        try:
            self.identity = self._identify(await self._describe())
        except KafkaProblem as problem:
            self._cluster.close()
            raise SourceUnavailable(safe_detail(str(problem))) from None
        self._task = asyncio.create_task(self._serve())
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stop()
        if self._task:
            await self._task

    async def reader(self) -> TopicReader:
        """Of the topic that this source started on."""
        topic = await self._describe()
        if (identity := self._identify(topic)) != self.identity:
            raise SourceChanged(
                f"The topic was deleted and created again: it was {self.identity}, and is "
                f"{identity}. Its offsets start anew, so consume it under a new name."
            )
        return TopicReader(self._cluster, topic)

    async def _describe(self) -> Topic:
        topic = (await self._cluster.describe([self.settings.topic]))[self.settings.topic]
        if topic.problem:
            raise topic.problem
        return topic

    def _identify(self, topic: Topic) -> str:
        return f"kafka/{self._cluster.id}/{topic.name}/{topic.id}"

    async def _serve(self) -> None:
        settings = self.settings
        consumer = AIOKafkaConsumer(
            bootstrap_servers=[
                f"[{h}]:{p}" if ":" in h else f"{h}:{p}" for h, p in self._bootstrap
            ],
            group_id=settings.group or self.name,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            session_timeout_ms=int(settings.session_timeout * 1000),
            heartbeat_interval_ms=int(min(settings.session_timeout / 4, 1) * 1000),
            metadata_max_age_ms=30_000,
            **self._options,
        )
        owner = _Owner(self, consumer)
        consumer.subscribe([settings.topic], listener=owner)
        try:
            async with AsyncExitStack() as last_first:
                last_first.callback(self.transacting.close)
                last_first.callback(self._cluster.close)
                last_first.push_async_callback(_leave, consumer, settings.timeout)
                last_first.push_async_callback(owner.close)
                owner.start(self._join_and_watch(consumer))
                await self._stop.wait()
            if owner.failure:
                raise owner.failure
        except KafkaError as error:
            raise SourceUnavailable(
                f"{self.name} can't consume {settings.topic}: {safe_detail(str(error))}. Check "
                "that this user may Read the topic and the group, and `session_timeout`."
            ) from error

    async def _join_and_watch(self, consumer: Any) -> None:
        await consumer.start()
        while True:
            await asyncio.sleep(_WATCH_EVERY)
            if not consumer.assignment():  # else partitions keep the membership alive
                await consumer.getmany(TopicPartition("", -1))
            try:
                await self.reader()
            except KafkaProblem as problem:
                log.warning("%s waits. %s", self.name, safe_detail(str(problem)))


async def _leave(consumer: Any, timeout: float) -> None:
    with suppress(TimeoutError, KafkaError):  # the session's timeout does the same
        async with asyncio.timeout(timeout):
            await consumer.stop()


class _Owner(ConsumerRebalanceListener):
    """Keeps a task for each assigned partition. The first to fail stops the source."""

    def __init__(self, source: KafkaSource, consumer: Any) -> None:
        self._source, self._consumer = source, consumer
        self._tasks: list[asyncio.Task[None]] = []
        self._partitions: list[asyncio.Task[None]] = []
        self._closed = False
        self.failure: BaseException | None = None

    def start(self, work: Any) -> None:
        self._tasks.append(self._watched(work))

    async def close(self) -> None:
        self._closed = True
        await _end([*self._tasks, *self._partitions])

    async def on_partitions_revoked(self, revoked: Collection[Any]) -> None:
        await _end(self._partitions)

    async def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        await _end(self._partitions)
        self._partitions = [
            self._watched(_Partition(self._source, self._consumer, where).consume())
            for where in assigned
            if not self._closed
        ]

    def _watched(self, work: Any) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        task.add_done_callback(self._on_end)
        return task

    def _on_end(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self.failure:
            log.error("%s has stopped: %s", self._source.name, safe_detail(str(error)))
            self.failure = error
            self._source.stop()


async def _end(tasks: Sequence[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks)


@dataclass
class _Failing:
    """The record that failed last when it was handled alone."""

    offset: int
    since: float
    error: Exception
    count: int = 0
    is_spent: bool = False


class _Partition:
    def __init__(self, source: KafkaSource, consumer: Any, where: Any) -> None:
        self._source, self._consumer, self._where = source, consumer, where
        self._settings = source.settings
        self._label = f"{where.topic}/{where.partition}"
        self._singly_until = 0  # a batch that ended here failed, and one of its records is at fault
        self._failing: _Failing | None = None
        self._setbacks = 0

    async def consume(self) -> None:
        """After any failure only the cursor knows what committed, so open it again."""
        while True:
            try:
                pause = await self._run_once()
            except (StaleRun, DatabaseUnavailable, KafkaProblem) as error:
                # If the partition really is another's now, the rebalance ends this task.
                log.warning("%s, %s: %s", self._source.name, self._label, safe_detail(str(error)))
                self._setbacks += 1
                pause = RECONNECT.delay_after(self._setbacks + 2)
            await asyncio.sleep(pause)

    async def _run_once(self) -> float:
        """Consume until a transaction fails. Returns how long to pause."""
        source, partition = self._source, self._where.partition
        reader = await source.reader()
        if self._settings.start == "earliest":
            start = await reader.starts([partition])
        else:
            start = await reader.ends([partition], visible=True)
        async with source.transacting.open(
            source.name,
            source=source.identity,
            schema=POSITION_SCHEMA,
            start=start[partition],
            partition=partition,
        ) as run:
            position = run.position
            if type(position) is not int or position < 0:
                raise OutboxError(
                    f"The cursor is at {position!r:.80}, which is no offset. {self._move('OFFSET')}"
                )
            self._consumer.seek(self._where, position)
            while True:
                records, end = await self._fetch(position)
                if end > position:  # with no records, too: transactions' markers have offsets
                    if (pause := await self._commit(run, records, end)) is not None:
                        return pause
                    position, self._setbacks = end, 0

    async def _fetch(self, position: int) -> tuple[list[Any], int]:
        """The next records, and the offset after them."""
        most = 1 if position < self._singly_until else self._settings.batch_size
        try:
            found = await self._consumer.getmany(self._where, timeout_ms=_POLL_MS, max_records=most)
        except NoOffsetForPartitionError:  # from before the seek
            raise KafkaProblem("the position was set too late. Setting it again.") from None
        except OffsetOutOfRangeError:
            raise await self._lost(position) from None
        if self._where not in self._consumer.assignment():
            raise KafkaProblem("the partition is being reassigned.")
        end = await self._consumer.position(self._where)
        if end > position:
            await self._source.reader()  # records are fetched by the topic's name
        return found.get(self._where, []), end

    async def _commit(self, run: Run, records: Sequence[Any], end: int) -> float | None:
        """None if it committed, else how long to pause."""
        source, failing = self._source, self._failing
        steps: list[Step] = [partial(_call, source.handler, (record,)) for record in records]
        if not (failing and len(records) == 1 and records[0].offset == failing.offset):
            failing = None
        elif failing.is_spent:
            if source.on_failure is None:
                raise self._failed(records[0], failing.error) from failing.error
            steps = [partial(_call, source.on_failure, (records[0], failing.error))]
        try:
            await run.commit(steps, end)
        except (StaleRun, DatabaseUnavailable):
            raise
        except Exception as error:
            if failing and failing.is_spent:
                raise self._failed(records[0], error) from error
            return self._note_failure(records, error)
        if failing and failing.is_spent:
            log.error("%s passed %s to on_failure.", source.name, self._name(records[0]))
        self._failing = None
        return None

    def _note_failure(self, records: Sequence[Any], error: Exception) -> float:
        name, retry, why = self._source.name, self._settings.retry, describe_error(error)
        if not records:
            log.warning("%s, %s: %s", name, self._label, safe_detail(why))
            return RECONNECT.max_delay
        self._singly_until = max(self._singly_until, records[-1].offset + 1)
        if len(records) > 1:
            return 0.0
        failing = self._failing
        if failing is None or failing.offset != records[0].offset:
            failing = self._failing = _Failing(records[0].offset, clock(), error)
        failing.count, failing.error = failing.count + 1, error
        failing.is_spent = retry.is_spent(failing.count, clock() - failing.since)
        record = self._name(records[0])
        log.warning("%s: %s failed, attempt %d: %s", name, record, failing.count, safe_detail(why))
        return 0.0 if failing.is_spent else retry.delay_after(failing.count)

    async def _lost(self, position: int) -> Exception:
        reader, partition = await self._source.reader(), self._where.partition
        first = (await reader.starts([partition]))[partition]
        end = (await reader.ends([partition]))[partition]
        if position < first:
            return OffsetsLost(
                f"Offsets {position} to {first - 1} of {self._label} were removed before they were "
                f"consumed. Raise the topic's retention. To go on without them: {self._move(first)}"
            )
        if position > end:
            return OffsetsLost(
                f"The cursor is at offset {position}, but {self._label} ends at {end}: its log was "
                f"cut back. Find out what it lost. To go on from its end: {self._move(end)}"
            )
        return KafkaProblem(f"a broker did not have offset {position} yet.")

    def _failed(self, record: Any, error: Exception) -> RecordFailed:
        return RecordFailed(
            f"{self._name(record)} keeps failing ({safe_detail(describe_error(error))}). Correct "
            f"the handler, set the record aside in `on_failure`, or skip it: "
            f"{self._move(record.offset + 1)}",
            record,
        )

    def _name(self, record: Any) -> str:
        return f"{self._label} offset {record.offset}"

    def _move(self, offset: object) -> str:
        return (
            f"`outbox cursor rewind {self._source.name} --partition {self._where.partition} "
            f"--to {offset} --expect-generation N --reason TEXT`"
        )


def _call(function: Callable[..., Any], arguments: tuple[Any, ...], tx: Any) -> Any:
    return function(tx, *arguments)
