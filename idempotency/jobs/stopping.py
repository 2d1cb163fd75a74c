"""Stops a job between steps: when its relay asks, or on SIGTERM inside `stop_on_sigterm`."""

import asyncio
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

from idempotency.calls.flows import Either, Flow, setting
from outbox.common.stopping import JobSuspended, StoppableRun, current_run, stop_point
from outbox.errors import AwaitingApproval, EncryptionError, SettingsError
from outbox.model.states import AWAITING_APPROVAL
from outbox.store.delivery.sealing import warn_of

T = TypeVar("T")
# The entries in `open_steps` of the steps that the running code is inside of, in any job.
_enclosing: ContextVar[tuple[object, ...]] = ContextVar("outbox_enclosing_steps", default=())
_POLL = 0.01
_WAIT_FOR_KEY = 30.0


def stoppable(step: Flow[T]) -> Flow[T]:
    """Run a step's flow, or raise JobSuspended instead if the job has been asked to stop.

    A relayed job is also suspended by a step that awaits approval or lacks an encryption key.
    JobSuspended is raised only once the job's concurrent steps have ended. Otherwise an asyncio
    task group would cancel those steps, and leave their outcomes unknown.
    """
    if (run := current_run()) is None:
        return (yield from step)
    tokens = (*_enclosing.get(), token := object())
    run.open_steps.add(token)
    try:
        stop_point()
        with setting(_enclosing, tokens):
            return (yield from step)
    except (JobSuspended, AwaitingApproval, EncryptionError) as error:
        if isinstance(error, AwaitingApproval) and not suspend_for_approval(run, error):
            raise
        if isinstance(error, EncryptionError) and not _suspend_for_key(run, error):
            raise
        run.open_steps.difference_update(tokens)
        yield Either(partial(_wait_for_steps, run), partial(_await_steps, run))
        raise run.suspension or error from None
    finally:
        run.open_steps.discard(token)


def suspend_for_approval(run: StoppableRun, error: AwaitingApproval) -> bool:
    """Suspend a relayed job until a person has approved or denied the call that raised `error`.

    Returns False, and does nothing, if no relay could resume the job from here.
    """
    if run.can_wait:
        run.suspend(str(error), (error.effect.seq, AWAITING_APPROVAL))
    return run.can_wait


def _suspend_for_key(run: StoppableRun, error: EncryptionError) -> bool:
    """Suspend a relayed job that lacks an encryption key, so that another relay can try it later.

    This counts as no attempt. Returns False, and does nothing, if no relay could resume the job.
    """
    if run.can_wait:
        warn_of(error)
        run.suspend(str(error), delay=_WAIT_FOR_KEY)
    return run.can_wait


def _wait_for_steps(run: StoppableRun) -> None:
    with suppress(RuntimeError):
        asyncio.get_running_loop()
        return  # the steps may need this thread's event loop, so they could never end
    while run.open_steps:
        time.sleep(_POLL)


async def _await_steps(run: StoppableRun) -> None:
    while run.open_steps:
        await asyncio.sleep(_POLL)


class _RunUntilSigterm(StoppableRun):
    is_terminated = False

    def on_sigterm(self, *_: object) -> None:
        self.is_terminated = True

    def reach_stop_point(self) -> str:
        return "The process got SIGTERM." if self.is_terminated else ""


@contextmanager
def stop_on_sigterm() -> Iterator[None]:
    """On SIGTERM, let running steps finish, and stop jobs at their next step or cursor advance.

    This covers every thread's jobs. When the block has ended, the program's own SIGTERM handler is
    called, if it has one, and SystemExit(143) is raised. Use it in the main thread.
    """
    if threading.current_thread() is not threading.main_thread():
        raise SettingsError(
            "Only the main thread can handle SIGTERM. Put `with stop_on_sigterm():` there, around "
            "the code that starts and joins this thread."
        )
    run, outer = _RunUntilSigterm(), StoppableRun.of_process
    previous = signal.signal(signal.SIGTERM, run.on_sigterm)
    StoppableRun.of_process = run
    try:
        yield
    except* JobSuspended:
        pass
    finally:
        StoppableRun.of_process = outer
        signal.signal(signal.SIGTERM, previous)
    if run.is_terminated:
        if callable(previous):
            signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM)
