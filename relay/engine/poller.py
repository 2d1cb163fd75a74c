"""Wakes dispatchers when the database reports a commit, and polls for all other work."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from outbox.common.clock import clock
from outbox.store.delivery import intake_floor
from outbox.store.delivery.next_due import due_times_of
from relay.engine.context import RelayContext
from relay.engine.dispatcher import Dispatcher

_FIRST_FOLLOW_UP = 0.005
# The poller rests ten times as long as a poll took. A poll reads each queue from its start,
# which is slow while an old snapshot pins dead rows.
_REST_PER_WORK = 10
_RAISE_FLOORS_EVERY = 2.0


class Poller:
    """Asks the database when each destination next has work, and wakes its dispatcher."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._pause = self._raise_floors_at = 0.0
        self._hurried = asyncio.Event()
        self.saw_evidence = asyncio.Event()

    def hurry(self) -> None:
        """Poll in about 5 ms, and then at growing intervals until the usual one is reached.

        This catches commits that sent no notification.
        """
        self._pause = _FIRST_FOLLOW_UP
        self._hurried.set()

    def on_commit(self, dispatchers: Mapping[str, Dispatcher], queue: str | None) -> None:
        """Wake the dispatcher that a notification from the database names, and poll again soon.

        `queue` is a destination's name after the letter "o" (ordered), "u" (unordered) or "t"
        (a tenant's), or None if the database does not say.
        """
        if queue is None:
            self.hurry()
        elif dispatcher := dispatchers.get(queue[1:]):
            if queue[0] == "t":
                dispatcher.notice_tenants()
            else:
                dispatcher.notice(ordered=queue[0] == "o")
            self.hurry()

    async def poll_and_wait(
        self, context: RelayContext, dispatchers: Mapping[str, Dispatcher]
    ) -> None:
        """Tell each dispatcher its due times, and sleep until the next poll."""
        self._hurried.clear()
        self._pause = min(max(self._pause * 3, _FIRST_FOLLOW_UP), self._interval)
        began, until_due = clock(), self._interval
        for due in await context.database.run(due_times_of(dispatchers)):
            if due.has_evidence:
                self.saw_evidence.set()
            for at in dispatchers[due.destination].notice_due_times(due):
                until_due = min(until_due, (at - due.now) / 1e6 + 0.001)
        ended = clock()
        if ended >= self._raise_floors_at:
            self._raise_floors_at = ended + _RAISE_FLOORS_EVERY
            await context.database.run(intake_floor.raise_all(context.layout, dispatchers))
        rested_at = ended + min((ended - began) * _REST_PER_WORK, 4 * self._interval)
        next_poll = ended + min(self._pause, until_due)
        with suppress(TimeoutError):
            async with asyncio.timeout(next_poll - ended):
                await self._hurried.wait()
                next_poll = min(next_poll, clock() + _FIRST_FOLLOW_UP)
        await asyncio.sleep(max(next_poll, rested_at) - clock())
