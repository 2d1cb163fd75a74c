"""Cursors as operators see them, and which of them have stopped."""

from datetime import datetime
from typing import Any

from msgspec import Struct, structs

from outbox.durations import describe_duration
from outbox.effects import moment
from outbox.store.cursors import effects, history, rows
from outbox.store.cursors.effects import Made
from outbox.store.cursors.history import Advance, Run
from outbox.store.cursors.rows import NEVER, Image, Kind, RunState, Stored, Verdict
from outbox.store.sql import Program

_QUIET_DAY = 86400 * 10**6
_MOST_LINES = 10


class CursorInfo(Struct, frozen=True):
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


class Entry(Struct, frozen=True):
    """One act in a cursor's lineage. `generation` is the one that it began."""

    at: datetime
    generation: int
    kind: Kind
    by: str
    reason: str
    before: Image | None
    after: Image
    verdict: Verdict | None
    effects_in_range: dict[str, int] | None


class CursorStory(CursorInfo, frozen=True):
    history: list[Entry]  # oldest first
    runs: list[Run]  # newest first, as are the advances
    advances: list[Advance]
    unsettled: list[Made]


def info(cursor: Stored) -> CursorInfo:
    quiet, allowed = cursor.now - cursor.moved_at, cursor.stalled_after
    overdue = allowed is not None and allowed != NEVER and quiet > allowed
    return CursorInfo(
        cursor.name,
        cursor.part,
        cursor.source,
        cursor.schema,
        cursor.image.position,
        cursor.generation,
        _id(cursor.run),
        cursor.run_state,
        _id(cursor.committed_run),
        history.at(cursor.advanced_at),
        _why_stalled(cursor, quiet, overdue),
        overdue,
    )


def story(cursor: Stored, limit: int) -> Program[CursorStory]:
    entries = [
        Entry(moment(at / 1e6), generation, *structs.astuple(act))
        for generation, _, at, act in (yield from rows.lineage(cursor.id))
    ]
    return CursorStory(
        **structs.asdict(info(cursor)),
        history=entries,
        runs=(yield from history.runs(cursor, limit)),
        advances=(yield from history.advances(cursor, limit)),
        unsettled=(yield from effects.unsettled(cursor.id)),
    )


def describe_quiet(stalled: list[CursorInfo]) -> list[str]:
    """Lines for `outbox status` about the stalled cursors that have broken no promise."""
    lines = [f"Stalled: {cursor.stalled}" for cursor in stalled if not cursor.overdue]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"{len(lines) - _MOST_LINES:,} more are in `outbox cursor list`."]
    return lines


def _why_stalled(cursor: Stored, quiet: int, overdue: bool) -> str | None:
    if cursor.stalled_after == NEVER:
        return None
    state = cursor.run_state
    # One run that finished is a job that is done, unless it has promised more.
    recurs = cursor.generation > 1 or state is not RunState.FINISHED
    silent = cursor.stalled_after is None and recurs and quiet > _QUIET_DAY
    if not (overdue or silent or state in (RunState.DIED, RunState.FAILED)):
        return None
    if state is None:
        run = "no run has opened it since an operator changed it"
    else:
        verb = "is still running" if state is RunState.RUNNING else state
        run = f"its last run, on {cursor.holder}, {verb}"
    return (
        f"The cursor {cursor.address} has not moved for {describe_duration(quiet / 1e6)}; {run}. "
        f"See `{cursor.address.show_command}`."
    )


def _id(run: int | None) -> str | None:
    return None if run is None else str(run)
