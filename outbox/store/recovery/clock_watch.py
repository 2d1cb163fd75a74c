"""Noticing that the database's clock has stepped, by comparing it with this process's own.

Programs use `has_stepped` and `steady_time` from `sql.py`. Those yield questions that
`ClockWatch.over` answers, so `has_stepped` costs no round trip.
"""

import logging
from typing import NamedTuple

from outbox.common.clock import clock
from outbox.db.sql import COMMIT, HAS_STEPPED, STEADY_TIME, Program, Rows, T, committed, micros
from outbox.store.recovery import clock_steps
from outbox.store.recovery.clock_steps import ClockStep

log = logging.getLogger("outbox")

# Times are microseconds here.
_SMALLEST_STEP = 500_000
_DRIFT = 0.001  # two clocks may run apart by this fraction. NTP slews by half as much at most


class _Reading(NamedTuple):
    """The database said `now` at some moment between `asked` and `answered` on our clock.

    A slow reply or a frozen process only widens that interval, so neither looks like a step.
    """

    now: int
    asked: int
    answered: int
    last_step: int  # the number of the latest recorded step that came before this reading

    def gain_since(self, earlier: "_Reading") -> tuple[int, int]:
        """How far the database's clock has run ahead of ours, and how wrong that can be."""
        elapsed = (self.asked + self.answered - earlier.asked - earlier.answered) // 2
        waited = (self.answered - self.asked + earlier.answered - earlier.asked) // 2
        return self.now - earlier.now - elapsed, _SMALLEST_STEP + waited + int(elapsed * _DRIFT)

    def disagrees_with(self, earlier: "_Reading") -> bool:
        gain, error = self.gain_since(earlier)
        return abs(gain) > error


class ClockWatch:
    """One per database and process. Threads share it: `_last` is only ever replaced whole."""

    def __init__(self) -> None:
        self._last: _Reading | None = None

    def over(self, program: Program[T]) -> Program[T]:
        """Pass the program's statements on, and answer its questions about the clock."""
        last, asked, answered = None, 0.0, 0.0
        try:
            step = next(program)
            while True:
                rows: Rows
                if step[0] is STEADY_TIME:
                    rows = [((yield from self._steady_time()),)]
                elif step[0] is not HAS_STEPPED:
                    # Kept from before the statement, since another thread may repair meanwhile.
                    last, asked = self._last, clock()
                    rows = yield step
                    answered = clock()
                elif last is None:
                    rows = [((yield from self._read_if_steady()) is None,)]
                else:
                    reading = _Reading(
                        step[1]["now"], micros(asked), micros(answered), last.last_step
                    )
                    rows = [(not self._accept(reading, last),)]
                step = program.send(rows)
        except StopIteration as done:
            result: T = done.value
            return result

    def _accept(self, reading: _Reading, last: _Reading | None) -> bool:
        if last is not None and reading.disagrees_with(last):
            return False
        # A slow reading is not kept, because it could hide a step from the next one.
        if last is None or reading.answered - reading.asked < _SMALLEST_STEP:
            self._last = reading
        return True

    def _read_if_steady(self) -> Program[int | None]:
        last = self._last
        reading, is_repaired = yield from _read()
        return reading.now if is_repaired and self._accept(reading, last) else None

    def _steady_time(self) -> Program[int]:
        while (now := (yield from self._read_if_steady())) is None:
            # Each step is repaired before the next is recorded, so that they apply in order.
            while (yield from committed(_unwatched(clock_steps.repair_some()))):
                pass
            yield from self._record_step()
        return now

    def _record_step(self) -> Program[None]:
        """Store the part of what this process has seen that no other process has stored yet."""
        yield from clock_steps.begin()
        last = self._last
        reading, is_repaired = yield from _read()
        if last is None or not is_repaired or not reading.disagrees_with(last):
            yield COMMIT()
            return
        gain, error = reading.gain_since(last)
        size = _unexplained(gain, error, last.now, (yield from clock_steps.after(last.last_step)))
        if size:
            n = yield from clock_steps.add(reading.now, reading.now - _age(last), size, error)
            reading = reading._replace(last_step=n)
            log.warning("The database's clock has stepped by %+.1f s. Adjusting to it.", size / 1e6)
        yield COMMIT()
        while (yield from committed(_unwatched(clock_steps.repair_some()))):
            pass
        self._last = reading


def _read() -> Program[tuple[_Reading, bool]]:
    asked = micros(clock())
    now, last_step, is_repaired = yield from clock_steps.state()
    return _Reading(now, asked, micros(clock()), last_step), is_repaired


def _age(reading: _Reading) -> int:
    return micros(clock()) - reading.asked


def _unexplained(gain: int, error: int, last_read: int, recorded: list[ClockStep]) -> int:
    """How much of `gain` is none of the steps that other processes have recorded.

    The first of those may have come before our last reading, if we started just after it.
    A forward one may have been only a pause of that process's machine. So it is no evidence of
    a step back, which would shorten every wait.
    """
    for first in range(len(recorded)):
        steps = recorded[first:]
        if abs(gain - sum(s.size for s in steps)) <= error + sum(s.error for s in steps):
            return 0
    while recorded and not recorded[0].may_be_before(last_read):
        recorded = recorded[1:]
    back = min(gain - sum(step.size for step in recorded if step.size < 0), 0)
    size = max(gain - sum(step.size for step in recorded), back)
    return size if abs(size) > error else 0


def _unwatched(program: Program[T]) -> Program[T]:
    """The repair makes ordinary changes, which must not start another repair."""
    try:
        step = next(program)
        while True:
            step = program.send([(False,)] if step[0] is HAS_STEPPED else (yield step))
    except StopIteration as done:
        result: T = done.value
        return result
