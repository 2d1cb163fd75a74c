"""A destination's rate limit, which all relays share through the table `destinations`.

Read and use it in one transaction that holds `locking.LINES`, or two relays spend the same permit.
"""

import math
from dataclasses import dataclass

from outbox.db.sql import Program, Sql

_BURST = 50_000  # µs of unused rate that may be caught up on

_NEXT_PERMIT = Sql("SELECT next_permit_at FROM {destinations} WHERE name = :destination")
_USE_PERMITS = Sql("""
    INSERT INTO {destinations} (name, next_permit_at) VALUES (:destination, :at)
    ON CONFLICT (name) DO UPDATE SET next_permit_at = excluded.next_permit_at
""")


@dataclass(frozen=True)
class RateLimit:
    """Tells how many calls a rate limit allows now: one per `interval`, from `next_at` on.

    Times are µs. An `interval` of 0 means no limit. The right to start one call is a permit.
    """

    destination: str
    now: int
    interval: float
    next_at: int

    @classmethod
    def read(cls, destination: str, per_second: float | None, now: int) -> Program["RateLimit"]:
        stored = () if per_second is None else (yield _NEXT_PERMIT(destination=destination))
        return cls.of(destination, per_second, stored[0][0] if stored else 0, now)

    @classmethod
    def of(cls, destination: str, per_second: float | None, stored: int, now: int) -> "RateLimit":
        """Build the limit from `stored`, the saved time at which the next call may start."""
        if per_second is None:
            return cls(destination, now, 0, now)
        interval, next_at = 1e6 / per_second, max(stored, now - _BURST)
        # A time more than one interval away was set by a slower limit, or before a clock step.
        return cls(destination, now, interval, min(next_at, now + math.ceil(interval)))

    def allow(self, limit: int) -> int:
        """Return how many attempts may start now, at most `limit`."""
        if not self.interval:
            return limit
        return max(0, min(limit, math.floor((self.now - self.next_at) / self.interval) + 1))

    def after(self, count: int) -> int:
        """Return when the next call may start, if `count` calls start now."""
        return self.next_at + round(count * self.interval)

    def use(self, count: int) -> Program[float]:
        """Record that `count` attempts start now. Returns the seconds until the next may."""
        next_at = self.after(count)
        if self.interval:
            yield _USE_PERMITS(destination=self.destination, at=next_at)
        return max(0, next_at - self.now) / 1e6
