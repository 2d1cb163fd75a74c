"""Builds the descriptions of cursors that operators see, and judges which jobs have stalled."""

from datetime import datetime
from itertools import pairwise
from typing import Any

from msgspec import Struct, structs

from outbox.common.durations import describe_duration
from outbox.cursors.actions import find
from outbox.db.sql import BEGIN_READ, Program
from outbox.model.effects import moment
from outbox.store.cursors import effects, history, rows
from outbox.store.cursors.effects import RunEffect
from outbox.store.cursors.history import Advance, Run
from outbox.store.cursors.rows import NEVER, ChangeRecord, CursorName, RunState, StoredCursor

_LEAST_PATIENCE = 600.0  # seconds. A job that has been quiet for less is not judged
_DAY = 86400.0
_RUNS_TO_JUDGE_BY = 20


class CursorInfo(Struct, frozen=True):
    """A summary of one cursor, as `outbox cursor list` shows it."""

    name: str
    partition: str
    source: str
    schema: str
    position: Any
    generation: int
    run: str | None  # the run that owns it
    run_state: RunState | None
    last_committed_run: str | None
    advanced_at: datetime | None
    stalled: str | None  # why it seems to have stopped
    overdue: bool  # it is past its own `stalled_after`


class LineageEntry(ChangeRecord, frozen=True, kw_only=True):
    """One change in a cursor's history, with its time and the generation that it started."""

    at: datetime
    generation: int


class CursorStory(CursorInfo, frozen=True):
    """A cursor with its history, as `outbox cursor show` shows it."""

    history: list[LineageEntry]  # oldest first
    runs: list[Run]  # newest first, as are the advances
    advances: list[Advance]
    unsettled: list[RunEffect]


def listing(name: str | None) -> Program[list[CursorInfo]]:
    found = []
    for cursor in (yield from history.cursors(name)):
        found.append((yield from _info(cursor)))
    return found


def _info(cursor: StoredCursor) -> Program[CursorInfo]:
    quiet, allowed = (cursor.now - cursor.moved_at) / 1e6, cursor.stalled_after
    overdue = allowed is not None and allowed != NEVER and quiet > allowed / 1e6
    stalled = overdue or (allowed != NEVER and cursor.run_state in (RunState.DIED, RunState.FAILED))
    if allowed is None and not stalled and quiet > _LEAST_PATIENCE:
        runs = yield from history.runs(cursor, _RUNS_TO_JUDGE_BY)
        stalled = _is_unusually_quiet(runs, quiet, moment(cursor.now / 1e6))
    return CursorInfo(
        cursor.name,
        cursor.part,
        cursor.source,
        cursor.schema,
        cursor.checkpoint.position,
        cursor.generation,
        _id(cursor.run),
        cursor.run_state,
        _id(cursor.committed_run),
        history.at(cursor.advanced_at),
        _why_stalled(cursor, quiet) if stalled else None,
        overdue,
    )


def story(address: CursorName, limit: int) -> Program[CursorStory]:
    yield BEGIN_READ()
    cursor = yield from find(address)
    entries = [
        LineageEntry(**structs.asdict(change), at=moment(at / 1e6), generation=generation)
        for generation, _, at, change in (yield from rows.lineage(cursor.id))
    ]
    return CursorStory(
        **structs.asdict((yield from _info(cursor))),
        history=entries,
        runs=(yield from history.runs(cursor, limit)),
        advances=(yield from history.advances(cursor, limit)),
        unsettled=(yield from effects.unsettled(cursor.id)),
    )


def _is_unusually_quiet(runs: list[Run], quiet: float, now: datetime) -> bool:
    """Guess from a job's past runs whether it has stalled, for a job with no `stalled_after`.

    `runs` are its latest runs, newest first. `quiet` is the seconds since its cursor last moved.
    """
    running = (run for run in runs if run.state is RunState.RUNNING)
    if any((now - run.started_at).total_seconds() > _LEAST_PATIENCE for run in running):
        return True
    pauses = [new.started_at - old.ended_at for new, old in pairwise(runs) if old.ended_at]
    ends = [run.ended_at for run in runs if run.ended_at and run.state is RunState.FINISHED]
    # One run does not tell when the next is due.
    patience = 2 * max(pauses).total_seconds() if pauses else _DAY
    if not ends or quiet > _DAY:
        return quiet > patience
    # A run that finished without moving has probably found nothing new.
    return min(quiet, (now - ends[0]).total_seconds()) > max(patience, _LEAST_PATIENCE)


def _why_stalled(cursor: StoredCursor, quiet: float) -> str:
    state = cursor.run_state
    if state is None:
        run = "no run has opened it since an operator changed it"
    else:
        verb = "is still running" if state is RunState.RUNNING else state
        run = f"its last run, on {cursor.holder}, {verb}"
    return (
        f"The cursor {cursor.address} has not moved for {describe_duration(quiet)}; {run}. "
        f"See `{cursor.address.show_command}`."
    )


def _id(run: int | None) -> str | None:
    return None if run is None else str(run)
