"""Helpers that several types of destination share, such as executors, templates and TLS."""
