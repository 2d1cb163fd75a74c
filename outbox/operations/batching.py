"""Splits long operator actions into batches, so that they don't lock the application out."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from outbox.common.batches import slices
from outbox.db.dialects import Capability
from outbox.db.sql import Layout

T = TypeVar("T")

_WORK_SECONDS = 0.3
_REST_SECONDS = 0.11  # a connection that waits for SQLite's lock tries at least every 0.1 s


def by_destination(
    effects: Iterable[tuple[str, T]], size: int
) -> Iterator[tuple[str, Sequence[T]]]:
    """Group (destination, effect) pairs into batches of up to `size` with one destination each."""
    groups = defaultdict(list)
    for destination, effect in effects:
        groups[destination].append(effect)
    return ((name, batch) for name, group in groups.items() for batch in slices(group, size))


def paced(steps: Iterable[T], layout: Layout) -> Iterator[T]:
    """Yield each item of `steps`. On SQLite, also sleep now and then so that others can write.

    SQLite's one write lock does not go to whoever has waited longest, so transactions that follow
    each other without a break would keep the application waiting.
    """
    must_rest, rested_at = not layout.supports(Capability.CONCURRENT_WRITERS), time.monotonic()
    for step in steps:
        yield step
        if must_rest and time.monotonic() > rested_at + _WORK_SECONDS:
            time.sleep(_REST_SECONDS)
            rested_at = time.monotonic()
