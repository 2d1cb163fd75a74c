"""Tells a relay when its destinations next have work."""

from collections.abc import Collection
from typing import NamedTuple

from outbox.db.sql import Program, Sql
from outbox.store.delivery import intake_floor, tenant_turns
from outbox.store.delivery.tenant_queues import belongs_to

_UNPAUSED = "served.name NOT IN (SELECT name FROM {destinations} WHERE paused)"
_FIRST_DUE = ", ".join(
    f"""CASE WHEN {_UNPAUSED} THEN (
        SELECT min(due_at) FROM {{backlog}} WHERE destination = served.name AND ordered = {ordered}
    ) END"""
    for ordered in ("false", f"true AND (due_at, seq) >= (0, {intake_floor.of('served.name')})")
)
_HAS_ARRIVALS = "(SELECT min(tenant) FROM {arrivals} WHERE destination = served.name) IS NOT NULL"
_DUE_TIMES = Sql(
    f"""SELECT name, {_FIRST_DUE},
        (SELECT min(check_at) FROM {{standings}}
            WHERE destination = served.name AND check_at IS NOT NULL),
        {{now}}, EXISTS (SELECT 1 FROM {{evidence}} WHERE destination = served.name),
        CASE WHEN NOT ({_UNPAUSED}) THEN NULL WHEN {_HAS_ARRIVALS} THEN 0
            ELSE (SELECT min(at) FROM ({tenant_turns.first_turns("served.name")}) AS turns) END
    FROM {{served}}""",
    served="name text",
)
# An effect that was approved before its delay ended has a status, but waits for no retry.
_WORK_WAITS = Sql(
    f"""SELECT 1 FROM {{served}} WHERE {_UNPAUSED} AND EXISTS (
        SELECT 1 FROM {{backlog}} q WHERE {belongs_to("destination", "served.name")}
            AND NOT EXISTS (SELECT 1 FROM {{destinations}} WHERE name = q.destination AND paused)
            AND (due_at <= :now OR
                tried AND due_at <> (SELECT e.due_at FROM {{effects}} e WHERE e.seq = q.seq))
    ) LIMIT 1""",
    served="name text",
)


class DueTimes(NamedTuple):
    """When a destination's next unordered effect, ordered effect and lookup are due, in µs."""

    destination: str
    unordered: int | None
    ordered: int | None
    check: int | None
    now: int
    has_evidence: bool = False  # a confirmation is waiting to be applied
    tenants: int | None = None  # when a tenant next has its turn


def due_times_of(destinations: Collection[str]) -> Program[list[DueTimes]]:
    """Read when each destination next has an effect to send or a lookup to make."""
    return [DueTimes(*row) for row in (yield _DUE_TIMES(served=list(destinations)))]


def has_queued_work(destinations: Collection[str], now: int) -> Program[bool]:
    """Whether an effect is due or waiting for a retry, and not held back by a pause."""
    return bool((yield _WORK_WAITS(served=list(destinations), now=now)))
