"""Counts one tenant's effects by destination and state, for `outbox status --tenant`.

`tallies` has no counts by tenant, since keeping those would slow every write. Successes are slow to
find one by one, so their number is the tenant's total minus the counts of all other states.
"""

from collections import Counter, defaultdict

from outbox.db.sql import BEGIN_READ, Program, Sql, micros, read_clock
from outbox.model.states import State
from outbox.store.delivery.reading import claimed, summaries
from outbox.store.delivery.tenant_queues import queue_name

_TOTALS = Sql("SELECT destination, count(*) FROM {effects} WHERE tenant = :tenant GROUP BY 1")
_NOT_SUCCEEDED = Sql(
    """SELECT s.destination, s.state, count(*) FROM {effects} e
    JOIN {standings} s ON s.destination = e.destination AND s.seq = e.seq
    WHERE e.tenant = :tenant AND s.state <> 'succeeded' AND s.seq NOT IN (SELECT seq FROM {held})
    GROUP BY 1, 2""",
    held="seq bigint",
)
# Effects that have had no outcome yet are counted where they wait. A paused tenant has none due.
_QUEUED = Sql(
    """SELECT name, (
            SELECT CAST(coalesce(sum(earlier + 1), 0) AS bigint) FROM {backlog}
            WHERE destination = queues.queue AND ordering_key IS NULL AND NOT tried
        ) + (SELECT count(*) FROM {lines} WHERE destination = queues.queue AND NOT tried),
        (SELECT min(due_at) FROM {backlog} WHERE destination = queues.queue
            AND queues.queue NOT IN (SELECT d.name FROM {destinations} d WHERE d.paused))
    FROM {queues}""",
    queues="name text, queue text",
)
_AWAITING_APPROVAL = Sql("""SELECT e.destination, count(*) FROM {approvals} a
    {probe: {effects} e; e.seq = a.seq} WHERE e.tenant = :tenant GROUP BY 1 ORDER BY 1""")


def count(tenant: str) -> Program[tuple[dict[str, dict[State, int]], dict[str, float]]]:
    """Return the tenant's counts by destination, and how long its oldest due effects have waited.

    These have the form of `Overview.destinations` and `Overview.oldest_due`.
    """
    yield BEGIN_READ()
    totals = dict(sorted((yield _TOTALS(tenant=tenant))))
    held, now = list((yield from claimed(None))), micros((yield from read_clock()))
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, state, number in (yield _NOT_SUCCEEDED(tenant=tenant, held=held)):
        counts[name][state] += number
    for effect in (yield from summaries(None, held)):
        if effect.tenant == tenant:
            counts[effect.destination][effect.state] += 1
    oldest_due = {}
    for name, new, due_at in (yield _QUEUED(queues=[(n, queue_name(n, tenant)) for n in totals])):
        counts[name][State.PENDING] += new
        if due_at is not None and due_at <= now:
            oldest_due[name] = (now - due_at) / 1e6
    for name, total in totals.items():
        counts[name][State.SUCCEEDED] += total - counts[name].total()
    return {name: {state: counts[name][state] for state in State} for name in totals}, oldest_due


def awaiting_approval(tenant: str) -> Program[dict[str, int]]:
    """Count the tenant's effects that await approval, by destination."""
    return dict((yield _AWAITING_APPROVAL(tenant=tenant)))
