"""Lists cursors, and a cursor's past runs and positions, for operators."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from outbox.db.sql import Program, Sql
from outbox.model.effects import moment
from outbox.store.cursors.rows import SELECT_CURSORS, RunState, StoredCursor, run_state

_PAGE = 1000

_ALL = Sql(f"""{SELECT_CURSORS} WHERE CAST(:name AS text) IS NULL OR c.name = :name
    ORDER BY c.name, c.part""")
_RUNS = Sql("""
    SELECT run, generation, holder, started_at, advanced_at, ended_at, ending, alive_until
    FROM {cursor_runs} WHERE cursor_id = :id ORDER BY start_step DESC, generation DESC LIMIT :limit
""")
_ADVANCES = Sql("""SELECT at, run, position FROM {cursor_steps}
    WHERE cursor_id = :id AND run IS NOT NULL ORDER BY step DESC LIMIT :limit""")
_STEPS = Sql("""SELECT step, written_in, position FROM {cursor_steps}
    WHERE cursor_id = :id AND step > :after ORDER BY step LIMIT :limit""")
_DATED = "SELECT step, at, position FROM {cursor_steps} WHERE cursor_id = :id"
_FIRST_LATER = Sql("""SELECT step, written_in FROM {cursor_steps}
    WHERE cursor_id = :id AND at > :time ORDER BY step LIMIT 1""")
_LAST_FROM_OTHER_TRANSACTION = Sql(f"""{_DATED} AND step < :step
    AND coalesce(written_in <> CAST(:transaction AS bigint), true) ORDER BY step DESC LIMIT 1""")
_NEXT = Sql(f"{_DATED} AND step > :step ORDER BY step LIMIT 1")
_NEXT_EARLIER = Sql(f"{_DATED} AND step > :step AND at <= :time ORDER BY step LIMIT 1")


class Run(Struct, frozen=True):
    """One run of a cursor, as `outbox cursor show` lists it."""

    id: str
    generation: int
    host: str
    state: RunState
    started_at: datetime
    advanced_at: datetime | None
    ended_at: datetime | None


class Advance(Struct, frozen=True):
    """One move of a cursor: when it was made, by which run, and to what position."""

    at: datetime
    run: str
    position: Any


class Step(NamedTuple):
    """A numbered position of a cursor, with the transaction that wrote it."""

    number: int
    transaction: int | None  # None for an operator action
    position: Any


class DatedStep(NamedTuple):
    """A numbered position of a cursor, with the time at which it was written."""

    number: int
    at: int  # in microseconds, by the database's clock
    position: Any


def at(micros: int | None) -> datetime | None:
    """Convert a stored time to a datetime. None stays None."""
    return None if micros is None else moment(micros / 1e6)


def cursors(name: str | None = None) -> Program[list[StoredCursor]]:
    """Return every partition of the cursor `name`, or of all cursors if `name` is None."""
    return [StoredCursor(*row) for row in (yield _ALL(name=name))]


def runs(cursor: StoredCursor, limit: int) -> Program[list[Run]]:
    """Return the cursor's latest runs, newest first."""
    found = yield _RUNS(id=cursor.id, limit=limit)
    return [
        Run(
            str(run),
            generation,
            holder,
            run_state(ending, alive_until, cursor.now),
            moment(started_at / 1e6),
            at(cursor.owner_advanced_at if run == cursor.run else advanced_at),
            at(ended_at),
        )
        for run, generation, holder, started_at, advanced_at, ended_at, ending, alive_until in found
    ]


def advances(cursor: StoredCursor, limit: int) -> Program[list[Advance]]:
    """Return the cursor's latest advances, newest first."""
    return [
        Advance(moment(time / 1e6), str(run), msgspec.json.decode(position))
        for time, run, position in (yield _ADVANCES(id=cursor.id, limit=limit))
    ]


def around(
    cursor: StoredCursor, time: int
) -> Program[tuple[DatedStep | None, DatedStep | None, bool]]:
    """Find where the cursor stood at `time`, in microseconds, for a rewind to that time.

    Returns the step that was current then, the step after it, and whether the database's clock has
    shown `time` twice because it was set back. In that case the first time counts. A step is None
    if there is none, or pruning has deleted it.

    A transaction that advanced both before and after `time` had not committed by then, so all of
    its steps count as later.
    """
    later = yield _FIRST_LATER(id=cursor.id, time=time)
    step, transaction = later[0] if later else (cursor.step + 1, None)
    then = _dated(
        (yield _LAST_FROM_OTHER_TRANSACTION(id=cursor.id, step=step, transaction=transaction))
    )
    if not later:
        return then, None, False
    following = _dated((yield _NEXT(id=cursor.id, step=then.number if then else -1)))
    return then, following, bool((yield _NEXT_EARLIER(id=cursor.id, step=step, time=time)))


def _dated(found: Sequence[Sequence[Any]]) -> DatedStep | None:
    for step, time, position in found:
        return DatedStep(step, time, msgspec.json.decode(position))
    return None


def walk(cursor: StoredCursor, first: int, visit: Callable[[Step], None]) -> Program[None]:
    """Call `visit` with each step from number `first` on, reading them a page at a time."""
    after = first - 1
    while page := (yield _STEPS(id=cursor.id, after=after, limit=_PAGE)):
        for after, transaction, position in page:
            visit(Step(after, transaction, msgspec.json.decode(position)))
