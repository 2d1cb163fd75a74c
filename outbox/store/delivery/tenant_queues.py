"""Names the queues of tenants, and tells relays when such a queue has new rows.

Each tenant of a destination has a queue of its own, so that its backlog delays no other tenant. The
queue's rows are in `backlog` and `lines` like any others, but their column `destination` has the
queue's name: the destination's name, a space, and the tenant. No destination's name has a space. A
tenant's ordered effects have no intake. Each joins its line at once, and gets a queue row.

Whoever adds to such a queue also adds a row to `arrivals`, which tells relays where to look.
"""

from collections.abc import Iterable

from outbox.db.sql import Program, Sql

_ANNOUNCE = Sql(
    """INSERT INTO {arrivals} (destination, tenant, due_at, seq)
    SELECT arrived.*, 0 FROM {arrived} WHERE true ON CONFLICT DO NOTHING""",
    arrived="destination text, tenant text, due_at bigint",
)
# SQL for the name of the queue of an effect `e`.
QUEUE_OF_EFFECT = "e.destination || coalesce(' ' || e.tenant, '')"


def queue_name(destination: str, tenant: str | None) -> str:
    return destination if tenant is None else f"{destination} {tenant}"


def owner(queue: str) -> tuple[str, str | None]:
    """Return the destination and the tenant, if any, that a queue's name stands for."""
    destination, _, tenant = queue.partition(" ")
    return destination, tenant or None


def held_name(tenant: str | None, key: str) -> str:
    """Return the name under which a claim lists an ordering key.

    The tenant is part of that name, so that two tenants with the same key don't block each other.
    """
    return key if tenant is None else f"{tenant}\x1f{key}"


def destination_of(queue: str) -> str:
    """Return SQL that cuts the tenant off a queue's name. `queue` is SQL for that name."""
    return f"substr({queue}, 1, {{position: {queue} || ' '; ' '}} - 1)"


def belongs_to(queue: str, destination: str) -> str:
    """Return SQL for whether a queue is a destination's own or one of its tenants'.

    Both arguments are SQL. The condition is a range, so an index can serve it.
    """
    return f"{queue} >= {destination} AND {queue} < {destination} || '!'"


def tenants_of(queue: str, destination: str) -> str:
    """Return SQL for whether a queue is that of an unpaused tenant of the destination."""
    return f"""{queue} > {destination} AND {queue} < {destination} || '!'
        AND {queue} NOT IN (SELECT d.name FROM {{destinations}} d WHERE paused)"""


def announce(added: Iterable[tuple[str, int]]) -> Program[None]:
    """Add a row to `arrivals` for each tenant's queue that has new rows, so that relays look there.

    `added` has each new row's queue and due time. Rows of a destination's own queue are ignored.
    The caller must hold the destination's `lines` lock. Otherwise we might find our row already in
    `arrivals` just as a claim deletes it, and that claim would not have seen the new effects.
    """
    earliest: dict[str, int] = {}
    for queue, due_at in added:
        if " " in queue:
            earliest[queue] = min(due_at, earliest.get(queue, due_at))
    if earliest:
        yield _ANNOUNCE(arrived=[(*owner(queue), at) for queue, at in earliest.items()])
