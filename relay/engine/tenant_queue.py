"""Claims the effects of a destination's tenants, and remembers when to claim again."""

import asyncio
from collections.abc import Sequence
from itertools import pairwise

from outbox.common.clock import clock
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.store.delivery.claims import ClaimRequest
from outbox.store.delivery.tenant_claims import TenantRequest, TenantResult
from relay.destinations.attempts import Attempt, plan
from relay.destinations.base import Destination
from relay.engine.restores import RestoreGuard
from relay.engine.tenant_shares import TenantShares

_ASK_AGAIN_AFTER = 0.05  # nothing announces that another relay has let go of an ordering key
_ROUNDS_AHEAD = 8  # a relay that claims ahead may hold this many runs for each call in flight
_LAGGING_FIRST_EVERY = 4  # claims, so that the other tenants can't starve the lagging ones


class TenantQueue:
    """Claims tenants' effects for one destination, and tracks whether more may be due.

    The database knows whose turn it is, and `shares` knows how many calls that tenant may have. The
    dispatcher uses this like a `QueuePosition`, which claims the effects that have no tenant.
    """

    ordered, floor = False, 0

    def __init__(self, guard: RestoreGuard, destination: Destination, claims_ahead: bool) -> None:
        self._guard, self._destination = guard, destination
        self._rate = destination.settings.per_tenant.rate_limit
        self.shares = TenantShares(destination, claims_ahead and self._rate is None)
        self._most_runs = destination.max_in_flight * (_ROUNDS_AHEAD if claims_ahead else 1)
        self.may_have_work = self._is_waiting = self._was_freed = False
        self._claims, self._arrivals_after = 0, ""
        self._reminder: asyncio.TimerHandle | None = None

    def request(self, room: ClaimRequest, hanging: int, is_probe: bool) -> TenantRequest | None:
        """Build a request for tenants' effects, or return None if no further call may start.

        `room` says how much the relay can hold. `hanging` is how many slow calls don't count
        towards `concurrency`.
        """
        destination, shares = self._destination, self.shares
        if (calls := self._most_runs + hanging - len(shares.runs)) <= 0:
            return None
        busy, lagging_calls = shares.survey(clock(), is_probe)
        run = room.run if destination.sends_runs else 1
        sizes = room.limit, room.max_bytes, min(calls, room.limit), run
        return TenantRequest(
            *(False, 0, *sizes, room.per_second),
            per_permit=room.per_permit,
            share_of=shares.share_of,
            busy=busy,
            lagging_spread=lagging_calls,
            lagging_first=not is_probe and not self._claims % _LAGGING_FIRST_EVERY,
            each_per_second=self._rate,
            arrivals_after=self._arrivals_after,
        )

    async def take(self, claim: Claim, request: TenantRequest) -> TenantResult:
        """Claim tenants' effects, and work out when it is worth claiming again.

        That may be at once, after this relay has recorded outcomes, when a tenant's next turn
        comes, or after a short pause if other claims hold a tenant's due ordering keys.
        """
        self.may_have_work = self._was_freed = False  # either may be noticed meanwhile
        request.recovered, self.shares.recovered = self.shares.recovered, set()
        result = await self._guard.take(claim, request)
        if not isinstance(result, TenantResult):
            result = TenantResult([], 0, result.more)
        self._claims, self._arrivals_after = self._claims + 1, result.arrivals_after
        self._is_waiting = result.is_waiting
        self.may_have_work |= result.more or (result.is_waiting and self._was_freed)
        if not self._was_freed:
            self.shares.block(result.blocked, clock() + _ASK_AGAIN_AFTER)
        if result.blocked:
            self._remind_in(_ASK_AGAIN_AFTER)
        if result.next_turn is not None:
            self._remind_in(result.next_turn)
        return result

    def start(
        self, claim: Claim, effects: Sequence[Effect], runs: Sequence[Sequence[int]]
    ) -> list[Attempt]:
        """Chain the claim's attempts, count each chain as one call of its tenant, and return them.

        Each list of seqs in `runs` becomes one chain, which is returned as its first attempt.
        """
        heads = plan_runs(claim, effects, runs)
        self.shares.note_started(heads, clock())
        return heads

    def note_recorded(self) -> None:
        """Note that this relay has recorded outcomes, so tenants that had to wait may be served.

        They were waiting for room to start a call, or for an ordering key to be released.
        """
        self._was_freed = True
        self.shares.unblock()
        self.may_have_work |= self._is_waiting or bool(self.shares.recovered)

    def close(self) -> None:
        if self._reminder:
            self._reminder.cancel()

    def _remind_in(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        at = loop.time() + seconds + 0.001
        if self._reminder is None or at < self._reminder.when():
            self.close()
            self._reminder = loop.call_at(at, self._remind)

    def _remind(self) -> None:
        self._reminder, self.may_have_work = None, True
        self._guard.wake()


def plan_runs(
    claim: Claim, effects: Sequence[Effect], runs: Sequence[Sequence[int]]
) -> list[Attempt]:
    """Build the claim's attempts, chained in the order of each list of seqs in `runs`.

    Returns the first attempt of each chain. A later one starts only after a success, so a tenant
    that fails has the rest given back unsent.
    """
    by_seq, heads = {effect.seq: effect for effect in effects}, []
    for run in runs:
        if kept := [by_seq[seq] for seq in run if seq in by_seq]:
            attempts = plan(claim, kept)
            for earlier, later in pairwise(attempts):
                earlier.follower = later
            heads.append(attempts[0])
    return heads
