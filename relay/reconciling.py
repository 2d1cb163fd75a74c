"""Looking up every effect in doubt now, with no relay running."""

from collections import Counter
from collections.abc import Mapping
from contextlib import AsyncExitStack

from outbox.ledger import Ledger
from outbox.reconciler import Reconciler, recover_lost_claims
from outbox.store.async_database import open_async
from outbox.store.checks import Finding
from relay.destinations.base import Destination


async def reconcile(
    ledger: Ledger, destinations: Mapping[str, Destination], actor: str, *, dry_run: bool
) -> dict[str, Counter[Finding]]:
    """The findings of each destination that has a lookup."""
    findings = {}
    async with AsyncExitStack() as stack:
        database = open_async(ledger.database)
        stack.push_async_callback(database.close)
        if not dry_run:
            await recover_lost_claims(database)
        for name, destination in destinations.items():
            stack.push_async_callback(destination.close)
            if lookup := destination.lookup:
                reconciler = Reconciler(database, name, destination.terms, lookup, actor)
                findings[name] = await reconciler.check_all(dry_run=dry_run)
    return findings
