"""Running programs: generators that yield statements and are sent the resulting rows.

A program never waits for the database itself, so the same program serves blocking and async
connections of every driver. `drive` is the only loop that steps through a program.
"""

from collections.abc import Awaitable, Callable, Generator
from types import coroutine
from typing import Any, TypeVar

from outbox.db.sql import BEGIN, BEGIN_READ, COMMIT, Program, Rows, Sql, T, sqlstate

Y = TypeVar("Y")

_LIMIT_IDLING = Sql("{limit_idling}")
_SERIALIZATION_FAILURE = "40001"


def drive(
    program: Program[T], answer: Callable[[Sql, dict[str, Any]], Generator[Y, Any, Rows]]
) -> Generator[Y, Any, T]:
    """Get the rows for each of the program's statements from the generator function `answer`.

    If `answer` yields statements itself, the result is a program that wraps the given one.
    An error from `answer` is raised inside the program, which may undo what it has written.
    """
    try:
        step = next(program)
        while True:
            try:
                rows = yield from answer(*step)
            except GeneratorExit:
                raise
            except BaseException as error:
                step = program.throw(error)
            else:
                step = program.send(rows)
    except StopIteration as done:
        result: T = done.value
        return result


def run(program: Program[T], execute: Callable[[Sql, dict[str, Any]], Rows]) -> T:
    """Run a program to its end with a blocking `execute`, and return the program's result."""

    def answer(sql: Sql, parameters: dict[str, Any]) -> Generator[None, None, Rows]:
        yield from ()  # makes this a generator, which never pauses
        return execute(sql, parameters)

    try:
        next(drive(program, answer))
    except StopIteration as done:
        result: T = done.value
    return result


async def run_async(
    program: Program[T], execute: Callable[[Sql, dict[str, Any]], Awaitable[Rows]]
) -> T:
    """Run a program to its end with an async `execute`, and return the program's result."""
    return await _awaitable(drive(program, lambda sql, values: execute(sql, values).__await__()))


@coroutine
def _awaitable(generator: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
    return (yield from generator)


def committed(program: Program[T]) -> Program[T]:
    """Wrap a program so that a transaction which it leaves open is committed when it returns."""
    in_transaction = False

    def answer(sql: Sql, parameters: dict[str, Any]) -> Program[Rows]:
        nonlocal in_transaction
        in_transaction = sql in (BEGIN, BEGIN_READ) or (in_transaction and sql is not COMMIT)
        try:
            return (yield sql, parameters)
        except Exception as error:
            if in_transaction or sql is COMMIT or sqlstate(error) != _SERIALIZATION_FAILURE:
                raise
        # A lone statement runs at the default isolation level, which we can't set on a pooled or
        # borrowed connection. The statement was rolled back, so it is safe to repeat.
        yield BEGIN()
        yield _LIMIT_IDLING()
        rows = yield sql, parameters
        yield COMMIT()
        return rows

    result = yield from drive(program, answer)
    if in_transaction:
        yield COMMIT()
    return result
