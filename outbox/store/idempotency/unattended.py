"""Counts, for operators, the `once` calls that have failed or that nobody is retrying.

No relay sends a `once` call, so a pending one waits until the application calls it again.
"""

from msgspec import Struct

from outbox.db.sql import BEGIN_READ, Program, Sql, micros
from outbox.model.states import State
from outbox.store.delivery.reading import claimed
from outbox.store.delivery.tallies import REJECTED_CALL, TOTALS

# After seeing its attempt fail, a caller has this many seconds to retry before we report the call.
RETURNS_WITHIN = 600.0

# Only a caller's own attempt can fail a wrapped call, and that caller gets the exception.
_REJECTED = Sql(f"SELECT name, total FROM {TOTALS} WHERE counted_as = '{REJECTED_CALL}'")
# The caller knows that it should retry only if its own attempt is the call's last event. It never
# hears of a later one, such as a lookup that answered ABSENT or an operator's retry.
_CALLER_KNOWS = """(
    SELECT kind FROM {events} WHERE seq = e.seq AND kind NOT IN ('too_early', 'cant_tell')
    ORDER BY n DESC LIMIT 1
) IN ('not_applied', 'unknown')"""
# These are left out: an HTTP request, which expires by itself; a step, whose job is reported
# instead; a call that awaits approval, or that a relayed job waits for; a tool call whose model
# heard that nothing happened.
_UNATTENDED = Sql(
    f"""SELECT e.destination, count(*), min(e.key) FROM (
        SELECT seq, due_at, check_at FROM {{standings}}
        WHERE state <> 'succeeded' AND state = 'pending' AND seq NOT IN (SELECT seq FROM {{held}})
        UNION ALL SELECT seq, NULL, NULL FROM {{lost}}
    ) AS s {{probe: {{effects}} e; e.seq = s.seq}}
    WHERE CASE WHEN e.by_caller THEN
        e.destination NOT IN (SELECT name FROM {{destinations}} WHERE expires)
        AND NOT EXISTS (SELECT 1 FROM {{places}} WHERE effect = e.id AND is_step)
        AND e.seq NOT IN (SELECT seq FROM {{approvals}})
        AND e.seq NOT IN (SELECT awaited FROM {{waits}})
        AND CASE WHEN s.due_at IS NOT NULL AND {_CALLER_KNOWS}
            THEN s.due_at < {{now}} - :patience AND (
                s.check_at IS NOT NULL OR NOT EXISTS (SELECT 1 FROM {{places}} WHERE effect = e.id)
            ) ELSE true END
    END GROUP BY e.destination ORDER BY e.destination""",
    held="seq bigint",
    lost="seq bigint",
)


class Unattended(Struct, frozen=True):
    """A count of the pending `once` calls of one name that the application is not retrying."""

    destination: str
    count: int
    key: str  # of one of the calls, as an example


def rejected() -> Program[dict[str, int]]:
    """Count the failed `once` calls by name. Their callers got the error, so nobody need act."""
    return dict((yield _REJECTED()))


def unattended() -> Program[list[Unattended]]:
    """Count, by name, the pending `once` calls that the application seems not to be retrying."""
    yield BEGIN_READ()
    held = yield from claimed(None)
    rows = yield _UNATTENDED(
        held=list(held),
        lost=[seq for seq, effect in held.items() if effect.state is State.PENDING],
        patience=micros(RETURNS_WITHIN),
    )
    return [Unattended(*row) for row in rows]
