"""Decides when and how much one destination claims. Each has its own, so none starves another."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

from outbox.common.clock import clock
from outbox.common.redaction import printable, safe_detail
from outbox.errors import DatabaseUnavailable
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.model.states import Ending, Outcome
from outbox.operations.undeclared import UndeclaredErrors
from outbox.recovery.bookmarks import StoredBookmarks
from outbox.recovery.reconciler import Reconciler
from outbox.store.delivery import claims
from outbox.store.delivery.changes import NextDue
from outbox.store.delivery.claims import ClaimRequest, ClaimResult
from outbox.store.delivery.next_due import DueTimes
from relay.destinations.attempts import Attempt, plan
from relay.destinations.base import Destination
from relay.engine.breaker import Breaker
from relay.engine.context import RelayContext
from relay.engine.doubt_budget import DoubtBudget
from relay.engine.recorder import Recorder
from relay.engine.restores import RestoreGuard, RestoreWatcher
from relay.logs import about, log

MAX_CLAIM = 2000
MAX_HELD_BYTES = 32 * 2**20
_MAX_AHEAD = 6000
_SECONDS_AHEAD = 0.1
_LINGER = 0.01
_NO_FLOOR = 2**62
# How far down the queue each detour starts: bad effects come in runs, so these are far apart.
_DETOUR_STARTS = (1 / 2, 1, 1 / 4, 3 / 4, 0, 1 / 8, 1, 5 / 8, 3 / 8, 1, 7 / 8)
_LONGEST_DETOUR = 10.0


@dataclass(slots=True)
class _Queue:
    """What is known of the ordered or the unordered queue."""

    ordered: bool
    may_have_work: bool = False
    floor: int = 0
    # After failures, claims start further down the queue for a while, to get past bad effects.
    needs_detour: bool = False
    detour: tuple[int, int] | None = None
    detour_ends: float = 0.0


class Dispatcher:
    def __init__(
        self, shared: RelayContext, name: str, destination: Destination, lookout: RestoreWatcher
    ) -> None:
        self.name, self.destination = name, destination
        self._shared, self._settings, self._contract = (
            shared,
            destination.settings,
            destination.terms,
        )
        settings, contract = self._settings, self._contract
        guessed = destination.health_is_a_guess
        self.breaker = Breaker(settings.breaker_after, settings.retry, contract, guessed)
        self._budget = None  # where the contract settles doubt, none of it needs a person
        if not contract.dedupes_for and contract.settle is None:
            self._budget = DoubtBudget(max(settings.concurrency, settings.breaker_after))
        self._undeclared = UndeclaredErrors(name, settings)
        self._detour_starts = cycle(_DETOUR_STARTS)
        self._claim_limit = MAX_CLAIM  # smaller while the queue holds effects of lost claims
        self.endings = dict.fromkeys(Ending, 0)
        self._executor = destination.new_executor(
            self._on_outcome, StoredBookmarks(shared.database, name)
        )
        self.recorder = Recorder(
            shared,
            name,
            self._contract,
            self._settings.retry,
            running=self._executor.running,
            recorded=self._on_recorded,
        )
        self._queues = _Queue(ordered=False), _Queue(ordered=True)
        self._last_was_ordered = False
        self._wake, self._check_is_due = asyncio.Event(), asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None
        self._not_before = 0.0
        self._probe: Claim | None = None
        self._claiming = self._checking = self._stopping = self._is_isolating = False
        self._claims_ahead = destination.doubt_is_cheap and self._settings.rate_limit is None
        has_lookup = bool(destination.lookup)
        self.follower = RestoreGuard(lookout, name, contract, has_lookup, wake=self._wake.set)
        self._ahead = self._applied = 0
        self._counting_since = clock()

    def loops(self) -> list[Coroutine[Any, Any, None]]:
        loops = [self.recorder.run(), self._shared.repeat(self._claim_when_woken)]
        if lookup := self.destination.lookup:
            shared = self._shared
            reconciler = Reconciler(shared.database, self.name, self._contract, lookup, shared.name)
            loops.append(shared.repeat(lambda: self._reconcile_when_due(reconciler)))
        return loops

    @property
    def is_idle(self) -> bool:
        """Nothing is under way, apart from calls that are on record as overdue."""
        busy = self._claiming or self.recorder.held > self._overdue or not self.recorder.is_idle
        return not busy and (self._stopping or not self._checking)

    @property
    def has_calls(self) -> bool:
        """Whether a crash now would put effects in doubt, apart from a suspect that waits."""
        is_claiming = self._claiming and not self._is_isolating
        return is_claiming or self.recorder.held > self._overdue + self._is_isolating

    def notice(self, ordered: bool, due_at: int | None = None) -> None:
        """Something may be due in a queue, from `due_at` if that is known."""
        queue = self._queues[ordered]
        queue.may_have_work = True
        if due_at is not None:
            queue.floor = min(queue.floor, due_at)
        self._wake.set()

    def notice_due_times(self, turns: DueTimes) -> list[int]:
        """Act on what is due. Returns the turns that are still to come."""
        check = turns.check if self.destination.lookup else None
        if check is not None and check <= turns.now:
            self._check_is_due.set()
        self._notice_due(turns)
        return [at for at in (turns.unordered, turns.ordered, check) if at and at > turns.now]

    def stop_claiming(self) -> None:
        self._stopping = True
        self._executor.give_back()

    async def close(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        await self._executor.close()

    @property
    def _overdue(self) -> int:
        return sum(attempt.overdue for attempt in self._executor.running())

    def _notice_due(self, turns: NextDue | DueTimes) -> None:
        for ordered, due_at in ((False, turns.unordered), (True, turns.ordered)):
            if due_at is not None and due_at <= turns.now:
                self.notice(ordered, due_at)

    async def _claim_when_woken(self) -> None:
        await self._wake.wait()
        self._wake.clear()
        while self._next_request() is not None:
            is_probe = self.breaker.is_open
            if is_probe and not await self._may_probe():
                continue
            async with self._shared.claim_turns:
                # Anything may have changed while this waited for the health check or its turn.
                if self.breaker.is_open == is_probe and (request := self._next_request()):
                    self._claiming = True
                    try:
                        await self._claim(request)
                    finally:
                        self._claiming = False

    def _next_request(self) -> ClaimRequest | None:
        queues = [queue for queue in self._queues if queue.may_have_work]
        if not queues or self._stopping or self.recorder.is_behind:
            return None
        if not self.follower.may_claim:
            return None
        now, concurrency, held = clock(), self._settings.concurrency, self.recorder.held
        if self._shared.isolation.pause_until > now:
            self._wake_in(0.02)  # the pause ends early when the suspect's call does
            return None
        wait = max(self._not_before, self.breaker.next_check if self.breaker.is_open else 0) - now
        if wait > 0:
            self._wake_in(wait)
            return None

        ahead = self._how_far_ahead(now) if self._claim_limit == MAX_CLAIM else 0
        room = concurrency + ahead - held
        if self.breaker.is_open:
            room = int(held == self._overdue < concurrency)
        elif room < ahead // 3 and not self._executor.is_hungry:
            return None  # a larger claim, later, is cheaper
        if self._budget and (allowed := self._budget.available(now)) < concurrency + ahead:
            room = min(room, allowed - held + self._overdue)
            if room <= 0:
                self._wake_in(self._budget.seconds_to_next_token())
        max_bytes = MAX_HELD_BYTES - sum(
            [c.mean_size * len(c.members) for c in self.recorder.claims]
        )
        if room <= 0 or max_bytes <= 0:
            return None
        queue = queues[0] if self._last_was_ordered else queues[-1]
        # With no dedupe, effects behind a key's head would be put in doubt for nothing.
        run = MAX_CLAIM if self._claims_ahead else 1
        limit, rate = min(room, self._claim_limit), self._settings.rate_limit
        return ClaimRequest(queue.ordered, queue.floor, limit, max_bytes, concurrency, run, rate)

    def _wake_in(self, seconds: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm = asyncio.get_running_loop().call_later(seconds + 0.001, self._wake.set)

    def _how_far_ahead(self, now: float) -> int:
        """About a tenth of a second of work, at the pace at which it is being done."""
        elapsed = now - self._counting_since
        if self._claims_ahead and elapsed >= 0.02:
            pace = self._applied / elapsed * _SECONDS_AHEAD
            weight = min(1.0, elapsed / _SECONDS_AHEAD)
            smoothed = self._ahead + weight * (pace - self._ahead)
            self._ahead = int(min(max(pace, smoothed), _MAX_AHEAD))
            self._applied, self._counting_since = 0, now
        return self._ahead

    async def _claim(self, request: ClaimRequest) -> None:
        shared, queue, is_probe = self._shared, self._queues[request.ordered], self.breaker.is_open
        self._last_was_ordered = request.ordered
        queue.may_have_work, queue.floor = False, _NO_FLOOR  # notices may come meanwhile
        claim = Claim(self.name, shared.name, self._contract, shared.lease, asked_at=clock())
        try:
            taken = await self._take(claim, request)
        except DatabaseUnavailable:
            self.recorder.give_back_unacknowledged(claim)
            self.notice(request.ordered, request.floor)
            raise
        queue.may_have_work |= taken.more
        queue.floor = min(queue.floor, taken.floor)
        self._not_before = clock() + taken.wait
        self.recorder.linger = _LINGER if taken.more and self._ahead > request.spread else 0.0
        if not taken.effects:
            return
        self._probe = claim if is_probe else None
        self.recorder.hold(claim)
        effects, self._claim_limit = taken.effects, MAX_CLAIM
        if any(effect.status.lost_claims for effect in effects):
            effects = await self._screen(claim, effects)
        if effects:
            self._executor.add(plan(claim, effects))
        if self._stopping or (self.breaker.is_open and not is_probe):
            self._executor.give_back()

    async def _take(self, claim: Claim, request: ClaimRequest) -> ClaimResult:
        """Claim from the queue's detour if it has one, and otherwise from its front."""
        queue, run = self._queues[request.ordered], self._shared.database.run
        if queue.needs_detour or self.breaker.is_open:
            start = next(self._detour_starts)
            queue.detour = await run(claims.untried_position(self.name, request.ordered, start))
            queue.needs_detour, queue.detour_ends = False, clock() + _LONGEST_DETOUR
        if queue.detour and clock() < queue.detour_ends:
            due_at, seq = queue.detour
            taken = await self.follower.take(claim, replace(request, floor=due_at, floor_seq=seq))
            if taken.effects or taken.wait or claim.claimed_at:  # a claim is made only once
                return replace(taken, floor=request.floor, more=True)
        queue.detour = None
        return await self.follower.take(claim, request)

    async def _screen(self, claim: Claim, effects: list[Effect]) -> list[Effect]:
        """Of a claim with effects from lost claims, keep what may be sent together."""
        isolation, settings = self._shared.isolation, self._settings
        screening = isolation.screen(
            effects, settings.retry, settings.concurrency, claim.claimed_at
        )
        self._claim_limit = 1 if screening.alone else min(settings.concurrency, MAX_CLAIM - 1)
        for effect, outcome in screening.give_back:
            self.recorder.report(Attempt(effect, claim), outcome)
        # Until that is committed, another crash would count against them too.
        await self.recorder.wait_until_recorded(claim, [e.seq for e, _ in screening.give_back])
        if screening.alone:
            key = printable(screening.send[0].key)
            log.warning("%s %s is sent alone: relays have died while they held it.", self.name, key)
            self._is_isolating = True
            await isolation.wait_for_other_work()
            self._is_isolating = False
        return screening.send

    def _on_outcome(self, attempt: Attempt, outcome: Outcome) -> None:
        self.recorder.report(attempt, outcome)
        self.endings[outcome.ending] += 1
        was_open = self.breaker.is_open
        if attempt.effect.status.lost_claims:
            self._shared.isolation.note_outcome(attempt.effect)
        if outcome.ending is Ending.APPLIED:
            self._applied += 1
            self.breaker.succeeded()
            if self._budget:
                self._budget.note_success(clock())
        elif outcome.ending is not Ending.GIVEN_BACK and outcome.wait is None:
            self._on_failure(attempt, outcome)
        if was_open and not self.breaker.is_open:
            log.info("%s answers again: sending resumes.", self.name)

    def _on_failure(self, attempt: Attempt, outcome: Outcome) -> None:
        effect, was_open = attempt.effect, self.breaker.is_open
        is_probe = attempt.claim is self._probe
        if is_probe or not was_open:  # a whole batch can fail at once; history has each effect
            detail = safe_detail(outcome.detail, 200)
            words = self.name, printable(effect.key), outcome.ending, detail
            log.warning("%s %s: %s (%s)", *words, extra=about(effect, outcome.ending))
        if advice := self._undeclared.advice_after(outcome):
            log.warning("%s", advice)
        now = clock()
        self.breaker.failed(effect, outcome, now, is_probe)
        # An overdue call was charged when it passed its timeout.
        is_new_doubt = outcome.ending is (Ending.OVERDUE if attempt.overdue else Ending.UNKNOWN)
        if self._budget and is_new_doubt:
            self._budget.spend(now)
            if not self._budget.available(now):
                self._queues[effect.ordering_key is not None].needs_detour = True
        if self.breaker.is_open and not was_open:
            log.warning("%s keeps failing: sending only probes until one succeeds.", self.name)
            self._executor.give_back()

    def _on_recorded(self, turns: NextDue) -> None:
        self._notice_due(turns)
        if turns.now:
            self._shared.poll_soon()
        self._wake.set()

    async def _may_probe(self) -> bool:
        looked_down = self.breaker.looks_down
        may_probe = self.breaker.may_probe(await self._is_healthy(), clock())
        if self.breaker.looks_down and not looked_down:
            advice = "If the provider is up, correct the check"
            if self.destination.health_is_a_guess:
                advice = "It asks the root of the URL. If the provider is up, set health_url"
            log.warning("%s fails its health check, so its effects wait. %s.", self.name, advice)
        return may_probe

    async def _is_healthy(self) -> bool:
        try:
            async with asyncio.timeout(self._settings.timeout):
                return await self.destination.is_healthy()
        except Exception:
            return False

    async def _reconcile_when_due(self, reconciler: Reconciler) -> None:
        await self._check_is_due.wait()
        self._check_is_due.clear()
        self._checking = True
        try:
            may_look_up = self.follower.may_look_up
            while not self._stopping and await may_look_up() and await reconciler.check_due():
                self._shared.poll_soon()
        finally:
            self._checking = False
