"""Runs one destination's attempts, `concurrency` at a time, and enforces their timeout."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from outbox.common.clock import clock
from outbox.common.durations import describe_duration
from outbox.common.redaction import describe_error
from outbox.model.outcomes import APPLIED, well_formed
from outbox.model.states import Ending, Outcome
from relay.destinations.attempts import Attempt, OnOutcome
from relay.destinations.support.tracing import send_in_trace

# Workers let other tasks run after this many seconds, a time slice. Otherwise calls that never
# suspend would block lease renewals and other work.
_SLICE = 0.002
_FRESH_SLICE = -1.0  # as `_slice_ends`: the slice begins when a worker next runs
# An attempt that waits this many seconds to start is given back, so another relay can take it.
_LONGEST_WAIT = 1.0
# If the timeout watchdog runs this many seconds late, the whole process was frozen, and providers'
# answers may be waiting to be read.
_FROZEN_AFTER = 0.5
_TIME_TO_READ_ANSWERS = 2.0


class AttemptExecutor(Protocol):
    """What the relay hands claimed attempts to. It sends them, and reports each one's outcome.

    Attempts chained behind another with the same ordering key (`Attempt.follower`) get an outcome
    too. A call that outlives its timeout is first reported as OVERDUE, and again when it ends.
    """

    @property
    def has_unsent(self) -> bool:
        """Whether any attempt is waiting to be started."""

    def running(self) -> Iterator[Attempt]: ...

    def add(self, attempts: Iterable[Attempt]) -> None: ...

    def give_back(self) -> None:
        """Release every attempt that has not started, by reporting the outcome GIVEN_BACK."""

    async def close(self) -> None: ...


@dataclass(slots=True, eq=False)
class _Worker:
    task: asyncio.Task[None] | None = None
    attempt: Attempt | None = None
    started: float = 0.0
    timed_out: bool = False
    is_retired: bool = False  # it ends after its current call
    excused: Attempt | None = None  # was given extra time because the process had been frozen


class Workers:
    """The default executor: up to `concurrency` worker tasks, each sending one attempt at a time.

    The tasks are reused and one watchdog enforces all timeouts, which costs less than a task and a
    timer for each effect.
    """

    def __init__(
        self,
        send: Callable[[Attempt], Awaitable[Outcome]],
        report: OnOutcome,
        concurrency: int,
        timeout: float,
    ) -> None:
        self._send, self._on_outcome = send, report
        # Attempts whose `send` returned this very object are reported together.
        self._success = APPLIED
        self._applied: list[Attempt] = []
        self._concurrency, self._timeout = concurrency, timeout
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[Attempt] = deque()
        self._workers: list[_Worker] = []
        self.set_aside = 0  # retired workers, whose calls don't count towards `concurrency`
        self._idle: list[asyncio.Future[None]] = []
        self._slice_ends = 0.0
        self._resuming = self._closed = False
        self._watchdog: asyncio.TimerHandle | None = None

    @property
    def has_unsent(self) -> bool:
        return bool(self._waiting)

    def running(self) -> Iterator[Attempt]:
        return (worker.attempt for worker in self._workers if worker.attempt is not None)

    def add(self, attempts: Iterable[Attempt]) -> None:
        self._waiting.extend(attempts)
        self._resume()
        if self._watchdog is None:
            # Not at once: it would give back a slow claim before any worker could start on it.
            self._watch_later()

    def give_back(self, claimed_before: float | None = None) -> None:
        """Release the attempts that have not started, by reporting them as given back.

        With `claimed_before`, only attempts that were claimed before that time are released.
        """

        def is_old(attempt: Attempt) -> bool:
            return claimed_before is None or attempt.claim.asked_at < claimed_before

        waiting = self._waiting
        if waiting and (is_old(waiting[0]) or is_old(waiting[-1])):
            old = [attempt for attempt in waiting if is_old(attempt)]
            young = [attempt for attempt in waiting if not is_old(attempt)]
            waiting.clear()
            waiting.extend(young)
            for attempt in old:
                attempt.stop(self._report)
        for attempt in self.running():
            if is_old(attempt):
                attempt.drop_followers(self._report)

    def set_aside_slow_calls(self, before: float, most: int) -> int:
        """Stop counting slow calls to tenants towards `concurrency`, so that other calls can start.

        A call is slow if it began earlier than the time `before`. It goes on running, but the
        attempts chained behind it are given back. Return how many running calls are now uncounted.
        No call is added to those once there are `most`.
        """
        had = self.set_aside
        for worker in self._workers:
            attempt = worker.attempt
            if attempt and worker.started < before and attempt.effect.tenant is not None:
                attempt.drop_followers(self._report)
                if not worker.is_retired and self.set_aside < most:
                    worker.is_retired, self.set_aside = True, self.set_aside + 1
        if self.set_aside > had and self._waiting:
            self._resume()
        return self.set_aside

    async def close(self) -> None:
        """Cancel the workers. Calls still running keep their claims, which will lapse."""
        self._closed = True
        for worker in self._workers:
            worker.is_retired = True
        self._report_applied()
        if self._watchdog:
            self._watchdog.cancel()
        tasks = [worker.task for worker in self._workers if worker.task]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=0.2)

    def _resume(self) -> None:
        """Wake idle worker tasks to send the waiting attempts.

        If no worker is idle, start more, at most doubling their number and never beyond
        `concurrency`.
        """
        self._resuming = False
        self._slice_ends = _FRESH_SLICE
        wanted = len(self._waiting)
        addable = self._concurrency + self.set_aside - len(self._workers)
        if self._idle:
            count = min(wanted, len(self._idle))
            for _ in range(count):
                if not (wakeup := self._idle.pop()).done():
                    wakeup.set_result(None)
        else:
            count = 0 if self._closed else min(wanted, addable, len(self._workers) or 1)
            for _ in range(count):
                self._workers.append(worker := _Worker())
                worker.task = self._loop.create_task(self._work(worker))
        if 0 < count < wanted and addable:
            self._resume_soon()

    def _end_slice(self) -> None:
        """Reset the time slice: the 2 ms in which workers may start attempts without yielding.

        This runs once the event loop has served its other tasks. The next worker to send begins a
        new slice.
        """
        self._slice_ends = _FRESH_SLICE

    def _resume_soon(self) -> None:
        if not self._resuming:
            self._resuming = True
            self._loop.call_soon(self._resume)

    async def _work(self, worker: _Worker) -> None:
        waiting, send = self._waiting, self._send
        while not worker.is_retired:
            if not waiting or (now := clock()) > self._slice_ends:
                if waiting and self._slice_ends == _FRESH_SLICE:
                    self._slice_ends = now + _SLICE
                    self._loop.call_soon(self._end_slice)
                else:
                    await self._rest()
                    continue
            attempt = waiting.popleft()
            # `Attempt.may_start`, inlined because this runs for every effect
            if now >= attempt.claim.good_until or now >= attempt.start_by:
                attempt.stop(self._report)
                continue
            worker.attempt, worker.started = attempt, now
            try:
                plain = attempt.effect.options_json is None  # so it carries no trace
                outcome = await (send(attempt) if plain else send_in_trace(send, attempt))
                applied = outcome is APPLIED or outcome.ending is Ending.APPLIED
                if not applied:
                    outcome = final_outcome(outcome, self._closed)
                    applied = outcome.ending is Ending.APPLIED
            except GeneratorExit:
                raise
            except BaseException as error:  # SystemExit too: one effect must not end the relay
                if self._closed:
                    raise
                cut_off = worker.timed_out and isinstance(error, asyncio.CancelledError)
                detail = self._timeout_message() if cut_off else describe_error(error)
                outcome, applied = Outcome(Ending.UNKNOWN, detail), False
            finally:
                worker.attempt = None
            if worker.timed_out or not applied:
                worker.timed_out = False
                # Clear the timeout's cancellation, or one left by a TaskGroup on Python 3.11.
                while worker.task and worker.task.uncancel():
                    pass
            if attempt.follower is not None:
                if applied:
                    waiting.appendleft(attempt.follower)
                else:
                    attempt.drop_followers(self._report)
            if outcome is not self._success:
                self._report([attempt], outcome)
                if applied:
                    self._success = outcome
                continue
            if not self._applied:
                self._loop.call_soon(self._report_applied)
            self._applied.append(attempt)
        if not self._closed:
            self._workers.remove(worker)
            self.set_aside -= 1

    def _report(self, attempts: Sequence[Attempt], outcome: Outcome) -> None:
        self._report_applied()  # first, so that outcomes are reported in the order they happened
        self._on_outcome(attempts, outcome)

    def _report_applied(self) -> None:
        if self._applied:
            applied, self._applied = self._applied, []
            self._on_outcome(applied, self._success)

    def _rest(self) -> asyncio.Future[None]:
        """Return a future on which an idle worker waits until `_resume` wakes it."""
        if self._waiting:
            self._resume_soon()
        self._idle.append(wakeup := self._loop.create_future())
        return wakeup

    def _watch(self, expected_at: float) -> None:
        """Check the running calls' timeouts. This is the watchdog, which a timer calls regularly.

        A call that has passed its timeout is cancelled, and reported as OVERDUE if it still goes
        on. Attempts that have waited too long to start are given back.
        """
        now = clock()
        if now > expected_at + _FROZEN_AFTER:
            self._excuse_freeze(now)
        self.give_back(claimed_before=now - _LONGEST_WAIT)
        for worker in self._workers:
            attempt = worker.attempt
            if attempt is None or now < max(worker.started, attempt.timed_from) + self._timeout:
                continue
            if worker.task and not (worker.timed_out or attempt.spared_steps):
                worker.timed_out = True
                worker.task.cancel()
            elif not attempt.overdue:  # it can't or mustn't be cancelled, so it can still act
                attempt.overdue = True
                attempt.drop_followers(self._report)
                self._report([attempt], Outcome(Ending.OVERDUE, self._timeout_message()))
        self._watchdog = None
        if self._waiting or any(self.running()):
            self._watch_later()

    def _watch_later(self) -> None:
        pause = min(self._timeout / 10, 0.1)
        self._watchdog = self._loop.call_later(pause, self._watch, clock() + pause)

    def _excuse_freeze(self, now: float) -> None:
        """Extend each running call's timeout a little, once, because the process was frozen.

        The provider's answer may have arrived during the freeze, and only needs to be read.
        """
        extra = min(_TIME_TO_READ_ANSWERS, self._timeout)
        for worker in self._workers:
            if worker.attempt is not worker.excused and not worker.timed_out:
                worker.excused = worker.attempt
                worker.started = max(worker.started, now + extra - self._timeout)

    def _timeout_message(self) -> str:
        return f"no outcome within the timeout of {describe_duration(self._timeout)}"


def final_outcome(outcome: object, is_closed: bool) -> Outcome:
    """Turn whatever a destination reported for a finished call into an outcome fit to store.

    OVERDUE means that the call is still running, so it becomes UNKNOWN, unless the executor
    `is_closed` and has abandoned the call.
    """
    if not isinstance(outcome, Outcome):
        return Outcome(Ending.UNKNOWN, f"a {type(outcome).__name__} was reported, not an Outcome")
    if outcome.ending is not Ending.APPLIED:
        outcome = well_formed(outcome)
    if outcome.ending is Ending.OVERDUE and not is_closed:
        return Outcome(Ending.UNKNOWN, outcome.detail)
    return outcome
