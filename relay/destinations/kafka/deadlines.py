"""A timeout that first reads the answers that have already arrived."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

# An answer takes several turns of the event loop to get from the socket to whoever waits for it.
_EXTRA_TURNS, _TURN = 8, 0.005


@asynccontextmanager
async def time_limit(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but the block gets a few more turns of the loop once time is up.

    A process that was frozen wakes with its timers overdue and its answers unread. A plain timeout
    would win that race, and put in doubt records that the broker acknowledged long ago.
    """
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def count_down(turns: int) -> None:
        nonlocal timer
        if turns:
            timer = loop.call_later(_TURN, count_down, turns - 1)
        else:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_later(max(seconds, 0.0), count_down, _EXTRA_TURNS)
        try:
            yield
        finally:
            timer.cancel()
