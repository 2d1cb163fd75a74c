"""Consumes a topic with offsets that are cursors in the application's database.

The consumer group only shares out partitions. What keeps a record from being applied twice is the
cursor: a partition's new owner opens it, and from then on the former owner can commit nothing.
"""

# mypy: disable-error-code="import-untyped, misc"

import asyncio
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener
from msgspec import Meta, field

from outbox.box import AsyncOutbox, Outbox
from outbox.common.redaction import safe_detail
from outbox.config.parsing import Duration, Table, parse_table
from outbox.config.policies import Retry
from outbox.cursors import Cursors
from outbox.errors import SettingsError, SourceChanged
from outbox.model.keys import check_name
from outbox.recovery import restoring
from outbox.recovery.witness import Halt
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
from relay.destinations.support.tls import TlsSettings
from relay.sources.kafka.errors import SourceUnavailable
from relay.sources.kafka.partition import Partition, log
from relay.sources.transacting import OpenCursor, transacting

_POSITION_SCHEMA = "kafka-next-offset/1"
_WATCH_EVERY = 2.0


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
        self._ledger, self._transacting = box.ledger, transacting(box, begin)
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
            namespace = await asyncio.to_thread(self._ledger.check)
            stoppage = await asyncio.to_thread(
                self._ledger.run, restoring.sending_blocks(self._ledger.sqlite_file)
            )
            if stoppage.halt is Halt.COPY:  # it would take partitions from the original's group
                raise SourceUnavailable(stoppage.describe())
            if self.settings.start == "latest":
                await self._begin_at_the_end()
        except KafkaProblem as problem:
            raise SourceUnavailable(safe_detail(str(problem))) from None
        finally:
            self._cluster.close()
        # In one group, two installations would each get only some of the partitions.
        group = self.settings.group or f"{namespace}.{self.name}"
        self._task = asyncio.create_task(self._serve(group))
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
                f"{identity}. Say where to start in it with `outbox cursor change-source`."
            )
        return TopicReader(self._cluster, topic)

    def open_cursor(self, partition: int, start: int) -> AbstractAsyncContextManager[OpenCursor]:
        return self._transacting.open(
            self.name,
            source=self.identity,
            schema=_POSITION_SCHEMA,
            start=start,
            partition=partition,
            stalled_after="never",  # a partition may be quiet
        )

    async def _begin_at_the_end(self) -> None:
        """Only on the very first start: a partition that is added later is read whole."""
        if not await asyncio.to_thread(Cursors(self._ledger).list, self.name):
            reader = await self.reader()
            ends = await reader.ends(range(len(reader.topic.leaders)), visible=True)
            for partition, end in ends.items():
                async with self.open_cursor(partition, end):
                    pass

    async def _describe(self) -> Topic:
        topic = (await self._cluster.describe([self.settings.topic]))[self.settings.topic]
        if topic.problem:
            raise topic.problem
        return topic

    def _identify(self, topic: Topic) -> str:
        return f"kafka/{self._cluster.id}/{topic.name}/{topic.id}"

    async def _serve(self, group: str) -> None:
        settings = self.settings
        consumer = AIOKafkaConsumer(
            bootstrap_servers=[
                f"[{h}]:{p}" if ":" in h else f"{h}:{p}" for h, p in self._bootstrap
            ],
            group_id=group,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            session_timeout_ms=int(settings.session_timeout * 1000),
            heartbeat_interval_ms=int(min(settings.session_timeout / 4, 1) * 1000),
            metadata_max_age_ms=60_000,
            **self._options,
        )
        owner = _Owner(self, consumer)
        # Asked for by name, a topic that was deleted would be created again by this consumer.
        consumer.subscribe(pattern=re.escape(settings.topic) + "$", listener=owner)
        try:
            async with AsyncExitStack() as last_first:
                last_first.callback(self._transacting.close)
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
            self._watched(Partition(self._source, self._consumer, where).consume())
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
