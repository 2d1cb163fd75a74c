"""Lets sync and async callers share one implementation, called a flow.

A flow is a generator. It yields what it needs to wait for, and `run` or `run_async` does the wait.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Generator
from contextvars import ContextVar
from functools import partial
from inspect import isawaitable, iscoroutine
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from outbox.common.generators import run_awaiting, run_blocking
from outbox.common.threads import in_shared_thread, run_coroutine

T = TypeVar("T")


class Blocking(NamedTuple):
    """Yielded by a flow to have `work` called, in a thread if the caller is async.

    `work` is blocking database code. It always runs to its end: if the caller's task is cancelled
    meanwhile, the cancellation is raised afterwards.
    """

    work: Callable[[], Any]


class Sleep(NamedTuple):
    """Yielded by a flow to pause. With 0 seconds, it only raises any postponed cancellation."""

    seconds: float


class Invoke(NamedTuple):
    """Yielded by a flow to call the application's own function, which may be sync or async."""

    function: Callable[[], Any]


class Await(NamedTuple):
    """Yielded by a flow to await one of our coroutines. A sync caller gets a temporary loop."""

    start: Callable[[], Coroutine[Any, Any, Any]]


class Either(NamedTuple):
    """Yielded by a flow to call `blocking` for a sync caller, or `awaited` for an async one.

    Both run in the caller's own thread or task, so they can see its state, such as an open
    transaction.
    """

    blocking: Callable[[], Any]
    awaited: Callable[[], Coroutine[Any, Any, Any]]


Need: TypeAlias = Blocking | Sleep | Invoke | Await | Either
Flow: TypeAlias = Generator[Need, Any, T]
CANCELLATION_POINT = Sleep(0)


def run(flow: Flow[T]) -> T:
    """Run a flow to its end in this thread, blocking at each wait, and return its result."""
    stops: list[BaseException] = []
    try:
        return run_blocking(flow, partial(_execute, stops))
    except RuntimeError as error:
        # A generator turns the function's StopIteration into a RuntimeError. Raise the original.
        if (stop := error.__cause__) is None or stop not in stops:
            raise
        raise stop from stop.__cause__


async def run_async(flow: Flow[T]) -> T:
    """Run a flow to its end without blocking the event loop, and return its result."""
    cancellations: list[asyncio.CancelledError] = []
    try:
        return await run_awaiting(flow, partial(_execute_async, cancellations))
    finally:
        if cancellations:
            raise cancellations[0]


def run_or_await(flow: Flow[Any], *, awaited: bool) -> Any:
    """Run the flow and return its result, or with `awaited`, return a coroutine that does so."""
    return run_async(flow) if awaited else run(flow)


class setting(Generic[T]):
    """Gives a context variable a value inside a `with` block.

    Each step of a job enters several such blocks, and `contextmanager` would be three times slower.
    """

    def __init__(self, variable: ContextVar[T], value: T) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *_: object) -> None:
        try:  # noqa: SIM105
            self._variable.reset(self._token)
        except ValueError:  # a dropped flow is closed in whatever context collects it
            pass


def _execute(stops: list[BaseException], need: Need) -> Any:
    if isinstance(need, Blocking):
        return need.work()
    if isinstance(need, Sleep):
        return time.sleep(need.seconds) if need.seconds else None
    if isinstance(need, Await):
        return run_coroutine(need.start)
    if isinstance(need, Either):
        return need.blocking()
    try:
        result = need.function()
    except StopIteration as stop:
        stops.append(stop)
        raise
    if isawaitable(result):
        if iscoroutine(result):
            result.close()
        raise TypeError(
            "A plain function returned an awaitable, which nothing here can await. "
            "Write it as `async def`, or use an AsyncOutbox."
        )
    return result


async def _execute_async(cancellations: list[asyncio.CancelledError], need: Need) -> Any:
    if isinstance(need, Blocking):
        future = asyncio.wrap_future(in_shared_thread(need.work))
        while not future.done():
            try:
                await asyncio.shield(future)
            except asyncio.CancelledError as cancellation:
                cancellations[:] = [cancellation]
        return future.result()
    if cancellations:
        raise cancellations.pop()
    if isinstance(need, Sleep):
        return await asyncio.sleep(need.seconds) if need.seconds else None
    if isinstance(need, Either):
        return await need.awaited()
    result = need.start() if isinstance(need, Await) else need.function()
    return await result if isawaitable(result) else result
