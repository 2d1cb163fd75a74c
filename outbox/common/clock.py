"""The local clock that a sender measures its lease by."""

import time
from collections.abc import Callable
from functools import partial

# A lease keeps running out while the sender's machine is suspended. On Linux, time.monotonic stops
# during that time, and CLOCK_BOOTTIME does not.
clock: Callable[[], float] = (
    partial(time.clock_gettime, time.CLOCK_BOOTTIME)
    if hasattr(time, "CLOCK_BOOTTIME")
    else time.monotonic
)
