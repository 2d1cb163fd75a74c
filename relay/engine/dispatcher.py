"""Claims one destination's due effects, hands them to its executor, and runs lookups.

Each destination has its own dispatcher, so that a slow provider delays no other.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any

from outbox.common.clock import clock
from outbox.common.redaction import printable
from outbox.errors import DatabaseUnavailable
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.model.states import Ending, Outcome
from outbox.recovery.bookmarks import StoredBookmarks
from outbox.recovery.reconciler import Reconciler
from outbox.recovery.revisions import StoredRevisions
from outbox.recovery.targets import StoredTargets
from outbox.store.delivery.changes import NextDue
from outbox.store.delivery.claims import ClaimRequest, ClaimResult
from outbox.store.delivery.generations import with_generations
from outbox.store.delivery.next_due import DueTimes
from outbox.store.delivery.tenant_claims import TenantRequest
from relay.destinations.attempts import Attempt
from relay.destinations.base import Destination
from relay.destinations.support.workers import Workers
from relay.engine.claim_size import MAX_CLAIM, ClaimSizer
from relay.engine.context import RelayContext
from relay.engine.health import ProviderHealth
from relay.engine.held_keys import HeldKeys
from relay.engine.queues import QueuePosition
from relay.engine.recorder import Recorder
from relay.engine.restores import RestoreGuard, RestoreWatcher
from relay.engine.tenant_lookups import TenantLookups
from relay.engine.tenant_queue import TenantQueue
from relay.engine.tenant_shares import is_answer
from relay.logs import log


class Dispatcher:
    """Serves one destination: claims its effects, starts their attempts, and passes on outcomes."""

    def __init__(
        self, context: RelayContext, name: str, destination: Destination, watcher: RestoreWatcher
    ) -> None:
        self.name, self.destination, self._context = name, destination, context
        self._contract = contract = destination.terms
        self.endings = dict.fromkeys(Ending, 0)  # counts outcomes, for the metrics
        self._wake, self._lookup_is_due = asyncio.Event(), asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None
        self._rate_limited_until = 0.0
        self._probe: Claim | None = None
        self._claiming = self._looking_up = self._stopping = False
        self._is_isolating = False
        self._lookups = TenantLookups(destination, self._new_reconciler, context.poll_soon)

        destination.revisions = StoredRevisions(context.database)
        destination.targets = StoredTargets(context.database)
        bookmarks = StoredBookmarks(context.database, name)
        self._executor = HeldKeys(
            lambda report: destination.new_executor(report, bookmarks), self._on_outcome
        )
        retry, running = destination.settings.retry, self._executor.running
        self.recorder = Recorder(
            context, name, contract, retry, running=running, recorded=self._on_recorded
        )
        self._health = ProviderHealth(name, destination)
        self.breaker = self._health.breaker
        self._sizer = ClaimSizer(context, destination, self.recorder, self._health, self._wake_in)
        self.guard = RestoreGuard(watcher, name, contract, bool(destination.lookup), self._wake.set)
        self._queues = [QueuePosition(self.guard, ordered) for ordered in (False, True)]
        self._tenants = TenantQueue(self.guard, destination, self._sizer.claims_ahead)
        # The queue that has waited longest for a claim comes first.
        self._turns: list[QueuePosition | TenantQueue] = [*self._queues[::-1], self._tenants]

    def loops(self) -> list[Coroutine[Any, Any, None]]:
        """Return the endless coroutines that serve the destination, to be run as tasks."""
        loops = [self.recorder.run(), self._context.repeat(self._claim_when_woken)]
        if self.destination.lookup:
            loops.append(self._look_up())
        return loops

    @property
    def is_idle(self) -> bool:
        """Whether no work is under way, apart from calls that are already recorded as overdue."""
        recorder = self.recorder
        busy = self._claiming or recorder.held > recorder.overdue or not recorder.is_idle
        return not busy and (self._stopping or (not self._looking_up and self._lookups.is_idle))

    @property
    def open_tenant_breakers(self) -> int:
        return self._tenants.shares.cut_off

    @property
    def has_calls(self) -> bool:
        """Whether a suspect must still wait for this dispatcher before it can be sent alone.

        That is so while the dispatcher is making a claim, or holds effects that have no recorded
        outcome. Overdue calls and the suspect itself don't count.
        """
        is_claiming = self._claiming and not self._is_isolating
        return is_claiming or self.recorder.held > self.recorder.overdue + self._is_isolating

    def notice(self, ordered: bool, due_at: int | None = None) -> None:
        """Wake up to claim, because the queue of ordered or of unordered effects may have work.

        `due_at` is that work's due time in µs, if it is known.
        """
        queue = self._queues[ordered]
        queue.may_have_work = True
        if due_at is not None:
            queue.floor = min(queue.floor, due_at)
        self._wake.set()

    def notice_tenants(self) -> None:
        """Wake up, because a tenant may have work."""
        self._tenants.may_have_work = True
        self._wake.set()

    def notice_due_times(self, due: DueTimes) -> list[int]:
        """Wake up for the claims and lookups that a poll has found due.

        Returns the due times that are still in the future, in µs, so that the next poll is on time.
        """
        times = [due.unordered, due.ordered, due.tenants]
        if due.tenants is not None and due.tenants <= due.now:
            self.notice_tenants()
        if self.destination.lookup and due.check is not None:
            times.append(due.check)
            if due.check <= due.now:
                self._lookup_is_due.set()
        self._notice_queues(due)
        return [at for at in times if at and at > due.now]

    def stop_claiming(self) -> None:
        """Begin to stop: make no more claims, and give back the effects that have not started."""
        self._stopping = True
        self._executor.give_back()

    async def close(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._tenants.close()
        await self._executor.close()

    def _notice_queues(self, due: NextDue | DueTimes) -> None:
        for ordered, due_at in ((False, due.unordered), (True, due.ordered)):
            if due_at is not None and due_at <= due.now:
                self.notice(ordered, due_at)

    def _wake_in(self, seconds: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm = asyncio.get_running_loop().call_later(seconds + 0.001, self._wake.set)

    async def _claim_when_woken(self) -> None:
        await self._wake.wait()
        self._wake.clear()
        while self._next_request() is not None:
            is_probe = self.breaker.is_open
            if is_probe and not await self._health.may_probe():
                continue
            if not is_probe and self._tenants.shares.needs_health_check:
                began = clock()
                await self._health.check()
                self._tenants.shares.note_health_check(began)
            async with self._context.claim_limiter:
                # Anything may have changed during the health check or the wait for the limiter.
                if self.breaker.is_open == is_probe and (request := self._next_request()):
                    self._claiming = True
                    try:
                        await self._claim(request, is_probe)
                    finally:
                        self._claiming = False

    def _next_request(self) -> ClaimRequest | None:
        """Return what to claim now, or None if nothing should be claimed.

        Claims take turns between tenants' effects, other ordered effects, and the rest.
        """
        queues = [queue for queue in self._turns if queue.may_have_work]
        if not queues or self._stopping or self.recorder.is_behind or not self.guard.may_claim:
            return None
        now = clock()
        if self._context.isolation.pause_until > now:
            self._wake_in(0.02)  # the pause ends early when the suspect's call does
            return None
        next_check = self.breaker.next_check if self.breaker.is_open else 0
        if (wait := max(self._rate_limited_until, next_check) - now) > 0:
            self._wake_in(wait)
            return None
        hanging = self._set_aside_slow_calls(now) if self._tenants.shares.runs else 0
        for queue in queues:
            request = self._sizer.request(queue, now, self._executor.has_unsent, hanging)
            if request and queue is self._tenants:
                request = self._tenants.request(request, hanging, self.breaker.is_open)
            if request:
                return request
        if self._tenants.shares.runs:
            self._wake_in(self._tenants.shares.hanging_after / 4)  # to see whether a call hangs
        return None

    def _set_aside_slow_calls(self, now: float) -> int:
        """Stop counting tenants' slow calls towards `concurrency`, so that other calls can start.

        Returns how many calls are not being counted.
        """
        workers, shares = self._executor.executor, self._tenants.shares
        if not isinstance(workers, Workers):
            return 0
        most = shares.may_hang(now, workers.set_aside)
        return workers.set_aside_slow_calls(now - shares.hanging_after, most)

    async def _claim(self, request: ClaimRequest, is_probe: bool) -> None:
        """Make one claim, and hand its effects to the executor."""
        context, runs = self._context, None
        queue = (
            self._tenants if isinstance(request, TenantRequest) else self._queues[request.ordered]
        )
        self._turns.sort(key=lambda each: each is queue)
        if (contract := self.destination.terms) != self.recorder.contract:  # NATS reconnected
            self.recorder.contract = contract
            self.guard.sender = self.guard.sender._replace(contract=contract)
        claim = Claim(self.name, context.name, contract, context.lease, asked_at=clock())
        followed = self._executor.begin_claim()
        if self._sizer.claims_ahead and not is_probe:
            request.behind = followed
        context.memory += (reserved := request.limit * self._sizer.memory_each)
        try:
            if isinstance(request, TenantRequest):
                result: ClaimResult = (taken := await self._tenants.take(claim, request))
                runs = taken.runs
            else:
                result = await self._queues[request.ordered].take(claim, request, is_probe)
            header = getattr(self.destination.settings, "generation_header", None)
            if header and result.effects:
                stamp = with_generations(result.effects, header)
                result.effects = await context.database.run(stamp)
        except DatabaseUnavailable:
            self.recorder.give_back_unacknowledged(claim)
            if queue is self._tenants:
                self.notice_tenants()
            else:
                self.notice(request.ordered, request.floor)
            raise
        finally:
            context.memory -= reserved
        self._rate_limited_until = clock() + result.wait
        self.recorder.linger = self._sizer.linger if result.more and runs is None else 0.0
        if not (effects := result.effects):
            return
        self._probe = claim if is_probe else None
        self._sizer.note_claim(claim)
        self.recorder.hold(claim)
        if any(status.lost_claims for status in claim.statuses.values()):
            effects = await self._screen(claim, effects)
        if effects:
            self._sizer.pace.note_started(len(effects))
            if runs is None:
                self._executor.add_soon(claim, effects)
            else:  # no other claim has their ordering keys
                self._executor.executor.add(self._tenants.start(claim, effects, runs))
        if self._stopping or (self.breaker.is_open and not is_probe):
            self._executor.give_back()

    async def _screen(self, claim: Claim, effects: list[Effect]) -> list[Effect]:
        """Choose which effects of a claim to send, when some were in a claim that a crash lost.

        The others are given back. If a suspect is chosen, it goes alone, and this first waits for
        the relay's other calls to end.
        """
        isolation, in_flight = self._context.isolation, self.destination.max_in_flight
        retry = self.destination.settings.retry
        chosen = isolation.screen(effects, retry, in_flight, claim.claimed_at)
        self._sizer.limit = 1 if chosen.alone else min(in_flight, MAX_CLAIM - 1)
        for effect, outcome in chosen.give_back:
            self.recorder.report(Attempt(effect, claim), outcome)
        # Until they are recorded as given back, another crash would count against them too.
        await self.recorder.wait_until_recorded(claim, [e.seq for e, _ in chosen.give_back])
        if chosen.alone:
            key = printable(chosen.send[0].key)
            log.warning("%s %s is sent alone: relays have died while they held it.", self.name, key)
            self._is_isolating = True
            await isolation.wait_for_other_work()
            self._is_isolating = False
        return chosen.send

    def _new_reconciler(self) -> Reconciler:
        context, lookup = self._context, self.destination.lookup
        assert lookup
        return Reconciler(context.database, self.name, self._contract, lookup, context.name)

    async def _look_up(self) -> None:
        repeat, when_due = self._context.repeat, self._look_up_when_due
        if self.destination.has_endpoints:
            async with asyncio.TaskGroup() as tasks:
                await repeat(partial(when_due, partial(self._lookups.start_due, tasks)))
        else:
            await repeat(partial(when_due, self._new_reconciler().check_due))

    async def _look_up_when_due(self, check_due: Callable[[], Awaitable[object]]) -> None:
        await self._lookup_is_due.wait()
        self._lookup_is_due.clear()
        self._looking_up = True
        try:
            while not self._stopping and await self.guard.may_look_up():
                if not await check_due():
                    break
                self._context.poll_soon()
        finally:
            self._looking_up = False

    def _on_outcome(self, attempts: Sequence[Attempt], outcome: Outcome) -> None:
        """Queue the attempts' outcome for recording, and update the pace, breakers and shares."""
        self.recorder.report_all(attempts, outcome)
        self.endings[outcome.ending] += len(attempts)
        self._context.isolation.note_outcome(attempts)
        if outcome.ending is not Ending.OVERDUE:
            self._sizer.pace.note_ended(len(attempts), outcome.ending is Ending.APPLIED)
        if outcome.ending is Ending.APPLIED or outcome.suspended:
            if self._health.is_recovering:
                self._health.note_successes(len(attempts))
        elif outcome.ending is not Ending.GIVEN_BACK and outcome.wait is None:
            was_open = self.breaker.is_open
            for attempt in attempts:
                self._on_failure(attempt, outcome)
            if self.breaker.is_open and not was_open:
                self._executor.give_back()
            return
        if (shares := self._tenants.shares).runs:
            now = clock()
            for attempt in attempts:
                shares.note_outcome(attempt, outcome, now)

    def _on_failure(self, attempt: Attempt, outcome: Outcome) -> None:
        """Count a failure against the effect's tenant, or against the whole destination."""
        shares, tenant = self._tenants.shares, attempt.effect.tenant
        is_probe, was_cut_off = attempt.claim is self._probe, shares.is_cut_off(tenant)
        if not was_cut_off:  # thousands of dead tenants' probes would flood the log
            self._health.log_failure(attempt, outcome, is_probe)
        is_shared = shares.note_outcome(attempt, outcome, clock())
        if shares.is_cut_off(tenant) and not was_cut_off:
            words = self.name, printable(tenant or "")
            log.warning("%s keeps failing for the tenant %s: sending only probes for it.", *words)
        if is_shared or is_probe or is_answer(outcome):
            is_flaky = self._health.note_failure(attempt, outcome, is_probe)
            if is_flaky and tenant is None:
                self._queues[attempt.effect.ordering_key is not None].needs_detour = True

    def _on_recorded(self, due: NextDue) -> None:
        """Wake up to claim again, now that the recorder has committed outcomes.

        That leaves room for more calls, and releases the ordering keys of the recorded effects.
        """
        self._notice_queues(due)
        self._queues[True].note_recorded()
        self._tenants.note_recorded()
        if due.now:
            self._context.poll_soon()
        self._wake.set()
