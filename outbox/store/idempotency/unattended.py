"""What `status` says of wrapped calls, which only their callers can move on."""

from shlex import quote

from msgspec import Struct

from outbox.db.sql import BEGIN_READ, Program, Sql, micros
from outbox.model.states import State
from outbox.store.delivery.reading import claimed

# How long a caller that saw its attempt fail has to try again.
RETURNS_WITHIN = 600.0

# Only a caller's own attempt can fail a wrapped call, and that caller gets the exception.
_REJECTED = Sql(
    """SELECT s.destination, count(*) FROM {standings} s PROBE {effects} e ON (e.seq = s.seq)
    WHERE s.state <> 'succeeded' AND s.state = 'failed' AND e.by_caller GROUP BY s.destination"""
)
# Any later event, such as a lookup's ABSENT or an operator's release, is news to the caller.
_CALLER_KNOWS = """(
    SELECT kind FROM {events} WHERE seq = e.seq AND kind NOT IN ('too_early', 'cant_tell')
    ORDER BY n DESC LIMIT 1
) IN ('not_applied', 'unknown')"""
# Left out are a request, which expires by itself; a step, for which its job is reported; a call
# that a relayed job waits for; and a tool call whose model was told that nothing happened.
_UNATTENDED = Sql(
    f"""SELECT e.destination, count(*), min(e.key) FROM (
        SELECT seq, due_at, check_at FROM {{standings}}
        WHERE state <> 'succeeded' AND state = 'pending' AND seq NOT IN (SELECT seq FROM {{held}})
        UNION ALL SELECT seq, NULL, NULL FROM {{lost}}
    ) AS s PROBE {{effects}} e ON (e.seq = s.seq)
    WHERE CASE WHEN e.by_caller THEN
        e.destination NOT IN (SELECT name FROM {{destinations}} WHERE expires)
        AND NOT EXISTS (SELECT 1 FROM {{places}} WHERE effect = e.id AND is_step)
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
    """Pending calls of one name that no caller seems to be coming back for."""

    destination: str
    count: int
    key: str  # of one of them

    @property
    def sentence(self) -> str:
        name, key = self.destination, quote(self.key)
        return (
            f"{name}: {self.count:,} pending, with no caller, and no relay makes a wrapped call. "
            f"Have the application call again with the same key, or give up, as with "
            f"`outbox cancel {name} {key}`. See `outbox list {name} --state pending`."
        )


def rejected() -> Program[dict[str, int]]:
    """By name, how many calls are failed. Their callers were told, so they need nobody."""
    return dict((yield _REJECTED()))


def unattended() -> Program[list[Unattended]]:
    yield BEGIN_READ()
    held = yield from claimed(None)
    rows = yield _UNATTENDED(
        held=list(held),
        lost=[seq for seq, effect in held.items() if effect.state is State.PENDING],
        patience=micros(RETURNS_WITHIN),
    )
    return [Unattended(*row) for row in rows]
