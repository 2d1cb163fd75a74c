"""The relay's pruning, on `[relay] retention`."""

import asyncio
import time

from outbox.ledger import Ledger
from outbox.operations.retention import PruningPass
from relay.logs import log

_LONGEST_WAIT = 3600.0


async def prune_and_wait(ledger: Ledger, retention: float) -> None:
    """One pass, which rests as long as it works so that delivery comes first."""
    pruning = PruningPass(ledger, retention)
    steps = iter(pruning)
    began = time.monotonic()
    while await asyncio.to_thread(next, steps, None):
        await asyncio.sleep(time.monotonic() - began)
        began = time.monotonic()
    if pruning.pruned.effects:
        log.info("Pruned %d effects.", pruning.pruned.effects)
    await asyncio.sleep(min(retention / 10, _LONGEST_WAIT))
