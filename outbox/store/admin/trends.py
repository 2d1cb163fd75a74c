"""Reads the backlog's age and history from the ledger, for the metrics and the charts."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from outbox.db.sql import Program, Sql, begin_report, micros, read_clock
from outbox.store.delivery import approvals, intake
from outbox.store.delivery.queue import INTAKE
from outbox.store.delivery.successes import STATUS_JOIN, members_of
from outbox.store.delivery.tenant_queues import belongs_to, tenants_of

SAMPLE_SIZE = 5000
_EVENTS_OUT_OF_ORDER = 60.0  # seconds by which an event's time may lag that of an earlier number

_LINED = f"""FROM {{lines}} WHERE destination = served.name
    AND {approvals.is_not_held("destination")}"""
_OLDEST_PENDING = Sql(
    f"""SELECT name, {intake.earliest_due("served.name")},
        (SELECT min(due_at) FROM {{backlog}} WHERE destination = served.name AND ordered = false),
        (SELECT min(due_at) {_LINED}),
        (SELECT min(due_at) FROM {{backlog}} WHERE {tenants_of("destination", "served.name")}
            AND {approvals.is_not_held("destination")}),
        (SELECT due_at FROM {{effects}} WHERE seq = (SELECT min(seq) FROM {{backlog}}
            WHERE destination = served.name AND ordered = false AND tried)),
        (SELECT due_at FROM {{effects}} WHERE seq = (
            SELECT min(seq) {_LINED} AND due_at IS NOT NULL AND tried))
    FROM {{served}}""",
    served="name text",
)


class BacklogStay(NamedTuple):
    """When an effect entered and left the backlog. In a sample it represents `weight` effects."""

    due_at: float
    closed_at: float | None
    succeeded: bool
    weight: float


class BacklogHistory(NamedTuple):
    """What the dashboard's charts are drawn from. `is_sampled` says that it is an estimate."""

    now: float
    stays: list[BacklogStay]  # one for each effect that was in the backlog, or a sample
    setbacks: list[tuple[float, float]]  # attempts that did not succeed: when, and the weight
    is_sampled: bool


