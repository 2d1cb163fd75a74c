"""The table `approvals`, which lists the effects that wait for a person's decision.

An effect's status says whether it awaits approval, and such an effect is never due. The table
only lets us find those effects without reading all others. A trigger adds the row of a new effect,
and `Change.save` keeps the table in step with the statuses from then on.
"""

from collections.abc import Iterable

from outbox.db.sql import Program, Sql
from outbox.model.states import EffectStatus

_ADD = Sql(
    """INSERT INTO {approvals} (seq, expires_at, destination)
    SELECT e.seq, e.expires_at, e.destination FROM {wanted} {probe: {effects} e; e.seq = wanted.seq}
    WHERE true ON CONFLICT (seq) DO NOTHING""",
    wanted="seq bigint",
)
_REMOVE = Sql("DELETE FROM {approvals} WHERE seq IN (SELECT seq FROM {ended})", ended="seq bigint")
_COUNTS = Sql("SELECT destination, count(*) FROM {approvals} GROUP BY 1 ORDER BY 1")


def update(changes: Iterable[tuple[int, EffectStatus, EffectStatus]]) -> Program[None]:
    """Add and remove rows, given each changed effect's seq and its status before and after."""
    awaits = {
        seq: after.awaits_approval
        for seq, before, after in changes
        if after.awaits_approval != before.awaits_approval
    }
    if began := [seq for seq in awaits if awaits[seq]]:
        yield _ADD(wanted=began)
    if ended := [seq for seq in awaits if not awaits[seq]]:
        yield _REMOVE(ended=ended)


def held_keys(destination: str) -> str:
    """Return a query for the ordering keys whose head awaits approval. They are no backlog.

    `destination` is an SQL expression.
    """
    return f"""SELECT held.ordering_key
        FROM {{approvals}} a {{probe: {{effects}} held; held.seq = a.seq}}
        WHERE a.destination = {destination} AND held.ordering_key IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM {{lines}} ahead WHERE ahead.destination = a.destination
                AND ahead.ordering_key = held.ordering_key AND ahead.place < a.seq)"""


def counts() -> Program[dict[str, int]]:
    """Count the effects that await approval, by destination."""
    return dict((yield _COUNTS()))
