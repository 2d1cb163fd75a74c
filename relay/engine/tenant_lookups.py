"""Runs the due lookups of a destination whose tenants each have a server of their own."""

import asyncio
from collections.abc import Callable
from itertools import islice

from outbox.errors import DatabaseUnavailable
from outbox.recovery.reconciler import Reconciler
from outbox.store.recovery.lookups import LookupResult
from relay.destinations.base import Destination

_SLOW_AFTER = 0.1  # seconds after which a tenant's lookups make room for another's


class TenantLookups:
    """Runs each tenant's lookups in a task of its own, so that a slow server delays no other.

    A tenant's effects are looked up one at a time at first, and after any "can't tell" answer.
    Otherwise they are looked up several at a time.
    """

    def __init__(
        self,
        destination: Destination,
        new_reconciler: Callable[[], Reconciler],
        recorded: Callable[[], None],
    ) -> None:
        self._new_reconciler, self._recorded = new_reconciler, recorded
        self._share = destination.calls_per_tenant
        self._all_rounds = asyncio.Semaphore(destination.max_calls)
        self._quick_rounds = asyncio.Semaphore(max(destination.max_in_flight // self._share, 1))
        self._waiting: dict[str | None, dict[int, None]] = {}  # each tenant's seqs, in order

    @property
    def is_idle(self) -> bool:
        return not self._waiting

    async def start_due(self, tasks: asyncio.TaskGroup) -> bool:
        """Hand some due lookups to their tenants' tasks. Return False if none was due."""
        async with self._quick_rounds:  # waiting for a turn keeps this from running far ahead
            reconciler = self._new_reconciler()
            seqs = await reconciler.take_due()
            for effect in await reconciler.load_in_doubt(seqs) if seqs else ():
                if effect.tenant not in self._waiting:
                    tasks.create_task(self._serve(effect.tenant))
                self._waiting.setdefault(effect.tenant, {})[effect.seq] = None
        return bool(seqs)

    async def _serve(self, tenant: str | None) -> None:
        waiting, count = self._waiting[tenant], 1
        try:
            while seqs := list(islice(waiting, count)):
                count = self._share if await self._ask(seqs) else 1
                for seq in seqs:
                    del waiting[seq]
                self._recorded()
        finally:
            del self._waiting[tenant]

    async def _ask(self, seqs: list[int]) -> bool:
        """Look up one tenant's effects `seqs`, and return whether no answer was "can't tell".

        Two semaphores limit how many tenants are asked at once. `_all_rounds` is held throughout.
        The smaller `_quick_rounds` is released after 0.1 s, so that slow servers can't fill it. A
        database outage also returns False.
        """
        async with self._all_rounds, asyncio.TaskGroup() as group, self._quick_rounds:
            check = group.create_task(self._check(seqs))
            await asyncio.wait([check], timeout=_SLOW_AFTER)
        return check.result()

    async def _check(self, seqs: list[int]) -> bool:
        try:
            return LookupResult.CANT_TELL not in await self._new_reconciler().check(seqs)
        except DatabaseUnavailable:  # the ledger makes these lookups due again
            return False
