"""Remembers where in a destination's pending effects the next claim should start.

Effects with an ordering key and effects without one form separate queues.
"""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import cycle

from outbox.common.clock import clock
from outbox.model.claims import Claim
from outbox.store.delivery import claims, ordered_claims
from outbox.store.delivery.claims import ClaimRequest, ClaimResult
from outbox.store.delivery.ordered_claims import OrderedResult
from relay.engine.backlog_pace import BacklogPace
from relay.engine.restores import RestoreGuard

_NO_FLOOR = 2**62
# How far down the queue each detour starts. Bad effects come in runs, so these are far apart.
_DETOUR_STARTS = (1 / 2, 1, 1 / 4, 3 / 4, 0, 1 / 8, 1, 5 / 8, 3 / 8, 1, 7 / 8)
_LONGEST_DETOUR = 10.0
_ASK_AGAIN_AFTER = 0.05  # nothing announces that another relay has let go of an ordering key


@dataclass(slots=True)
class QueuePosition:
    """Claims from one of a destination's two queues, and remembers where to start next time.

    One queue has the effects with an ordering key, and the other those without. Claims normally
    start at the front. After failures they take a detour: for a while they start further down, so
    that a run of bad effects at the front does not hold up the good ones.
    """

    guard: RestoreGuard
    ordered: bool
    may_have_work: bool = False
    floor: int = 0  # no effect in the queue is due before this time
    needs_detour: bool = False
    _detour: tuple[int, int] | None = None  # the due time and `seq` to start from
    _detour_ends: float = 0.0
    _detour_starts: Iterator[float] = field(default_factory=lambda: cycle(_DETOUR_STARTS))
    _pace: BacklogPace = field(default_factory=BacklogPace)
    _is_blocked: bool = False  # due effects wait for a claim that holds their ordering key
    _was_freed: bool = False  # outcomes were recorded since the latest claim began
    _reminder: asyncio.TimerHandle | None = None

    async def take(self, claim: Claim, request: ClaimRequest, is_probe: bool) -> ClaimResult:
        """Claim effects, and note whether the queue has more and when they are due.

        A claim for a circuit breaker's trial send (`is_probe`) starts at a different place in the
        queue each time, so that bad effects at the front cannot keep the breaker open.
        """
        self.may_have_work, self.floor = False, _NO_FLOOR  # new work may be noticed meanwhile
        if self.ordered:
            self._was_freed = False
            if self._pace.is_slow:
                request.behind = ()
            request.patient = request.run > 1 and not self._pace.is_slow
        if self.needs_detour or is_probe:
            if self.ordered:
                await self.guard.database.run(ordered_claims.line_up(self.guard.name))
                request.floor = 0
            find = claims.untried_position(self.guard.name, self.ordered, next(self._detour_starts))
            self._detour = await self.guard.database.run(find)
            self.needs_detour, self._detour_ends = False, clock() + _LONGEST_DETOUR
        result = await self._take_on_detour(claim, request) or await self.guard.take(claim, request)
        self.may_have_work |= result.more
        self.floor = min(self.floor, result.floor)
        if isinstance(result, OrderedResult):
            self._note_ordered(result)
        return result

    def note_recorded(self) -> None:
        """Note that this relay has recorded outcomes, which may have freed ordering keys."""
        self._was_freed = True
        self.may_have_work |= self._is_blocked

    def _note_ordered(self, result: OrderedResult) -> None:
        self._pace.note(result.turn, has_backlog=result.more or result.is_blocked)
        self._is_blocked = result.is_blocked
        self.may_have_work |= result.is_blocked and self._was_freed
        if result.has_delayed:
            self.guard.poll_soon()
        if result.is_blocked and self._reminder is None:
            self._reminder = asyncio.get_running_loop().call_later(_ASK_AGAIN_AFTER, self._remind)

    def _remind(self) -> None:
        self._reminder = None
        self.may_have_work |= self._is_blocked
        self.guard.wake()

    async def _take_on_detour(self, claim: Claim, request: ClaimRequest) -> ClaimResult | None:
        """Claim from where the current detour starts, or return None if no detour is under way."""
        if self._detour and clock() < self._detour_ends:
            due_at, seq = self._detour
            result = await self.guard.take(claim, replace(request, floor=due_at, floor_seq=seq))
            if result.effects or result.wait or claim.claimed_at:  # a claim is made only once
                return replace(result, floor=request.floor, more=True)
        self._detour = None
        return None
