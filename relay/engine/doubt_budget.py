"""Limits how fast a flaky provider can put effects in doubt that only an operator can settle.

The breaker closes at every success, so it does not help when one request in three fails.
"""

from outbox.model.states import Contract, Ending, Outcome

_SMALLEST_BUDGET = 32
_REFILL_PER_SECOND = 0.4
_REFILL_PER_SUCCESS = 0.01
_RECOVERED_AFTER = 15.0  # seconds of successes with no new doubt


def leaves_doubt(outcome: Outcome) -> bool:
    """Whether an attempt with this outcome may or may not have applied its effect."""
    return outcome.ending in (Ending.UNKNOWN, Ending.OVERDUE)


def doubt_needs_operator(contract: Contract) -> bool:
    """Whether the contract lets neither a resend nor a lookup settle every unknown outcome."""
    return not contract.dedupes_for and contract.settle is None


class DoubtBudget:
    """An allowance that limits how many calls may end with an unknown outcome.

    Each unknown outcome uses up one unit, and no more calls may be in flight than there are units
    left. Time and successes refill it. The code calls the units tokens, as in a token bucket.
    """

    def __init__(self, size: int, per_success: float = _REFILL_PER_SUCCESS) -> None:
        self.size, self._per_success = max(size, _SMALLEST_BUDGET), per_success
        self._tokens = float(self.size)
        self._refilled_at = 0.0
        self._succeeding_since: float | None = None

    @property
    def is_full(self) -> bool:
        return self._tokens >= self.size

    def available(self, now: float) -> int:
        """Return how many calls may be in flight now."""
        self._refill((now - self._refilled_at) * _REFILL_PER_SECOND)
        self._refilled_at = now
        return int(self._tokens)

    def seconds_to_next_token(self) -> float:
        return (1 - self._tokens % 1) / _REFILL_PER_SECOND

    def spend(self, now: float) -> None:
        """Use up one unit of the allowance, for an attempt whose outcome is unknown."""
        self.available(now)
        self._tokens = max(self._tokens - 1, 0.0)
        self._succeeding_since = None

    def note_success(self, now: float, count: int = 1) -> None:
        """Refill the allowance by a fraction of a unit for each of `count` successes.

        It is refilled completely once successes have gone on for 15 s with no unknown outcome.
        """
        if not self.is_full:
            self._succeeding_since = self._succeeding_since or now
            has_recovered = now - self._succeeding_since >= _RECOVERED_AFTER
            self._refill(self.size if has_recovered else count * self._per_success)

    def _refill(self, tokens: float) -> None:
        self._tokens = min(self._tokens + tokens, self.size)
