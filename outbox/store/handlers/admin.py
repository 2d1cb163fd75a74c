"""Lists outcome handlers and their runs for operators, and retries, skips or removes them."""

from collections.abc import Collection
from datetime import datetime

from msgspec import Struct

from outbox.db.sql import BEGIN, Program, Sql, read_clock
from outbox.model.effects import moment
from outbox.store.delivery.owed_handlers import is_handled
from outbox.store.delivery.sealing import open_words
from outbox.store.delivery.tallies import standings_where
from outbox.store.handlers.runs import STUCK_AFTER_FAILURES, HandlerName

_IS_STUCK = f"failures >= {STUCK_AFTER_FAILURES}"
_DECLARED = Sql("SELECT destination, state, served_until > {now} FROM {handlers}")
_OWED = Sql(f"""SELECT o.destination, o.state, owed, stuck, oldest, e.key, r.error,
        CAST(e.id AS text) FROM (
        SELECT destination, state, count(*) AS owed, min(owed_at) AS oldest,
            count(CASE WHEN {_IS_STUCK} THEN 1 END) AS stuck,
            coalesce(min(CASE WHEN {_IS_STUCK} THEN n END), min(n)) AS n
        FROM {{handler_runs}} WHERE due_at IS NOT NULL GROUP BY destination, state
    ) AS o {{probe: {{handler_runs}} r; r.n = o.n}} {{probe: {{effects}} e; e.seq = r.seq}}""")
_OF_EFFECT = Sql("""SELECT state, owed_at, ended_at, failures, error, skipped
    FROM {handler_runs} WHERE seq = :seq ORDER BY n""")
_COMPENSATED = Sql(
    """SELECT r.seq FROM {wanted} {probe: {handler_runs} r; r.seq = wanted.seq}
    WHERE r.state = 'failed' AND r.skipped IS NULL""",
    wanted="seq bigint",
)
_HANDLED = Sql(f"""SELECT s.destination, count(*) FROM {standings_where("counted_as = 'failed'")}
    WHERE EXISTS (SELECT 1 FROM {{handler_runs}}) AND {is_handled()}
        AND NOT (SELECT by_caller FROM {{effects}} WHERE seq = s.seq)
    GROUP BY s.destination""")
_IS_HANDLED = Sql(f"""SELECT 1 FROM {{standings}} s
    WHERE s.destination = :destination AND s.seq = :seq AND {is_handled()}""")
_OWED_TO_HANDLER = "destination = :destination AND state = :state AND due_at IS NOT NULL"
_CHOSEN = f"{_OWED_TO_HANDLER} AND seq = coalesce(:seq, seq)"
_RETRY = Sql(f"""UPDATE {{handler_runs}} SET due_at = {{now}}, failures = 0
    WHERE {_CHOSEN} AND failures > 0 RETURNING 1""")
_SKIP = Sql(f"""UPDATE {{handler_runs}} SET due_at = NULL, ended_at = {{now}}, skipped = :why
    WHERE {_CHOSEN} AND failures >= :least_failures RETURNING 1""")
_UNDECLARE = Sql("DELETE FROM {handlers} WHERE destination = :destination AND state = :state")


class HandlerInfo(Struct, frozen=True):
    """One outcome handler, with counts of the runs that it has still to make."""

    destination: str
    handler: str  # "on_succeeded", "on_failed" or "on_unknown"
    served: bool  # a live relay runs it
    owed: int = 0
    stuck: int = 0  # those of the owed runs that keep failing
    oldest_seconds: float = 0.0  # how long the oldest has been owed
    key: str | None = None  # of an effect that it is owed for, a stuck one if there is any
    error: str | None = None  # of that effect's run


class HandlerRun(Struct, frozen=True):
    """One call of an outcome handler for one effect, which may be pending, done or skipped."""

    handler: str
    owed_at: datetime
    ended_at: datetime | None  # when it ran or was skipped
    failures: int
    error: str | None  # of the latest failure
    skipped: str | None  # by whom and why


def overview() -> Program[list[HandlerInfo]]:
    """Describe every outcome handler that is declared or still has runs to make."""
    served = {(name, state): bool(is_served) for name, state, is_served in (yield _DECLARED())}
    owed = {(name, state): rest for name, state, *rest in (yield _OWED())}
    now = yield from read_clock()
    found = []
    for name, state in sorted(served.keys() | owed.keys()):
        none_owed = 0, 0, now * 1e6, None, None, None
        count, stuck, oldest, key, error, id = owed.get((name, state), none_owed)
        error = open_words("handler error", id, error)
        counts = count, stuck, round(max(0.0, now - oldest / 1e6), 3)
        is_served = served.get((name, state), False)
        found.append(HandlerInfo(name, f"on_{state}", is_served, *counts, key, error))
    return found


def runs_of(seq: int, id: str) -> Program[list[HandlerRun]]:
    """Return the handler runs of the effect with this seq and id, oldest first."""
    runs = []
    for state, owed, ended, failures, error, skipped in (yield _OF_EFFECT(seq=seq)):
        times = moment(owed / 1e6), ended and moment(ended / 1e6)
        error = open_words("handler error", id, error)
        runs.append(HandlerRun(f"on_{state}", *times, failures, error, skipped))
    return runs


def handled_failures() -> Program[dict[str, int]]:
    """Count by destination the failed effects that need no operator because `on_failed` has them.

    `owed_handlers.is_handled` has the exact rule. `once` calls are not counted.
    """
    return dict((yield _HANDLED()))


def is_handled_failure(destination: str, seq: int) -> Program[bool]:
    """Whether the effect has failed, but needs no operator because `on_failed` has run or will run.

    `owed_handlers.is_handled` has the exact rule.
    """
    return bool((yield _IS_HANDLED(destination=destination, seq=seq)))


def compensated(seqs: Collection[int]) -> Program[set[int]]:
    """Return the seqs among `seqs` for which `on_failed` has run, or is going to."""
    return {seq for (seq,) in (yield _COMPENSATED(wanted=list(seqs)))}


def retry(name: HandlerName, seq: int | None) -> Program[int]:
    """Make the handler's failed runs due now, and return how many there were.

    If `seq` is given, only the runs for that effect are retried.
    """
    return len((yield _RETRY(**name.columns, seq=seq)))


def skip(name: HandlerName, seq: int | None, why: str) -> Program[int]:
    """Mark runs of the handler `name` as skipped, and return how many.

    These are the runs that the effect `seq` owes or, if `seq` is None, all that keep failing.
    """
    least = STUCK_AFTER_FAILURES if seq is None else 0
    return len((yield _SKIP(**name.columns, seq=seq, why=why, least_failures=least)))


def remove(name: HandlerName, why: str) -> Program[int]:
    """Remove the handler's declaration and skip its pending runs. Returns how many were skipped."""
    yield BEGIN()
    yield _UNDECLARE(**name.columns)
    return len((yield _SKIP(**name.columns, seq=None, why=why, least_failures=0)))
