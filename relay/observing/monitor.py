"""`relay.monitor`: one relay's metrics and health checks, and the server that exposes them."""

import asyncio
from collections.abc import Callable, Collection, Coroutine, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from outbox.errors import DatabaseUnavailable
from outbox.ledger import Ledger
from outbox.store.admin import health
from relay.engine.context import RelayContext
from relay.engine.dispatcher import Dispatcher
from relay.listening import Address
from relay.logs import log

if TYPE_CHECKING:
    from relay.observing.metrics import Metrics
    from relay.observing.server import MonitorServer

PROBE_TIMEOUT = 3.0


class Monitor:
    """A relay's Prometheus metrics, and its liveness and readiness checks.

    The checks may be awaited in any thread's event loop.
    """

    def __init__(self, ledger: Ledger, destinations: Collection[str], stop: asyncio.Event) -> None:
        self._ledger, self._destinations, self._stop = ledger, destinations, stop
        self._dispatchers: dict[str, Dispatcher] = {}
        self._running: tuple[asyncio.AbstractEventLoop, RelayContext] | None = None
        self._server: MonitorServer | None = None
        self.address: Address | None = None

    @cached_property
    def metrics(self) -> "Metrics":
        """The relay's metrics, as a collector that an application can register with Prometheus."""
        from relay.observing.metrics import Metrics

        return Metrics(self._ledger, self._destinations, self._dispatchers)

    def start(
        self, context: RelayContext, dispatchers: Mapping[str, Dispatcher], listen: Address | None
    ) -> None:
        listening = listen and listen.listen()
        self._dispatchers.update(dispatchers)
        self._running = asyncio.get_running_loop(), context
        if listening:
            from relay.observing.server import MonitorServer

            listener, self.address = listening
            probes = {"/livez": self.liveness, "/readyz": self.readiness}
            self._server = MonitorServer(listener, self.metrics, probes)
            log.info("/metrics, /livez and /readyz are at http://%s", self.address)

    async def close(self) -> None:
        self._running = None
        if self._server:
            await self._server.close()
            self._server = None

    async def liveness(self) -> str | None:
        """Return None if the relay's event loop responds, or else a message that says why not.

        Outages of the database or a provider don't count, since a restart would not mend them.
        """
        if_late = "The relay's event loop is blocked."
        return await self._run_in_relay_loop(lambda _: asyncio.sleep(0, None), if_late)

    async def readiness(self) -> str | None:
        """Return None if the relay can work, or else a message that says why it can't.

        It can't while it is stopping, or while its database is unreachable or read-only.
        """
        if self._stop.is_set():
            return "The relay is stopping."
        if_late = "The database does not answer, or the relay's event loop is blocked."
        try:
            return await self._run_in_relay_loop(_check_writable, if_late)
        except DatabaseUnavailable:
            return "The database is unavailable. The relay's log says why."

    async def _run_in_relay_loop(
        self, check: Callable[[RelayContext], Coroutine[Any, Any, str | None]], if_late: str
    ) -> str | None:
        """Return what `check` returns in the relay's event loop, or `if_late` if it times out."""
        if not (running := self._running):
            return "The relay is not running."
        loop, context = running
        try:
            async with asyncio.timeout(PROBE_TIMEOUT):
                answer = asyncio.run_coroutine_threadsafe(check(context), loop)
                return await asyncio.wrap_future(answer)
        except TimeoutError:
            return if_late


async def _check_writable(context: RelayContext) -> str | None:
    if await context.database.run(health.is_read_only()):
        return "The database is read-only, as a standby is. Connect the relay to the primary."
    return None