class _Population:
    """Reads all rows of a query, or a sample of about SAMPLE_SIZE if it has more.

    The query `rows` must number its rows by age, in a column `n`. A sample always includes the
    oldest row, which has the lowest `n`.
    """

    def __init__(self, rows: str, columns: str) -> None:
        self._count = Sql(f"SELECT count(*), min(n) FROM ({rows}) AS p")
        # Sample by a hash. Every nth row could coincide with a pattern in the application.
        self._sample = Sql(f"""SELECT p.n, {columns} FROM ({rows}) AS p
            WHERE p.n = :oldest OR ((p.n & 2147483647) * 2654435761 & 4294967295) < :share""")

    def read(self, **filters: object) -> Program[tuple[list[tuple[int, ...]], float]]:
        """Return the sampled rows, and how many of the query's rows each one stands for."""
        [(count, oldest)] = yield self._count(**filters)
        if not count:
            return [], 1.0
        share = min(2**32, 2**32 * SAMPLE_SIZE // count)
        rows = yield self._sample(oldest=oldest, share=share, **filters)
        return [row[1:] for row in rows], count / len(rows)


_CHOSEN = "(CAST(:destination AS text) IS NULL OR destination = :destination)"
_IN_QUEUE = f"(CAST(:destination AS text) IS NULL OR {belongs_to('destination', ':destination')})"
_DUE_AT = "(SELECT due_at FROM {effects} e WHERE e.seq = p.n)"
_SUCCEEDED, _OTHERWISE_ENDED = (
    _Population(
        f"""SELECT seq AS n, changed_at FROM {{standings}}
        WHERE changed_at >= :since AND state <> 'pending' AND {state} AND {_CHOSEN}""",
        f"{_DUE_AT}, p.changed_at",
    )
    # Only with `state <> 'pending'` written out is the partial index used.
    for state in ("state = 'succeeded'", "state <> 'succeeded'")
)
_RECENT_BATCHES = f"FROM {{successes}} WHERE changed_at >= :since AND {_CHOSEN}"
_COUNT_BATCHED = Sql(f"SELECT CAST(coalesce(sum(size), 0) AS bigint) {_RECENT_BATCHES}")
# Numbers the batches' members from 0, and keeps the batches that have a multiple of `:every`.
_SAMPLE_BATCHES = Sql(f"""SELECT earlier, first_seq, last_seq, members FROM (
        SELECT first_seq, last_seq, members, size,
            sum(size) OVER (ORDER BY changed_at ROWS UNBOUNDED PRECEDING) - size AS earlier
        {_RECENT_BATCHES}
    ) AS numbered WHERE earlier + size > (earlier + :every - 1) / :every * :every""")
_TIMES = Sql(
    f"""SELECT e.due_at, s.changed_at
    FROM {{wanted}} {{probe: {{effects}} e; e.seq = wanted.seq}} {STATUS_JOIN}""",
    wanted="seq bigint",
)
_WAITING = _Population(
    f"""SELECT seq AS n FROM {{queue.each_effect}}
        WHERE {_IN_QUEUE} AND CASE WHEN NOT ordered THEN tried OR due_at <= :now
            WHEN due_at <> {INTAKE} THEN false
            WHEN tried THEN (SELECT s.due_at FROM {{standings}} s
                WHERE s.destination = queued.destination AND s.seq = queued.seq) IS NOT NULL
            ELSE (SELECT e.due_at FROM {{effects}} e WHERE e.seq = queued.seq) <= :now END
    UNION ALL SELECT seq FROM {{lines}}
        WHERE due_at IS NOT NULL AND (tried OR due_at <= :now) AND {_IN_QUEUE}""",
    _DUE_AT,
)
# Events are numbered in order of time, so the index on `n` leads to the recent ones.
_SETBACKS = _Population(
    """SELECT n, at FROM {events} v
    WHERE n > coalesce((SELECT n FROM {events} WHERE at < :long_before ORDER BY n DESC LIMIT 1), 0)
        AND at >= :since AND kind IN ('not_applied', 'rejected', 'unknown', 'lost')
        AND (CAST(:destination AS text) IS NULL OR EXISTS (
            SELECT 1 FROM {standings} s WHERE s.destination = :destination AND s.seq = v.seq))""",
    "p.at",
)


def oldest_pending(destinations: Collection[str]) -> Program[dict[str, float]]:
    """Return, by destination, the seconds since its oldest pending effect was first due."""
    yield from begin_report()
    now = micros((yield from read_clock()))
    ages = {}
    for name, *times in (yield _OLDEST_PENDING(served=list(destinations))):
        if due := [at for at in times if at is not None and at <= now]:
            ages[name] = (now - min(due)) / 1e6
    return ages


def past(destination: str | None, seconds: float) -> Program[BacklogHistory]:
    """Read when effects entered and left the backlog during the last `seconds` seconds.

    A `destination` of None stands for all destinations.
    """
    yield from begin_report()
    now = yield from read_clock()
    filters = {"destination": destination, "now": micros(now), "since": micros(now - seconds)}
    waiting, per_waiting = yield from _WAITING.read(**filters)
    stays = [BacklogStay(due / 1e6, None, False, per_waiting) for (due,) in waiting]
    for closed in (_SUCCEEDED, _OTHERWISE_ENDED):
        rows, weight = yield from closed.read(**filters)
        stays += [
            BacklogStay((due or at) / 1e6, at / 1e6, closed is _SUCCEEDED, weight)
            for due, at in rows
        ]
    stays += yield from _batched_successes(filters)
    long_before = micros(now - seconds - _EVENTS_OUT_OF_ORDER)
    setbacks, per_setback = yield from _SETBACKS.read(**filters, long_before=long_before)
    is_sampled = per_setback > 1 or any(stay.weight > 1 for stay in stays)
    return BacklogHistory(now, stays, [(at / 1e6, per_setback) for (at,) in setbacks], is_sampled)


def _batched_successes(filters: dict[str, Any]) -> Program[list[BacklogStay]]:
    """Read the recent successes that are stored in batches, or an even sample of them."""
    [(count,)] = yield _COUNT_BATCHED(**filters)
    if not count:
        return []
    every, seqs = math.ceil(count / SAMPLE_SIZE), list[int]()
    for earlier, *batch in (yield _SAMPLE_BATCHES(**filters, every=every)):
        seqs += members_of(*batch)[-earlier % every :: every]
    return [
        BacklogStay(due / 1e6, at / 1e6, True, count / len(seqs))
        for due, at in (yield _TIMES(wanted=seqs))
        if at >= filters["since"]
    ]
