"""A destination's rate limit, shared by all relays. It needs the destination's lock."""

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
    """Times are microseconds. An interval of 0 is no limit."""

    destination: str
    now: int
    interval: float
    next_at: int

    @classmethod
    def read(cls, destination: str, per_second: float | None, now: int) -> Program["RateLimit"]:
        if per_second is None:
            return cls(destination, now, 0, now)
        interval = 1e6 / per_second
        stored = yield _NEXT_PERMIT(destination=destination)
        next_at = max(stored[0][0] if stored else 0, now - _BURST)
        # One further off than an interval is from a slower limit, or a clock that stepped back.
        return cls(destination, now, interval, min(next_at, now + math.ceil(interval)))

    def allow(self, wanted: int) -> int:
        if not self.interval:
            return wanted
        return max(0, min(wanted, math.floor((self.now - self.next_at) / self.interval) + 1))

    def use(self, count: int) -> Program[float]:
        """Returns the seconds until the next permit."""
        next_at = self.next_at + round(count * self.interval)
        if self.interval:
            yield _USE_PERMITS(destination=self.destination, at=next_at)
        return max(0, next_at - self.now) / 1e6
