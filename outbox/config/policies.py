"""The settings for retries and lookups, which several layers read."""

from functools import lru_cache

from tenacity import RetryCallState, Retrying, wait_exponential, wait_random_exponential
from tenacity.wait import wait_base

from outbox.config.parsing import Duration, Horizon, Table
from outbox.model.states import FOREVER


class Retry(Table, frozen=True):
    """The `retry` settings: how long to wait between attempts, and when to give up."""

    first_delay: Duration = Duration(1)
    max_delay: Duration = Duration(600)
    give_up_after: Horizon = Horizon(72 * 3600)
    max_attempts: int | None = None

    def __post_init__(self) -> None:
        if not self.first_delay or not self.max_delay:
            raise ValueError('Delays must be above zero. Try first_delay = "1s"')
        if self.max_attempts is not None and self.max_attempts < 1:
            raise ValueError("max_attempts must be 1 or more")

    def delay_after(self, failures: int) -> float:
        """Return the seconds to wait before the next attempt, after this many failed ones.

        The delay doubles with each failure, up to `max_delay`. Jitter takes off up to half.
        """
        state = RetryCallState(_RETRYING, None, (), {})
        state.attempt_number = min(max(failures, 1), 64)
        return _backoff(self.first_delay, self.max_delay)(state)

    def is_spent(self, failures: int, retrying_for: float) -> bool:
        """Return whether to give up, after `failures` attempts over `retrying_for` seconds."""
        return retrying_for >= self.give_up_after or failures >= (self.max_attempts or FOREVER)


_RETRYING = Retrying()


@lru_cache
def _backoff(first: float, longest: float) -> wait_base:
    return wait_exponential(first / 2, longest / 2) + wait_random_exponential(
        first / 2, longest / 2
    )


class LookupSettings(Table, frozen=True, kw_only=True):
    """The settings that every kind of lookup has."""

    settle: Duration | None = None
    trust_absent: bool = False
