"""A way to take a lock that gives up after a second, for locks that only prevent repeated work."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def preferably_alone(lock: threading.Lock) -> Iterator[None]:
    """Hold `lock` during the block if it comes free within a second, or else go on without it.

    Use this for work that is harmless but wasteful to do in several threads at once. A thread that
    hangs with the lock, or a fork while the lock is held, then blocks nobody.
    """
    is_held = lock.acquire(timeout=1)
    try:
        yield
    finally:
        if is_held:
            lock.release()
