"""One implementation for sync and async callers: a flow says what to wait for, a driver waits."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Coroutine, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from inspect import isawaitable, iscoroutine
from typing import Any, NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")


class Blocking(NamedTuple):
    """Database work. It always runs to its end: a cancellation waits for the next other need."""

    work: Callable[[], Any]


class Sleep(NamedTuple):
    seconds: float


class Invoke(NamedTuple):
    """The application's own function."""

    function: Callable[[], Any]


class Await(NamedTuple):
    """A coroutine of ours, for which a blocking caller needs an event loop."""

    start: Callable[[], Coroutine[Any, Any, Any]]


Need: TypeAlias = Blocking | Sleep | Invoke | Await
Flow: TypeAlias = Generator[Need, Any, T]
CANCELLATION_POINT = Sleep(0)

_threads: ThreadPoolExecutor


def _new_threads() -> None:
    # Not the loop's executor, which the application's own calls may fill.
    global _threads
    _threads = ThreadPoolExecutor(16, "outbox-once")


_new_threads()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_threads)


def run(flow: Flow[T]) -> T:
    resume: Callable[[Any], Need] = flow.send
    value: Any = None
    stop: StopIteration | None = None
    while True:
        try:
            need = resume(value)
        except StopIteration as done:
            result: T = done.value
            return result
        except RuntimeError as error:
            if stop is None or error.__cause__ is not stop:
                raise
            raise stop from stop.__cause__  # the call's own, which generators disguise
        try:
            resume, value = flow.send, _meet(need)
        except BaseException as error:
            resume, value = flow.throw, error
            stop = error if isinstance(error, StopIteration) else stop


async def run_async(flow: Flow[T]) -> T:
    resume: Callable[[Any], Need] = flow.send
    value: Any = None
    cancellations: list[asyncio.CancelledError] = []
    try:
        while True:
            try:
                need = resume(value)
            except StopIteration as done:
                result: T = done.value
                return result
            try:
                resume, value = flow.send, await _meet_async(need, cancellations)
            except GeneratorExit:
                raise
            except BaseException as error:
                resume, value = flow.throw, error
    finally:
        if cancellations:
            raise cancellations[0]


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        with suppress(ValueError):  # a dropped flow is closed in whatever context collects it
            variable.reset(token)


def in_own_thread(work: Callable[[], T]) -> Future[T]:
    """A daemon thread, so that work that hangs holds up neither a timeout nor the exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def settle() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(settle,), daemon=True).start()
    return future


def _in_thread(work: Callable[[], T]) -> Future[T]:
    try:
        return _threads.submit(copy_context().run, work)
    except RuntimeError as error:
        if "cannot schedule" not in str(error):  # after any other, the work is already queued
            raise
    return in_own_thread(work)  # executors refuse work once the main thread has returned


def _meet(need: Need) -> Any:
    if isinstance(need, Blocking):
        return need.work()
    if isinstance(need, Sleep):
        return time.sleep(need.seconds) if need.seconds else None
    if isinstance(need, Await):
        start = need.start
        return in_own_thread(lambda: asyncio.run(start())).result()
    result = need.function()
    if isawaitable(result):
        if iscoroutine(result):
            result.close()
        raise TypeError(
            "A plain function returned an awaitable, which nothing here can await. "
            "Write it as `async def`, or use an AsyncOutbox."
        )
    return result


async def _meet_async(need: Need, cancellations: list[asyncio.CancelledError]) -> Any:
    if isinstance(need, Blocking):
        future = asyncio.wrap_future(_in_thread(need.work))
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
    result = need.start() if isinstance(need, Await) else need.function()
    return await result if isawaitable(result) else result
