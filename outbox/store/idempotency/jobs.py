"""Stores and reads jobs: whether each has finished, its steps, and why it is stuck, if it is."""

from collections.abc import Collection
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

from outbox.db.sql import Program, Sql, micros, read_clock
from outbox.errors import JobErased
from outbox.model.states import State
from outbox.store.delivery.content import job_is_erased
from outbox.store.delivery.reading import claimed
from outbox.store.delivery.tallies import standings_where
from outbox.store.delivery.waits import IS_FOR_WAIT
from outbox.store.idempotency import cancelled_jobs
from outbox.store.idempotency.calls import StepPosition
from outbox.store.idempotency.signals import NEVER
from outbox.store.idempotency.steps import LAST_NUMBER

STALLED_AFTER = 600.0

# A job's start need not wait for the disk: a crash can lose it only if no step was recorded since.
_SAVE = Sql(f"""
    INSERT INTO {{jobs}} AS j (id, name, key, touched_at, stalled_after, finished, subject, run_by)
    VALUES (:id, :name, :key, {{now}}, :stalled_after, :finished, :subject,
        (SELECT seq FROM {{effects}} WHERE id = :run_by))
    ON CONFLICT (id) DO UPDATE SET touched_at = excluded.touched_at, run_by = excluded.run_by,
        stalled_after = excluded.stalled_after, finished = j.finished OR excluded.finished
    RETURNING {LAST_NUMBER}, key = '', {{steps.unsynced_unless: :finished}}
""")
_SHARE_SUBJECT = Sql(f"""UPDATE {{effects}} SET subject = :subject
    WHERE id = :run_by AND key = :key AND subject IS NULL AND NOT {job_is_erased(":job")}""")
_SET_MISMATCH = Sql(
    "UPDATE {places} SET mismatch = :mismatch WHERE job = :job AND number = :number"
)
_NOTE_APPROVAL = Sql(
    "UPDATE {places} SET needs_approval_of = :seq WHERE job = :job AND number = :number"
)
# A step's destination always contains a slash.
_UNSETTLED_STEPS = standings_where("""counted_as NOT IN ('succeeded', 'cancelled')
    AND replace(name, '/', '') <> name AND EXISTS (SELECT 1 FROM {places})""")
# For the row `jw` of `job_waits`: whether a relay will resume its job, and when its signal came.
_IS_PARKED = """EXISTS (
    SELECT 1 FROM {waits} w {probe: {standings} t; t.destination = w.destination AND t.seq = w.seq}
    WHERE w.awaited = jw.step AND t.state = 'pending')"""
