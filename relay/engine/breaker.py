"""The circuit breaker, which stops sending during an outage so that effects keep their attempts.

It does no I/O and reads no clock. Times are seconds on the relay's own clock.
"""

from outbox.config.policies import Retry
from outbox.model.effects import Effect
from outbox.model.states import FOREVER, Contract, Ending, Outcome
from relay.engine.doubt_budget import leaves_doubt

_HEALTH_CHECK_INTERVAL = 2.0
_LONGEST_DELAY_OF_HARMLESS_PROBES = 5.0
# A Retry-After may be about one effect only, so at first it holds up the others for this long.
_FIRST_RETRY_AFTER_LIMIT = 5.0
# A health check that nobody configured may always fail, so a probe is sent despite it after
# this long, and then after four times as long each time.
_OVERRULE_GUESS_AFTER = 120.0
_WORST_FAILURE = Outcome(Ending.UNKNOWN)


class Breaker:
    """Stops a destination's or a tenant's normal sending after several failures in a row.

    While the breaker is open, the relay makes frequent health checks and, if the provider looks
    healthy, sends one real effect at a time as a probe. The delay between probes follows the retry
    policy's back-off. That delay is shortened if the failed probe's effect can still be delivered
    without an operator, since more probes then do no harm.
    """

    def __init__(
        self, threshold: int, retry: Retry, contract: Contract, health_is_a_guess: bool
    ) -> None:
        self._threshold, self._retry, self._contract = threshold, retry, contract
        self._health_is_a_guess = health_is_a_guess
        self._guess_is_wrong = False  # a send has succeeded while the health check failed
        self._failing: set[int] = set()  # by `seq`, so that one bad effect counts once
        self.is_open = False
        self._opened_at = self._check_at = self._probe_at = self._quiet_until = 0.0
        self._failed_probes = 0
        self.looks_down = False  # the latest health check failed
        self._overrule_at = self._overrule_delay = FOREVER

    @property
    def next_check(self) -> float:
        """The time of the next health check, whose result goes to `may_probe`."""
        return max(self._check_at, self._quiet_until)

    @property
    def next_probe(self) -> float:
        """When to send the next probe, for a caller that makes no health checks."""
        return max(self._probe_at, self._quiet_until)

    def may_probe(self, is_healthy: bool, now: float) -> bool:
        """Note the result of a health check, and return whether to send a probe now."""
        self._check_at = now + min(_HEALTH_CHECK_INTERVAL, self._retry.max_delay)
        if is_healthy:
            self._guess_is_wrong = False
            if self.looks_down:  # the provider has just come back, so old delays mean nothing
                self.looks_down, self._probe_at = False, now
        elif not self._guess_is_wrong:
            self.looks_down = True
            if not self._health_is_a_guess or now < self._overrule_at:
                return False
            self._overrule_delay *= 4
            self._overrule_at = now + self._overrule_delay
        self._check_at = min(self._check_at, self._probe_at)
        return now >= self._probe_at

    def open_unless_healthy(self, is_healthy: bool, now: float) -> None:
        """Open the breaker if a health check has failed.

        A default check, which nobody configured, is ignored if the provider has answered a send
        while that check was failing. It counts again once it has passed.
        """
        if not (is_healthy or self._guess_is_wrong or self.is_open):
            self._open(now)
            self._check_at = self._probe_at = now

    def succeeded(self) -> None:
        """Close the breaker and forget the failures: the provider applied or rejected an effect."""
        if self._failing or self.is_open:
            self._guess_is_wrong |= self._health_is_a_guess and self.looks_down
            self._failing.clear()
            self.is_open = self.looks_down = False

    def failed(self, effect: Effect, outcome: Outcome, now: float, was_probe: bool) -> None:
        """Count a failure. If the breaker is open afterwards, schedule the next probe."""
        if outcome.ending is Ending.REJECTED and not outcome.no_route:
            if outcome.sent:
                self.succeeded()
            return
        is_new_failure = not _fails_as_before(effect, outcome, self._contract)
        if not self.is_open:
            if is_new_failure:
                self._failing.add(effect.seq)
            if len(self._failing) < self._threshold:
                return
            self._open(now)
        elif was_probe:
            self._failed_probes += is_new_failure
        else:
            return
        delay = self._retry.delay_after(self._failed_probes + 1)
        if self._is_harmless(outcome, now):
            # Quick at first, to get past a run of bad effects, and slower as the trouble lasts.
            by_age = min((now - self._opened_at) / 50, _LONGEST_DELAY_OF_HARMLESS_PROBES)
            delay = min(delay, max(by_age, self._retry.first_delay / 4))
        if self._retry.max_attempts is None and self._is_harmless(_WORST_FAILURE, now):
            # No outcome of a probe needs an operator, so overrule a guessed health check sooner.
            self._overrule_delay = _OVERRULE_GUESS_AFTER
            by_age = (now - self._opened_at) / 4
            self._overrule_at = now + max(by_age, _LONGEST_DELAY_OF_HARMLESS_PROBES)
        self._probe_at = now + delay
        self._check_at = now + min(delay, _HEALTH_CHECK_INTERVAL)
        limit = _FIRST_RETRY_AFTER_LIMIT * 2 ** min(self._failed_probes, 32)
        self._quiet_until = now + min(outcome.retry_after or 0.0, limit)

    def _open(self, now: float) -> None:
        self.is_open, self._opened_at, self._failed_probes = True, now, 0
        self._overrule_delay = _OVERRULE_GUESS_AFTER
        self._overrule_at = now + _OVERRULE_GUESS_AFTER

    def _is_harmless(self, outcome: Outcome, now: float) -> bool:
        """Whether an effect with this outcome will still be delivered without an operator."""
        if self._retry.is_spent(1, 0.0):
            return False
        if leaves_doubt(outcome):
            # The longer the outage, the likelier that it outlasts the provider's memory of a key.
            in_window = now - self._opened_at < (self._contract.dedupes_for or 0.0) / 2
            return in_window or self._contract.settle is not None
        return outcome.ending is Ending.NOT_APPLIED


def _fails_as_before(effect: Effect, outcome: Outcome, contract: Contract) -> bool:
    """Whether an earlier attempt at the effect failed in the same way as this one.

    If so, the fault is probably the effect's, and does not count against the provider.
    """
    status = effect.status
    if status.attempts <= status.attempts_forgiven + status.lost_claims:
        return False
    if outcome.ending is Ending.NOT_APPLIED:
        return not status.doubts
    # A lookup clears the doubt before each resend, so the earlier failure left no trace.
    may_have_been_unknown = bool(status.doubts) or contract.settle is not None
    return outcome.ending is Ending.UNKNOWN and may_have_been_unknown
