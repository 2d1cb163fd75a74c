"""The errors that stop a Kafka source. `SourceChanged`, from `outbox`, can stop it too."""

from outbox.errors import OutboxError
from relay.destinations.kafka.protocol import ConsumerRecord


class SourceUnavailable(OutboxError):
    """The topic can't be read."""


class OffsetsLost(OutboxError):
    """The record at a cursor's position is no longer in the topic. Nothing was skipped."""


class RecordFailed(OutboxError):
    """A record has failed as often as `retry` allows. The cursor has not moved past it."""

    def __init__(self, message: str, record: ConsumerRecord) -> None:
        super().__init__(message)
        self.record = record
