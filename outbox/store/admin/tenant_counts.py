"""Counts one tenant's effects by destination and state, for `outbox status --tenant`.

`tallies` has no counts by tenant, since they would cost every write. So this reads the tenant's own
effects through their index, and the size of other tenants makes no difference.
"""

from collections import Counter, defaultdict

from outbox.db.sql import BEGIN_READ, Program, Sql, micros, read_clock
from outbox.model.states import State
from outbox.store.delivery.reading import claimed, summaries
from outbox.store.delivery.rows import STATUS_JOIN

_COUNTS = Sql(
    f"""SELECT e.destination, coalesce(s.state, 'pending'), count(*), min(CASE
        WHEN s.state IS NULL AND NOT e.by_caller THEN e.due_at
        WHEN s.state = 'pending' AND NOT e.by_caller THEN s.due_at END)
    FROM {{effects}} e {STATUS_JOIN}
    WHERE e.tenant = :tenant AND e.seq NOT IN (SELECT seq FROM {{held}}) GROUP BY 1, 2""",
    held="seq bigint",
)
_AWAITING_APPROVAL = Sql("""SELECT e.destination, count(*) FROM {approvals} a
    {probe: {effects} e; e.seq = a.seq} WHERE e.tenant = :tenant GROUP BY 1 ORDER BY 1""")


def count(tenant: str) -> Program[tuple[dict[str, dict[State, int]], dict[str, float]]]:
    """Return the tenant's counts by destination, and how long its oldest due effects have waited.

    These have the form of `Overview.destinations` and `Overview.oldest_due`.
    """
    yield BEGIN_READ()
    held, now = list((yield from claimed(None))), micros((yield from read_clock()))
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    oldest_due = {}
    for destination, state, number, due_at in (yield _COUNTS(tenant=tenant, held=held)):
        counts[destination][state] = number
        if due_at is not None and due_at <= now:
            oldest_due[destination] = (now - due_at) / 1e6
    for effect in (yield from summaries(None, held)):
        if effect.tenant == tenant:
            counts[effect.destination][effect.state] += 1
    by_state = {name: {state: counts[name][state] for state in State} for name in sorted(counts)}
    return by_state, oldest_due


def awaiting_approval(tenant: str) -> Program[dict[str, int]]:
    """Count the tenant's effects that await approval, by destination."""
    return dict((yield _AWAITING_APPROVAL(tenant=tenant)))
