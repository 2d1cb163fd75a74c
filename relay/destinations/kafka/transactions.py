"""Talking to the coordinator of one transactional id."""

import asyncio
from collections.abc import Callable
from typing import Any

from relay.destinations.kafka.cluster import Address, Cluster, pauses
from relay.destinations.kafka.protocol import (
    Code,
    FindCoordinatorRequest,
    InitProducerIdRequest,
    KafkaProblem,
    refusal,
)

_TRANSACTION = 1  # as opposed to a group's coordinator
_MOVED = (Code.COORDINATOR_NOT_AVAILABLE, Code.NOT_COORDINATOR)
BUSY = (*_MOVED, Code.COORDINATOR_LOAD_IN_PROGRESS, Code.CONCURRENT_TRANSACTIONS)


class Coordinator:
    def __init__(self, cluster: Cluster, transactional_id: str) -> None:
        self._cluster, self.id = cluster, transactional_id
        self._address: Address | None = None

    async def take_over(self) -> tuple[int, int]:
        """Fence whoever has the id, and wait for its transaction to end. Returns id and epoch."""
        request = InitProducerIdRequest(self.id, max(1000, int(self._cluster.timeout * 1000)))
        response = await self.ask(request)
        if response.error_code:
            raise self.refusal(response.error_code)
        return response.producer_id, response.producer_epoch

    async def ask(
        self, request: object, codes: Callable[[Any], list[int]] = lambda r: [r.error_code]
    ) -> Any:
        """Ask until the coordinator is not busy. The caller sets the deadline."""
        delays = pauses(first=0.002)
        while True:
            try:
                response = await self._cluster.ask(await self._find(), request)
            except KafkaProblem as problem:
                self._address = None
                if problem.code not in BUSY:
                    raise
            else:
                if not any(code in BUSY for code in codes(response)):
                    return response
                if any(code in _MOVED for code in codes(response)):
                    self._address = None
            await asyncio.sleep(next(delays))

    def refusal(self, code: int) -> KafkaProblem:
        return refusal(code, f"the transactional id {self.id}")

    async def _find(self) -> Address:
        if self._address is None:
            found = await self._cluster.ask_any(FindCoordinatorRequest(self.id, _TRANSACTION))
            if found.error_code:
                raise self.refusal(found.error_code)
            self._address = found.host, found.port
        return self._address
