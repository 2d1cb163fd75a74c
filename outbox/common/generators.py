"""Running a generator that yields requests and is sent their answers.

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
    """Answer each of the generator's requests with what the generator function `answer` returns.

    Whatever `answer` yields is passed on, so this can wrap a generator and intercept its requests.
    With `blocking`, `answer` is a plain function, and nothing is ever yielded.
    An error from `answer` is raised inside the generator, which may then undo what it has done.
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
    """Answer each request by calling `execute`, and return the generator's result."""
    try:
        next(drive(generator, execute, blocking=True))
    except StopIteration as done:
        result: T = done.value
    return result


async def run_awaiting(
    generator: Generator[R, Any, T], execute: Callable[[R], Awaitable[Any]]
) -> T:
    """Answer each request by awaiting `execute`, and return the generator's result."""
    return await _awaitable(drive(generator, lambda request: execute(request).__await__()))


@coroutine
def _awaitable(generator: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
    return (yield from generator)
