"""The local clock that a sender measures its lease by."""

import time
from collections.abc import Callable
from functools import partial

# Leases run on while a machine is suspended, and time.monotonic does not on Linux.
clock: Callable[[], float] = (
    partial(time.clock_gettime, time.CLOCK_BOOTTIME)
    if hasattr(time, "CLOCK_BOOTTIME")
    else time.monotonic
)
