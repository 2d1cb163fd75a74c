"""Ends the jobs whose effect an operator has cancelled or abandoned, since no relay resumes them.

Queries treat such a job as finished at once. A relay later stores it as finished, so that the job
can be pruned.
"""

from collections.abc import Collection
from itertools import groupby

from outbox.db.sql import COMMIT, Program, Sql
from outbox.model import rules
from outbox.model.states import State
from outbox.store.delivery.changes import begin_change
from outbox.store.delivery.rows import this_process

_JOBS_AT_ONCE = 1000
_CLOSED_BY_OPERATOR = "t.state IN ('cancelled', 'abandoned')"
_STATUS_OF = "{{probe: {{standings}} t; t.destination = {0}.destination AND t.seq = {0}.seq}}"
# A job with no `with` block has no row in `jobs`, and is found by the step that its effect awaits.
# A job stays open if another effect also runs it, and still waits for one of its steps.
_FIND = Sql(f"""WITH dead_waits AS (
        SELECT w.awaited FROM {{waits}} w {_STATUS_OF.format("w")} WHERE {_CLOSED_BY_OPERATOR}
    ), cancelled AS (
        SELECT j.id AS job FROM {{jobs}} j {{probe: {{effects}} e; e.seq = j.run_by}}
        {_STATUS_OF.format("e")} WHERE NOT j.finished AND {_CLOSED_BY_OPERATOR}
        UNION SELECT job FROM (
            SELECT p.job FROM dead_waits {{probe: {{effects}} e; e.seq = dead_waits.awaited}}
                {{probe: {{places}} p; p.effect = e.id}} WHERE p.is_step
            UNION SELECT p.job
                FROM dead_waits {{probe: {{places}} p; p.needs_approval_of = dead_waits.awaited}}
        ) AS waited WHERE (SELECT 1 FROM {{jobs}} WHERE id = waited.job) IS NULL
    )
    SELECT CAST(job AS text) FROM cancelled WHERE (
        SELECT 1 FROM {{places}} p {{probe: {{effects}} e; e.id = p.effect}}
        {{probe: {{waits}} w; w.awaited = coalesce(p.needs_approval_of, e.seq)}}
        {_STATUS_OF.format("w")} WHERE p.job = cancelled.job AND t.state = 'pending' LIMIT 1
    ) IS NULL""")
_WAITING_STEPS = Sql(
    """SELECT e.destination, e.seq
    FROM {ids} {probe: {places} p; p.job = ids.id} {probe: {effects} e; e.id = p.effect}
    WHERE p.needs_approval_of IS NOT NULL
        OR (SELECT 1 FROM {job_waits} WHERE step = e.seq AND NOT has_ended) IS NOT NULL
    ORDER BY 1""",
    ids="id uuid",
)
_FINISH = Sql("UPDATE {jobs} SET finished = true WHERE id IN (SELECT id FROM {ids})", ids="id uuid")


def find() -> Program[set[str]]:
    """Return the ids of the unfinished jobs whose effect an operator has cancelled or abandoned."""
    return {id for (id,) in (yield _FIND())}


def end_some() -> Program[None]:
    """Finish up to 1,000 jobs whose effect is cancelled or abandoned, and cancel their waits."""
    if ids := sorted((yield from find()))[:_JOBS_AT_ONCE]:
        yield from cancel_waiting_steps(ids)
        yield _FINISH(ids=ids)


def cancel_waiting_steps(ids: Collection[str]) -> Program[None]:
    """Cancel the steps at which these jobs sleep, or wait for a signal or an approval."""
    for destination, rows in groupby((yield _WAITING_STEPS(ids=list(ids))), lambda row: row[0]):
        change = yield from begin_change(destination, [seq for _, seq in rows])
        for entry in change.entries.values():
            if entry.shown_state is State.PENDING and not entry.status.doubts:
                status = rules.after_cancel(entry.status, change.context(entry, None))
                change.apply(entry, status, "cancelled", this_process(), "its job was given up")
        yield from change.save()
        yield COMMIT()
