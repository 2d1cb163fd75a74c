"""Operators' changes to a cursor: rewind, migrate, restore and change of source.

`rewind`, `migrate`, `restore` and `change_source` only return a plan, which `perform` writes.
`perform` refuses if the cursor's generation is not the one that the operator saw, since a run or
another operator has then acted. Once a change is written, a job that is still running can no longer
advance the cursor.
"""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct, structs

from outbox.config.parsing import suggest
from outbox.cursors.lineage import in_force, last_step_of, restorable, since, withdrawn_steps
from outbox.cursors.migration import Migration
from outbox.cursors.positions import brief, fields, precedes
from outbox.cursors.rewind_range import RewindRange, everything_from
from outbox.cursors.rewind_time import position_at
from outbox.db.sql import BEGIN, BEGIN_READ, Program
from outbox.errors import ActionRefused, CursorNotFound, SchemaMismatch
from outbox.model.filters import When
from outbox.store.cursors import changes, effects, history, rows
from outbox.store.cursors.effects import RunEffect
from outbox.store.cursors.rows import (
    ChangeKind,
    ChangeRecord,
    Checkpoint,
    CursorName,
    MigrationAnalysis,
    StoredChange,
    StoredCursor,
)

_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class ChangeRequest(NamedTuple):
    """Who asks to change which cursor and why, and the generation that they last saw it at."""

    address: CursorName
    by: str
    reason: str
    expect_generation: int | None
    dry_run: bool


class Reprocessed(Struct, frozen=True):
    """The effects that a job made from input that it will read again after a rewind or restore.

    They show the operator which keys the job will enqueue once more.
    """

    counts: dict[str, int]  # by state
    effects: list[RunEffect]  # the oldest
    exact: bool  # False if the history does not show the position, so these may be too many
    pruned: bool  # True if there may be more, which have settled and were pruned


class TimeMatch(Struct, frozen=True):
    """For a rewind to a time: when the cursor reached the position that was chosen."""

    reached_at: datetime  # when the cursor came to that position
    # If True, the database's clock showed that time more than once, and the first time was used.
    clock_went_back: bool


class ChangePlan(NamedTuple):
    """What an operator's change would make of a cursor, before anything is written."""

    kind: ChangeKind
    after: Checkpoint
    verdict: MigrationAnalysis | None = None
    reprocessed: Reprocessed | None = None
    time: TimeMatch | None = None


class CursorChange(Struct, frozen=True):
    """The result of an operator's change to a cursor, with its position before and after.

    `written` is False for a dry run, and for a migration that had already been made.
    """

    kind: ChangeKind
    written: bool
    generation: int  # the cursor's generation after the action
    before: Checkpoint
    after: Checkpoint
    verdict: MigrationAnalysis | None
    reprocessed: Reprocessed | None
    time: TimeMatch | None


Planner = Callable[[StoredCursor, list[StoredChange]], Program[ChangePlan]]


def find(address: CursorName, *, lock: bool = False) -> Program[StoredCursor]:
    """Read a cursor, or raise CursorNotFound with a hint at the name that may have been meant."""
    if cursor := (yield from (rows.lock if lock else rows.read)(address)):
        return cursor
    cursors = yield from history.cursors()
    if parts := [repr(cursor.part) for cursor in cursors if cursor.name == address.name]:
        hint = f"Name one of its partitions: {', '.join(parts[:20])}."
    elif cursors:
        hint = suggest(address.name, {cursor.name for cursor in cursors})
    else:
        hint = "A job creates its cursor when it first opens it."
    raise CursorNotFound(f"There is no cursor {address}. {hint}")


def perform(request: ChangeRequest, planner: Planner) -> Program[CursorChange]:
    """In one transaction, lock the cursor, have `planner` plan a change, and write that change.

    A dry run only reads. Raises ActionRefused if the cursor is not at the expected generation.
    """
    yield BEGIN_READ() if request.dry_run else BEGIN()
    cursor = yield from find(request.address, lock=not request.dry_run)
    if request.expect_generation not in (None, cursor.generation):
        raise ActionRefused(
            f"The cursor {cursor.address} is at generation {cursor.generation}, not "
            f"{request.expect_generation!r}: a run or an operator has acted since. Nothing "
            f"changed. Look at it again with `{cursor.address.show_command}`."
        )
    before = cursor.checkpoint
    kind, after, verdict, reprocessed, time = yield from planner(
        cursor, (yield from rows.lineage(cursor.id))
    )
    written = not request.dry_run and (kind is not ChangeKind.MIGRATION or after != before)
    if written:
        counts = reprocessed.counts if reprocessed else None
        change = ChangeRecord(kind, request.by, request.reason, before, after, verdict, counts)
        yield from changes.apply(cursor, change)
    generation = cursor.generation + written
    return CursorChange(kind, written, generation, before, after, verdict, reprocessed, time)


def rewind_to_time(
    when: When, skip_ahead: bool, limit: int, cursor: StoredCursor, lineage: list[StoredChange]
) -> Program[ChangePlan]:
    to, reached_at, clock_went_back = yield from position_at(when, cursor, lineage)
    plan = yield from rewind(to, skip_ahead, limit, cursor, lineage, is_from_history=True)
    return plan._replace(time=TimeMatch(reached_at, clock_went_back))


