"""What a Kafka source shares with its partitions: the settings, topic, handlers and cursors."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from outbox.config.parsing import Duration, Table
from outbox.config.policies import Retry
from outbox.errors import SourceChanged
from relay.destinations.kafka.cluster import Cluster
from relay.destinations.kafka.reading import TopicReader
from relay.destinations.kafka.records import check_topic
from relay.destinations.kafka.settings import (
    SaslSettings,
    Text,
)
from relay.destinations.support.tls import TlsSettings
from relay.sources.transactions import OpenCursor, Transactions

_POSITION_SCHEMA = "kafka-next-offset/1"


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


@dataclass
class Subscription:
    """The parts of a `KafkaSource` that the tasks of all its partitions use."""

    name: str
    settings: SourceSettings
    handler: Callable[..., Any]
    on_failure: Callable[..., Any] | None
    cluster: Cluster
    transactions: Transactions
    identity: str = ""  # the ids of the cluster and the topic, as first seen

    async def reader(self) -> TopicReader:
        """Return a reader of the topic. Raises SourceChanged if the topic has been recreated."""
        topic = (await self.cluster.describe([self.settings.topic]))[self.settings.topic]
        if topic.problem:
            raise topic.problem
        identity = f"kafka/{self.cluster.id}/{topic.name}/{topic.id}"
        self.identity = self.identity or identity
        if identity != self.identity:
            raise SourceChanged(
                f"The topic was deleted and created again: it was {self.identity}, and is "
                f"{identity}. Say where to start in it with `outbox cursor change-source`."
            )
        return TopicReader(self.cluster, topic)

    def open_cursor(self, partition: int, start: int) -> AbstractAsyncContextManager[OpenCursor]:
        return self.transactions.open(
            self.name,
            source=self.identity,
            schema=_POSITION_SCHEMA,
            start=start,
            partition=partition,
            stalled_after="never",  # a partition with no new records has not stalled
        )
