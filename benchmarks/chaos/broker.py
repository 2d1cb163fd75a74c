"""A real Kafka broker among the providers. The records of its topics are its ledger."""

import asyncio
import time
from uuid import uuid4

from benchmarks.chaos.providers import RETRY, SETTLE, TIMEOUT
from tests.relay.destinations.kafka.topics import Topics

IS_TRANSACTIONAL = {"kafka": False, "transactions": True}  # by destination
KAFKA_TIMEOUT = 2 * TIMEOUT  # a JVM that shares two cores is slow at times
_QUOTA = 200_000  # bytes a second, which is far more than the relays send
_QUOTA_WINDOW = 10  # seconds that a broker averages over
# Longer than a request's timeout and settle together, so that one written meanwhile would land
# after a read-back had found it absent.
_THROTTLE = KAFKA_TIMEOUT + SETTLE + 2


class Broker:
    def __init__(self, address: str) -> None:
        self._address, self._client_id = address, f"chaos-{uuid4().hex[:8]}"
        self._topics = {name: self._do(Topics.create) for name in IS_TRANSACTIONAL}
        self._quota_is_fresh_at = 0.0

    def destinations(self) -> dict[str, dict[str, object]]:
        table = {"type": "kafka", "bootstrap_servers": self._address, "client_id": self._client_id}
        table |= {"timeout": KAFKA_TIMEOUT, "retry": RETRY}
        return {
            name: table
            | {"topic": self._topics[name], "transactional": transactional}
            | ({} if transactional else {"lookup": {"settle": SETTLE}})
            for name, transactional in IS_TRANSACTIONAL.items()
        }

    def numbers(self, destination: str) -> list[int]:
        """As a read_committed consumer gets them."""
        return self._do(Topics.numbers, self._topics[destination])

    def throttle(self, seconds: float) -> None:
        """Set a quota, and overdraw it, so that the broker mutes each relay after each request."""
        time.sleep(max(0.0, self._quota_is_fresh_at - time.monotonic()))
        self._do(self._overdraw)
        self._quota_is_fresh_at = time.monotonic() + _QUOTA_WINDOW + 2
        self._do(self._wait_for_a_relay)
        time.sleep(seconds)
        self._do(lambda kafka: kafka.set_quotas(self._client_id, producer_byte_rate=None))
        time.sleep(_THROTTLE)  # lifting a quota unmutes no connection

    async def _overdraw(self, kafka: Topics) -> None:
        size = int(_QUOTA * (_QUOTA_WINDOW + _THROTTLE))
        await kafka.set_quotas(self._client_id, producer_byte_rate=_QUOTA)
        topic = await kafka.create(1, max_message_bytes=2 * size)
        async with kafka.producer(client_id=self._client_id, max_request_size=2 * size) as other:
            await other.send_and_wait(topic, bytes(size))

    async def _wait_for_a_relay(self, kafka: Topics) -> None:
        """Other faults may keep the relays from sending for a while."""

        async def count() -> int:
            return sum([await kafka.count_offsets(topic) for topic in self._topics.values()])

        before, give_up_at = await count(), time.monotonic() + _QUOTA_WINDOW
        while await count() == before and time.monotonic() < give_up_at:
            await asyncio.sleep(0.1)

    def _do(self, action, *arguments):
        async def connect_and_act():
            async with Topics(self._address) as kafka:
                return await action(kafka, *arguments)

        return asyncio.run(connect_and_act())
