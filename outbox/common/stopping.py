"""Ends a job's run early, at a point from which a later run can resume it.

A relay, or the context manager `stop_on_sigterm`, sets the `StoppableRun` that `current_run`
returns. Job steps and cursor advances call `stop_point`, which raises `JobSuspended` if that run
has been told to stop.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import ClassVar


class JobSuspended(BaseException):
    """Ends this run of a job, to sleep, to wait for a signal or to stop. A later run resumes it.

    It derives from BaseException, so that the job's own `except Exception` does not catch it.
    """

    # If the job waits for a call, such as a step that sleeps: that call's seq and its state now.
    awaited: tuple[int, str] | None = None
    delay: float | None = None  # the seconds after which to resume it, if not at once


class StoppableRun:
    """One call of application code that runs jobs or cursors, and that can be told to stop early.

    A relay makes one for each call of a Python destination, and `stop_on_sigterm` for its block.
    """

    of_process: ClassVar["StoppableRun | None"] = None  # set by `stop_on_sigterm`

    suspension: JobSuspended | None = None  # kept, since the application may swallow the exception
    has_progressed = False  # a call has returned, or a cursor has advanced, in this run
    has_returned = False  # the function has ended, though tasks that it started may go on
    is_relayed = False  # a relay will run the function again when its sleep or wait is over

    @property
    def effect_id(self) -> str | None:
        """The id of the effect whose function a relay is running, or None outside a relay."""
        return None

    @property
    def cannot_wait(self) -> str:
        """Why a job in this run may not be parked to sleep or wait, or "" if it may.

        The text is part of an error message, and names the setting to change.
        """
        return ""

    @property
    def open_steps(self) -> set[object]:
        """The job steps that are running now in this run, each as a unique placeholder object."""
        steps: set[object] = self.__dict__.setdefault("_open_steps", set())
        return steps

    @property
    def can_wait(self) -> bool:
        """Whether a job may be parked here, for a relay to run again after its sleep or wait."""
        return self.is_relayed and not (self.cannot_wait or in_unrepeatable_call.get())

    def reach_stop_point(self) -> str:
        """Return why the run must end at this step or cursor advance, or "" to go on."""
        raise NotImplementedError

    def sparing_step(self) -> AbstractContextManager[None]:
        """Return a context manager inside which the relay's timeout does not cancel this run.

        Cancelling a step that is not repeatable would leave the step's outcome unknown.
        """
        return nullcontext()

    def suspend(
        self, why: str, awaited: tuple[int, str] | None = None, delay: float | None = None
    ) -> JobSuspended:
        """Record that this run is to end, and return the JobSuspended for the caller to raise.

        `why` is its message, and `awaited` and `delay` become its attributes. If the run is
        suspended already, the earlier exception is returned and the arguments are ignored.
        """
        if self.suspension is None:
            self.suspension = JobSuspended(why)
            self.suspension.awaited, self.suspension.delay = awaited, delay
        return self.suspension


relayed_run: ContextVar[StoppableRun | None] = ContextVar("outbox_relayed_run", default=None)
# True inside a wrapped call that may not be made twice. Leaving it halfway would put it in doubt.
in_unrepeatable_call: ContextVar[bool] = ContextVar("outbox_in_unrepeatable_call", default=False)


def current_run() -> StoppableRun | None:
    """Return the StoppableRun that this code runs in, or None. A relay's takes precedence."""
    return relayed_run.get() or StoppableRun.of_process


def stop_point() -> None:
    """Raise JobSuspended if the current run is to end, and it is safe to end it here."""
    if (run := current_run()) is None or in_unrepeatable_call.get():
        return
    if why := run.reach_stop_point():
        raise run.suspend(why)
    if run.suspension:
        raise run.suspension


def note_progress() -> None:
    if run := current_run():
        run.has_progressed = True


@contextmanager
def inside_call(is_repeatable: bool) -> Iterator[None]:
    """Run the block as the function of a wrapped call, shielded from stops unless repeatable.

    A call that is not repeatable would be in doubt if it were left halfway. So inside such a call
    `stop_point` does nothing. If a job's step is running, the destination's timeout does not cancel
    the call either.
    """
    token = in_unrepeatable_call.set(in_unrepeatable_call.get() or not is_repeatable)
    run = None if is_repeatable else current_run()
    try:
        with run.sparing_step() if run and run.open_steps else nullcontext():
            yield
    finally:
        with suppress(ValueError):  # a dropped flow is closed in whatever context collects it
            in_unrepeatable_call.reset(token)
    note_progress()
