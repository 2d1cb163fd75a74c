"""Pauses and resumes a destination or one of its tenants, and records who did so and why.

A tenant's pause is stored like a destination's, under the name of the tenant's queue.
"""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from outbox.db.sql import Program, Sql
from outbox.model.effects import moment
from outbox.store.delivery.locking import begin_locked
from outbox.store.delivery.tenant_queues import announce, owner, queue_name

_SET = Sql("""INSERT INTO {destinations} (name, paused) VALUES (:destination, :paused)
    ON CONFLICT (name) DO UPDATE SET paused = excluded.paused""")
_LOG = Sql("""INSERT INTO {pauses} (at, paused, destination, actor, reason)
    VALUES (:now, :paused, :destination, :actor, :reason)""")
_COLUMNS = "destination, p.paused, at, actor, reason"
_SINCE_LAST_RESUME = """n > coalesce(
    (SELECT max(n) FROM {pauses} WHERE destination = p.destination AND NOT paused), 0)"""
_CURRENT = Sql(f"""SELECT {_COLUMNS} FROM {{destinations}} d JOIN {{pauses}} p
    ON p.destination = d.name WHERE d.paused AND {_SINCE_LAST_RESUME} ORDER BY d.name, n""")
_HISTORY = Sql(f"SELECT {_COLUMNS} FROM {{pauses}} p WHERE destination = :destination ORDER BY n")


class Pause(Struct, frozen=True, omit_defaults=True):
    """A request to pause a destination or, if `paused` is false, to resume it."""

    destination: str
    paused: bool
    at: datetime
    by: str
    reason: str
    joined_by: "tuple[Pause, ...]" = ()  # later requests to pause, made while this one is in force
    tenant: str | None = None  # if set, the destination's other effects are not affected

    @property
    def requests(self) -> "tuple[Pause, ...]":
        """This request to pause, then those that were made while it was in force, oldest first."""
        return (self, *self.joined_by)


def set_paused(
    destination: str, paused: bool, actor: str, reason: str, tenant: str | None = None
) -> Program[bool]:
    """Pause or resume a destination or its `tenant`. Return False if it was in that state already.

    A second pause is recorded all the same, so that whoever resumes sees both reasons.
    """
    now = yield from begin_locked(destination)
    pause = (yield from _in_force()).get(name := queue_name(destination, tenant))
    is_repeat = pause and any((p.by, p.reason) == (actor, reason) for p in pause.requests)
    if is_repeat if paused else not pause:
        return False
    yield _SET(destination=name, paused=paused)
    yield _LOG(destination=name, paused=paused, now=now, actor=actor, reason=reason)
    yield from announce([(name, now)])
    return not (paused and pause)


def current() -> Program[dict[str, Pause]]:
    """Return the pause in force for each paused destination."""
    return {name: pause for name, pause in (yield from _in_force()).items() if not pause.tenant}


def of_tenants() -> Program[list[Pause]]:
    """Return the pause in force for each paused tenant."""
    return [pause for pause in (yield from _in_force()).values() if pause.tenant]


def find(destination: str, tenant: str | None) -> Program[Pause | None]:
    """Return the pause in force for this tenant, or for the destination if `tenant` is None.

    Unlike `holding`, this does not give a tenant the pause of its whole destination.
    """
    return (yield from _in_force()).get(queue_name(destination, tenant))


def holding(destination: str, tenant: str | None) -> Program[Pause | None]:
    """Return the pause that stops this tenant's effects: the destination's, else the tenant's."""
    found = yield from _in_force()
    return found.get(destination) or found.get(queue_name(destination, tenant))


def history(destination: str, tenant: str | None = None) -> Program[list[Pause]]:
    """Return every pause and resume of the destination, or of its `tenant`, oldest first."""
    return [_pause(*row) for row in (yield _HISTORY(destination=queue_name(destination, tenant)))]


def _in_force() -> Program[dict[str, Pause]]:
    """Return the current pauses of destinations and tenants, by the name of their queue."""
    found: dict[str, Pause] = {}
    for name, *row in (yield _CURRENT()):
        pause = _pause(name, *row)
        if first := found.get(name):
            pause = replace(first, joined_by=(*first.joined_by, pause))
        found[name] = pause
    return found


def _pause(name: str, paused: int, at: int, actor: str, reason: str) -> Pause:
    destination, tenant = owner(name)
    return Pause(destination, bool(paused), moment(at / 1e6), actor, reason, tenant=tenant)
