"""Keeps a long series of write transactions from locking the application out of its database."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from outbox.db.dialects import Capability
from outbox.db.sql import Layout

T = TypeVar("T")

_WORK_SECONDS = 0.3
_REST_SECONDS = 0.11  # a connection that waits for SQLite's lock tries at least every 0.1 s


def paced(steps: Iterable[T], layout: Layout) -> Iterator[T]:
    """Yield the steps, with rests if the database has one write lock, as that has no queue."""
    must_rest, rested_at = not layout.supports(Capability.CONCURRENT_WRITERS), time.monotonic()
    for step in steps:
        yield step
        if must_rest and time.monotonic() > rested_at + _WORK_SECONDS:
            time.sleep(_REST_SECONDS)
            rested_at = time.monotonic()
