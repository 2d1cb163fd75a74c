"""Reads a cursor's history of changes to tell which migrations its position has gone through."""

from typing import NamedTuple

from outbox.store.cursors.rows import ChangeKind, Checkpoint, MigrationAnalysis, StoredChange


class Migrated(NamedTuple):
    """One migration in a cursor's history.

    `before` has the old schema and position, which `outbox cursor restore` puts back.
    """

    step: int
    before: Checkpoint
    after: Checkpoint
    analysis: MigrationAnalysis


def restorable(lineage: list[StoredChange]) -> list[Migrated]:
    """Return the cursor's migrations that `outbox cursor restore` could undo, oldest first.

    `lineage` is the cursor's history of changes. Migrations that are already undone, or were made
    before the source changed, are left out.
    """
    found: list[Migrated] = []
    for _, step, _, change in lineage:
        if change.before and change.verdict:
            found.append(Migrated(step, change.before, change.after, change.verdict))
        elif change.kind is ChangeKind.RESTORE:
            del found[_last_to_leave(found, change.after.schema) :]
        elif change.kind is ChangeKind.SOURCE_CHANGE:
            found.clear()
    return found


def in_force(lineage: list[StoredChange]) -> list[Migrated]:
    """Return the chain of migrations that leads to the current schema, oldest first.

    A migration back to an earlier schema cancels those that led away from that schema.
    """
    chain: list[Migrated] = []
    for migrated in restorable(lineage):
        if cancelled := since(chain, migrated.after.schema):
            del chain[-len(cancelled) :]
        else:
            chain.append(migrated)
    return chain


def since(migrations: list[Migrated], schema: str) -> list[Migrated]:
    """Return the end of `migrations`, starting with the last one that converted from `schema`.

    The result is empty if none of them did.
    """
    return migrations[_last_to_leave(migrations, schema) :]


def withdrawn_steps(lineage: list[StoredChange]) -> list[range]:
    """Return the ranges of step numbers that `outbox cursor restore` has undone.

    A restore is left out if its steps made no effects, or if the source has changed since.
    """
    ranges: list[range] = []
    for index, (_, step, _, change) in enumerate(lineage):
        if change.kind is ChangeKind.SOURCE_CHANGE:
            ranges.clear()
        elif change.kind is ChangeKind.RESTORE and change.effects_in_range:
            first = since(restorable(lineage[:index]), change.after.schema)[0].step - 1
            ranges = [*(each for each in ranges if each.start < first), range(first, step)]
    return ranges


def last_step_of(lineage: list[StoredChange], *kinds: ChangeKind) -> int:
    """Return the step number of the cursor's latest change of one of these kinds, or 0."""
    return max((stored.step for stored in lineage if stored.change.kind in kinds), default=0)


def _last_to_leave(migrations: list[Migrated], schema: str) -> int:
    leaving = (index for index, each in enumerate(migrations) if each.before.schema == schema)
    return max(leaving, default=len(migrations))
