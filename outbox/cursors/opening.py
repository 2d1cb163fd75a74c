"""Opens a cursor: checks the options of `box.cursor`, then takes it over for a new run."""

import time
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, get_args

from outbox.common.durations import DurationLike, describe_duration
from outbox.config.parsing import Lease, refuse_unknown, seconds, suggest
from outbox.cursors import positions
from outbox.cursors.mismatch import schema_mismatch
from outbox.cursors.progress import RunProgress
from outbox.db.dialects import Capability
from outbox.db.sql import BEGIN, Program, T, micros
from outbox.errors import (
    CursorBusy,
    DatabaseUnavailable,
    SettingsError,
    SourceChanged,
    StaleRun,
    UnsettledEffects,
)
from outbox.ledger import Ledger
from outbox.model.states import State
from outbox.store.cursors import effects, rows, runs
from outbox.store.cursors.effects import RunEffect
from outbox.store.cursors.rows import (
    NEVER,
    ChangeKind,
    ChangeRecord,
    Checkpoint,
    CursorName,
    RunState,
    StoredCursor,
)
from outbox.store.delivery import content
from outbox.store.delivery.rows import this_process

OnOverlap = Literal["take_over", "decline"]
OnUnsettled = Literal["report", "refuse", "reconcile"]


class CursorOptions(TypedDict, total=False):
    on_overlap: OnOverlap
    on_unsettled: OnUnsettled
    lease: DurationLike  # how long a silent run counts as alive
    stalled_after: DurationLike | None  # or "never"
    position_type: Any


@dataclass(frozen=True)
class RunPolicy:
    """The options of `box.cursor`, checked and parsed."""

    declines: bool
    refuses: bool
    reconciles: bool
    lease: float
    stalled_after: int | None
    position_type: Any

    @classmethod
    def of(cls, options: CursorOptions) -> "RunPolicy":
        refuse_unknown(options, CursorOptions.__annotations__, "A cursor")
        patience = options.get("stalled_after")
        if patience is not None:
            patience = NEVER if patience == "never" else micros(seconds(patience, "stalled_after"))
        return cls(
            _choice(options, "on_overlap", OnOverlap) == "decline",
            _choice(options, "on_unsettled", OnUnsettled) == "refuse",
            options.get("on_unsettled") == "reconcile",
            seconds(options.get("lease", "30s"), "lease", Lease),
            patience,
            options.get("position_type"),
        )


def _choice(options: CursorOptions, name: str, kind: object) -> object:
    choices = get_args(kind)
    value = options.get(name, choices[0])
    if value not in choices:
        raise SettingsError(f"{name} can't be {value!r:.40}. {suggest(value, choices)}")
    return value


def run_locking(ledger: Ledger, address: CursorName, program: Program[T]) -> T:
    """Run `program`, which locks the row of the cursor `address`, and return its result.

    Raises CursorBusy if another transaction holds that lock for too long.
    """
    began = time.monotonic()
    try:
        return ledger.run(program)
    except DatabaseUnavailable:
        locks_rows = ledger.layout.supports(Capability.CONCURRENT_WRITERS)
        timed_out = locks_rows and time.monotonic() - began >= rows.LOCK_PATIENCE
        if not timed_out or (cursor := ledger.run(rows.read(address))) is None:
            raise
    raise CursorBusy(
        f"A transaction has held the cursor {address} for {describe_duration(rows.LOCK_PATIENCE)} "
        f"and may yet commit an advance. Nothing changed. End it, or the run on {cursor.holder}. "
        "PostgreSQL's idle_in_transaction_session_timeout does that for a frozen process."
    )


def open_run(
    address: CursorName, start: Checkpoint, run: int, policy: RunPolicy
) -> Program[tuple[StoredCursor, list[RunEffect], RunProgress]]:
    """Take the cursor over for a new run with the id `run`. A refusal changes nothing.

    A cursor that does not exist is created at `start`. One that exists must have the source and
    schema of `start`.

    Returns the cursor as it was before, the unknown and failed effects of its earlier runs, and the
    object that will track the new run's advances.
    """
    if policy.declines and (unlocked := (yield from rows.read(address))):
        _decline_if_alive(unlocked)  # without waiting for the live run's transaction
    yield BEGIN()
    while (cursor := (yield from rows.lock(address))) is None:
        if (yield from content.is_removed_step(*address)):
            raise StaleRun(f"The step {address.name} has been erased, so it gets no cursor.")
        yield from runs.create(
            address, ChangeRecord(ChangeKind.CREATED, this_process(), "", None, start)
        )
    yield from _check_identity(cursor, start)
    positions.decode(cursor.position, policy.position_type)
    if policy.declines:
        _decline_if_alive(cursor)
    unsettled = yield from effects.unsettled(cursor.id)
    if unsettled and policy.refuses:
        raise UnsettledEffects(describe_unsettled(address, unsettled))
    server = yield from runs.begin(cursor, run, policy.lease, policy.stalled_after)
    return cursor, unsettled, RunProgress(runs.RunId(cursor.id, run), cursor.step, server)


def describe_unsettled(address: CursorName, unsettled: list[RunEffect]) -> str:
    unknown, first = sum(made.state is State.UNKNOWN for made in unsettled), unsettled[0]
    return (
        f"Earlier runs of the cursor {address} left {unknown:,} unknown and "
        f"{len(unsettled) - unknown:,} failed effects, the first being {first.destination} "
        f"{first.key!r}. `{address.show_command}` lists them. Settle them with "
        "`outbox reconcile`, `resolve`, `retry` or `cancel`."
    )


def _check_identity(cursor: StoredCursor, expected: Checkpoint) -> Program[None]:
    if (source := positions.without_password(cursor.source)) != expected.source:
        raise SourceChanged(
            f"The cursor {cursor.address} holds a position in the source {source!r}, which "
            f"means nothing in {expected.source!r}. If the source was replaced on purpose, say "
            "where to start in the new one with `outbox cursor change-source`."
        )
    lineage = yield from rows.lineage(cursor.id)  # also refuses what newer code wrote
    if cursor.schema != expected.schema:
        raise schema_mismatch(cursor, lineage, expected.schema)


def _decline_if_alive(cursor: StoredCursor) -> None:
    if cursor.run_state is RunState.RUNNING and cursor.alive_until is not None:
        left = describe_duration((cursor.alive_until - cursor.now) / 1e6)
        raise CursorBusy(
            f"The run {cursor.run} on {cursor.holder} holds the cursor {cursor.address}. Try again "
            f"when it has ended; if it has died, its lease lapses in {left}."
        )
