"""Consuming a Kafka topic into cursors. docs/kafka-source.md is its manual."""

from relay.sources.kafka.errors import OffsetsLost, RecordFailed, SourceUnavailable
from relay.sources.kafka.source import KafkaSource

__all__ = ["KafkaSource", "OffsetsLost", "RecordFailed", "SourceUnavailable"]
