"""Tells whether a destination's backlog of ordered effects is being sent slowly.

A fast backlog is claimed in the order of enqueueing, which is cheapest. In a slow one, a long run
of one ordering key would keep the other keys waiting, so claims then look past the keys in use.
"""

from outbox.common.clock import clock

_WINDOW = 0.25
_FAST = 5000  # effects a second, by all relays together


class BacklogPace:
    """Measures how many ordered effects of one destination all relays claim in a second."""

    def __init__(self) -> None:
        self._since: tuple[float, int] | None = None  # a time, and the count at that time
        self._slow_windows = 0

    @property
    def is_slow(self) -> bool:
        """Whether the backlog has moved slowly in two measurements in a row.

        One would prove nothing, since a new connection or a pause of the machine can cause it.
        """
        return self._slow_windows >= 2

    def note(self, count: int, *, has_backlog: bool) -> None:
        """Update the measured pace after a claim.

        `count` is the destination's number in `turns`, which grows by one for each ordered effect
        that any relay claims.
        """
        now = clock()
        if not has_backlog:
            self._since, self._slow_windows = None, 0
        elif self._since is None:
            self._since = now, count
        elif (elapsed := now - self._since[0]) >= _WINDOW:
            is_slow = count - self._since[1] < _FAST * elapsed
            self._since, self._slow_windows = (now, count), (self._slow_windows + 1) * is_slow
