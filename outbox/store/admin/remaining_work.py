"""Tells whether a relay that is to stop once all work is done still has work left."""

from collections.abc import Collection

from outbox.db.sql import BEGIN_READ, Program, micros, read_clock
from outbox.store.delivery.next_due import due_times_of, has_queued_work
from outbox.store.delivery.reading import claimed
from outbox.store.recovery import stranded


def work_remains(destinations: Collection[str], with_lookup: Collection[str]) -> Program[bool]:
    """Whether the destinations have an effect that is due, running or waiting for a retry.

    A confirmation that is still to be applied counts too, and so does a due lookup at one of the
    destinations `with_lookup`. Effects that wait at a paused destination don't count.
    """
    yield BEGIN_READ()
    now = micros((yield from read_clock()))
    if (yield from has_queued_work(destinations, now)) or (yield from stranded.find()):
        return True
    if any(t.has_evidence for t in (yield from due_times_of(destinations))):
        return True
    if any(t.check and t.check <= now for t in (yield from due_times_of(with_lookup))):
        return True
    return any(
        effect.destination in destinations and not effect.overdue
        for effect in (yield from claimed(None)).values()
    )
