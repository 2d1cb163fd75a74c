"""type = "kafka": publishes a record for each effect.

To learn whether an attempt in doubt was applied, the lookup reads the topic back.
"""

from functools import partial
from pathlib import Path
from random import choice
from secrets import token_hex

from msgspec.structs import replace

from outbox.config.extras import needs_extra
from outbox.config.parsing import Duration
from outbox.model.bookmarks import Bookmarks
from outbox.model.states import FOREVER, Contract
from outbox.reconciler import ScanningLookup
from relay.destinations.attempts import OnOutcome
from relay.destinations.base import Destination
from relay.destinations.support.workers import AttemptExecutor

with needs_extra("kafka"):
    from relay.destinations.kafka.bookmarking import Bookmarker
    from relay.destinations.kafka.cluster import Cluster
    from relay.destinations.kafka.producer import Producer
    from relay.destinations.kafka.protocol import KafkaProblem
    from relay.destinations.kafka.publisher import Publisher
    from relay.destinations.kafka.records import RecordFormat
    from relay.destinations.kafka.scan import TopicScan
    from relay.destinations.kafka.settings import (
        KafkaSettings,
        ReadBackSettings,
        bootstrap_addresses,
        connection_options,
    )
    from relay.destinations.kafka.transactions import TransactionalProducer

_SETTLE = 30


class KafkaDestination(Destination):
    Settings = KafkaSettings
    settings: KafkaSettings

    def __init__(self, settings: KafkaSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._bootstrap = bootstrap_addresses(settings.bootstrap_servers)
        options = connection_options(settings.client_id, settings.tls, settings.sasl, folder)
        self.new_cluster = partial(Cluster, self._bootstrap, options, settings.timeout)
        self._cluster = self.new_cluster()
        self.records = RecordFormat(settings)
        # Each relay has its own id, so that fencing a crashed relay disturbs no other.
        self._transactional_id = ""
        if settings.transactional:
            self._transactional_id = settings.transactional_id_prefix + token_hex(8)
        if settings.dedupes_for != FOREVER:
            read_back = settings.lookup or ReadBackSettings()
            if read_back.settle is None:  # a fenced producer can write nothing later
                settle = Duration(0 if settings.transactional else _SETTLE)
                read_back = replace(read_back, settle=settle)

            def new_scan(dry_run: bool = False) -> TopicScan:
                return TopicScan(self.new_cluster(), self.records, read_back, dry_run)

            dry_scan = partial(new_scan, dry_run=True)
            self.lookup = ScanningLookup(new_scan, read_back, settings.timeout, dry_scan)

    @property
    def target(self) -> str:
        return f"kafka {self._bootstrap} {self.settings.topic}"

    @property
    def terms(self) -> Contract:
        return replace(super().terms, fence=self._transactional_id)

    @property
    def doubt_is_cheap(self) -> bool:
        return True  # one scan settles any number of effects

    def new_executor(
        self, report: OnOutcome, bookmarks: Bookmarks | None = None
    ) -> AttemptExecutor:
        # Health checks use the producer's `Cluster`, which knows the other brokers to ask when the
        # bootstrap broker is down.
        cluster = self._cluster = self.new_cluster()
        name = self._transactional_id
        producer = TransactionalProducer(cluster, name) if name else Producer(cluster)
        bookmarker = Bookmarker(cluster, bookmarks) if bookmarks and self.lookup else None
        return Publisher(self.settings, self.records, producer, bookmarker, report)

    async def is_healthy(self) -> bool:
        """Return whether the leader of one of the topic's partitions can be reached.

        The partition is picked at random, so that one silent broker can't fail every check. If the
        topic's name depends on the effect, any broker that answers will do.
        """
        cluster, name = self._cluster, self.records.only_topic
        try:
            topics = await cluster.describe([name] if name else [], create=True)
            if name:
                await cluster.link(topics[name].leader(choice(topics[name].available or [0])))
        except KafkaProblem:
            return False
        return True

    async def close(self) -> None:
        self._cluster.close()
