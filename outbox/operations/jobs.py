"""What operators ask about multi-step jobs, and how they make a repeatable step run again."""

from collections import Counter
from datetime import datetime
from enum import StrEnum
from shlex import quote

from msgspec import Struct
from msgspec.structs import asdict

from outbox.db.sql import BEGIN_READ, Program, begin_report
from outbox.errors import ActionRefused, OutboxError
from outbox.ledger import Ledger
from outbox.model.actors import who, why
from outbox.model.effects import Effect, moment
from outbox.model.keys import Key, key_text
from outbox.model.states import State
from outbox.operations.stalled_jobs import why_stalled
from outbox.store.delivery import reading
from outbox.store.idempotency import cancelled_jobs, jobs, reruns, signals
from outbox.store.idempotency.jobs import JobName, RecordedJob, RecordedStep


class JobNotFound(OutboxError, LookupError):
    """No job has that name and key."""


class JobState(StrEnum):
    """The state of a job as a whole. Lists are sorted in this order, the most urgent first."""

    STALLED = "stalled"  # it will not finish without a person
    RUNNING = "running"
    IDLE = "idle"  # no step is running: it is between two, or waits to be run again
    WAITING = "waiting"
    FINISHED = "finished"


class JobInfo(Struct, frozen=True):
    """A summary of one job, as `outbox job list` shows it."""

    name: str
    key: str
    state: JobState
    step_count: int
    at_step: str | None  # the first step that has not succeeded, or else the last
    waits_for: str | None
    stalled: str | None  # why, and what to do
    idle_seconds: float


class JobList(Struct, frozen=True):
    jobs: list[JobInfo]  # the stalled ones first, and no more than were asked for
    under_way: dict[str, int]  # how many jobs of each name are under way, listed or not


class StepInfo(Struct, frozen=True):
    number: int
    name: str
    id: str
    destination: str
    key: str
    state: State
    repeatable: bool  # so it can be reset
    changed_at: datetime
    attempts: int
    error: str | None
    waits_for: str | None
    signal: str | None
    until: datetime | None


class UnreadSignal(Struct, frozen=True):
    name: str
    sent_at: datetime


class JobStory(JobInfo, frozen=True):
    """A job with its steps and unread signals, as `outbox job show` shows it."""

    steps: list[StepInfo]
    unread_signals: list[UnreadSignal]


