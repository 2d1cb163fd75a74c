"""The local clock by which a relay or a caller of `once` tells how much of its lease is left."""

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
