"""Jobs: which are open, which have stalled, and what is left of them after pruning."""

from collections.abc import Iterator
from enum import StrEnum
from shlex import quote

from msgspec import Struct

from outbox.common.durations import describe_duration
from outbox.db.sql import BEGIN_READ, Program, Sql, micros, read_clock
from outbox.model.states import State
from outbox.store.delivery.reading import claimed
from outbox.store.idempotency.calls import StepPosition

STALLED_AFTER = 600.0

_MARK = Sql("""
    INSERT INTO {jobs} AS j (id, name, key, touched_at, stalled_after, finished)
    VALUES (:id, :name, :key, {now}, :stalled_after, :finished)
    ON CONFLICT (id) DO UPDATE SET touched_at = excluded.touched_at,
        stalled_after = excluded.stalled_after, finished = j.finished OR excluded.finished
""")
_DISPUTE = Sql("UPDATE {places} SET mismatch = :mismatch WHERE job = :job AND number = :number")
# The first term picks the partial index of standings, and only a step's destination needs a slash.
_STEPS_OF_SUSPECTS = Sql(
    """WITH suspects AS (
        SELECT p.job FROM (
            SELECT seq FROM {standings} WHERE state <> 'succeeded' AND state <> 'cancelled'
                AND replace(destination, '/', '') <> destination AND EXISTS (SELECT 1 FROM {places})
            UNION SELECT seq FROM {held}
        ) AS unsettled JOIN {effects} e ON e.seq = unsettled.seq
        JOIN {places} p ON p.effect = e.id WHERE p.is_step
        UNION SELECT job FROM {places} WHERE mismatch IS NOT NULL
        UNION SELECT id FROM {jobs} WHERE NOT finished
    )
    SELECT CAST(suspects.job AS text), j.name, j.key, j.touched_at, j.stalled_after,
        e.seq, e.destination, e.key, s.state, coalesce(s.changed_at, e.created_at), p.mismatch
    FROM suspects LEFT JOIN {jobs} j ON j.id = suspects.job
    LEFT JOIN {places} p ON p.job = suspects.job LEFT JOIN {effects} e ON e.id = p.effect
    LEFT JOIN {standings} s ON s.destination = e.destination AND s.seq = e.seq
    WHERE NOT coalesce(j.finished, false) ORDER BY suspects.job, p.number""",
    held="seq bigint",
)
_PRUNE = Sql("""DELETE FROM {jobs} AS j WHERE finished AND NOT EXISTS (
    SELECT 1 FROM {places} p JOIN {effects} e ON e.id = p.effect WHERE p.job = j.id AND e.key <> ''
) RETURNING 1""")


class Obstacle(StrEnum):
    """What stops every run at a step. These are stored, and no step's name can equal one."""

    OTHER_ARGUMENTS = "other arguments"
    NO_RESULT = "no result"
    CLOSED = "closed by an operator"


_OBSTACLES: dict[str, str] = {
    Obstacle.OTHER_ARGUMENTS: "was first run with other arguments. Run it with those",
    Obstacle.NO_RESULT: (
        "was applied, but its result can't be replayed. Give the step `returns=None` or a type "
        "that fits, or catch ResultUnavailable"
    ),
    Obstacle.CLOSED: "was cancelled or abandoned. Do the rest of the work under a new key",
}


class StalledJob(Struct, frozen=True):
    name: str
    key: str
    idle_seconds: float
    why: str

    @property
    def sentence(self) -> str:
        return f"The job {self.name} {self.key!r} has stalled: {self.why}"


class _Step(Struct):
    destination: str
    key: str
    state: State
    changed_at: float
    mismatch: str | None

    @property
    def job(self) -> tuple[str, str]:
        return self.destination.rpartition("/")[0], self.key.rpartition(":")[0]


class _Job(Struct):
    name: str  # empty unless it was opened with `with`
    key: str
    touched_at: float
    stalled_after: float
    steps: list[_Step]


def mark(id: str, name: str, key: str, stalled_after: float, *, finished: bool) -> Program[None]:
    """A finished job stays finished, however often it is run again."""
    yield _MARK(id=id, name=name, key=key, stalled_after=micros(stalled_after), finished=finished)


def dispute(place: StepPosition, mismatch: str | None) -> Program[None]:
    """Note why a run could not get past this place, or with None that one has got there again.

    `mismatch` is the other step that the run wanted here, or else an `Obstacle`.
    """
    yield _DISPUTE(job=place.job, number=place.number, mismatch=mismatch)


def stalled() -> Program[list[StalledJob]]:
    yield BEGIN_READ()
    held, now = (yield from claimed(None)), (yield from read_clock())
    jobs: dict[str, _Job] = {}
    for id, name, key, touched_at, patience, *step in (yield _STEPS_OF_SUSPECTS(held=list(held))):
        limit = STALLED_AFTER if patience is None else patience / 1e6
        job = jobs.setdefault(id, _Job(name or "", key or "", (touched_at or 0) / 1e6, limit, []))
        seq, destination, step_key, stored, changed_at, mismatch = step
        if step_key:  # a pruned step has none
            state = held[seq].state if seq in held else State(stored or State.PENDING)
            job.steps.append(_Step(destination, step_key, state, changed_at / 1e6, mismatch))
    found = []
    for job in jobs.values():
        idle = now - max([job.touched_at, *(step.changed_at for step in job.steps)])
        name, key = job.steps[0].job if job.steps else (job.name, job.key)
        give_up = f"To give it up, run `outbox finish {name} {quote(key)}`."
        if why := next(_reasons(job, idle, give_up), None):
            found.append(StalledJob(name, key, idle, why))
    return sorted(found, key=lambda job: -job.idle_seconds)


def prune() -> Program[int]:
    """Delete the rows of finished jobs whose steps are all pruned. Returns how many."""
    return len((yield _PRUNE()))


def _reasons(job: _Job, idle: float, give_up: str) -> Iterator[str]:
    for step in job.steps:
        show = f"See `outbox show {step.destination} {quote(step.key)}`."
        is_dead_end = step is job.steps[-1] and step.state in (State.ABANDONED, State.CANCELLED)
        # With no `with`, cancelling its last step is how an operator closes a job.
        if is_dead_end and (job.name or step.state is State.ABANDONED):
            yield f"{_cannot_resume(step, Obstacle.CLOSED)} {give_up}"
        if step.mismatch in _OBSTACLES:
            yield f"{_cannot_resume(step, step.mismatch)} {give_up}"
        elif step.mismatch:
            yield (
                f"the code now runs {step.mismatch} where {step.destination} is recorded. "
                f"Run it with the code that began it. {give_up}"
            )
        if step.state is State.UNKNOWN:
            yield f"a step is unknown. {show}"
        if step.state is State.FAILED and step is job.steps[-1]:
            yield f"its last step was rejected. {show} {give_up}"
    states = {step.state for step in job.steps}
    unfinished = job.name or State.PENDING in states
    if unfinished and State.RUNNING not in states and idle > job.stalled_after:
        idle_for = describe_duration(idle)
        yield f"it is unfinished, and nothing has run for {idle_for}. Run it again. {give_up}"


def _cannot_resume(step: _Step, obstacle: str) -> str:
    return f"it can't resume, since its step {step.destination} {_OBSTACLES[obstacle]}."