class Jobs:
    """Lists and shows multi-step jobs, and resets their steps. It is `Operations.jobs`."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def list(self, name: str | None = None, *, limit: int = 1000) -> JobList:
        """Return up to `limit` of the jobs that are under way. With `name`, only jobs so named."""
        return self._ledger.run(_list(name, limit))

    def show(self, name: str, key: Key) -> JobStory:
        """Return a job, finished or not, with its steps and the signals that it has not read."""
        return self._ledger.run(_story(self._name(name, key)))

    def reset(
        self,
        name: str,
        key: Key,
        number: int,
        *,
        reason: str,
        by: str | None = None,
        force: bool = False,
    ) -> None:
        """Delete the saved result of a job's repeatable step, so that the next run repeats it.

        `number` is the step's number in the job. A step that sleeps or waits starts over. Without
        `force`, the reset is refused if a later step that is not repeatable may have acted on the
        result.
        """
        actor, reason, named = who(by), why(reason), self._name(name, key)
        step, effect = self._ledger.run(_step_to_reset(named, number, force))
        if not self._ledger.run(_reset(step, effect, actor, reason)):
            raise ActionRefused(f"Step {number} has changed meanwhile. Look at the job again.")

    def _name(self, name: str, key: Key) -> JobName:
        return JobName(self._ledger.effect_id(name, key), name, key_text(key))


def _list(name: str | None, limit: int) -> Program[JobList]:
    yield from begin_report()
    every = yield from jobs.open_jobs()
    chosen = [job for job in every if name in (None, job.name)]
    # There can be very many that sleep, and none of them has stalled, so few of those are read.
    wanted = [job for job in chosen if not job.is_asleep]
    wanted += [job for job in chosen if job.is_asleep][:limit]
    found = [_info(job) for job in (yield from jobs.load(wanted))]
    found.sort(key=lambda job: [*JobState].index(job.state))
    return JobList(found[:limit], dict(Counter(job.name for job in every)))


def _story(named: JobName) -> Program[JobStory]:
    yield from begin_report()
    unread = [UnreadSignal(name, moment(at)) for name, at in (yield from signals.unread(named.id))]
    found = yield from jobs.load([named])
    if not found:
        kept = f" Signals that are kept for it: {len(unread):,}." if unread else ""
        raise JobNotFound(
            f"The job {named.name} {named.key!r} has not started, or is pruned or erased.{kept} "
            "`outbox job list` has those that are under way."
        )
    [job] = found
    if named.id in (yield from cancelled_jobs.find()):
        job.finished = True
    summaries = yield from reading.summaries(None, [step.seq for step in job.steps])
    steps = [_step_info(*pair) for pair in zip(job.steps, summaries, strict=True)]
    return JobStory(**asdict(_info(job)), steps=steps, unread_signals=unread)


def _info(job: RecordedJob) -> JobInfo:
    unsettled = [step for step in job.steps if step.state is not State.SUCCEEDED]
    open_steps = [step for step in unsettled if step.state in (State.PENDING, State.RUNNING)]
    waits = [text for step in open_steps if (text := _waits_for(step))]
    stalled = None if job.finished else why_stalled(job)
    if stalled:
        state = JobState.STALLED
    elif job.finished or (job.finished is None and not open_steps):
        state = JobState.FINISHED
    elif any(step.state is State.RUNNING and not _waits_for(step) for step in open_steps):
        state = JobState.RUNNING
    else:
        state = JobState.WAITING if waits else JobState.IDLE
    at_step = next(map(_name_of, [*open_steps, *reversed(unsettled), *reversed(job.steps)]), None)
    waits_for = "; ".join(waits) or None
    idle = max(0.0, job.idle_seconds)
    return JobInfo(job.name, job.key, state, len(job.steps), at_step, waits_for, stalled, idle)


def _step_info(step: RecordedStep, summary: reading.Summary) -> StepInfo:
    wait = step.wait
    return StepInfo(
        *(step.number, _name_of(step), step.id, step.destination, step.key, step.state),
        repeatable=_can_repeat(step),
        changed_at=moment(step.changed_at),
        attempts=summary.attempts,
        error=summary.error,
        waits_for=_waits_for(step),
        signal=wait.signal if wait else None,
        until=moment(wait.until) if wait and wait.until else None,
    )


def _name_of(step: RecordedStep) -> str:
    return step.destination.rpartition("/")[2]


def _can_repeat(step: RecordedStep) -> bool:
    return step.repeatable or step.wait is not None


def _waits_for(step: RecordedStep) -> str | None:
    if step.awaits_approval:
        return "an approval"
    if not (step.wait and step.wait.is_waiting):
        return None
    time = step.wait.until and f"{moment(step.wait.until):%Y-%m-%d %H:%M:%S} UTC"
    if step.wait.signal is None:
        return f"the end of a sleep, at {time}"
    return f"the signal {step.wait.signal}" + (f", until {time}" if time else "")


def _step_to_reset(
    named: JobName, number: int, force: bool
) -> Program[tuple[RecordedStep, Effect]]:
    """Return the step and its effect, or raise ActionRefused if it may not be reset."""
    yield BEGIN_READ()
    job = next(iter((yield from jobs.load([named]))), None)
    step = job and next((step for step in job.steps if step.number == number), None)
    if not (job and step):
        raise ActionRefused(
            f"The job {named.name} {named.key!r} has no step {number}. "
            f"See `outbox job show {named.name} {quote(named.key)}`."
        )
    if problem := _why_not_reset(job, step, force):
        raise ActionRefused(f"Step {number}, {_name_of(step)}, was not reset: {problem}")
    [effect] = yield from reading.load_effects(step.destination, [step.seq])
    return step, effect


def _why_not_reset(job: RecordedJob, step: RecordedStep, force: bool) -> str | None:
    if not _can_repeat(step):
        return "it did not run with repeatable=True, so running it again could act twice."
    if step.state is not State.SUCCEEDED:
        return f"it is {step.state}, and has no result. `outbox retry` repeats a failed step."
    if job.finished:
        return "its job has finished. Run the job under a new key."
    if any(other.state is State.RUNNING for other in job.steps):
        return "its job is running, and would go on with the old result. Wait, or stop the job."
    acted = [s for s in job.steps if s.number > step.number and not _can_repeat(s)]
    if acted and not force:
        return (
            f"step {acted[0].number}, {_name_of(acted[0])}, may have used its result and is not "
            "repeatable. If the new result changes that step's arguments, the job stops there "
            "with PayloadMismatch. Use --force if it will not."
        )
    return None


def _reset(step: RecordedStep, effect: Effect, actor: str, reason: str) -> Program[bool]:
    is_reopened = yield from reruns.reopen(effect, reason, actor)
    if is_reopened:
        yield from signals.forget_wait(step.seq)
    return is_reopened
