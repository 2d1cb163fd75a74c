"""What a run writes: its start, its advances, its signs of life and its end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from outbox.db.sql import Program, Sql, micros
from outbox.store.cursors import rows
from outbox.store.cursors.rows import LAST_STEP, ChangeRecord, CursorName, RunState, StoredCursor
from outbox.store.delivery.inserts import Origin
from outbox.store.delivery.rows import this_process
from outbox.store.delivery.sites import SITE

_CREATE = Sql("""
    INSERT INTO {cursors} (name, part, source, position_schema, generation)
    VALUES (:name, :part, :source, :schema, 0) ON CONFLICT (name, part) DO NOTHING RETURNING id
""")
# Changes whenever `SITE` may have, and costs far less to read.
_SERVER = """concat(date_part('epoch', pg_postmaster_start_time()),
    pg_relation_filepath('{cursor_steps}'))"""
_ADD_RUN = """INSERT INTO {cursor_runs}
        (run, cursor_id, generation, start_step, started_at, alive_until, holder)
    VALUES (:run, :id, :generation, :step, {now}, {now} + :lease, :holder)"""
_BEGIN_RUN = Sql(
    postgresql=f"{_ADD_RUN} RETURNING {_SERVER}, {SITE}", sqlite=f"{_ADD_RUN} RETURNING '', ''"
)
_STILL_OPEN = "run = :run AND ending IS NULL"
_RENEW = Sql(
    f"UPDATE {{cursor_runs}} SET alive_until = {{now}} + :lease WHERE {_STILL_OPEN} RETURNING run"
)
_END = Sql(f"UPDATE {{cursor_runs}} SET ended_at = {{now}}, ending = :ending WHERE {_STILL_OPEN}")

_TRANSACTION = "CAST(CAST(pg_current_xact_id() AS text) AS bigint)"
_OWNED = "FROM {cursors} c WHERE c.id = :id AND c.run = :run"
_APPEND = f"""INSERT INTO {{cursor_steps}} (cursor_id, step, at, run, position, written_in)
    SELECT c.id, {LAST_STEP} + 1, {{now}}, c.run, CAST(:position AS text)"""
# The lock makes a takeover wait for this transaction, or this statement see the takeover.
_ADVANCE = Sql(
    postgresql=f"""{_APPEND}, {_TRANSACTION} {_OWNED} FOR UPDATE OF c ON CONFLICT DO NOTHING
        RETURNING step, written_in, CAST(CAST(xmin AS text) AS bigint), {_SERVER}""",
    sqlite=f"{_APPEND}, :transaction {_OWNED} RETURNING step, written_in, NULL, ''",
)
_OWNS = Sql(f"SELECT 1 {_OWNED}")
_LAST_OF_RUN = f"(SELECT {LAST_STEP} {_OWNED})"
_WHERE_WE_ARE = Sql(f"SELECT {_TRANSACTION}, {_LAST_OF_RUN}")
_WHEREABOUTS = Sql(postgresql=f"SELECT {_SERVER}, {SITE}", sqlite="SELECT '', ''")
_COMMITTED = Sql("SELECT pg_xact_status(CAST(CAST(:xid AS text) AS xid8)) = 'committed'")
_ADOPT = "UPDATE {effects} SET run = :run, run_step = :run_step WHERE id IN (SELECT id FROM {ids})"
_ADOPT_EFFECTS = Sql(
    postgresql=f"{_ADOPT} AND created_at >= CAST(date_part('epoch', now()) * 1000000 AS bigint)",
    sqlite=_ADOPT,
    ids="id uuid",
)


class RunId(NamedTuple):
    id: int  # of the cursor
    run: int


class ServerIdentity(NamedTuple):
    server: str  # changes when PostgreSQL restarts or fails over, or the tables are others
    site: str  # changes when the database has moved or was restored


@dataclass(slots=True)
class WrittenAdvance:
    """An advance that was written, and what has been learnt of it since."""

    step: int
    transaction: int
    xid: int | None  # PostgreSQL's id of the savepoint or transaction that wrote it
    server: str
    base: int = 0  # the step that its transaction started from
    committed: bool | None = None  # what the application was told, if that could be watched
    missed: bool = False  # the application has since read a position without it


def create(address: CursorName, act: ChangeRecord) -> Program[None]:
    """Does nothing if the cursor exists."""
    image = act.after
    for (id,) in (yield _CREATE(**address._asdict(), source=image.source, schema=image.schema)):
        yield from rows.add_step(id, 0, image.position)
        yield from rows.add_act(id, 0, 0, act)


def begin(
    cursor: StoredCursor, run: int, lease: float, stalled_after: int | None
) -> Program[ServerIdentity]:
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
    """False once the run is over."""
    return bool((yield _RENEW(run=run, lease=micros(lease))))


def end(run: int, state: RunState) -> Program[None]:
    yield _END(run=run, ending=state.value)


def append(run: RunId, position: str, transaction: int) -> Program[WrittenAdvance | None]:
    """None if the run is fenced. `transaction` is for SQLite, which has no id of its own."""
    advance = _ADVANCE(**run._asdict(), position=position, transaction=transaction)
    # With the lock, it also fails if another thread of this run has just taken the step.
    while not (written := (yield advance)):
        if not (yield from owns(run)):
            return None
    step, transaction, xmin, server = written[0]
    xid = None if xmin is None else transaction + (xmin - transaction) % 2**32
    return WrittenAdvance(step, transaction, xid, server)


def owns(run: RunId) -> Program[bool]:
    return bool((yield _OWNS(**run._asdict())))


def look_around(run: RunId) -> Program[tuple[int, int | None]]:
    """On PostgreSQL: this transaction's id, and the last step that it sees unless fenced."""
    [(transaction, step)] = yield _WHERE_WE_ARE(**run._asdict())
    return transaction, step


def whereabouts() -> Program[ServerIdentity]:
    [row] = yield _WHEREABOUTS()
    return ServerIdentity(*row)


def has_committed(xid: int) -> Program[bool]:
    [(committed,)] = yield _COMMITTED(xid=str(xid))
    return bool(committed)


def adopt(ids: Sequence[str], origin: Origin) -> Program[None]:
    """Attribute those of the effects to `origin` that this transaction wrote."""
    yield _ADOPT_EFFECTS(ids=ids, **origin._asdict())
