"""Decides how many effects a destination claims next."""

from collections.abc import Callable

from outbox.common.clock import clock
from outbox.store.delivery.claims import ClaimRequest
from relay.destinations.base import Destination
from relay.engine.health import ProviderHealth
from relay.engine.queues import QueuePosition
from relay.engine.recorder import Recorder

MAX_CLAIM = 2000
_MAX_HELD_BYTES = 32 * 2**20
_MAX_AHEAD = 6000
_SECONDS_AHEAD = 0.1


class ClaimSizer:
    """Decides how many effects a relay claims next for one destination.

    A relay normally holds at most `concurrency` effects, because a crash leaves all their outcomes
    unknown. If unknown outcomes can be resolved without an operator, it also claims effects that it
    cannot start yet, since large claims are faster.
    """

    def __init__(
        self,
        destination: Destination,
        recorder: Recorder,
        health: ProviderHealth,
        wake_in: Callable[[float], None],
    ) -> None:
        self._settings, self._recorder = destination.settings, recorder
        self._health, self._wake_in = health, wake_in
        self._claims_ahead = destination.doubt_is_cheap and self._settings.rate_limit is None
        self.limit = MAX_CLAIM  # smaller while the queue holds effects of lost claims
        self.ahead = 0  # how many effects may be held beyond `concurrency`
        self.applied, self._counting_since = 0, clock()  # measures the pace of sending

    def request(self, queue: QueuePosition, now: float, has_unsent: bool) -> ClaimRequest | None:
        """Return what to claim from `queue`, or None if the relay holds enough for now."""
        recorder, budget = self._recorder, self._health.doubt_budget
        concurrency, held = self._settings.concurrency, recorder.held
        ahead = self._update_ahead(now) if self.limit == MAX_CLAIM else 0
        room = concurrency + ahead - held
        if self._health.breaker.is_open:  # one probe at a time
            room = int(held == recorder.overdue < concurrency)
        elif room < ahead // 3 and has_unsent:
            return None  # a larger claim, later, is cheaper
        if budget and (allowed := budget.available(now)) < concurrency + ahead:
            room = min(room, allowed - held + recorder.overdue)
            if room <= 0:
                self._wake_in(budget.seconds_to_next_token())
        max_bytes = _MAX_HELD_BYTES - sum([c.mean_size * len(c.members) for c in recorder.claims])
        if room <= 0 or max_bytes <= 0:
            return None
        # Effects behind an ordering key's head must wait for it, so taking them is claiming ahead.
        run = MAX_CLAIM if self._claims_ahead else 1
        limit, rate = min(room, self.limit), self._settings.rate_limit
        return ClaimRequest(queue.ordered, queue.floor, limit, max_bytes, concurrency, run, rate)

    def _update_ahead(self, now: float) -> int:
        """Return how many effects are sent in about a tenth of a second, at the recent pace."""
        elapsed = now - self._counting_since
        if self._claims_ahead and elapsed >= 0.02:
            pace = self.applied / elapsed * _SECONDS_AHEAD
            weight = min(1.0, elapsed / _SECONDS_AHEAD)
            smoothed = self.ahead + weight * (pace - self.ahead)
            self.ahead = int(min(max(pace, smoothed), _MAX_AHEAD))
            self.applied, self._counting_since = 0, now
        return self.ahead
