"""The errors that stop a Kafka source. `SourceChanged`, from `outbox`, can stop it too."""

from outbox.errors import OutboxError
from relay.destinations.kafka.protocol import ConsumerRecord


class SourceUnavailable(OutboxError):
    """A Kafka source can't read its topic, as when brokers are down or access is refused."""


class OffsetsLost(OutboxError):
    """The Kafka topic no longer has the offset that a cursor points to.

    The source stops, so that no record is skipped without an operator's decision.
    """


class RecordFailed(OutboxError):
    """The handler has failed on one Kafka record as often as the `retry` setting allows.

    The source stops, and its cursor stays before that record.
    """

    def __init__(self, message: str, record: ConsumerRecord) -> None:
        super().__init__(message)
        self.record = record
