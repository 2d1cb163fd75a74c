"""Works out which steps of a cursor's history the job will go through again after a rewind."""

from typing import Any

from outbox.cursors.positions import precedes, same
from outbox.store.cursors.history import Step

_END = 2**62


class RewindRange:
    """Finds the steps of a cursor that a job will repeat after a rewind to the position `target`.

    Call `visit` with every step in order, and then `ranges`. If every advance went to a higher
    position, the result is the steps at or past `target`, which need not equal any step's position.
    Otherwise it is all steps since the cursor first stood at `target`.

    A range also includes the step that its first transaction started from, because that
    transaction's effects are recorded under that step.
    """

    def __init__(self, target: Any) -> None:
        self._target = target
        self._last: Step | None = None
        self._base = 0  # the step that the latest transaction started from
        self._above: list[range] = []
        self._first_visit: int | None = None  # the step at which it first stood at the target
        self.ascends = True  # every advance so far has gone to a higher position
        self.starts_above = False  # the target precedes the first step

    @property
    def visited(self) -> bool:
        return self._first_visit is not None

    def visit(self, step: Step) -> None:
        last, self._last = self._last, step
        if last is None:
            self.starts_above = bool(precedes(self._target, step.position))
        if last is None or step.transaction is None:
            self._base = step.number
        else:
            if step.transaction != last.transaction:
                self._base = last.number
            elif self._first_visit == last.number:
                self._first_visit = self._base
            if precedes(step.position, last.position) is not False:
                self.ascends = False
        if self._first_visit is None and same(step.position, self._target):
            self._first_visit = step.number
        below = precedes(step.position, self._target)
        if below is None:
            self.ascends = False
        elif not below and self.ascends:
            self._include(step.number if same(step.position, self._target) else self._base, step)

    def ranges(self) -> list[range] | None:
        """Return the ranges of step numbers that the job will repeat after the rewind.

        Returns None if the cursor's history does not show where the target position is.
        """
        if self.ascends:
            return self._above
        return None if self._first_visit is None else everything_from(self._first_visit)

    def _include(self, first: int, step: Step) -> None:
        while self._above and self._above[-1].stop >= first:
            first = min(first, self._above.pop().start)
        self._above.append(range(first, step.number + 1))


def everything_from(step: int) -> list[range]:
    return [range(step, _END)]
