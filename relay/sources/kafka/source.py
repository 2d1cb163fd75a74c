"""Consumes a Kafka topic, keeping its offsets as cursors in the application's database.

The consumer group only shares out partitions. The cursor is what keeps a record from being applied
twice: once a partition's new owner has opened the cursor, the former owner can commit nothing.
"""

# mypy: disable-error-code="import-untyped, misc"

import asyncio
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, Self

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener

from outbox.box import AsyncOutbox, Outbox
from outbox.common.redaction import safe_detail
from outbox.common.threads import is_async
from outbox.config.parsing import parse_table
from outbox.cursors import Cursors
from outbox.errors import SettingsError
from outbox.model.keys import check_name
from outbox.recovery import restoring
from outbox.recovery.witness import Halt
from relay.destinations.kafka.cluster import Cluster
from relay.destinations.kafka.protocol import (
    ConsumerRecord,
    KafkaError,
    KafkaProblem,
    TopicPartition,
)
from relay.destinations.kafka.settings import (
    bootstrap_addresses,
    connection_options,
)
from relay.sources.kafka.errors import SourceUnavailable
from relay.sources.kafka.partition import Partition, log
from relay.sources.kafka.subscription import SourceSettings, Subscription
from relay.sources.transactions import AsyncTransactions, SyncTransactions

_CHECK_TOPIC_EVERY = 2.0


class KafkaSource:
    """Consumes a Kafka topic, and commits each record's offset with the handler's own writes.

    Use `await source.run()`, or `async with source:` beside other work. `begin()` returns a
    transaction for a `with` block, as `engine.begin` does, and `handler(tx, record)` writes in that
    transaction. `on_failure(tx, record, error)` is called instead for a record that keeps failing.
    With an `Outbox` both functions run in a thread; with an `AsyncOutbox` they are awaited.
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
        self.name = check_name(name, "name")
        self.settings = given = parse_table(SourceSettings, settings, "KafkaSource")
        try:
            self._bootstrap = bootstrap_addresses(given.bootstrap_servers)
            self._options = connection_options(given.client_id, given.tls, given.sasl, Path.cwd())
        except ValueError as error:
            raise SettingsError(f"KafkaSource: {safe_detail(str(error))}.") from None
        if not isinstance(box, AsyncOutbox) and (is_async(handler) or is_async(on_failure)):
            raise SettingsError("KafkaSource: an async handler needs an AsyncOutbox. Pass one.")
        self._ledger = box.ledger
        cluster = Cluster(self._bootstrap, self._options, self.settings.timeout)
        kind: Any = AsyncTransactions if isinstance(box, AsyncOutbox) else SyncTransactions
        self._subscription = Subscription(
            self.name, self.settings, handler, on_failure, cluster, kind(box, begin)
        )
        self._stop = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def stop(self) -> None:
        """Ask the source to stop consuming and to leave its Kafka consumer group.

        A database transaction that is under way commits whole or not at all.
        """
        self._stop.set()

    async def run(self) -> None:
        """Consume until stopped or cancelled. Raises on any problem that needs an operator."""
        async with self:
            assert self._task is not None
            await asyncio.wait([self._task])

    async def __aenter__(self) -> Self:
        if self._task:
            raise RuntimeError("A KafkaSource runs once. Create a new one.")
        try:
            await self._subscription.reader()
            namespace = await asyncio.to_thread(self._ledger.check)
            stoppage = await asyncio.to_thread(
                self._ledger.run, restoring.sending_blocks(self._ledger.sqlite_file)
            )
            # A source on a copy of the database would take partitions from the original's source.
            if stoppage.halt is Halt.COPY:
                raise SourceUnavailable(stoppage.describe())
            if self.settings.start == "latest":
                await self._begin_at_the_end()
        except KafkaProblem as problem:
            raise SourceUnavailable(safe_detail(str(problem))) from None
        finally:
            self._subscription.cluster.close()
        # The default group has the ledger's namespace in its name. If two installations shared a
        # group, each would get only some of the partitions.
        group = self.settings.group or f"{namespace}.{self.name}"
        self._task = asyncio.create_task(self._serve(group))
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stop()
        if self._task:
            await self._task

    async def _begin_at_the_end(self) -> None:
        """If the source has no cursors yet, create them at the current end of each partition.

        This is `start = "latest"`. A partition that is added later is read from its beginning.
        """
        if not await asyncio.to_thread(Cursors(self._ledger).list, self.name):
            reader = await self._subscription.reader()
            ends = await reader.ends(range(len(reader.topic.leaders)), visible=True)
            for partition, end in ends.items():
                async with self._subscription.open_cursor(partition, end):
                    pass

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
        tasks = _PartitionTasks(self._subscription, consumer, self.stop)
        # Subscribe by pattern, because subscribing by name would create a deleted topic again.
        consumer.subscribe(pattern=re.escape(settings.topic) + "$", listener=tasks)
        try:
            async with AsyncExitStack() as cleanup:
                cleanup.callback(self._subscription.transactions.close)
                cleanup.callback(self._subscription.cluster.close)
                cleanup.push_async_callback(_leave_group, consumer, settings.timeout)
                cleanup.push_async_callback(tasks.close)
                tasks.start(self._join_group_and_check_topic(consumer))
                await self._stop.wait()
            if tasks.failure:
                raise tasks.failure
        except KafkaError as error:
            raise SourceUnavailable(
                f"{self.name} can't consume {settings.topic}: {safe_detail(str(error))}. Check "
                "that this user may Read the topic and the group, and `session_timeout`."
            ) from error

    async def _join_group_and_check_topic(self, consumer: Any) -> None:
        await consumer.start()
        while True:
            await asyncio.sleep(_CHECK_TOPIC_EVERY)
            if not consumer.assignment():  # a member that never polls is dropped from the group
                await consumer.getmany(TopicPartition("", -1))
            try:
                await self._subscription.reader()
            except KafkaProblem as problem:
                log.warning("%s waits. %s", self.name, safe_detail(str(problem)))


async def _leave_group(consumer: Any, timeout: float) -> None:
    with suppress(TimeoutError, KafkaError):  # the broker drops us after `session_timeout` anyway
        async with asyncio.timeout(timeout):
            await consumer.stop()


class _PartitionTasks(ConsumerRebalanceListener):
    """Runs a task for each assigned partition. The first task to fail stops the source."""

    def __init__(self, subscription: Subscription, consumer: Any, stop: Callable[[], None]) -> None:
        self._subscription, self._consumer, self._stop = subscription, consumer, stop
        self._tasks: list[asyncio.Task[None]] = []
        self._partitions: list[asyncio.Task[None]] = []
        self._closed = False
        self.failure: BaseException | None = None

    def start(self, work: Any) -> None:
        self._tasks.append(self._start_task(work))

    async def close(self) -> None:
        self._closed = True
        await _cancel([*self._tasks, *self._partitions])

    async def on_partitions_revoked(self, revoked: Collection[Any]) -> None:
        await _cancel(self._partitions)

    async def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        await _cancel(self._partitions)
        self._partitions = [
            self._start_task(Partition(self._subscription, self._consumer, partition).consume())
            for partition in assigned
            if not self._closed
        ]

    def _start_task(self, work: Any) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        task.add_done_callback(self._on_end)
        return task

    def _on_end(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self.failure:
            log.error("%s has stopped: %s", self._subscription.name, safe_detail(str(error)))
            self.failure = error
            self._stop()


async def _cancel(tasks: Sequence[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks)
