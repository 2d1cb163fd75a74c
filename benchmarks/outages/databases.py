"""Trouble in the database. These start servers of their own, and have tests of their own."""

import asyncio

from benchmarks.outages.stage import Figure, Stage
from tests.support.full_database import deliver_while_full
from tests.support.standby import stage_failover


def failover(stage: Stage) -> list[Figure]:
    """A synchronous failover under two relays, a quarter of the way through 1,000 effects"""
    counts = stage_failover(stage.app.folder, backlog=1000)
    return [
        Figure("not delivered", 1000 - counts.delivered, 0),
        Figure("unknown", counts.unknown, 0),
        Figure("flowing after", counts.seconds_until_flowing or float("inf"), 30, is_time=True),
        Figure("duplicates", counts.duplicates, 0),
    ]


def no_connections(stage: Stage) -> list[Figure]:
    """`max_connections` is exhausted, under 300 effects and 100 `once` calls"""
    counts = asyncio.run(deliver_while_full(stage.app.folder, effects=300, calls=100))
    return [
        Figure("not delivered", 400 - counts.delivered - counts.calls, 0),
        Figure("unknown", counts.unknown, 0),
        Figure("duplicates", counts.duplicates, 0),
    ]
