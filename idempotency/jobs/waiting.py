"""Implements `job.sleep` and `job.wait_for`, each of which is a step of the job.

Such a step is harmless to run again. It stores its deadline on its first run, and succeeds once the
wait is over. Until then it suspends a job that a relay runs, and blocks any other job.
"""

from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec

from idempotency.calls.attempts import current_effect, note_error
from idempotency.calls.flows import Blocking, Flow, Sleep, run_or_await
from idempotency.calls.requests import CallRequest
from outbox.common import stopping
from outbox.errors import (
    AwaitingApproval,
    DatabaseUnavailable,
    JobErased,
    SettingsError,
    WaitTimedOut,
)
from outbox.ledger import Ledger
from outbox.model.states import State
from outbox.store.idempotency import jobs, signals

T = TypeVar("T")
# These replace the job's defaults, which are meant for the application's own calls.
STEP_OPTIONS: dict[str, Any] = {
    "repeatable": False,  # so that it is claimed, and has a seq, before it runs
    "dedupes_for": "forever",
    "returns": str | None,
    "lookup": None,
    "settle": None,
    "retry": None,
    "not_applied": (JobErased,),
    "rejected": (),
    "approval": False,
}
_FIRST_POLL, _LONGEST_POLL = 0.02, 0.5


def noting_approval(request: CallRequest, step: Flow[T]) -> Flow[T]:
    """Run a step's flow. If it stops for an approval, record that its job waits for one."""
    try:
        return (yield from step)
    except AwaitingApproval as error:
        assert request.step is not None
        note = jobs.note_approval(request.step.position(request.ledger), error.effect.seq)
        yield Blocking(partial(request.ledger.run, note))
        raise


class JobWait(NamedTuple):
    """One call of `job.sleep` or `job.wait_for`, in the job with this name and key.

    `signal` is the name of the signal to wait for, or None for a sleep. `seconds` is the length of
    the sleep, or the wait's timeout.
    """

    ledger: Ledger
    job: str
    key: str
    signal: str | None
    seconds: float

    def refuse_if_unsafe(self) -> None:
        """Raise SettingsError if a relay runs the job, and could not safely run it again."""
        run = stopping.current_run()
        if run is None or not run.is_relayed:
            return
        problem = run.cannot_wait
        if stopping.in_unrepeatable_call.get():
            problem = "it runs inside a call or step that is not repeatable. Wait outside that"
        if problem:
            raise SettingsError(f"The job {self.job} can't sleep or wait, because {problem}.")

    def run(self, *, awaited: bool) -> Any:
        """The step's function: wait, and return the signal's JSON, or None if the time is up."""
        return run_or_await(self._wait(), awaited=awaited)

    def value_of(self, result: str | None) -> Any:
        """Turn the step's saved result into the return value of `sleep` or `wait_for`.

        Raises WaitTimedOut if `wait_for` got no signal.
        """
        if result is not None:
            return msgspec.json.decode(result)
        if self.signal is None:
            return None
        error = WaitTimedOut(
            f"The job {self.job} {self.key!r} got no signal {self.signal!r} before its timeout. "
            "Catch WaitTimedOut to go on without it, or use `outbox job reset` to wait again."
        )
        note_error(error)  # a wrapped call around the job must not take it for its own rejection
        raise error

    async def value_when_done(self, step: Coroutine[Any, Any, str | None]) -> Any:
        return self.value_of(await step)

    def _wait(self) -> Flow[str | None]:
        step, run, poll = current_effect().seq, stopping.current_run(), _FIRST_POLL
        status = yield Blocking(partial(self._begin, step))
        while status.seconds_left:
            if run and run.is_relayed:
                why = f"The job {self.job} waits, and a relay will resume it."
                raise run.suspend(why, (step, State.PENDING))
            yield Sleep(min(poll, status.seconds_left))
            stopping.stop_point()
            poll = min(poll * 1.5, _LONGEST_POLL)
            with suppress(DatabaseUnavailable):  # a wait of days must outlast an outage
                status = yield Blocking(partial(self.ledger.run, signals.check_wait(step)))
        value: str | None = status.value
        return value

    def _begin(self, step: int) -> signals.WaitStatus:
        job = self.ledger.effect_id(self.job, self.key)
        self.ledger.run(signals.begin_wait(step, job, self.signal, self.seconds))
        return self.ledger.run(signals.check_wait(step))
