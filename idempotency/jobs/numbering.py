"""Which step of its job a call is: the next one, or one that raised and is being tried again."""

import inspect
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from idempotency.calls.decorator import Wrapped
from idempotency.serialization.arguments import Content
from outbox import OutboxError

_Coroutine = Coroutine[Any, Any, Any]


class StepCall:
    """One call of `step`."""

    def __init__(
        self, destination: str, content: Content, wrapped: Wrapped, bound: inspect.BoundArguments
    ) -> None:
        self.destination, self._content = destination, content
        self._wrapped, self._bound = wrapped, bound
        self._captured = _captured(wrapped.function)  # now, before a loop moves on

    def looks_like(self, other: "StepCall") -> bool:
        """Whether the two have the same name and equal stored arguments."""
        ours, theirs = self._content, other._content
        if self.destination != other.destination:
            return False
        if ours.fingerprint == theirs.fingerprint or ours.payload == theirs.payload:
            return ours.payload == theirs.payload
        return ours.repeats(theirs.fingerprint, theirs.payload)

    def works_on_the_same(self, other: "StepCall") -> bool:
        """Compares what the stored arguments do not show."""
        ours, theirs = (start._wrapped.parameters.objects(start._bound) for start in (self, other))
        if self._wrapped.function != other._wrapped.function:
            ours, theirs = ours + self._captured, theirs + other._captured
        with suppress(Exception):  # arrays, for one, have no plain answer
            return ours == theirs
        return False


class Numbering:
    def __init__(self) -> None:
        self._count = 0
        self._unreturned: dict[int, tuple[StepCall, _Coroutine | None]] = {}
        self._lock = threading.Lock()

    def take(self, start: StepCall) -> int:
        with self._lock:
            alike = {
                number: other
                for number, (other, coroutine) in self._unreturned.copy().items()
                if _has_ended(coroutine) and start.looks_like(other)
            }
            for number, other in alike.items():
                if start.works_on_the_same(other):
                    del self._unreturned[number]
                    return number
            if alike:  # either guess could make one effect twice
                raise OutboxError(
                    f"The step {start.destination} raised, and is now called with other objects "
                    "but the same stored arguments, so it could be a retry or a new step. Nothing "
                    "ran. Pass what tells steps apart, such as an id, as an argument. If it is a "
                    "retry, pass a new client as an argument that `exclude` names."
                )
            self._count += 1
            return self._count

    def has_not_returned(
        self, number: int, start: StepCall, coroutine: _Coroutine | None = None
    ) -> None:
        self._unreturned[number] = start, coroutine

    def has_returned(self, number: int) -> None:
        self._unreturned.pop(number, None)


def _has_ended(coroutine: _Coroutine | None) -> bool:
    return coroutine is None or inspect.getcoroutinestate(coroutine) == inspect.CORO_CLOSED


def _captured(function: Callable[..., Any]) -> list[object]:
    """What a method or a closure brings along."""
    captured = [getattr(function, "__self__", None)]
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # not assigned yet
            captured.append(cell.cell_contents)
    return captured
