"""Finds a destination's listing: the function that lists the provider's records."""

from collections.abc import Sequence
from contextlib import suppress

from outbox.audit.listings import Listing
from outbox.config.extras import MissingExtra
from outbox.errors import SettingsError
from relay.destinations.base import Destination


def listing_of(destination: Destination, topics: Sequence[str] = ()) -> Listing | None:
    """Return the destination's listing, or None if it has none. `topics` is only for Kafka."""
    with suppress(MissingExtra):  # without the `kafka` extra, no destination is a Kafka one
        from relay.auditing.kafka_topics import TopicListing
        from relay.destinations.kafka import KafkaDestination

        if isinstance(destination, KafkaDestination):
            return TopicListing(destination, topics)
    if topics:
        raise SettingsError("Only a Kafka destination has topics. Leave --topic out.")
    return getattr(destination, "listing", None)
