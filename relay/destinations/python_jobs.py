"""Lets a job that a Python destination runs stop between steps, sleep, and wait for a signal.

Each of these leaves the function halfway, and gives its effect back so that the function is called
again from its start. That is safe only if the destination has `dedupes_for = "forever"`.
"""

import asyncio
from threading import Event

from outbox.common.clock import clock
from outbox.common.stopping import StoppableRun
from outbox.model.states import FOREVER, Ending, Outcome, Wait
from relay.destinations.attempts import Attempt
from relay.destinations.base import BatchSettings


class RelayedRun(StoppableRun):
    """One call of a destination's function, which is harmless to repeat."""

    is_relayed = True

    def __init__(self, attempt: Attempt, relay_stops: Event) -> None:
        self._attempt, self._relay_stops = attempt, relay_stops
        self.effect_id = attempt.effect.id_text

    def reach_stop_point(self) -> str:
        attempt = self._attempt
        if self._relay_stops.is_set():
            return "The relay is stopping."
        if self.has_returned:  # the caller is a task that the function left behind
            return ""
        if clock() >= attempt.claim.good_until:
            return "The relay could not renew its claim, so another may be running the job."
        # Without progress, the next run would time out at the same place, and so on for ever.
        if attempt.overdue and self.has_progressed:
            return "A step has passed the destination's timeout."
        # The claim is valid, so a new attempt could start now, with a whole timeout of its own.
        attempt.restart_timeout()
        return ""


class _UnstoppableRun(StoppableRun):
    is_relayed = True

    def __init__(self, cannot_wait: str) -> None:
        self.cannot_wait = cannot_wait

    def reach_stop_point(self) -> str:
        return ""


def unstoppable_run(settings: BatchSettings) -> StoppableRun | None:
    """Return the run for all calls of a function that can't be left halfway, or None if it can."""
    if settings.batch:
        return _UnstoppableRun("its destination has `batch`. Remove that setting")
    if settings.dedupes_for != FOREVER:
        return _UnstoppableRun(
            "the relay would have to call its function again from the start. Do all outside work "
            'in steps, and set dedupes_for = "forever" on the destination'
        )
    return None


async def suspended_outcome(run: StoppableRun) -> Outcome:
    """Return the outcome of a run that was suspended, once none of its steps is running."""
    assert run.suspension is not None
    while run.open_steps:
        await asyncio.sleep(0.01)
    awaited = run.suspension.awaited
    wait = None if awaited is None else Wait(*awaited)
    return Outcome(Ending.GIVEN_BACK, sent=False, wait=wait, suspended=True)
