"""Lets a job that a Python destination runs stop between steps, sleep, or wait for a signal.

In each case the destination's function is left halfway, and its effect is given back so that the
function is later called again from its start. That is safe only if the destination has `dedupes_for
= "forever"`, since the function may also act outside its steps. Such a job is *resumable*. Any
other job is left only when its relay is stopping and can wait no longer, and its effect is then
unknown.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from outbox.common.clock import clock
from outbox.common.redaction import describe_error
from outbox.common.stopping import StoppableRun
from outbox.errors import JobErased, ResultPruned
from outbox.model.states import FOREVER, Ending, Outcome, Wait
from relay.destinations.attempts import Attempt
from relay.logs import log

# For this many seconds after a stop request, a job that can't be resumed may start more steps.
TIME_TO_FINISH = 10.0
HOW_TO_RESUME = 'Do all outside work in steps, and set dedupes_for = "forever" on the destination'


class DestinationJobs:
    """State shared by all jobs of one Python destination, such as when they must stop."""

    def __init__(self, dedupes_for: float | None) -> None:
        self.are_resumable = dedupes_for == FOREVER
        self.stop_at = FOREVER  # from this time on, no step starts
        self.under_way: set[RelayedRun] = set()  # the calls that have reached a step or an advance
        self._has_warned = False

    def stop(self) -> None:
        self.stop_at = clock() + (0.0 if self.are_resumable else TIME_TO_FINISH)

    def warn_if_not_resumable(self, destination: str) -> None:
        if not (self.are_resumable or self._has_warned):
            self._has_warned = True
            problem = "runs a job that no relay may resume after a crash or a deploy"
            log.warning("%s %s. %s.", destination, problem, HOW_TO_RESUME)


class RelayedRun(StoppableRun):
    """One call of a Python destination's function, as a job or cursor inside the call sees it.

    The job asks this object between steps whether it must stop, as when the relay is stopping.
    """

    is_relayed = True

    def __init__(self, attempt: Attempt, jobs: DestinationJobs) -> None:
        self._attempt, self._jobs = attempt, jobs

    @property
    def effect_id(self) -> str:
        return self._attempt.effect.id_text

    @property
    def cannot_wait(self) -> str:
        if self._jobs.are_resumable:
            return ""
        return f"the relay would have to call its function again from the start. {HOW_TO_RESUME}"

    def reach_stop_point(self) -> str:
        attempt, jobs = self._attempt, self._jobs
        if clock() >= jobs.stop_at:
            return "The relay is stopping."
        if self.has_returned:  # the caller is a task that the function left behind
            return ""
        jobs.under_way.add(self)
        if self.open_steps:
            jobs.warn_if_not_resumable(attempt.effect.destination)
        if jobs.are_resumable and clock() >= attempt.claim.good_until:
            return "The relay could not renew its claim, so another may be running the job."
        # Without progress, the next run would time out at the same place, and so on for ever.
        if jobs.are_resumable and attempt.overdue and self.has_progressed:
            return "A step has passed the destination's timeout."
        # If a new attempt could start now, it would have a whole timeout of its own.
        if jobs.are_resumable or attempt.may_start():
            attempt.restart_timeout()
        return ""

    @contextmanager
    def sparing_step(self) -> Iterator[None]:
        attempt, token = self._attempt, object()
        # The set is made on first use, since most calls run no job.
        attempt.spared_steps = steps = self.__dict__.setdefault("_spared_steps", set())
        steps.add(token)
        try:
            yield
        finally:
            attempt.restart_timeout()  # the step's result has yet to be saved
            steps.discard(token)

    def outcome_of_erasure(self, error: BaseException) -> Outcome | None:
        """Return the effect's outcome if `error` shows a resumable job's data is gone, or None.

        An erased job cancels the effect. A step's pruned or erased result counts as "not applied".
        Neither is a doubt, since each step has its own record in the ledger.
        """
        if not (self._jobs.are_resumable and isinstance(error, JobErased | ResultPruned)):
            return None
        if isinstance(error, JobErased):
            return Outcome(Ending.REJECTED, describe_error(error), cancels=True)
        # One step is gone. If the whole job is, the next run raises JobErased as it starts.
        return Outcome(Ending.NOT_APPLIED, describe_error(error))

    async def suspended_outcome(self) -> Outcome:
        """Wait for the suspended job's running steps to end, and return its effect's outcome.

        A resumable job's effect is given back, to run again later. Any other becomes unknown.
        """
        assert self.suspension is not None
        while self.open_steps:
            await asyncio.sleep(0.01)
        if not self._jobs.are_resumable:
            detail = (
                "its relay stopped it between steps. Resolving it as not applied calls the "
                f"function again from the start. {HOW_TO_RESUME} to have that done for you"
            )
            return Outcome(Ending.UNKNOWN, detail)
        awaited, delay = self.suspension.awaited, self.suspension.delay
        wait = None if awaited is None else Wait(*awaited)
        return Outcome(Ending.GIVEN_BACK, sent=False, retry_after=delay, wait=wait, suspended=True)


class BatchRun(StoppableRun):
    """One call of a Python destination's function for a whole batch of effects.

    A job inside such a call is never stopped between steps, and can't sleep or wait.
    """

    is_relayed = True

    @property
    def cannot_wait(self) -> str:
        return "its destination has `batch`. Remove that setting"

    def reach_stop_point(self) -> str:
        return ""
