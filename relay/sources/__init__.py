"""Consumers that read an outside log, such as Kafka, and keep their offset in a cursor."""
