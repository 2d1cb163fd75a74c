"""Consumes a Kafka topic into cursors. See docs/guides/kafka-source.md."""

from outbox.config.extras import needs_extra

with needs_extra("kafka"):
    from relay.sources.kafka.errors import OffsetsLost, RecordFailed, SourceUnavailable
    from relay.sources.kafka.source import KafkaSource

__all__ = ["KafkaSource", "OffsetsLost", "RecordFailed", "SourceUnavailable"]
