"""A timeout that gives responses which have already arrived a chance to be read."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

# An answer takes several passes of the event loop to get from the socket to whoever waits for it.
_EXTRA_TICKS, _TICK = 8, 0.005


@asynccontextmanager
async def time_limit(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but allows a few more loop iterations once the time is up.

    A process that was frozen wakes with its timers overdue and its responses unread. A plain
    timeout would fire first, and put in doubt records that the broker acknowledged long ago.
    """
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def count_down(ticks: int) -> None:
        nonlocal timer
        if ticks:
            timer = loop.call_later(_TICK, count_down, ticks - 1)
        else:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_later(max(seconds, 0.0), count_down, _EXTRA_TICKS)
        try:
            yield
        finally:
            timer.cancel()
