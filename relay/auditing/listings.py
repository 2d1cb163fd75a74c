"""Finds a destination's listing, the function that lists the provider's records, and reads it."""

import inspect
from collections.abc import AsyncIterable, Callable, Sequence
from contextlib import suppress
from typing import Any

from outbox.audit.listings import Listing
from outbox.config.extras import MissingExtra
from outbox.errors import SettingsError
from relay.destinations.base import Destination


def listing_of(destination: Destination, topics: Sequence[str] = ()) -> Listing | None:
    with suppress(MissingExtra):  # then no destination can be a Kafka one
        from relay.auditing.kafka_topics import TopicListing
        from relay.destinations.kafka import KafkaDestination

        if isinstance(destination, KafkaDestination):
            return TopicListing(destination, topics)
    if topics:
        raise SettingsError("Only a Kafka destination has topics. Leave --topic out.")
    return getattr(destination, "listing", None)


async def feed(records: Any, add: Callable[[Any], None]) -> None:
    """Call `add` with each item of `records`, the sync or async result of calling a listing."""
    if inspect.isawaitable(records):
        records = await records
    if isinstance(records, AsyncIterable):
        async for listed in records:
            add(listed)
    else:
        for listed in records:
            add(listed)
