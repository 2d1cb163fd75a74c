"""Decides which multi-step jobs have stalled, and says why and what to do about each."""

from collections.abc import Iterator
from shlex import quote

from msgspec import Struct

from outbox.common.durations import describe_duration
from outbox.db.sql import Program, begin_report
from outbox.model.states import State
from outbox.store.idempotency.jobs import Obstacle, RecordedJob, RecordedStep, load, open_jobs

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


def find_stalled() -> Program[list[StalledJob]]:
    """Return the jobs that will not finish without a person, the longest idle first."""
    yield from begin_report()
    awake = [job for job in (yield from open_jobs()) if not job.is_asleep]
    found = [
        StalledJob(job.name, job.key, job.idle_seconds, why)
        for job in (yield from load(awake))
        if (why := why_stalled(job))
    ]
    return sorted(found, key=lambda job: -job.idle_seconds)


def why_stalled(job: RecordedJob) -> str | None:
    """Return why an unfinished job can't go on without a person and what to do, or else None."""
    return next(_reasons(job), None)


def _reasons(job: RecordedJob) -> Iterator[str]:
    give_up = f"To give it up, run `outbox finish {job.name} {quote(job.key)}`."
    has_with_block = job.finished is not None
    for step in job.steps:
        show = f"See `outbox show {step.destination} {quote(step.key)}`."
        is_dead_end = step is job.steps[-1] and step.state in (State.ABANDONED, State.CANCELLED)
        # An operator closes a job that has no `with` block by cancelling its last step.
        if is_dead_end and (has_with_block or step.state is State.ABANDONED):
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
    unfinished = has_with_block or State.PENDING in states
    is_active = State.RUNNING in states or any(step.is_waiting for step in job.steps)
    if unfinished and not is_active and job.idle_seconds > job.stalled_after:
        idle_for = describe_duration(job.idle_seconds)
        yield f"it is unfinished, and nothing has run for {idle_for}. Run it again. {give_up}"


def _cannot_resume(step: RecordedStep, obstacle: str) -> str:
    return f"it can't resume, since its step {step.destination} {_OBSTACLES[obstacle]}."
