"""Prunes old effects in the background, if `retention` is set in the [relay] table."""

import asyncio
import time

from outbox.ledger import Ledger
from outbox.operations.retention import PruningPass
from relay.logs import log

_LONGEST_WAIT = 3600.0


async def prune_and_wait(ledger: Ledger, retention: float) -> None:
    """Run one pruning pass, sleeping as long as each step took so that delivery comes first."""
    pruning = PruningPass(ledger, retention)
    steps = iter(pruning)
    began = time.monotonic()
    while await asyncio.to_thread(next, steps, None):
        await asyncio.sleep(time.monotonic() - began)
        began = time.monotonic()
    if pruning.pruned.effects:
        log.info("Pruned %d effects.", pruning.pruned.effects)
    await asyncio.sleep(min(retention / 10, _LONGEST_WAIT))