_SIGNALLED_AT = f"(SELECT min(sent_at) FROM {{signals}} g WHERE {IS_FOR_WAIT})"
# A failed or abandoned step keeps its job open only if it is the last step. If there is a later
# step, the job's code has handled the failure.
_OPEN_JOBS = Sql(
    f"""WITH open_jobs AS (
        SELECT p.job FROM (
            SELECT seq FROM {_UNSETTLED_STEPS}
            UNION SELECT seq FROM {{held}}
        ) AS unsettled JOIN {{effects}} e ON e.seq = unsettled.seq
        JOIN {{places}} p ON p.effect = e.id
        {{left_probe: {{standings}} s; s.destination = e.destination AND s.seq = e.seq}}
        WHERE p.is_step AND e.key <> '' AND (
            coalesce(s.state, '') NOT IN ('failed', 'abandoned')
            OR p.number = (SELECT max(number) FROM {{places}} WHERE job = p.job)
        )
        UNION SELECT job FROM {{places}} WHERE mismatch IS NOT NULL
        UNION SELECT p.job FROM {{approvals}} a JOIN {{places}} p ON p.needs_approval_of = a.seq
        UNION SELECT id FROM {{jobs}} WHERE NOT finished
    )
    SELECT CAST(open_jobs.job AS text), j.name, j.key, e.destination, e.key, EXISTS (
        SELECT 1 FROM {{job_waits}} jw WHERE jw.job = open_jobs.job AND NOT jw.has_ended
            AND jw.until > {{now}} AND {_IS_PARKED} AND {_SIGNALLED_AT} IS NULL
    )
    FROM open_jobs LEFT JOIN {{jobs}} j ON j.id = open_jobs.job
    LEFT JOIN {{effects}} e ON j.id IS NULL AND e.id = (
        SELECT effect FROM {{places}} p WHERE job = open_jobs.job AND is_step
            AND (SELECT key FROM {{effects}} WHERE id = p.effect) <> '' ORDER BY number LIMIT 1
    )
    WHERE NOT coalesce(j.finished, false)""",
    held="seq bigint",
)
_JOBS = Sql(
    """SELECT CAST(j.id AS text), j.touched_at, j.stalled_after, j.finished
    FROM {ids} {probe: {jobs} j; j.id = ids.id}""",
    ids="id uuid",
)
_STEPS = Sql(
    f"""SELECT CAST(p.job AS text), p.number, e.seq, CAST(e.id AS text), e.destination, e.key,
        s.state, coalesce(s.changed_at, e.created_at), p.mismatch, p.repeatable,
        (SELECT 1 FROM {{approvals}} WHERE seq = p.needs_approval_of),
        (SELECT t.changed_at FROM {{effects}} asked
            {{probe: {{standings}} t; t.destination = asked.destination AND t.seq = asked.seq}}
            WHERE asked.seq = p.needs_approval_of),
        jw.until, jw.signal, jw.has_ended, jw.woken_at,
        CASE WHEN NOT jw.has_ended THEN {_IS_PARKED} END,
        CASE WHEN NOT jw.has_ended THEN {_SIGNALLED_AT} END
    FROM {{ids}} {{probe: {{places}} p; p.job = ids.id}} {{probe: {{effects}} e; e.id = p.effect}}
    {{left_probe: {{standings}} s; s.destination = e.destination AND s.seq = e.seq}}
    {{left_probe: {{job_waits}} jw; jw.step = e.seq}}
    WHERE p.is_step AND e.key <> '' ORDER BY p.job, p.number""",
    ids="id uuid",
)
# An erased job, whose key is empty, stays so that it can't start again.
_PRUNE = Sql("""DELETE FROM {jobs} AS j WHERE finished AND j.key <> '' AND NOT EXISTS (
    SELECT 1 FROM {places} p JOIN {effects} e ON e.id = p.effect WHERE p.job = j.id AND e.key <> ''
) RETURNING 1""")


class Obstacle(StrEnum):
    """A reason why every run of a job stops at the same step.

    These values are stored in `places.mismatch`, which can also hold a step's name. They contain
    spaces, so that they can't be mistaken for a step's name.
    """

    OTHER_ARGUMENTS = "other arguments"
    NO_RESULT = "no result"
    CLOSED = "closed by an operator"


class JobName(NamedTuple):
    """The id, name and key of an unfinished job."""

    id: str
    name: str
    key: str
    is_asleep: bool = False  # a relay will resume it at a time or signal that has not come yet


class StepWait(Struct, frozen=True):
    """The signal and the deadline of a step that `job.sleep` or `job.wait_for` has made."""

    signal: str | None  # None for a sleep
    until: float | None  # None if it has no timeout
    is_waiting: bool  # no signal or deadline has come, and a relay or a blocked run awaits one


class RecordedStep(Struct):
    """One step of a job, as the ledger has it."""

    number: int
    seq: int
    id: str
    destination: str
    key: str
    state: State
    changed_at: float
    mismatch: str | None  # what `set_mismatch` recorded at its step position
    repeatable: bool
    awaits_approval: bool = False  # its own, or that of a call inside it
    wait: StepWait | None = None

    @property
    def is_waiting(self) -> bool:
        return self.awaits_approval or bool(self.wait and self.wait.is_waiting)


class RecordedJob(Struct):
    """A job and its steps, as the ledger has them."""

    name: str
    key: str
    idle_seconds: float  # since a step last changed, or since a sleep or wait came to its end
    steps: list[RecordedStep]  # without those that are pruned
    stalled_after: float = STALLED_AFTER
    finished: bool | None = None  # None if the job used no `with` block, which records this


