"""Groups one destination's attempts into batches, and sends each batch in one call."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from outbox.common.clock import clock
from outbox.model.outcomes import APPLIED
from outbox.model.states import Ending, Outcome
from relay.destinations.attempts import Attempt, OnOutcome
from relay.destinations.batch import Batch
from relay.destinations.support.tracing import BatchSpans
from relay.destinations.support.workers import Workers, final_outcome

_UNREPORTED = Outcome(Ending.UNKNOWN, "send_batch returned without an outcome for this effect")
# An attempt that waits this many seconds to start is given back, so another relay can take it.
_LONGEST_WAIT = 1.0
# After a pause, calls may catch up on this many seconds of the rate limit, as claims may.
_BURST = 0.05


class BatchExecutor:
    """Groups a destination's attempts into batches, and passes each to `send_batch`.

    A batch takes the attempts that are waiting, and never waits to fill up. `Workers` runs the
    `send_batch` calls and enforces their timeout. `Workers` handles only single attempts, so each
    batch is represented there by one stand-in attempt. The stand-in's outcome goes to every effect
    of the batch that has no outcome yet.
    """

    def __init__(
        self,
        send_batch: Callable[[Batch], Awaitable[None]],
        report: OnOutcome,
        size: int,
        concurrency: int,
        timeout: float,
        calls_per_second: float | None,
    ) -> None:
        self._send_batch, self._on_outcome = send_batch, report
        self._spans = BatchSpans()
        self._size, self._concurrency = size, concurrency
        self._workers = Workers(self._send, self._on_call_outcome, concurrency, timeout)
        self._waiting: deque[Attempt] = deque()
        self._resends: deque[list[Attempt]] = deque()  # each was postponed or split off a batch
        self._calls: dict[int, Batch] = {}  # by the id() of the stand-in
        # The rate limit is normally enforced when effects are claimed. Postponed and split batches
        # make extra calls, so calls are spaced out here too.
        self._interval = 1 / calls_per_second if calls_per_second else 0.0
        self._next_call_at = 0.0
        self._alarm: asyncio.TimerHandle | None = None
        self._starting = self._closed = False

    @property
    def has_unsent(self) -> bool:
        return bool(self._waiting or self._resends)

    def running(self) -> Iterator[Attempt]:
        return (attempt for batch in list(self._calls.values()) for attempt in batch.unreported)

    def add(self, attempts: Iterable[Attempt]) -> None:
        self._waiting.extend(attempts)
        self._start_soon()

    def give_back(self) -> None:
        while self._resends:
            self._waiting.extend(self._resends.pop())
        while self._waiting:
            self._waiting.popleft().stop(self._report)
        for attempt in self.running():
            attempt.drop_followers(self._report)

    async def close(self) -> None:
        self._closed = True
        if self._alarm:
            self._alarm.cancel()
        await self._workers.close()

    def _start_soon(self) -> None:
        """Schedule `_start_calls` for the event loop's next iteration.

        The short delay lets attempts that are added meanwhile go in the same batches.
        """
        if not self._starting and self.has_unsent:
            self._starting = True
            asyncio.get_running_loop().call_soon(self._start_calls)

    def _start_calls(self) -> None:
        self._starting, now = False, clock()
        while self.has_unsent and len(self._calls) < self._concurrency and not self._closed:
            if now < self._next_call_at:
                break
            if attempts := self._next_attempts(now):
                self._next_call_at = max(self._next_call_at, now - _BURST) + self._interval
                self._spans.start(attempts)
                # The stand-in has no options, or `Workers` would trace the first effect again.
                call = Attempt(replace(attempts[0].effect, options_json=None), attempts[0].claim)
                self._calls[id(call)] = Batch(attempts, call, self._finish, self._resend)
                self._workers.add([call])
        if self.has_unsent and not self._alarm and not self._closed:
            pause = self._next_call_at - now if now < self._next_call_at else _LONGEST_WAIT
            self._alarm = asyncio.get_running_loop().call_later(pause, self._on_alarm)

    def _next_attempts(self, now: float) -> list[Attempt]:
        """Take the attempts for the next call of `send_batch`.

        An attempt is given back instead if its lease may have lapsed or its `start_by` has passed.
        """
        if self._resends:
            taken = self._resends.popleft()
        else:
            taken = [self._waiting.popleft() for _ in range(min(self._size, len(self._waiting)))]
        attempts = []
        for attempt in taken:
            if now < attempt.claim.good_until and now < attempt.start_by:
                attempts.append(attempt)
            else:
                attempt.stop(self._report)
        return attempts

    def _on_alarm(self) -> None:
        self._alarm = None
        self._start_calls()
        # Give back attempts that have waited too long, but not those in `_resends`: the halves of a
        # split batch would be claimed together again.
        too_old = clock() - _LONGEST_WAIT
        while self._waiting and self._waiting[0].claim.asked_at < too_old:
            self._waiting.popleft().stop(self._report)

    async def _send(self, call: Attempt) -> Outcome:
        batch = self._calls[id(call)]
        if batch.may_start():
            await self._send_batch(batch)
        else:
            batch.postpone()
        return _UNREPORTED

    def _on_call_outcome(self, calls: Sequence[Attempt], outcome: Outcome) -> None:
        for call in calls:
            if outcome.ending is Ending.OVERDUE:
                attempts = self._calls[id(call)].unreported
                for attempt in attempts:
                    attempt.overdue = True
                self._fail(attempts, outcome)
            else:
                self._calls.pop(id(call)).report(outcome)
        self._start_soon()

    def _report(self, attempts: Sequence[Attempt], outcome: Outcome) -> None:
        self._spans.end(attempts, outcome.ending)
        self._on_outcome(attempts, outcome)

    def _resend(self, attempts: list[Attempt]) -> None:
        if attempts:
            self._resends.appendleft(attempts)

    def _finish(self, attempts: list[Attempt], outcome: Outcome) -> None:
        if outcome is not APPLIED:
            outcome = final_outcome(outcome, self._closed)
        if outcome.ending is Ending.APPLIED:
            self._waiting.extend([each.follower for each in attempts if each.follower is not None])
            self._report(attempts, outcome)
        else:
            self._fail(attempts, outcome)

    def _fail(self, attempts: list[Attempt], outcome: Outcome) -> None:
        for attempt in attempts:
            attempt.drop_followers(self._report)
        if attempts:
            self._report(attempts, outcome)
