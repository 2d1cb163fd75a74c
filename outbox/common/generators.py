"""Runs a generator that yields requests, such as SQL statements, and is sent their answers.

Such a generator never waits for anything itself, so blocking and async code can share it.
"""

from collections.abc import Awaitable, Callable, Generator
from types import coroutine
from typing import Any, TypeVar

R = TypeVar("R")
T = TypeVar("T")


def drive(
    generator: Generator[R, Any, T], answer: Callable[[R], Any], *, blocking: bool = False
) -> Generator[Any, Any, T]:
    """Return a generator that runs `generator`, sending it `answer`'s reply to each request.

    `answer` is a generator function. It returns the reply, and anything that it yields first is
    yielded on to the caller of `drive`. So it can answer some requests itself and pass others on.
    With `blocking`, `answer` is a plain function, and nothing is yielded.

    An error from `answer` is raised inside `generator`, which may then undo what it has done.
    """
    try:
        request = next(generator)
        while True:
            try:
                reply = answer(request) if blocking else (yield from answer(request))
            except GeneratorExit:
                raise
            except BaseException as error:
                request = generator.throw(error)
            else:
                request = generator.send(reply)
    except StopIteration as done:
        result: T = done.value
        return result


def run_blocking(generator: Generator[R, Any, T], execute: Callable[[R], Any]) -> T:
    """Run `generator`, sending it `execute(request)` for each request that it yields.

    Returns the generator's return value.
    """
    try:
        next(drive(generator, execute, blocking=True))
    except StopIteration as done:
        result: T = done.value
    return result


async def run_awaiting(
    generator: Generator[R, Any, T], execute: Callable[[R], Awaitable[Any]]
) -> T:
    """Run `generator`, sending it `await execute(request)` for each request that it yields.

    Returns the generator's return value.
    """
    return await _awaitable(drive(generator, lambda request: execute(request).__await__()))


@coroutine
def _awaitable(generator: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
    return (yield from generator)
