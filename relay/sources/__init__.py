"""Consumers of outside logs, which keep their position in a cursor."""
