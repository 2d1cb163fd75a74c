"""Stores multi-step jobs: which are unfinished, and what keeps a run from getting past a step."""

from enum import StrEnum

from msgspec import Struct

from outbox.db.sql import BEGIN_READ, Program, Sql, micros, read_clock
from outbox.model.states import State
from outbox.store.delivery.reading import claimed
from outbox.store.delivery.tallies import standings_where
from outbox.store.idempotency.calls import StepPosition
from outbox.store.idempotency.steps import LAST_NUMBER

STALLED_AFTER = 600.0

_MARK = Sql(f"""
    INSERT INTO {{jobs}} AS j (id, name, key, touched_at, stalled_after, finished, subject)
    VALUES (:id, :name, :key, {{now}}, :stalled_after, :finished, :subject)
    ON CONFLICT (id) DO UPDATE SET touched_at = excluded.touched_at,
        stalled_after = excluded.stalled_after, finished = j.finished OR excluded.finished
    RETURNING {LAST_NUMBER}
""")
_DISPUTE = Sql("UPDATE {places} SET mismatch = :mismatch WHERE job = :job AND number = :number")
# A step's destination always contains a slash.
_UNSETTLED_STEPS = standings_where("""counted_as NOT IN ('succeeded', 'cancelled')
    AND replace(name, '/', '') <> name AND EXISTS (SELECT 1 FROM {places})""")
_OPEN_JOBS = Sql(
    f"""WITH open_jobs AS (
        SELECT p.job FROM (
            SELECT seq FROM {_UNSETTLED_STEPS}
            UNION SELECT seq FROM {{held}}
        ) AS unsettled JOIN {{effects}} e ON e.seq = unsettled.seq
        JOIN {{places}} p ON p.effect = e.id WHERE p.is_step
        UNION SELECT job FROM {{places}} WHERE mismatch IS NOT NULL
        UNION SELECT id FROM {{jobs}} WHERE NOT finished
    )
    SELECT CAST(open_jobs.job AS text), j.name, j.key, j.touched_at, j.stalled_after,
        e.seq, e.destination, e.key, s.state, coalesce(s.changed_at, e.created_at), p.mismatch
    FROM open_jobs LEFT JOIN {{jobs}} j ON j.id = open_jobs.job
    LEFT JOIN {{places}} p ON p.job = open_jobs.job LEFT JOIN {{effects}} e ON e.id = p.effect
    LEFT JOIN {{standings}} s ON s.destination = e.destination AND s.seq = e.seq
    WHERE NOT coalesce(j.finished, false) ORDER BY open_jobs.job, p.number""",
    held="seq bigint",
)
# The row of an erased job has no key. It stays, so that the job never stores anything again.
_PRUNE = Sql("""DELETE FROM {jobs} AS j WHERE finished AND key <> '' AND NOT EXISTS (
    SELECT 1 FROM {places} p JOIN {effects} e ON e.id = p.effect WHERE p.job = j.id AND e.key <> ''
) RETURNING 1""")


class Obstacle(StrEnum):
    """A reason why every run of a job stops at the same step.

    These values are stored in a column that can also hold a step's name. They contain spaces, so
    that they can't be mistaken for one.
    """

    OTHER_ARGUMENTS = "other arguments"
    NO_RESULT = "no result"
    CLOSED = "closed by an operator"


class RecordedStep(Struct):
    destination: str
    key: str
    state: State
    mismatch: str | None  # what `dispute` recorded at its step position


class OpenJob(Struct):
    name: str  # empty unless the job was opened in a `with` block
    key: str
    idle_seconds: float
    stalled_after: float
    steps: list[RecordedStep]


def mark(
    id: str,
    name: str,
    key: str,
    stalled_after: float,
    subject: str | None = None,
    *,
    finished: bool,
) -> Program[int]:
    """Record that a job is running or has finished. A finished job stays so if it runs again.

    Returns the number of the job's last recorded step, or 0.
    """
    job = {"id": id, "name": name, "key": key, "subject": subject}
    [(last,)] = yield _MARK(**job, stalled_after=micros(stalled_after), finished=finished)
    return int(last)


def dispute(position: StepPosition, mismatch: str | None) -> Program[None]:
    """Record why a run could not get past this step position. None clears the record.

    `mismatch` is an `Obstacle`, or the name of the other step that the run asked for here.
    """
    yield _DISPUTE(job=position.job, number=position.number, mismatch=mismatch)


def open_jobs() -> Program[list[OpenJob]]:
    """Read the jobs that may need attention, each with all of its steps.

    These are unfinished, or have a step that is unsettled or that a run could not get past.
    """
    yield BEGIN_READ()
    held, now = (yield from claimed(None)), (yield from read_clock())
    jobs: dict[str, OpenJob] = {}
    for id, name, key, touched_at, patience, *step in (yield _OPEN_JOBS(held=list(held))):
        limit = STALLED_AFTER if patience is None else patience / 1e6
        idle = now - (touched_at or 0) / 1e6
        job = jobs.setdefault(id, OpenJob(name or "", key or "", idle, limit, []))
        seq, destination, step_key, stored, changed_at, mismatch = step
        if step_key:  # a pruned step has no key
            state = held[seq].state if seq in held else State(stored or State.PENDING)
            job.steps.append(RecordedStep(destination, step_key, state, mismatch))
            job.idle_seconds = min(job.idle_seconds, now - changed_at / 1e6)
    return list(jobs.values())


def prune() -> Program[int]:
    """Delete the finished jobs whose steps are all pruned, and return how many there were."""
    return len((yield _PRUNE()))
