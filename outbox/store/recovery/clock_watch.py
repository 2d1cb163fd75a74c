"""Notices when the database's clock jumps, by comparing it with this process's own clock.

A program asks about the clock with `has_stepped` or `steady_time` from `outbox.db.sql`. These yield
a question in place of a statement, and `outbox.db.programs.committed` passes it to
`ClockWatch.answer`. `has_stepped` uses a time that the program has already read, so it usually
needs no round trip.
"""

import logging
from typing import NamedTuple

from outbox.common.clock import clock
from outbox.common.generators import drive
from outbox.db.programs import committed
from outbox.db.sql import COMMIT, HAS_STEPPED, STEADY_TIME, Program, Rows, Step, micros
from outbox.store.recovery import clock_steps
from outbox.store.recovery.clock_steps import ClockStep

log = logging.getLogger("outbox")

# Times are microseconds here.
_SMALLEST_STEP = 500_000
_DRIFT = 0.001  # two clocks may run apart by this fraction. NTP slews by half as much at most


class _Reading(NamedTuple):
    """One reading of the database's clock, `now`, taken between `asked` and `answered` on ours.

    A slow reply or a frozen process only widens that interval, so neither looks like a jump.
    """

    now: int
    asked: int
    answered: int
    last_step: int  # the number of the latest recorded step that came before this reading

    def gain_since(self, earlier: "_Reading") -> tuple[int, int]:
        """Return how much more time the database's clock has counted since `earlier` than ours.

        The second value is the margin of error. Both are microseconds.
        """
        elapsed = (self.asked + self.answered - earlier.asked - earlier.answered) // 2
        waited = (self.answered - self.asked + earlier.answered - earlier.asked) // 2
        return self.now - earlier.now - elapsed, _SMALLEST_STEP + waited + int(elapsed * _DRIFT)

    def disagrees_with(self, earlier: "_Reading") -> bool:
        """Whether the database's clock must have jumped between `earlier` and this reading."""
        gain, error = self.gain_since(earlier)
        return abs(gain) > error


class ClockWatch:
    """Detects jumps of one database's clock, by comparing each reading with the previous one.

    Threads can share it without a lock, because `last_reading` is replaced in one assignment.
    """

    def __init__(self) -> None:
        self.last_reading: _Reading | None = None

    def answer(
        self, question: Step, last: _Reading | None, asked: float, answered: float
    ) -> Program[Rows]:
        """Answer a program's question, HAS_STEPPED or STEADY_TIME, with one row of one value.

        HAS_STEPPED asks whether the database's clock has jumped. STEADY_TIME asks for its time,
        once stored times are corrected for any jump. The program's latest statement ran from
        `asked` to `answered` on our clock, and `last` is what `last_reading` was before that
        statement.
        """
        if question[0] is STEADY_TIME:
            return [((yield from self._steady_time()),)]
        if last is None:
            return [((yield from self._read_if_steady()) is None,)]
        reading = _Reading(question[1]["now"], micros(asked), micros(answered), last.last_step)
        return [(not self._accept(reading, last),)]

    def _accept(self, reading: _Reading, last: _Reading | None) -> bool:
        """Return whether `reading` shows no jump of the clock since the reading `last`.

        If it shows none and came back quickly, it becomes `last_reading`.
        """
        if last is not None and reading.disagrees_with(last):
            return False
        # A slow reading is not kept, because it could hide a step from the next one.
        if last is None or reading.answered - reading.asked < _SMALLEST_STEP:
            self.last_reading = reading
        return True

    def _read_if_steady(self) -> Program[int | None]:
        """Return the database's time, or None if stored times still need correcting for a jump."""
        last = self.last_reading
        reading, is_repaired = yield from _read()
        return reading.now if is_repaired and self._accept(reading, last) else None

    def _steady_time(self) -> Program[int]:
        """Return the database's time, after correcting stored times for any jump of its clock."""
        while (now := (yield from self._read_if_steady())) is None:
            # Each step is repaired before the next is recorded, so that they apply in order.
            yield from _repair()
            yield from self._record_step()
        return now

    def _record_step(self) -> Program[None]:
        """Record the jump of the clock that this process has seen, and correct stored times for it.

        Any part of the jump that another process has already recorded is left out.
        """
        yield from clock_steps.begin()
        last = self.last_reading
        reading, is_repaired = yield from _read()
        if last is None or not is_repaired or not reading.disagrees_with(last):
            yield COMMIT()
            return
        gain, error = reading.gain_since(last)
        size = _unexplained(gain, error, last.now, (yield from clock_steps.after(last.last_step)))
        if size:
            since = reading.now - (micros(clock()) - last.asked)
            n = yield from clock_steps.add(reading.now, since, size, error)
            reading = reading._replace(last_step=n)
            log.warning("The database's clock has stepped by %+.1f s. Adjusting to it.", size / 1e6)
        yield COMMIT()
        yield from _repair()
        self.last_reading = reading


def _read() -> Program[tuple[_Reading, bool]]:
    """Read the database's clock, and whether stored times are corrected for its latest jump."""
    asked = micros(clock())
    now, last_step, is_repaired = yield from clock_steps.state()
    return _Reading(now, asked, micros(clock()), last_step), is_repaired


def _unexplained(gain: int, error: int, last_read: int, recorded: list[ClockStep]) -> int:
    """Return how much of the clock's jump, `gain`, other processes have not recorded already.

    `error` is the margin of error of `gain`, and `recorded` has the jumps that others recorded. The
    earliest of those are no part of `gain` if they happened before `last_read`, the database's time
    at our previous reading. That can be so if this process started just after them.

    A recorded forward jump that we did not see may have been only a pause of the other process's
    machine. So we never conclude from it that the clock has since jumped back, since correcting for
    that would shorten every wait.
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


def _repair() -> Program[None]:
    """Correct all stored times for the clock's latest jump, one committed batch after another.

    A batch that asks whether the clock has jumped (HAS_STEPPED) is told that it has not. Otherwise
    each batch would start this correction again.
    """

    def answer(step: Step) -> Program[Rows]:
        return [(False,)] if step[0] is HAS_STEPPED else (yield step)

    while (yield from committed(drive(clock_steps.repair_some(), answer))):
        pass
