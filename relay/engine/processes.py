"""Runs several relay processes under one parent, to use more cores."""

import multiprocessing
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from relay.logs import log


def supervise(serve: Callable[[int, Connection], None], count: int, *, may_finish: bool) -> bool:
    """Run `serve(index, lifeline)` in `count` processes, and return whether all ended cleanly.

    If one fails, all are stopped. With `may_finish`, a child may exit with 0 before it is told to.

    The lifeline is a pipe, and closing it tells the children to stop. It also closes if the parent
    is killed, and unlike a signal it can't be missed by a child that is still starting.
    """
    # A fork would copy whatever connections and threads the application's modules have opened.
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    children = [context.Process(target=serve, args=(n, lifeline)) for n in range(count)]
    was_interrupted = False

    def on_signal(number: int, _frame: object) -> None:
        nonlocal was_interrupted
        if number == signal.SIGINT and was_interrupted:  # a second Ctrl-C ends them at once
            for child in children:
                child.kill()
            return
        # Noted before the children hear of it, as the next signal can interrupt this handler.
        was_interrupted |= number == signal.SIGINT
        held_end.close()

    with held_end:
        signal.signal(signal.SIGTERM, on_signal)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # inherited: Ctrl-C is the parent's to handle
        for child in children:
            child.start()
        signal.signal(signal.SIGINT, on_signal)

        all_is_well, running = True, children
        while running:
            # With a timeout, as a process that a child has forked keeps its sentinel open.
            wait([child.sentinel for child in running], timeout=1)
            ended = [child for child in running if child.exitcode is not None]
            running = [child for child in running if child not in ended]
            for child in ended:
                fine = (0, -signal.SIGTERM) if held_end.closed else (0,) if may_finish else ()
                if child.exitcode not in fine:
                    words = child.pid, child.exitcode
                    log.error("The relay process %s ended with %s, so all of them stop.", *words)
                    all_is_well = False
                    held_end.close()
    return all_is_well


def when_cut(lifeline: Connection, stop: Callable[[], object]) -> None:
    """Call `stop` from a background thread once the parent closes the lifeline."""

    def watch() -> None:
        wait([lifeline])
        with suppress(RuntimeError):  # the relay has ended by itself, and its loop is closed
            stop()

    threading.Thread(target=watch, name="outbox-lifeline", daemon=True).start()