def rewind(
    to: Any,
    skip_ahead: bool,
    limit: int,
    cursor: StoredCursor,
    lineage: list[StoredChange],
    *,
    is_from_history: bool = False,
) -> Program[ChangePlan]:
    """Plan to move the cursor back to the position `to`, listing up to `limit` effects made since.

    Refuses a `to` that is ahead of the current position, unless `skip_ahead`. Also refuses a `to`
    whose JSON type differs from the current position's, unless the cursor has been at `to` before.
    `is_from_history` says that the caller knows it has.
    """
    now, replay = cursor.checkpoint, RewindRange(to)
    source_began = last_step_of(lineage, ChangeKind.SOURCE_CHANGE)
    schema_began = last_step_of(
        lineage, ChangeKind.SOURCE_CHANGE, ChangeKind.MIGRATION, ChangeKind.RESTORE
    )
    yield from history.walk(cursor, schema_began, replay.visit)
    is_known = is_from_history or replay.visited
    if not is_known and now.position is not None and _form(to) != _form(now.position):
        raise ActionRefused(
            f"{brief(to)} is {_form(to)}, but the position {brief(now.position)} of the schema "
            f"{now.schema!r} is {_form(now.position)}. Nothing changed. Give a position of that "
            "form; another form takes a migration."
        )
    is_ordered = replay.visited or not _may_be_opaque(to)
    if replay.ascends and is_ordered and precedes(now.position, to) and not skip_ahead:
        raise ActionRefused(
            f"{brief(to)} is ahead of the position {brief(now.position)}, so the job would never "
            "see what lies between. Nothing changed. If you mean that, add --skip-ahead."
        )
    ranges, exact = replay.ranges(), True
    if ranges is None or not is_ordered or (replay.starts_above and source_began < schema_began):
        ranges, exact = everything_from(source_began), False
    elif withdrawn := withdrawn_steps(lineage):
        # Their positions are in another schema, so any of their effects may lie past the target.
        ranges, exact = [*withdrawn, *ranges], False
    reprocessed = yield from _reprocessed(cursor, ranges, limit, exact=exact)
    return ChangePlan(ChangeKind.REWIND, structs.replace(now, position=to), reprocessed=reprocessed)


def migrate(
    migration: Migration, cursor: StoredCursor, lineage: list[StoredChange]
) -> Program[ChangePlan]:
    """Plan to convert the cursor's position with `migration`.

    If the cursor has been migrated already, the plan leaves the position as it is.
    """
    yield from ()  # every planner is a program
    now = cursor.checkpoint
    if now.schema == migration.from_schema:
        position, verdict = migration.apply(now.position)
        return ChangePlan(
            ChangeKind.MIGRATION, Checkpoint(now.source, migration.to_schema, position), verdict
        )
    for made in in_force(lineage):
        if (made.analysis.migration, made.after.schema) == (migration.name, migration.to_schema):
            return ChangePlan(ChangeKind.MIGRATION, now, made.analysis)
    if now.schema == migration.to_schema:
        return ChangePlan(ChangeKind.MIGRATION, now)  # as when the new code created it
    raise SchemaMismatch(
        f"The migration {migration.name!r} starts from the schema {migration.from_schema!r}, but "
        f"the cursor {cursor.address} has {now.schema!r}. Nothing changed. Use a migration that "
        "starts from there."
    )


def restore(
    schema: str | None, limit: int, cursor: StoredCursor, lineage: list[StoredChange]
) -> Program[ChangePlan]:
    """Plan to put back the position that the cursor had before its latest migration.

    With `schema`, go back to just before the latest migration from that schema. The plan lists up
    to `limit` of the effects made since.
    """
    migrations = restorable(lineage)
    if schema == cursor.schema:
        raise ActionRefused(
            f"The cursor {cursor.address} has the schema {schema!r} already. Nothing changed. To "
            "move its position, use `outbox cursor rewind`."
        )
    if not migrations:
        raise ActionRefused(
            f"The cursor {cursor.address} has had no migration on this source that could be "
            "taken back. To move its position, use `outbox cursor rewind`."
        )
    undone = migrations[-1:] if schema is None else since(migrations, schema)
    if not undone:
        known = {each.before.schema for each in migrations} - {cursor.schema}
        raise ActionRefused(
            f"The cursor {cursor.address} has kept no position of the schema {schema!r}. Nothing "
            f"changed. It can be restored to {', '.join(map(repr, sorted(known)))}."
        )
    replayed = everything_from(undone[0].step - 1)
    reprocessed = yield from _reprocessed(cursor, replayed, limit, exact=True)
    return ChangePlan(ChangeKind.RESTORE, undone[0].before, reprocessed=reprocessed)


def change_source(
    source: str, schema: str | None, start: Any, cursor: StoredCursor, _: list[StoredChange]
) -> Program[ChangePlan]:
    yield from ()
    if source == cursor.source:
        raise ActionRefused(
            f"The cursor {cursor.address} is on the source {source!r} already. To move its "
            "position, use `outbox cursor rewind`."
        )
    return ChangePlan(ChangeKind.SOURCE_CHANGE, Checkpoint(source, schema or cursor.schema, start))


def _reprocessed(
    cursor: StoredCursor, ranges: list[range], limit: int, *, exact: bool
) -> Program[Reprocessed]:
    counts, listed = yield from effects.made_from(cursor.id, ranges, limit)
    pruned = bool(ranges) and (yield from effects.pruned_since(cursor.id, ranges[0].start))
    return Reprocessed(counts, listed, exact, pruned)


def _may_be_opaque(position: Any) -> bool:
    """Return whether the position may hold a page token, whose sort order would mean nothing.

    Any string that does not start with a date is taken for a possible token.
    """
    return any(isinstance(v, str) and not _DATE.match(v) for v in fields(position).values())


def _form(position: Any) -> str:
    forms = {type(None): "null", bool: "a boolean", str: "text", list: "a list", dict: "an object"}
    return forms.get(type(position), "a number")