def save(
    id: str,
    name: str,
    key: str,
    stalled_after: float,
    subject: str | None = None,
    run_by: str | None = None,
    *,
    finished: bool,
) -> Program[int]:
    """Record that a job has started or has finished. A finished job stays so if it runs again.

    `run_by` is the id of the effect for which a relay runs the job. If that effect has the job's
    key and no subject, the effect gets the job's subject, so that one erasure reaches both.

    Returns the number of the job's last recorded step, or 0. Raises JobErased if a relay starts a
    job that has been erased.
    """
    is_relay_starting = run_by is not None and not finished
    if is_relay_starting and subject is not None:
        yield _SHARE_SUBJECT(job=id, run_by=run_by, key=key, subject=subject)
    job = {"id": id, "name": name, "key": key, "subject": subject, "run_by": run_by}
    [(last, is_erased, _)] = yield _SAVE(
        **job, stalled_after=micros(stalled_after), finished=finished
    )
    if is_relay_starting and is_erased:
        raise JobErased(f"The job {name} has been erased, so it makes no further step.")
    return int(last)


def set_mismatch(position: StepPosition, mismatch: str | None) -> Program[None]:
    """Record why a job is stuck at this step position, for operators. None clears the record.

    `mismatch` is an `Obstacle`, or the name of a different step that the job's code now runs here.
    """
    yield _SET_MISMATCH(job=position.job, number=position.number, mismatch=mismatch)


def note_approval(position: StepPosition, seq: int) -> Program[None]:
    """Record that this step can't go on until the call with this seq is approved."""
    yield _NOTE_APPROVAL(job=position.job, number=position.number, seq=seq)


def open_jobs() -> Program[list[JobName]]:
    """Return the jobs that are under way, in order of name and key.

    A job is under way if it is stored as unfinished, has an unsettled step, or is stuck at a step.
    """
    found, cancelled = [], (yield from cancelled_jobs.find())
    for id, name, key, step, step_key, is_asleep in (
        yield _OPEN_JOBS(held=list((yield from claimed(None))))
    ):
        if step:  # a step's destination is "JOB/STEP", and its key "KEY:NUMBER"
            name, key = step.rpartition("/")[0], step_key.rpartition(":")[0]
        if name and id not in cancelled:
            found.append(JobName(id, name, key, bool(is_asleep)))
    return sorted(found, key=lambda job: (job.name, job.key))


def load(names: Collection[JobName]) -> Program[list[RecordedJob]]:
    """Read these jobs with their steps. A job that the ledger does not have is left out."""
    if not names:
        return []
    held, now = (yield from claimed(None)), (yield from read_clock())
    jobs = {job.id: RecordedJob(job.name, job.key, now, []) for job in names}
    for id, touched_at, stalled_after, finished in (yield _JOBS(ids=list(jobs))):
        job = jobs[id]
        job.idle_seconds, job.stalled_after = now - touched_at / 1e6, stalled_after / 1e6
        job.finished = bool(finished)
    for row in (yield _STEPS(ids=list(jobs))):
        job_id, number, seq, id, destination, key, stored, changed, mismatch, repeatable = row[:10]
        state = held[seq].state if seq in held else State(stored or State.PENDING)
        step = RecordedStep(
            number, seq, id, destination, key, state, changed / 1e6, mismatch, bool(repeatable)
        )
        awaits_approval, decided_at, *wait = row[10:]
        step.awaits_approval = bool(awaits_approval) and state is State.PENDING
        active_at = max(changed, decided_at or 0) / 1e6
        if wait[0] is not None:
            step.wait, ended_at = _read_wait(wait, state, now)
            active_at = max(active_at, ended_at)
        job = jobs[job_id]
        job.steps.append(step)
        job.idle_seconds = min(job.idle_seconds, now - active_at)
    return [job for job in jobs.values() if job.steps or job.finished is not None]


def _read_wait(columns: Any, state: State, now: float) -> tuple[StepWait, float]:
    """Build the `StepWait` of a step that sleeps or waits for a signal, from its columns.

    The second value is the time, in seconds, at which the job was woken or became due to wake. It
    is 0 if neither has happened.
    """
    until, signal, has_ended, woken_at, is_parked, signalled_at = columns
    ends_at = min(until, signalled_at or until) / 1e6
    is_watched = state is State.RUNNING or (state is State.PENDING and bool(is_parked))
    is_waiting = is_watched and not has_ended and ends_at > now
    wait = StepWait(signal, None if until == NEVER else until / 1e6, is_waiting)
    return wait, max((woken_at or 0) / 1e6, ends_at if is_parked and ends_at <= now else 0.0)


def prune() -> Program[int]:
    """Delete the finished jobs whose steps are all pruned, and return how many there were."""
    return len((yield _PRUNE()))
