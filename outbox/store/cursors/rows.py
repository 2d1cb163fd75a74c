"""A cursor as it is stored, and the writes that runs and operators share."""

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
NEVER = -1  # as `stalled_after`

LAST_STEP = "(SELECT step FROM {cursor_steps} WHERE cursor_id = c.id ORDER BY step DESC LIMIT 1)"
# Subqueries, not a join: they find the last step by the index, whatever the statistics say.
_OF_LAST_STEP = LAST_STEP.replace("SELECT step", "SELECT <column>")
_LAST_RUN, _LAST_AT, _LAST_POSITION = (
    _OF_LAST_STEP.replace("<column>", column) for column in ("run", "at", "position")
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
_BE_IMPATIENT = Sql(postgresql="SELECT set_config('lock_timeout', :ms, true)", sqlite="SELECT 1")
_LOCK = Sql(
    postgresql="SELECT 1 FROM {cursors} WHERE name = :name AND part = :part FOR UPDATE",
    sqlite="SELECT 1",
)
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
    name: str
    part: str

    def __str__(self) -> str:
        return f"{self.name!r} (partition {self.part!r})" if self.part else repr(self.name)

    @property
    def show_command(self) -> str:
        partition = f" --partition={shlex.quote(self.part)}" if self.part else ""
        return f"outbox cursor show {self.name}{partition}"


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
    """A position with all that gives it a meaning."""

    source: str
    schema: str
    position: Any


class MigrationAnalysis(Struct, frozen=True, forbid_unknown_fields=True):
    """What a migration does to a position's fields, named by their paths."""

    migration: str
    compatibility: Compatibility
    lost: dict[str, Any]
    moved: dict[str, str]
    changed: list[str]
    added: list[str]


class ChangeRecord(Struct, frozen=True, forbid_unknown_fields=True):
    """A change of a cursor that is no advance."""

    kind: ChangeKind
    by: str
    reason: str
    before: Checkpoint | None
    after: Checkpoint
    verdict: MigrationAnalysis | None = None
    effects_in_range: dict[str, int] | None = None  # by state, if the cursor moved back


class StoredChange(NamedTuple):
    generation: int
    step: int
    at: int
    act: ChangeRecord


class StoredCursor(NamedTuple):
    """A cursor and the run that owns it, if one does. Times are in µs."""

    id: int
    name: str
    part: str
    source: str
    schema: str
    position: str
    step: int
    generation: int
    run: int | None
    committed_run: int | None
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
    def image(self) -> Checkpoint:
        return Checkpoint(self.source, self.schema, msgspec.json.decode(self.position))

    @property
    def run_state(self) -> RunState | None:
        if self.alive_until is None:
            return None
        return run_state(self.ending, self.alive_until, self.now)

    @property
    def owner_advanced_at(self) -> int | None:
        return self.advanced_at if self.committed_run == self.run else None


def understood(value: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise SchemaError(
            f"A cursor's records hold something that this code does not know ({error}). "
            "Upgrade onceward."
        ) from None


def run_state(ending: str | None, alive_until: int, now: int) -> RunState:
    if ending is not None:
        return understood(ending, RunState)
    return RunState.RUNNING if alive_until >= now else RunState.DIED


def read(address: CursorName) -> Program[StoredCursor | None]:
    rows = yield _READ(**address._asdict())
    return StoredCursor(*rows[0]) if rows else None


def lock(address: CursorName) -> Program[StoredCursor | None]:
    """Waits for an advance that is written but not yet committed, and then reads."""
    yield _BE_IMPATIENT(ms=str(round(LOCK_PATIENCE * 1000)))
    yield _LOCK(**address._asdict())
    return (yield from read(address))


def hand_over(cursor: StoredCursor, run: int | None, stalled_after: int | None) -> Program[None]:
    """Raise a locked cursor's generation, and give it to `run` or to nobody."""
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
    yield _ADD_STEP(id=cursor_id, step=step, position=to_json(position))


def add_act(cursor_id: int, generation: int, step: int, act: ChangeRecord) -> Program[None]:
    yield _ADD_CHANGE(id=cursor_id, generation=generation, step=step, change=to_json(act))


def lineage(cursor_id: int) -> Program[list[StoredChange]]:
    """Oldest first."""
    return [
        StoredChange(generation, step, at, understood(msgspec.json.decode(change), ChangeRecord))
        for generation, step, at, change in (yield _CHANGES(id=cursor_id))
    ]
