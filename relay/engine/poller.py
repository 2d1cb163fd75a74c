"""Tells dispatchers when to look: at a commit's notification, and by polling for the rest."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from outbox.common.clock import clock
from outbox.store.delivery.next_due import due_times_of
from relay.engine.context import RelayContext
from relay.engine.dispatcher import Dispatcher

_FIRST_FOLLOW_UP = 0.005
# A poll reads each queue from its start, which is slow while an old snapshot pins dead rows.
_REST_PER_WORK = 10


class Poller:
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._pause = 0.0
        self._hurried = asyncio.Event()

    def hurry(self) -> None:
        """Poll in a moment and then ever less often, for commits that sent no notification."""
        self._pause = _FIRST_FOLLOW_UP
        self._hurried.set()

    def on_commit(self, dispatchers: Mapping[str, Dispatcher], queue: str | None) -> None:
        if queue is None:
            self.hurry()
        elif dispatcher := dispatchers.get(queue[1:]):
            dispatcher.notice(ordered=queue[0] == "o")
            self.hurry()

    async def poll_and_wait(
        self, shared: RelayContext, dispatchers: Mapping[str, Dispatcher]
    ) -> None:
        self._hurried.clear()
        self._pause = min(max(self._pause * 3, _FIRST_FOLLOW_UP), self._interval)
        began, until_next_turn = clock(), self._interval
        for turns in await shared.database.run(due_times_of(dispatchers)):
            for at in dispatchers[turns.destination].notice_due_times(turns):
                until_next_turn = min(until_next_turn, (at - turns.now) / 1e6 + 0.001)
        ended = clock()
        rested_at = ended + min((ended - began) * _REST_PER_WORK, 4 * self._interval)
        next_poll = ended + min(self._pause, until_next_turn)
        with suppress(TimeoutError):
            async with asyncio.timeout(next_poll - ended):
                await self._hurried.wait()
                next_poll = min(next_poll, clock() + _FIRST_FOLLOW_UP)
        await asyncio.sleep(max(next_poll, rested_at) - clock())
