"""A cursor as it is stored, and the writes that runs and operators share.

Each position that a cursor has had is a numbered step. Each takeover by a run or an operator raises
its generation, which fences the previous run: that run can no longer advance the cursor.
"""

import shlex
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from outbox.db.sql import Program, Sql
from outbox.errors import SchemaError
from outbox.store.delivery.rows import to_json

T = TypeVar("T")
LOCK_PATIENCE = 30.0  # seconds, as long as SQLite waits for its writer
NEVER = -1  # the stored form of stalled_after="never"


def _of_last_step(column: str) -> str:
    """Return SQL for a column of the last step of the cursor `c`.

    This is a subquery because, unlike a join, that always uses the index.
    """
    return f"""(SELECT {column} FROM {{cursor_steps}} WHERE cursor_id = c.id
        ORDER BY step DESC LIMIT 1)"""


LAST_STEP, _LAST_RUN, _LAST_AT, _LAST_POSITION = map(
    _of_last_step, ("step", "run", "at", "position")
)
COMMITTED_RUN = f"coalesce({_LAST_RUN}, c.committed_run)"
SELECT_CURSORS = f"""
    SELECT c.id, c.name, c.part, c.source, c.position_schema, {_LAST_POSITION}, {LAST_STEP},
        c.generation, c.run, {COMMITTED_RUN},
        CASE WHEN {_LAST_RUN} IS NULL THEN c.advanced_at ELSE {_LAST_AT} END, {_LAST_AT},
        c.stalled_after, r.holder, r.started_at, r.alive_until, r.ending, {{now}}
    FROM {{cursors}} c LEFT JOIN {{cursor_runs}} r ON r.run = c.run
"""
_READ = Sql(f"{SELECT_CURSORS} WHERE c.name = :name AND c.part = :part")
_LIMIT_LOCK_WAIT = Sql("{cursors.limit_lock_wait}")
_LOCK = Sql("{cursors.lock}")
_CLOSE_RUN = Sql("""
    UPDATE {cursor_runs} SET advanced_at = :advanced_at, ending = coalesce(ending, :ending),
        ended_at = coalesce(ended_at, :ended_at)
    WHERE run = :run
""")
_HAND_OVER = Sql("""
    UPDATE {cursors} SET generation = generation + 1, run = :run, committed_run = :committed_run,
        advanced_at = :advanced_at, stalled_after = :stalled_after
    WHERE id = :id
""")
_ADD_STEP = Sql("""INSERT INTO {cursor_steps} (cursor_id, step, at, position)
    VALUES (:id, :step, {now}, :position)""")
_ADD_CHANGE = Sql("""INSERT INTO {cursor_changes} (cursor_id, generation, step, at, change)
    VALUES (:id, :generation, :step, {now}, :change)""")
_CHANGES = Sql("""SELECT generation, step, at, change FROM {cursor_changes}
    WHERE cursor_id = :id ORDER BY generation""")


class CursorName(NamedTuple):
    """What identifies a cursor: its name and its partition, which is "" if it has none."""

    name: str
    part: str

    def __str__(self) -> str:
        return f"{self.name!r} (partition {self.part!r})" if self.part else repr(self.name)

    @property
    def show_command(self) -> str:
        return self.command("show")

    def command(self, verb: str, **options: object) -> str:
        """Return the shell command `outbox cursor VERB` for this cursor, for an operator to paste.

        Each of `options` becomes `--name=value`, once for each item if the value is a list.
        """
        words = ["outbox", "cursor", verb, self.name]
        for name, given in ({"partition": self.part or []} | options).items():
            for value in given if isinstance(given, list) else [given]:
                words.append(f"--{name.replace('_', '-')}={shlex.quote(str(value))}")
        return " ".join(words)


