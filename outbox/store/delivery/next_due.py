"""Tells a relay when its destinations next have work, and whether any work remains."""

from collections.abc import Collection
from typing import NamedTuple

from outbox.db.sql import BEGIN_READ, Program, Sql, micros, read_clock
from outbox.store.delivery.reading import claimed
from outbox.store.recovery.clock_steps import stranded

_UNPAUSED = "served.name NOT IN (SELECT name FROM {destinations} WHERE paused)"
_FIRST_DUE = ", ".join(
    f"""CASE WHEN {_UNPAUSED} THEN (
        SELECT min(due_at) FROM {{queue}} WHERE destination = served.name AND ordered = {ordered}
    ) END"""
    for ordered in ("false", "true")
)
_DUE_TIMES = Sql(
    f"""SELECT name, {_FIRST_DUE},
        (SELECT min(check_at) FROM {{standings}}
            WHERE destination = served.name AND check_at IS NOT NULL),
        {{now}}
    FROM {{served}}""",
    served="name text",
)
_WORK_WAITS = Sql(
    f"""SELECT 1 FROM {{served}} WHERE {_UNPAUSED} AND EXISTS (
        SELECT 1 FROM {{queue}} WHERE destination = served.name AND (tried OR due_at <= :now)
    ) LIMIT 1""",
    served="name text",
)


class DueTimes(NamedTuple):
    """When each of a destination's two queues, and its next lookup, are due. Times are in µs."""

    destination: str
    unordered: int | None
    ordered: int | None
    check: int | None
    now: int


def due_times_of(destinations: Collection[str]) -> Program[list[DueTimes]]:
    return [DueTimes(*row) for row in (yield _DUE_TIMES(served=list(destinations)))]


def work_remains(destinations: Collection[str], with_lookup: Collection[str]) -> Program[bool]:
    """Whether anything is due, running, waiting for a retry, or due for a lookup.

    Effects that wait at a paused destination don't count.
    """
    yield BEGIN_READ()
    now = micros((yield from read_clock()))
    if (yield _WORK_WAITS(served=list(destinations), now=now)) or (yield from stranded()):
        return True
    if any(t.check and t.check <= now for t in (yield from due_times_of(with_lookup))):
        return True
    return any(
        effect.destination in destinations and not effect.overdue
        for effect in (yield from claimed(None)).values()
    )
