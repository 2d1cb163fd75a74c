"""The intake floor: a seq below which a destination's intake has no row, and can never get one.

While an old transaction is open, PostgreSQL keeps deleted queue rows in the index. Claims start at
the floor to skip them. A seq that is missing now may still commit late, so the floor rises in two
rounds. The first notes the next seq, and the transactions that are writing effects: only those can
still commit a lower seq. A later round finds that they have all ended, and raises the floor to the
noted seq, or to the intake's first seq if that is lower.
"""

from collections.abc import Collection

from outbox.db.dialects import Capability
from outbox.db.sql import BEGIN, Layout, Program, Sql
from outbox.store.delivery.queue import INTAKE


def of(destination: str) -> str:
    """Return SQL for a destination's intake floor. `destination` is SQL for its name."""
    return f"coalesce((SELECT floor FROM {{intake_floors}} WHERE destination = {destination}), 0)"


# An INSERT takes this lock before it draws a seq, and keeps it until its commit is visible.
_WRITERS = """writing AS MATERIALIZED (
    SELECT virtualtransaction AS name, pid IS NULL AS is_prepared FROM pg_locks
    WHERE relation = CAST('{effects}' AS regclass) AND mode = 'RowExclusiveLock'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))"""
_NEXT_SEQ = "(SELECT coalesce(max(seq), 0) + 1 FROM {effects})"
# PREPARE can rename a transaction, so any prepared writer may be one that was noted.
_PROVEN = Sql(
    f"""WITH {_WRITERS} SELECT served.name, coalesce(f.next_floor, 0)
    FROM {{served}} LEFT JOIN {{intake_floors}} f ON f.destination = served.name
    WHERE EXISTS (SELECT 1 FROM {{turns}} WHERE destination = served.name)
        AND coalesce(f.floor, 0) <> {_NEXT_SEQ} AND NOT EXISTS (
            SELECT 1 FROM writing w
            WHERE is_prepared OR w.name = ANY (string_to_array(writers, ' '))
        )""",
    Capability.CONCURRENT_WRITERS,
    served="name text",
)
# This is a statement of its own, so that its snapshot has the rows of the writers that have ended.
_RAISE = Sql(
    f"""WITH {_WRITERS} INSERT INTO {{intake_floors}} (destination, floor, next_floor, writers)
    SELECT proven.name, least(proven.seq, {_NEXT_SEQ}, (
        SELECT q.seq - earlier FROM {{backlog}} q WHERE destination = proven.name AND ordered = true
            AND due_at = {INTAKE} AND q.seq >= {of("proven.name")} ORDER BY q.seq LIMIT 1
    )), {_NEXT_SEQ}, (SELECT coalesce(string_agg(name, ' '), '') FROM writing)
    FROM {{proven}} ORDER BY proven.name
    ON CONFLICT (destination) DO UPDATE
    SET floor = excluded.floor, next_floor = excluded.next_floor, writers = excluded.writers
    RETURNING 1""",
    Capability.CONCURRENT_WRITERS,
    proven="name text, seq bigint",
)
_READ = Sql(f"SELECT {of(':destination')}")
# For a database that has moved, whose sequence may have been set back.
FORGET_ALL = Sql("DELETE FROM {intake_floors}")


def read(destination: str) -> Program[int]:
    [(floor,)] = yield _READ(destination=destination)
    return int(floor)


def raise_all(layout: Layout, destinations: Collection[str]) -> Program[None]:
    """Raise the intake floor of each destination whose noted transactions have all ended.

    For each of those, this also notes the next seq and the transactions that are writing effects
    now, for a later call.

    A database with a single writer keeps no deleted rows, so it needs no floor.
    """
    if layout.supports(Capability.CONCURRENT_WRITERS):
        yield BEGIN()  # so that a pooler can't run the two statements on different servers
        if proven := (yield _PROVEN(served=list(destinations))):
            yield _RAISE(proven=proven)
