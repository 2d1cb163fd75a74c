"""Deletes cursors' old runs and advances, a batch at a time."""

from typing import NamedTuple

from outbox.db.sql import Program, Sql, micros
from outbox.store.cursors.rows import COMMITTED_RUN, LAST_STEP

_BATCH = 1000

_NEXT_RUNS = Sql("SELECT 0, run FROM {cursor_runs} WHERE run > :after ORDER BY run LIMIT :limit")
_PRUNE_RUNS = Sql(f"""
    DELETE FROM {{cursor_runs}} AS r
    WHERE run > :after AND run <= :last AND ended_at < {{now}} - :age
        AND NOT EXISTS (SELECT 1 FROM {{effects}} e WHERE e.run = r.run)
        AND NOT EXISTS (
            SELECT 1 FROM {{cursors}} c
            WHERE c.id = r.cursor_id AND r.run IN (c.run, {COMMITTED_RUN})
        )
    RETURNING run
""")
_AFTER = "(cursor_id, step) > (:id, :after)"
_NEXT_STEPS = Sql(f"""SELECT cursor_id, step FROM {{cursor_steps}} WHERE {_AFTER}
    ORDER BY cursor_id, step LIMIT :limit""")
# An advance is kept while an effect names its step. So is the next advance, which tells a rewind
# how far that effect's transaction moved the cursor. The two NOT EXISTS cover both kinds of step
# that an effect can name: one that its own run wrote, and the one at which its run started.
_PRUNE_STEPS = Sql(f"""
    DELETE FROM {{cursor_steps}} AS s WHERE {_AFTER} AND (cursor_id, step) <= (:last_id, :last)
        AND run IS NOT NULL AND at < {{now}} - :age
        AND step < (SELECT {LAST_STEP} FROM {{cursors}} c WHERE c.id = s.cursor_id)
        AND NOT EXISTS (
            SELECT 1 FROM {{effects}} e WHERE e.run = s.run AND e.run_step IN (s.step - 1, s.step)
        )
        AND NOT EXISTS (
            SELECT 1 FROM {{cursor_runs}} WHERE cursor_id = s.cursor_id AND start_step = s.step
        )
    RETURNING step
""")


class PruneProgress(NamedTuple):
    """How far pruning has got.

    Old runs are deleted before old advances, because an advance is kept for as long as a stored run
    starts from it.
    """

    runs: int = 0  # deleted so far
    advances: int = 0
    at_steps: bool = False  # the runs are done, and advances are being deleted
    after: tuple[int, int] = (0, -1)  # the last row seen: (0, run), or (cursor's id, step)
    done: bool = False


def prune(older_than: float, so_far: PruneProgress, batch: int = _BATCH) -> Program[PruneProgress]:
    """Delete one batch of old runs or advances. Repeat with the result until it is `done`.

    Operator actions and the current position stay, as do the runs and steps that effects name.
    """
    id, after = so_far.after
    look, delete = (_NEXT_STEPS, _PRUNE_STEPS) if so_far.at_steps else (_NEXT_RUNS, _PRUNE_RUNS)
    page = yield look(id=id, after=after, limit=batch)
    if not page:
        return PruneProgress(so_far.runs, so_far.advances, at_steps=True, done=so_far.at_steps)
    last_id, last = page[-1]
    gone = yield delete(id=id, after=after, last_id=last_id, last=last, age=micros(older_than))
    if so_far.at_steps:
        return so_far._replace(advances=so_far.advances + len(gone), after=(last_id, last))
    return so_far._replace(runs=so_far.runs + len(gone), after=(last_id, last))
