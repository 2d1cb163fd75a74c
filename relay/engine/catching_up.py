"""Lets `outbox reconcile` and `outbox restored` put effects in doubt after a restore.

A running relay does the same by itself, in `restores.py`.
"""

from outbox.config.parsing import parse_table
from outbox.config.settings import Settings
from outbox.db.async_database import AsyncDatabase
from outbox.recovery import restoring
from outbox.recovery.witness import DatabaseView
from outbox.store.recovery import restores
from relay.destinations.base import Destination
from relay.engine.settings import RelaySettings


async def catch_up(
    settings: Settings,
    database: AsyncDatabase,
    name: str,
    destination: Destination,
    view: DatabaseView,
) -> None:
    """Put in doubt the destination's effects whose attempts a restore may have erased."""
    lease = parse_table(RelaySettings, settings.relay, "relay").lease
    await destination.fetch_contract()
    sender = restores.Sender(name, destination.terms, lease, bool(destination.lookup))
    for batch in restoring.catch_up(sender, view):
        await database.run(batch)
