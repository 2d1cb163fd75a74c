"""Splits long work into batches."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_SQLITE_SHIFT = 0.3
_SQLITE_REST = 0.11  # a connection that waits for the lock looks at least every 0.1 s


def slices(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def sharing_the_lock(steps: Iterable[T], postgresql: bool) -> Iterator[T]:
    """SQLite's lock has no queue: without rests, back-to-back writes starve the application's."""
    rested_at = time.monotonic()
    for step in steps:
        yield step
        if not postgresql and time.monotonic() > rested_at + _SQLITE_SHIFT:
            time.sleep(_SQLITE_REST)
            rested_at = time.monotonic()
