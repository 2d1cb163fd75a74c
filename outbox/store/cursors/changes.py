"""Writes an operator's action on one cursor, and fences every cursor's run after a restore."""

from outbox.db.sql import Program, Sql
from outbox.errors import ActionRefused
from outbox.store.cursors import history, rows
from outbox.store.cursors.rows import ChangeKind, ChangeRecord, StoredCursor
from outbox.store.delivery.rows import to_json

_SET_IDENTITY = Sql(
    "UPDATE {cursors} SET source = :source, position_schema = :schema WHERE id = :id"
)


def apply(cursor: StoredCursor, change: ChangeRecord) -> Program[None]:
    """Write an operator's `change` to a locked cursor, and fence the run that has it open.

    The cursor is then read back, and ActionRefused is raised if it differs from what was written.
    """
    after, step = change.after, cursor.step
    yield from rows.hand_over(cursor, None, cursor.stalled_after)
    if change.kind is not ChangeKind.FENCE:
        step += 1
        yield _SET_IDENTITY(id=cursor.id, source=after.source, schema=after.schema)
        yield from rows.add_step(cursor.id, step, after.position)
    yield from rows.add_change(cursor.id, cursor.generation + 1, step, change)
    written = yield from rows.read(cursor.address)
    if written is None or to_json(written.checkpoint) != to_json(after):
        raise ActionRefused(
            f"The cursor {cursor.address} did not read back as it was written, so nothing was "
            "changed. Look for a trigger or a rule on the outbox's tables."
        )


def fence_all(by: str, reason: str) -> Program[int]:
    """Fence the runs of all cursors, inside the caller's transaction. Returns how many."""
    cursors = yield from history.cursors()
    for listed in cursors:
        if cursor := (yield from rows.lock(listed.address)):
            kept = cursor.checkpoint
            yield from apply(cursor, ChangeRecord(ChangeKind.FENCE, by, reason, kept, kept))
    return len(cursors)
