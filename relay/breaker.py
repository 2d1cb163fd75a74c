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
        # Every other probe does, so that a run of bad effects can't hold up all behind it.
        self.probes_newest = False

    def succeeded(self) -> None:
        if self._failing:
            self._failing.clear()
            self.is_open = self.probes_newest = False
            self._failed_probes, self.probe_at = 0, 0.0

    def failed(self, seq: int, now: float, retry_after: float | None, was_probe: bool) -> None:
        is_news = seq not in self._failing
        self._failing.add(seq)
        if len(self._failing) < self._threshold:
            return
        if not self.is_open or was_probe:
            self.is_open = True
            self.probes_newest = was_probe and not self.probes_newest
            # An effect that fails again has its own back-off, and must not slow down others.
            self.wait(now, longer=is_news)
        self.probe_at = max(self.probe_at, now + (retry_after or 0.0))

    def wait(self, now: float, *, longer: bool) -> None:
        self._failed_probes += longer
        self.probe_at = now + self._retry.delay_after(self._failed_probes)
