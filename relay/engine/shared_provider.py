"""Limits the unknown outcomes that an outage causes, where all tenants use the same provider.

With only a breaker for each tenant, an outage would leave several effects of every tenant in doubt.
But a few failing tenants look just like an outage until another tenant's call succeeds. So the
relay runs the health check. If that passes, unknown outcomes count only against their own tenants,
until an allowance that all tenants share (a `DoubtBudget`) is used up.

This does no I/O and reads no clock. Times are seconds on the relay's own clock.
"""

from collections.abc import Iterable

from outbox.model.effects import Effect
from outbox.model.states import Outcome
from relay.destinations.base import Destination
from relay.engine.breaker import Breaker
from relay.engine.doubt_budget import DoubtBudget, leaves_doubt

# This many unknown outcomes are blamed on the tenants before the provider is. Successes earn them
# back, so a fifth of all calls may go on failing.
_DOUBTS = 128
_DOUBTS_PER_SUCCESS = 0.25


class SharedProvider:
    """Decides whether tenants' failures are their own, or an outage of the provider they share.

    `doubt_is_costly` says that only an operator can settle an unknown outcome.
    """

    def __init__(self, destination: Destination, doubt_is_costly: bool) -> None:
        self._settings, self._in_flight = destination.settings, destination.max_in_flight
        self._contract, self._doubt_is_costly = destination.terms, doubt_is_costly
        self._size = max(_DOUBTS, 2 * self._in_flight)
        self._budget = DoubtBudget(self._size, _DOUBTS_PER_SUCCESS)
        self._up_at = 0.0  # the start of the latest call or health check that has succeeded
        self._in_doubt: set[str | None] = set()  # tenants with an unknown outcome since then
        self._retries: Breaker | None = None  # counts the unknown outcomes since the last success

    def may_hang(self, now: float, hanging: int, most: int) -> int:
        """Return how many slow calls, up to `most`, may run in addition to `concurrency`.

        `hanging` is how many do so now. Each could end with an unknown outcome. If such outcomes
        need an operator, what is left of the tenants' shared `DoubtBudget` must cover these calls
        as well as the usual ones.
        """
        self._budget.size = self._size + hanging
        covered = self._budget.available(now) - self._in_flight
        return min(most, covered) if self._doubt_is_costly else most

    def needs_health_check(self, starts: Iterable[float]) -> bool:
        """Whether the provider may be down. `starts` says when each call in flight began."""
        if not self._doubt_is_costly:
            return False
        unanswered = sum(began > self._up_at for began in starts)
        too_many = 1 if self.is_probing else self._settings.breaker_after
        return unanswered >= self._in_flight or len(self._in_doubt) >= too_many

    def note_up(self, at: float) -> None:
        """Note that a call or health check which began at the time `at` has succeeded."""
        self._up_at = max(self._up_at, at)
        self._in_doubt.clear()

    def retries_allowed(self, now: float, running: int) -> int | None:
        """Return how many more calls may start for tenants whose latest outcome was unknown.

        None means no limit. Those tenants have `running` calls already. They must leave half of the
        shared `DoubtBudget` to the other tenants. After many unknown outcomes with no success, a
        breaker opens for them as a group, and lets them send one probe at a time between them.
        """
        if not self._doubt_is_costly:
            return None
        most = self._budget.available(now) - self._size // 2
        if self._retries and self._retries.is_open:
            most = min(most, int(now >= self._retries.next_probe))
        return most - running

    def note_success(self, began: float, now: float) -> None:
        self._budget.note_success(now)
        self._retries = None
        self.note_up(began)

    def note_failure(
        self, effect: Effect, outcome: Outcome, now: float, is_first: bool, is_probe: bool
    ) -> bool:
        """Note a tenant's failure, and return whether it counts against the whole destination.

        `is_first` says that the tenant's previous call did not fail, and `is_probe` that this call
        was one of the probes that `retries_allowed` grants.
        """
        is_doubt = leaves_doubt(outcome)
        if not is_doubt and self._settings.retry.max_attempts is None:
            return False
        if is_doubt and self._doubt_is_costly:
            self._budget.spend(now)
            self._in_doubt.add(effect.tenant)
            if self._retries is None:
                most = max(self._in_flight, self._settings.breaker_after)
                self._retries = Breaker(most, self._settings.retry, self._contract, False)
            self._retries.failed(effect, outcome, now, is_probe)
        elif is_first:  # these do harm only in a long outage, which shows in the number of tenants
            self._budget.spend(now)
        return not self._budget.available(now)

    @property
    def is_probing(self) -> bool:
        """Whether the tenants whose latest outcome was unknown may send only one probe at a time.

        That is so while the breaker that they share is open. See `retries_allowed`.
        """
        return self._retries is not None and self._retries.is_open
