"""Writes the error for code that expects another position format than its cursor has stored.

The message includes the commands that would fix the mismatch.
"""

from outbox.cursors.lineage import Migrated, in_force, since
from outbox.cursors.positions import brief
from outbox.errors import SchemaMismatch
from outbox.store.cursors.rows import StoredChange, StoredCursor

_LONGEST_POSITION = 200
_MOST_DROPS = 10


def schema_mismatch(
    cursor: StoredCursor, lineage: list[StoredChange], schema: str
) -> SchemaMismatch:
    """Build the error for code that opens `cursor` with `schema`, when another one is stored."""
    if migrations := since(in_force(lineage), schema):
        fix = _ways_back(cursor, migrations)
    elif name := _undone_migration(cursor, lineage, schema):
        fix = f"The migration {name!r} was taken back. Run it again before this code starts."
    else:
        fix = (
            "Run code that reads that schema, or convert the position with a Migration. "
            f"Or convert it by hand. {_by_hand(cursor, schema, 'by-hand', [])}"
        )
    return SchemaMismatch(
        f"The cursor {cursor.address} holds a position of the schema {cursor.schema!r}, not "
        f"{schema!r}. {fix}"
    )


def _ways_back(cursor: StoredCursor, migrations: list[Migrated]) -> str:
    first, address = migrations[0], cursor.address
    names = ", then ".join(repr(each.analysis.migration) for each in migrations)
    # The old form has no place for the fields that the migrations added.
    added: list[str] = []
    for each in migrations:
        added = [each.analysis.moved.get(path, path) for path in added] + each.analysis.added
    reverse = address.command("migrate", using="MODULE:NAME") + " --reverse"
    order = ", for each migration from the last to the first" if migrations[1:] else ""
    restore = address.command(
        "restore",
        schema=first.before.schema,
        expect_generation=cursor.generation,
        reason="rollback",
    )
    replayed = "the job replays what it has read since"
    if cursor.step == first.step:
        replayed = "as the cursor has not moved since, nothing is replayed"
    return (
        f"It was migrated by {names}. Run the newer code, or stop that code and go back in one of "
        "two ways.\n"
        "1. A reverse migration keeps the position. If the Migration has `back`, run this where "
        f"the newer code is installed{order}:\n"
        f"    {reverse}\n"
        f"   Or convert it by hand. {_by_hand(cursor, first.before.schema, 'rollback', added)}\n"
        f"2. A restore returns to {brief(first.before.position, _LONGEST_POSITION)}, the position "
        f"before the migration, and {replayed}:\n"
        f"    {restore}"
    )


def _by_hand(cursor: StoredCursor, schema: str, name: str, drops: list[str]) -> str:
    command = cursor.address.command(
        "migrate",
        migration=name,
        from_schema=cursor.schema,
        to_schema=schema,
        to="POSITION",
        drop=drops[:_MOST_DROPS],
        expect_generation=cursor.generation,
        reason=name,
    )
    position = brief(cursor.checkpoint.position, _LONGEST_POSITION)
    return f"POSITION is {position} in the form of {schema!r}, as JSON:\n    {command}"


def _undone_migration(cursor: StoredCursor, lineage: list[StoredChange], schema: str) -> str | None:
    """Return the name of an earlier migration from the cursor's schema to `schema`, or None.

    Since the cursor has the old schema again, such a migration has been undone.
    """
    for *_, change in reversed(lineage):
        made = change.before and (change.before.schema, change.after.schema)
        if change.verdict and made == (cursor.schema, schema):
            return change.verdict.migration
    return None
