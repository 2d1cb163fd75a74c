"""Decides how many effects a destination claims next."""

from collections.abc import Callable

from outbox.common.clock import clock
from outbox.model.claims import Claim
from outbox.store.delivery.claims import ClaimRequest
from relay.destinations.base import Destination
from relay.engine.context import RelayContext
from relay.engine.health import ProviderHealth
from relay.engine.queues import QueuePosition
from relay.engine.recorder import Recorder
from relay.engine.tenant_queue import TenantQueue

MAX_CLAIM = 4000
_MAX_CLAIM_BYTES = 8 * 2**20  # the driver holds a second copy while it reads them
_MAX_HELD_BYTES = 32 * 2**20  # of one destination's payloads
_MAX_MEMORY = 40 * 2**20  # no destination claims ahead while the relay's effects take this much
_MAX_AHEAD = 16_000
_SECONDS_AHEAD = 0.1
_SHORTEST_SAMPLE = 0.02
_TRUSTED_MULTIPLE = 16  # a few quick calls say little about thousands
_STALE_AFTER = 1.0
_LINGER = 0.05
_SHORT_LINGER = 0.003


class Pace:
    """Estimates how many effects a destination sends in a tenth of a second.

    Time in which it has nothing to send does not count, or small claims would never grow.
    """

    def __init__(self) -> None:
        self.estimate = 0
        self.unfinished = 0  # attempts that have no final outcome yet
        self._applied, self._busy = 0, 0.0  # since the sample began
        self._sample_began = self._counted_until = clock()

    def note_started(self, count: int) -> None:
        self._count_time()
        self.unfinished += count

    def note_ended(self, count: int, applied: bool) -> None:
        if count == self.unfinished:
            self._count_time()
        self.unfinished -= count
        self._applied += count * applied

    def update(self) -> int:
        """Update and return the number of effects that the destination sends in 0.1 s.

        The estimate rises at once when sending gets faster, and falls gradually when it slows.
        """
        elapsed = self._count_time() - self._sample_began
        is_complete = elapsed >= _SHORTEST_SAMPLE if self.unfinished else self._busy
        if is_complete or elapsed > _STALE_AFTER:
            seconds = max(self._busy, elapsed - _STALE_AFTER)
            pace = self._applied * min(_SECONDS_AHEAD / seconds, _TRUSTED_MULTIPLE)
            weight = min(1.0, seconds / _SECONDS_AHEAD)
            smoothed = self.estimate + weight * (pace - self.estimate)
            self.estimate = int(min(max(pace, smoothed), _MAX_AHEAD))
            self._applied, self._busy, self._sample_began = 0, 0.0, self._counted_until
        return self.estimate

    def _count_time(self) -> float:
        now = clock()
        if self.unfinished:
            self._busy += now - self._counted_until
        self._counted_until = now
        return now


class ClaimSizer:
    """Decides how many effects a relay claims next for one destination.

    A relay normally holds only the effects that it can send at once, because a crash leaves all
    their outcomes unknown. If unknown outcomes can be resolved without an operator, it also claims
    ahead: it takes effects that it cannot start yet, since large claims are faster.
    """

    def __init__(
        self,
        context: RelayContext,
        destination: Destination,
        recorder: Recorder,
        health: ProviderHealth,
        wake_in: Callable[[float], None],
    ) -> None:
        self._context, self._recorder = context, recorder
        self._health, self._wake_in = health, wake_in
        self._in_flight, self._rate = destination.max_in_flight, destination.settings.rate_limit
        self._per_call = destination.effects_per_call
        self.claims_ahead = destination.doubt_is_cheap and self._rate is None
        self.limit = MAX_CLAIM  # smaller while the queue holds effects of lost claims
        self.pace = Pace()
        self.memory_each = 1  # bytes that an effect of the latest claim takes

    @property
    def linger(self) -> float:
        """How many seconds the recorder may delay a success, to write it with its claim's others.

        The delay is 0 unless each concurrent call slot sends more than one effect in 0.1 s. A relay
        that does not claim ahead can't start another call until the success is written. So it waits
        only 3 ms, and only if calls take under 10 ms, when commits are what limits its speed.
        """
        rounds = self.pace.estimate / self._in_flight  # in a tenth of a second
        if self.claims_ahead:
            return _LINGER if rounds > 1 else 0.0
        return _SHORT_LINGER if rounds > 10 else 0.0

    def note_claim(self, claim: Claim) -> None:
        self.limit, self.memory_each = MAX_CLAIM, claim.memory_each

    def request(
        self, queue: QueuePosition | TenantQueue, now: float, has_unsent: bool, hanging: int
    ) -> ClaimRequest | None:
        """Return what to claim from `queue`, or None if the relay holds enough for now.

        `has_unsent` says that attempts of earlier claims still wait to start. `hanging` is the
        number of slow calls to tenants that run without counting towards `concurrency`.
        """
        recorder, budget = self._recorder, self._health.doubt_budget
        in_flight, held, ahead = self._in_flight, recorder.held - hanging, 0
        pace = self.pace.update()
        if self.claims_ahead and self.limit == MAX_CLAIM:
            affordable = held + (_MAX_MEMORY - self._context.memory) // self.memory_each
            ahead = max(min(pace, affordable), 0)
        room = in_flight + ahead - held
        if self._health.breaker.is_open:  # one probe at a time
            room = int(held <= recorder.overdue and held < in_flight)
        elif room < min(ahead // 3, MAX_CLAIM) and has_unsent:
            return None  # a larger claim, later, is cheaper
        if budget and (allowed := budget.available(now)) < in_flight + ahead:
            room = min(room, allowed - held + recorder.overdue)
            if room <= 0:
                self._wake_in(budget.seconds_to_next_token())
        max_bytes = _MAX_HELD_BYTES - sum([c.mean_size * len(c.members) for c in recorder.claims])
        if room <= 0 or max_bytes <= 0:
            return None
        # Effects behind an ordering key's head must wait for it, so taking them is claiming ahead.
        run = MAX_CLAIM if self.claims_ahead else 1
        sizes = min(room, self.limit), min(max_bytes, _MAX_CLAIM_BYTES), in_flight, run
        return ClaimRequest(
            queue.ordered, queue.floor, *sizes, self._rate, per_permit=self._per_call
        )
