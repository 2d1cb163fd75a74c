"""One relay as seen from outside: `relay.monitor`."""

import asyncio
from collections.abc import Callable, Collection, Coroutine, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from outbox.db.sql import read_clock
from outbox.errors import DatabaseUnavailable
from outbox.ledger import Ledger
from outbox.store.admin import health
from relay.engine.context import RelayContext
from relay.engine.dispatcher import Dispatcher
from relay.listening import Address
from relay.logs import log

if TYPE_CHECKING:
    from relay.observing.endpoints import Endpoints
    from relay.observing.metrics import Metrics

PATIENCE = 3.0


class Monitor:
    """Its checks may be awaited in any thread's event loop, and return a problem or None."""

    def __init__(self, ledger: Ledger, destinations: Collection[str], stop: asyncio.Event) -> None:
        self._ledger, self._destinations, self._stop = ledger, destinations, stop
        self._dispatchers: dict[str, Dispatcher] = {}
        self._running: tuple[asyncio.AbstractEventLoop, RelayContext] | None = None
        self._endpoints: Endpoints | None = None
        self.address: Address | None = None

    @cached_property
    def metrics(self) -> "Metrics":
        """A collector, for an application's own Prometheus registry."""
        from relay.observing.metrics import Metrics

        return Metrics(self._ledger, self._destinations, self._dispatchers)

    def start(
        self, shared: RelayContext, dispatchers: Mapping[str, Dispatcher], listen: Address | None
    ) -> None:
        listening = listen and listen.listen()
        self._dispatchers.update(dispatchers)
        self._running = asyncio.get_running_loop(), shared
        if listening:
            from relay.observing.endpoints import Endpoints

            listener, self.address = listening
            probes = {"/livez": self.liveness, "/readyz": self.readiness}
            self._endpoints = Endpoints(listener, self.metrics, probes)
            log.info("/metrics, /livez and /readyz are at http://%s", self.address)

    async def close(self) -> None:
        self._running = None
        if self._endpoints:
            await self._endpoints.close()
            self._endpoints = None

    async def liveness(self) -> str | None:
        """Whether the relay's loop turns. A restart would not mend a database or a provider."""
        late = "The relay's event loop is blocked."
        return await self._in_relay(lambda _: asyncio.sleep(0, None), late)

    async def readiness(self) -> str | None:
        """Whether the relay can claim: it is not stopping, and its database takes writes."""
        if self._stop.is_set():
            return "The relay is stopping."
        late = "The database does not answer, or the relay's event loop is blocked."
        try:
            return await self._in_relay(_check_writable, late)
        except DatabaseUnavailable:
            return "The database is unavailable. The relay's log says why."

    async def _in_relay(
        self, check: Callable[[RelayContext], Coroutine[Any, Any, str | None]], late: str
    ) -> str | None:
        if not (running := self._running):
            return "The relay is not running."
        loop, shared = running
        try:
            async with asyncio.timeout(PATIENCE):
                answer = asyncio.run_coroutine_threadsafe(check(shared), loop)
                return await asyncio.wrap_future(answer)
        except TimeoutError:
            return late


async def _check_writable(shared: RelayContext) -> str | None:
    if not shared.layout.postgresql:
        await shared.database.run(read_clock())
    elif (await shared.database.run(health.settings()))["transaction_read_only"] == "on":
        return "The database is read-only, as a standby is. Connect the relay to the primary."
    return None
