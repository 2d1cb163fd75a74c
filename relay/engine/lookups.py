"""Asks a provider about a destination's effects in doubt, whenever their lookups are due."""

import asyncio

from outbox.ledger import Ledger
from outbox.recovery import restoring
from outbox.recovery.reconciler import Reconciler
from relay.engine.context import RelayContext


class LookupRunner:
    def __init__(self, context: RelayContext, ledger: Ledger, reconciler: Reconciler) -> None:
        self._context, self._ledger, self._reconciler = context, ledger, reconciler
        self.is_due = asyncio.Event()
        self.is_busy = self.is_stopping = False

    async def run_when_due(self) -> None:
        await self.is_due.wait()
        self.is_due.clear()
        self.is_busy = True
        try:
            while await self._may_look_up() and await self._reconciler.check_due():
                self._context.poll_soon()
        finally:
            self.is_busy = False

    async def _may_look_up(self) -> bool:
        # On a copy of the database, a Kafka lookup would fence the original's producer.
        run = self._context.database.run
        return not self.is_stopping and not await run(restoring.find_halt(self._ledger.sqlite_file))
