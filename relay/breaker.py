"""Stops sending after a run of failures, so that an outage does not eat the backlog."""

from outbox.contracts import Retry


class Breaker:
    """While open, one effect at a time is sent as a probe, after `retry`'s delays."""

    def __init__(self, threshold: int, retry: Retry) -> None:
        self._threshold, self._retry = threshold, retry
        self._failing: set[int] = set()  # effects, so that one bad one can't open it alone
        self._failed_probes = 0
        self.is_open = False
        self.probe_at = 0.0

    def succeeded(self) -> None:
        if self._failing:
            self._failing.clear()
            self.is_open, self._failed_probes, self.probe_at = False, 0, 0.0

    def failed(self, seq: int, now: float, retry_after: float | None, was_probe: bool) -> None:
        is_news = seq not in self._failing
        self._failing.add(seq)
        if len(self._failing) < self._threshold:
            return
        # An effect that fails again has its own back-off, and must not keep others waiting.
        if not self.is_open or (was_probe and is_news):
            self.is_open = True
            self.wait_longer(now)
        self.probe_at = max(self.probe_at, now + (retry_after or 0.0))

    def wait_longer(self, now: float) -> None:
        self._failed_probes += 1
        self.probe_at = now + self._retry.delay_after(self._failed_probes)
