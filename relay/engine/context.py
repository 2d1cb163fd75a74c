"""The database, settings and limits that all parts of one relay share."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from outbox.common.clock import clock
from outbox.config.parsing import Duration
from outbox.config.policies import Retry
from outbox.db.async_database import AsyncDatabase
from outbox.db.sql import Layout
from outbox.errors import DatabaseUnavailable
from relay.engine.isolation import Isolation
from relay.logs import log

RECONNECT = Retry(first_delay=Duration(0.05), max_delay=Duration(2))
_WARN_EVERY = 10.0
# Without a limit, many destinations' claims would keep outcomes and renewals from the connections.
_CLAIMS_AT_ONCE = 8


@dataclass
class RelayContext:
    """What the dispatchers, recorders and other parts of one relay share."""

    name: str
    database: AsyncDatabase
    layout: Layout
    lease: float
    poll_soon: Callable[[], None]
    isolation: Isolation = field(default_factory=lambda: Isolation(lambda: False))
    claim_limiter: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(_CLAIMS_AT_ONCE)
    )
    memory: int = 0  # roughly the bytes of all effects that the relay holds or is claiming
    _last_warning: float = field(default=-1e9, init=False)

    async def wait_out(self, error: DatabaseUnavailable, failures: int) -> None:
        """Sleep before trying the database again, and warn of the outage every ten seconds."""
        now = clock()
        if now > self._last_warning + _WARN_EVERY:
            self._last_warning = now
            log.warning("%s Trying again.", error)
        await asyncio.sleep(RECONNECT.delay_after(failures))

    async def repeat(self, step: Callable[[], Awaitable[object]]) -> None:
        """Run `step` again and again, through database outages, until cancelled."""
        failures = 0
        while True:
            try:
                await step()
            except DatabaseUnavailable as error:
                failures += 1
                await self.wait_out(error, failures)
            else:
                failures = 0