class RunState(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"  # its `with` block raised
    FENCED = "fenced"
    DIED = "died"  # its lease lapsed


class ChangeKind(StrEnum):
    CREATED = "created"
    REWIND = "rewind"
    MIGRATION = "migration"
    RESTORE = "restore"
    SOURCE_CHANGE = "source_change"
    FENCE = "fence"


class Compatibility(StrEnum):
    LOSSLESS = "lossless"
    CONVERTED = "converted"  # every field is kept, but some values may not be recoverable
    LOSSY = "lossy"


class Checkpoint(Struct, frozen=True, forbid_unknown_fields=True):
    """A cursor's position, with labels for its input (`source`) and its format (`schema`)."""

    source: str
    schema: str
    position: Any


class MigrationAnalysis(Struct, frozen=True, forbid_unknown_fields=True):
    """Which fields of a cursor's position are lost, moved, changed or added by a migration.

    Such a migration converts the position to a new schema. Fields are named by dotted paths.
    """

    migration: str
    compatibility: Compatibility
    lost: dict[str, Any]
    moved: dict[str, str]
    changed: list[str]
    added: list[str]


class ChangeRecord(Struct, frozen=True, forbid_unknown_fields=True):
    """A stored record of a cursor's creation, or of an operator action on it."""

    kind: ChangeKind
    by: str
    reason: str
    before: Checkpoint | None
    after: Checkpoint
    verdict: MigrationAnalysis | None = None
    effects_in_range: dict[str, int] | None = None  # by state, if the cursor moved back


class StoredChange(NamedTuple):
    """A `ChangeRecord` with its time in µs, and the generation and step that it led to."""

    generation: int
    step: int
    at: int
    change: ChangeRecord


class StoredCursor(NamedTuple):
    """A cursor's row, joined with the run that owns it, if any. Times are in microseconds."""

    id: int
    name: str
    part: str
    source: str
    schema: str
    position: str
    step: int
    generation: int
    run: int | None
    committed_run: int | None  # the run that made the latest advance
    advanced_at: int | None
    moved_at: int  # by an advance or by an operator
    stalled_after: int | None
    holder: str | None
    started_at: int | None
    alive_until: int | None
    ending: str | None
    now: int

    @property
    def address(self) -> CursorName:
        return CursorName(self.name, self.part)

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.source, self.schema, msgspec.json.decode(self.position))

    @property
    def run_state(self) -> RunState | None:
        if self.alive_until is None:
            return None
        return run_state(self.ending, self.alive_until, self.now)

    @property
    def owner_advanced_at(self) -> int | None:
        """When the run that owns the cursor last advanced it, or None if that run has not."""
        return self.advanced_at if self.committed_run == self.run else None


def parse_stored(value: object, kind: type[T]) -> T:
    """Convert a stored value to `kind`. Raises SchemaError if newer code has written it."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise SchemaError(
            f"A cursor's records hold something that this code does not know ({error}). "
            "Upgrade onceward."
        ) from None


def run_state(ending: str | None, alive_until: int, now: int) -> RunState:
    """Return how a run ended, if that is stored. Otherwise it is running until its lease lapses.

    After `alive_until`, the end of the lease, it counts as having died.
    """
    if ending is not None:
        return parse_stored(ending, RunState)
    return RunState.RUNNING if alive_until >= now else RunState.DIED


def read(address: CursorName) -> Program[StoredCursor | None]:
    rows = yield _READ(**address._asdict())
    return StoredCursor(*rows[0]) if rows else None


def lock(address: CursorName) -> Program[StoredCursor | None]:
    """Lock and read the cursor. This waits for an advance that is not yet committed."""
    yield _LIMIT_LOCK_WAIT(ms=str(round(LOCK_PATIENCE * 1000)))
    yield _LOCK(**address._asdict())
    return (yield from read(address))


def hand_over(cursor: StoredCursor, run: int | None, stalled_after: int | None) -> Program[None]:
    """Make `run` the owner of a locked cursor, or leave it with none if `run` is None.

    The previous owner is recorded as fenced or dead, and can no longer advance the cursor.
    `stalled_after` is stored on the cursor: the µs that it may stand still before it is reported as
    stalled, or `NEVER`, or None if that is not set.
    """
    if cursor.run is not None:
        died = cursor.run_state is RunState.DIED
        yield _CLOSE_RUN(
            run=cursor.run,
            advanced_at=cursor.owner_advanced_at,
            ending=(RunState.DIED if died else RunState.FENCED).value,
            ended_at=cursor.alive_until if died else cursor.now,
        )
    yield _HAND_OVER(
        id=cursor.id,
        run=run,
        committed_run=cursor.committed_run,
        advanced_at=cursor.advanced_at,
        stalled_after=stalled_after,
    )


def add_step(cursor_id: int, step: int, position: Any) -> Program[None]:
    """Store a position that no run wrote: the cursor's first, or one that an operator set."""
    yield _ADD_STEP(id=cursor_id, step=step, position=to_json(position))


def add_change(cursor_id: int, generation: int, step: int, change: ChangeRecord) -> Program[None]:
    yield _ADD_CHANGE(id=cursor_id, generation=generation, step=step, change=to_json(change))


def lineage(cursor_id: int) -> Program[list[StoredChange]]:
    """Return the cursor's creation and the operator actions on it, oldest first."""
    return [
        StoredChange(generation, step, at, parse_stored(msgspec.json.decode(change), ChangeRecord))
        for generation, step, at, change in (yield _CHANGES(id=cursor_id))
    ]
