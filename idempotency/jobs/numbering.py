"""Numbers the calls of `Job.step`. A new step gets the next number, and a retry keeps its own."""

import inspect
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from idempotency.calls.decorator import Wrapped
from idempotency.serialization.arguments import Content
from outbox import OutboxError

_Coroutine = Coroutine[Any, Any, Any] | None


class StepCall:
    """One call of `Job.step`, kept so that a retry of the step can be recognized."""

    def __init__(
        self, destination: str, content: Content, wrapped: Wrapped, bound: inspect.BoundArguments
    ) -> None:
        self.destination, self._content = destination, content
        self._wrapped, self._bound = wrapped, bound
        self._captured = _captured(wrapped.function)  # read now, since loop variables change

    def looks_like(self, other: "StepCall") -> bool:
        """Return whether both calls have the same step name and equal stored arguments."""
        ours, theirs = self._content, other._content
        if self.destination != other.destination:
            return False
        if ours.fingerprint == theirs.fingerprint or ours.payload == theirs.payload:
            return ours.payload == theirs.payload
        return ours.matches(theirs.fingerprint, theirs.payload)

    def has_same_objects(self, other: "StepCall") -> bool:
        """Return whether two calls also agree in the values that the ledger does not store.

        Those are the arguments with no JSON form, such as a client. If the calls have different
        function objects, each function's `self` and closure are compared too.
        """
        ours, theirs = (call._wrapped.parameters.objects(call._bound) for call in (self, other))
        if self._wrapped.function != other._wrapped.function:
            ours, theirs = ours + self._captured, theirs + other._captured
        with suppress(Exception):  # comparing arrays, for example, raises
            return ours == theirs
        return False


class Numbering:
    """Counts the steps of one run of a job, and remembers the calls that may yet be retried."""

    def __init__(self) -> None:
        self._count = 0
        self._unreturned: dict[int, tuple[StepCall, _Coroutine]] = {}
        self._lock = threading.Lock()

    def number_for(self, call: StepCall) -> int:
        """Return the number of the failed step that `call` retries, or else the next number."""
        with self._lock:
            alike = {
                number: other
                for number, (other, coroutine) in self._unreturned.copy().items()
                if _has_ended(coroutine) and call.looks_like(other)
            }
            for number, other in alike.items():
                if call.has_same_objects(other):
                    del self._unreturned[number]
                    return number
            if alike:  # either guess could make one effect twice
                raise OutboxError(
                    f"The step {call.destination} raised, and is now called with other objects "
                    "but the same stored arguments, so it could be a retry or a new step. Nothing "
                    "ran. Pass what tells steps apart, such as an id, as an argument. If it is a "
                    "retry, pass a new client as an argument that `exclude` names."
                )
            self._count += 1
            return self._count

    def note_unreturned(self, number: int, call: StepCall, coroutine: _Coroutine = None) -> None:
        """Remember a step that has raised or has yet to return, so that a retry gets its number.

        `coroutine` is the one that runs an async step. Until it has ended, an equal call is a new
        step beside this one, and not a retry.
        """
        self._unreturned[number] = call, coroutine

    def note_returned(self, number: int) -> None:
        self._unreturned.pop(number, None)


def _has_ended(coroutine: _Coroutine) -> bool:
    return coroutine is None or inspect.getcoroutinestate(coroutine) == inspect.CORO_CLOSED


def _captured(function: Callable[..., Any]) -> list[object]:
    """Return the objects that a function carries with it: its `self` and its closure's values."""
    captured = [getattr(function, "__self__", None)]
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # not assigned yet
            captured.append(cell.cell_contents)
    return captured
