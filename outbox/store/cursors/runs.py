"""Writes a cursor run's start, its advances, its lease renewals and its end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from outbox.db.dialects import Capability
from outbox.db.sql import Program, Sql, micros
from outbox.store.cursors import rows
from outbox.store.cursors.rows import LAST_STEP, ChangeRecord, CursorName, RunState, StoredCursor
from outbox.store.delivery.inserts import Origin
from outbox.store.delivery.rows import this_process

_CREATE = Sql("""
    INSERT INTO {cursors} (name, part, source, position_schema, generation)
    VALUES (:name, :part, :source, :schema, 0) ON CONFLICT (name, part) DO NOTHING RETURNING id
""")
_BEGIN_RUN = Sql("""
    INSERT INTO {cursor_runs}
        (run, cursor_id, generation, start_step, started_at, alive_until, holder)
    VALUES (:run, :id, :generation, :step, {now}, {now} + :lease, :holder)
    RETURNING {cursors.server}, {cursors.site}
""")
_STILL_OPEN = "run = :run AND ending IS NULL"
_RENEW = Sql(
    f"UPDATE {{cursor_runs}} SET alive_until = {{now}} + :lease WHERE {_STILL_OPEN} RETURNING run"
)
_END = Sql(f"UPDATE {{cursor_runs}} SET ended_at = {{now}}, ending = :ending WHERE {_STILL_OPEN}")

_OWNED = "FROM {cursors} c WHERE c.id = :id AND c.run = :run"
_ADVANCE = Sql(f"""
    INSERT INTO {{cursor_steps}} (cursor_id, step, at, run, position, written_in)
    SELECT c.id, {LAST_STEP} + 1, {{now}}, c.run, CAST(:position AS text), {{cursors.transaction}}
    {_OWNED} {{cursors.lock_for_advance}}
    RETURNING step, written_in, {{cursors.row_xid}}, {{cursors.server}}
""")
_OWNS = Sql(f"SELECT 1 {_OWNED}")
_TRANSACTION_AND_STEP = Sql(
    f"SELECT {{cursors.transaction}}, (SELECT {LAST_STEP} {_OWNED})", Capability.TRANSACTION_IDS
)
_SERVER_IDENTITY = Sql("SELECT {cursors.server}, {cursors.site}")
_COMMITTED = Sql("{cursors.has_committed}", Capability.TRANSACTION_IDS)
_SET_ORIGIN = Sql(
    """UPDATE {effects} SET run = :run, run_step = :run_step
    WHERE id IN (SELECT id FROM {ids}) AND {cursors.made_in_transaction}""",
    ids="id uuid",
)


class RunId(NamedTuple):
    id: int  # of the cursor
    run: int


class ServerIdentity(NamedTuple):
    """Identifies the database that a run writes to. If it changes, commits may have been lost."""

    server: str  # changes when PostgreSQL restarts or fails over, or the tables are recreated
    site: str  # changes when the database has moved or was restored


@dataclass(slots=True)
class WrittenAdvance:
    """An advance that a run has written, and what is known so far of whether it committed."""

    step: int
    transaction: int
    xid: int | None  # PostgreSQL's id of the savepoint or transaction that wrote it
    server: str
    base: int = 0  # the step that its transaction started from
    committed: bool | None = None  # what the application was told, if that could be watched
    missed: bool = False  # the application has read the position since, and saw this advance gone


def create(address: CursorName, change: ChangeRecord) -> Program[None]:
    """Create the cursor at the position `change.after`, unless the cursor exists."""
    checkpoint = change.after
    for (id,) in (
        yield _CREATE(**address._asdict(), source=checkpoint.source, schema=checkpoint.schema)
    ):
        yield from rows.add_step(id, 0, checkpoint.position)
        yield from rows.add_change(id, 0, 0, change)


def begin(
    cursor: StoredCursor, run: int, lease: float, stalled_after: int | None
) -> Program[ServerIdentity]:
    """Start a run that takes over a locked cursor, with a lease of `lease` seconds.

    `run` is the new run's id. `rows.hand_over` explains `stalled_after`.
    """
    yield from rows.hand_over(cursor, run, stalled_after)
    [row] = yield _BEGIN_RUN(
        run=run,
        id=cursor.id,
        generation=cursor.generation + 1,
        step=cursor.step,
        lease=micros(lease),
        holder=this_process(),
    )
    return ServerIdentity(*row)


def renew(run: int, lease: float) -> Program[bool]:
    """Extend the run's lease. Returns False if the run has ended or was fenced."""
    return bool((yield _RENEW(run=run, lease=micros(lease))))


def end(run: int, state: RunState) -> Program[None]:
    """Record how the run ended, unless it has already ended or been fenced."""
    yield _END(run=run, ending=state.value)


def append(run: RunId, position: str, transaction: int) -> Program[WrittenAdvance | None]:
    """Write an advance, or return None if the run no longer owns the cursor.

    `transaction` is a made-up id for the caller's transaction. It is stored on SQLite, which has no
    transaction ids. PostgreSQL stores its own.
    """
    advance = _ADVANCE(**run._asdict(), position=position, transaction=transaction)
    # The insert also adds nothing if another thread of this run has just taken the step.
    while not (written := (yield advance)):
        if not (yield from owns(run)):
            return None
    step, transaction, xmin, server = written[0]
    # A row has only the low 32 bits of its writer's id.
    xid = None if xmin is None else transaction + (xmin - transaction) % 2**32
    return WrittenAdvance(step, transaction, xid, server)


def owns(run: RunId) -> Program[bool]:
    """Whether the run still owns its cursor, so that it may advance it."""
    return bool((yield _OWNS(**run._asdict())))


def transaction_and_step(run: RunId) -> Program[tuple[int, int | None]]:
    """Return this transaction's id and the cursor's last step, which is None for a fenced run."""
    [(transaction, step)] = yield _TRANSACTION_AND_STEP(**run._asdict())
    return transaction, step


def server_identity() -> Program[ServerIdentity]:
    [row] = yield _SERVER_IDENTITY()
    return ServerIdentity(*row)


def has_committed(xid: int) -> Program[bool]:
    """Whether PostgreSQL has committed the transaction or savepoint with the id `xid`."""
    [(committed,)] = yield _COMMITTED(xid=str(xid))
    return bool(committed)


def adopt(ids: Sequence[str], origin: Origin) -> Program[None]:
    """Set the effects' run and step to `origin`, if the current transaction created them."""
    yield _SET_ORIGIN(ids=ids, **origin._asdict())
