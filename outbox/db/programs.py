"""Running programs: generators that yield statements and are sent the resulting rows.

A program never waits for the database itself, so the same program serves blocking and async
connections of every driver.
"""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from outbox.common.clock import clock
from outbox.common.generators import drive, run_awaiting, run_blocking
from outbox.db.failures import sqlstate
from outbox.db.sql import BEGIN, BEGIN_READ, CLOCK_QUESTIONS, COMMIT, Program, Rows, Sql, Step, T

_LIMIT_IDLING = Sql("{limit_idling}")
_SERIALIZATION_FAILURE = "40001"


def run(program: Program[T], execute: Callable[[Sql, dict[str, Any]], Rows]) -> T:
    """Run a program to its end with a blocking `execute`, and return the program's result."""
    return run_blocking(program, lambda step: execute(*step))


async def run_async(
    program: Program[T], execute: Callable[[Sql, dict[str, Any]], Awaitable[Rows]]
) -> T:
    """Run a program to its end with an async `execute`, and return the program's result."""
    return await run_awaiting(program, lambda step: execute(*step))


class Watch(Protocol):
    """What `committed` needs from a `ClockWatch`, the object that notices clock steps.

    A clock step is a jump of the database's clock. The watch answers in place of the database when
    a program calls `has_stepped` or `steady_time`.
    """

    last_reading: Any

    def answer(self, question: Step, last: Any, asked: float, answered: float) -> Program[Rows]: ...


def committed(program: Program[T], watch: Watch | None = None) -> Program[T]:
    """Wrap a program so that a transaction which it leaves open is committed when it returns.

    The wrapper also times each statement, so that `watch` can notice a jump of the database's
    clock. One wrapper does both jobs because a second would slow every program.
    """
    progress = _Progress(watch)
    result = yield from drive(program, progress.answer)
    if progress.in_transaction:
        yield COMMIT()
    return result


class _Progress:
    """Tracks whether one program has a transaction open, and how long its last statement took.

    This is a class because a closure that calls itself is a reference cycle, and one for each
    program would keep the garbage collector busy.
    """

    def __init__(self, watch: Watch | None) -> None:
        self._watch, self.in_transaction = watch, False
        self._timing: tuple[Any, float, float] = None, 0.0, 0.0  # around the latest statement

    def answer(self, step: Step) -> Program[Rows]:
        sql, watch = step[0], self._watch
        if watch and sql in CLOCK_QUESTIONS:
            timing = self._timing
            rows = yield from drive(watch.answer(step, *timing), self.answer)
            self._timing = timing  # the watch's own statements don't count
            return rows
        if sql in (BEGIN, BEGIN_READ, COMMIT):
            self.in_transaction = sql is not COMMIT
        # `last_reading` is noted before the statement runs, since meanwhile another thread may
        # notice a clock jump and replace it.
        last, asked = watch and watch.last_reading, clock()
        try:
            rows = yield step
        except Exception as error:
            if self.in_transaction or sql is COMMIT or sqlstate(error) != _SERIALIZATION_FAILURE:
                raise
            rows = yield from _repeat_as_read_committed(step)
        self._timing = last, asked, clock()
        return rows


def _repeat_as_read_committed(step: Step) -> Program[Rows]:
    """Run a statement again under READ COMMITTED, after it got a serialization failure.

    The statement first ran in autocommit, at the server's default isolation level, which may be
    stricter. We can't change that default on the application's own connection or through a pooler,
    so the repeat gets a transaction that sets the level.
    """
    yield BEGIN()
    yield _LIMIT_IDLING()
    rows = yield step
    yield COMMIT()
    return rows
