"""The table `tenants`, which says which of a destination's tenants is served next.

A tenant has a row while it has queued effects. `turn_at` is when it may next be served: the latest
of its first effect's due time, its rate limit, its breaker's delay and its previous turn. Claims go
by that time, so they serve tenants round-robin and never read those that have to wait. A paused
tenant has no `turn_at`. Tenants that fail or answer slowly are `lagging`, and queue apart.

Only claims write here, under the destination's `lines` lock. Enqueueing adds to `arrivals` instead.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from heapq import nlargest

from outbox.db.sql import Program, Sql
from outbox.store.delivery.tenant_queues import queue_name

_MOST_ARRIVING_TENANTS = 1000
_MOST_ARRIVALS = 3000

# One index lookup for each tenant skips over any number of its rows.
_ARRIVED = "SELECT tenant FROM {arrivals} WHERE destination = :destination"
_ARRIVING = Sql(f"""WITH RECURSIVE arriving (name, n) AS (
        SELECT ({_ARRIVED} AND tenant > :after ORDER BY tenant LIMIT 1), 1
        UNION ALL SELECT ({_ARRIVED} AND tenant > name ORDER BY tenant LIMIT 1), n + 1
        FROM arriving WHERE name IS NOT NULL AND n < {_MOST_ARRIVING_TENANTS}
    ) SELECT name FROM arriving WHERE name IS NOT NULL""")
_TAKE_ARRIVALS = Sql("{queue.take_arrivals} RETURNING tenant, due_at", named="name text")
_ADD = Sql(
    """INSERT INTO {tenants} AS t (tenant, due_at, turn_at, destination)
    SELECT arrived.*, :destination FROM {arrived} WHERE true
    ON CONFLICT (tenant, destination) DO UPDATE SET
        due_at = CASE WHEN t.due_at < excluded.due_at THEN t.due_at ELSE excluded.due_at END,
        turn_at = CASE WHEN t.turn_at <= :now OR t.turn_at < excluded.turn_at
            THEN t.turn_at ELSE excluded.turn_at END""",
    arrived="tenant text, due_at bigint, turn_at bigint",
)
_RECOVER = Sql(
    "UPDATE {tenants} SET lagging = false, turn_at = :now WHERE {queue.named_tenants}",
    named="name text",
)
_REMOVE = Sql("DELETE FROM {tenants} WHERE {queue.named_tenants}", named="name text")
_DUE = Sql(
    " UNION ALL ".join(
        f"""SELECT t.*, coalesce(d.paused, false) FROM (
            SELECT tenant, due_at, turn_at, next_permit_at, lagging FROM {{tenants}}
            WHERE destination = :destination AND lagging = {lagging} AND turn_at <= :now
            ORDER BY turn_at LIMIT {limit}
        ) AS t {{left_probe: {{destinations}} d; d.name = :destination || ' ' || t.tenant}}"""
        for lagging, limit in (("false", ":limit"), ("true", ":lagging_limit"))
    )
)
_FIRST_DUE = ", ".join(
    f"""(SELECT due_at FROM {{backlog}} WHERE destination = queues.name AND ordered = {ordered}
        AND due_at >= queues.floor ORDER BY due_at LIMIT 1)"""
    for ordered in ("false", "true")
)
_HEADS = Sql(f"SELECT name, {_FIRST_DUE} FROM {{queues}}", queues="name text, floor bigint")
_SAVE = Sql(
    """INSERT INTO {tenants} (tenant, due_at, turn_at, next_permit_at, lagging, destination)
    SELECT turns.*, :destination FROM {turns} WHERE true
    ON CONFLICT (tenant, destination) DO UPDATE SET due_at = excluded.due_at,
        turn_at = excluded.turn_at, next_permit_at = excluded.next_permit_at,
        lagging = excluded.lagging""",
    turns="tenant text, due_at bigint, turn_at bigint, next_permit_at bigint, lagging boolean",
)


def first_turns(destination: str, after: str = "0") -> str:
    """Return a query of two rows: the earliest `turn_at` of non-lagging and of lagging tenants.

    Its column is `at`. Both arguments are SQL. Turns before the time `after` are left out.
    """
    return " UNION ALL ".join(
        f"""SELECT (
            SELECT turn_at FROM {{tenants}} WHERE destination = {destination}
                AND lagging = {lagging} AND turn_at >= {after} ORDER BY turn_at LIMIT 1
        ) AS at"""
        for lagging in ("false", "true")
    )


_NEXT_TURN = Sql(f"SELECT min(at) FROM ({first_turns(':destination', ':after')}) AS turns")
# For a clock that was set back, which leaves every turn too far in the future.
REVISIT_ALL = Sql("""INSERT INTO {arrivals} (destination, tenant, due_at, seq)
    SELECT destination, tenant, 0, -CAST(:step AS bigint) FROM {tenants} WHERE true
    ON CONFLICT DO NOTHING""")


@dataclass(slots=True)
class Turn:
    """A row of `tenants`: when the tenant is served next, and what holds it back. Times are µs."""

    tenant: str
    due_at: int  # no row of its queue is due earlier, except new ones noted in `arrivals`
    turn_at: int
    next_permit_at: int  # when its rate limit allows the next call
    lagging: bool
    paused: bool


def admit_arrivals(destination: str, now: int, after: str, head_starts: int) -> Program[str | None]:
    """Give each tenant with newly queued effects a turn, and delete its rows in `arrivals`.

    Up to `head_starts` tenants that had nothing due go ahead of those with a backlog, so that they
    need not wait for a whole round. Without that limit, a stream of them could starve the others.

    One call handles a limited number of rows, starting with the tenants whose names sort after
    `after`. It returns the value of `after` for the next call, or None if no rows are left.
    """
    names = [name for (name,) in (yield _ARRIVING(destination=destination, after=after))]
    if not names:
        return "" if after else None
    each = _MOST_ARRIVALS // len(names)
    due: dict[str, list[int]] = {}
    for tenant, due_at in (yield _TAKE_ARRIVALS(destination=destination, named=names, each=each)):
        due.setdefault(tenant, []).append(due_at)
    earliest = {tenant: min(times) for tenant, times in due.items()}
    ahead = set(nlargest(head_starts, (t for t in due if earliest[t] <= now), earliest.__getitem__))
    # The rest queue behind the tenants that already wait, but ahead of those served by this claim.
    arrived = [(t, at, 1 if t in ahead else max(at, now - 1)) for t, at in earliest.items()]
    yield _ADD(destination=destination, arrived=arrived, now=now)
    if len(names) == _MOST_ARRIVING_TENANTS:
        return str(names[-1])
    return "" if after or any(len(times) >= each for times in due.values()) else None


def recover(destination: str, tenants: Collection[str], now: int) -> Program[None]:
    """Mark these tenants as no longer lagging, and make it their turn now."""
    if tenants:
        yield _RECOVER(destination=destination, named=list(tenants), now=now)


def due(destination: str, now: int, limit: int, lagging_limit: int) -> Program[list[Turn]]:
    """Return the tenants whose turn has come, earliest first.

    At most `lagging_limit` lagging tenants are returned, and `limit` others.
    """
    rows = yield _DUE(destination=destination, now=now, limit=limit, lagging_limit=lagging_limit)
    turns = [Turn(*row) for row in rows]
    return sorted(turns, key=lambda turn: turn.turn_at)


def save(destination: str, turns: Sequence[Turn], now: int) -> Program[None]:
    """Store `turns`, putting each off until the tenant has a due effect and a permit to send it.

    A tenant with an empty queue has its row deleted, unless its rate limit still forbids a call.
    """
    if not turns:
        return
    by_queue = {queue_name(destination, turn.tenant): turn for turn in turns}
    kept, emptied = [], []
    for name, *heads in (yield _HEADS(queues=[(q, turn.due_at) for q, turn in by_queue.items()])):
        turn, head = by_queue[name], min((at for at in heads if at is not None), default=None)
        if head is None and turn.next_permit_at <= now:
            emptied.append(turn.tenant)
            turn.turn_at = 2**62
            continue
        turn.due_at = now if head is None else head
        turn.turn_at = max(turn.turn_at, turn.due_at, turn.next_permit_at)
        turn_at = None if turn.paused else turn.turn_at
        kept.append((turn.tenant, turn.due_at, turn_at, turn.next_permit_at, turn.lagging))
    if kept:
        yield _SAVE(destination=destination, turns=kept)
    if emptied:
        yield _REMOVE(destination=destination, named=emptied)


def next_turn(destination: str, now: int) -> Program[float | None]:
    """Return the seconds until a tenant next has a turn in the future, or None if none has."""
    [(at,)] = yield _NEXT_TURN(destination=destination, after=now + 1)
    return None if at is None else (at - now) / 1e6
