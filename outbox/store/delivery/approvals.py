"""The table `approvals`, which lists the effects that wait for a person's decision.

An effect's status says whether it awaits approval, and such an effect is never due. The table
only lets us find those effects without reading all others. A trigger adds the row of a new effect,
and `Change.save` keeps the table in step with the statuses from then on.
"""

from collections.abc import Iterable

from outbox.db.sql import Program, Sql
from outbox.model.states import AWAITING_APPROVAL, EffectStatus
from outbox.store.delivery.tenant_queues import QUEUE_OF_EFFECT

_ADD = Sql(
    """INSERT INTO {approvals} (seq, expires_at, destination)
    SELECT e.seq, e.expires_at, e.destination FROM {wanted} {probe: {effects} e; e.seq = wanted.seq}
    WHERE true ON CONFLICT (seq) DO NOTHING""",
    wanted="seq bigint",
)
_REMOVE = Sql("DELETE FROM {approvals} WHERE seq IN (SELECT seq FROM {ended})", ended="seq bigint")
# The queue and the ordering key of each effect that awaits approval, with none ahead in its line.
_HELD_KEYS = f"""SELECT {QUEUE_OF_EFFECT}, e.ordering_key
    FROM {{approvals}} a {{probe: {{effects}} e; e.seq = a.seq}}
    WHERE e.ordering_key IS NOT NULL AND NOT EXISTS (
        SELECT 1 FROM {{lines}} ahead WHERE ahead.destination = {QUEUE_OF_EFFECT}
            AND ahead.ordering_key = e.ordering_key AND ahead.place < a.seq)"""
_COUNTS = Sql("SELECT destination, count(*) FROM {approvals} GROUP BY 1 ORDER BY 1")


def update(changes: Iterable[tuple[int, EffectStatus, EffectStatus]]) -> Program[None]:
    """Make the table `approvals` list the changed effects that now await approval, and no others.

    `changes` has each effect's seq, and its status before and after the change.
    """
    awaits = {
        seq: after.awaits_approval
        for seq, before, after in changes
        if after.awaits_approval != before.awaits_approval
    }
    if began := [seq for seq in awaits if awaits[seq]]:
        yield _ADD(wanted=began)
    if ended := [seq for seq in awaits if not awaits[seq]]:
        yield _REMOVE(ended=ended)


def is_not_held(queue: str) -> str:
    """Return an SQL condition that is true of the queue rows that count in the backlog's age.

    It is false if the head of the row's ordering key awaits approval or is a parked job. The
    effects behind such a head wait as planned, and not for a relay. `queue` is SQL for the name of
    the row's queue.
    """
    # Very many jobs can sleep, so each row looks at its own line. The line's columns are renamed,
    # or they would hide the row's.
    head = f"""SELECT head FROM (
            SELECT destination AS line_queue, ordering_key AS line_key, place, seq AS head
            FROM {{lines}}
        ) AS line WHERE line_queue = {queue} AND line_key = ordering_key ORDER BY place LIMIT 1"""
    return f"""(ordering_key IS NULL OR ({queue}, ordering_key) NOT IN ({_HELD_KEYS}) AND (
        NOT EXISTS (SELECT 1 FROM {{waits}}) OR (
            SELECT 1 FROM (SELECT seq AS parked, awaited_state FROM {{waits}}) AS w
            WHERE parked = ({head}) AND awaited_state IN ('pending', '{AWAITING_APPROVAL}')
        ) IS NULL))"""


def counts() -> Program[dict[str, int]]:
    """Count the effects that await approval, by destination."""
    return dict((yield _COUNTS()))
