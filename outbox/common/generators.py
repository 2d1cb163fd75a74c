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
    """Run `generator` to its end, calling `answer` on each request and sending back the reply.

    `answer` is itself a generator function, and `drive` yields whatever `answer` yields. So a
    caller can handle some requests and pass the others on. With `blocking`, `answer` is a plain
    function, and `drive` never yields.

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
