"""Pauses and resumes destinations, and records who did so and why."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from outbox.db.sql import Program, Sql
from outbox.model.effects import moment
from outbox.store.delivery.locking import begin_locked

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

    @property
    def requests(self) -> "tuple[Pause, ...]":
        """Every request that keeps the destination paused, oldest first."""
        return (self, *self.joined_by)


def set_paused(destination: str, paused: bool, actor: str, reason: str) -> Program[bool]:
    """Pause or resume the destination. Return False if it was in that state already.

    A second pause is recorded all the same, so that whoever resumes sees both reasons.
    """
    now = yield from begin_locked(destination)
    pause = (yield from current()).get(destination)
    is_repeat = pause and any((p.by, p.reason) == (actor, reason) for p in pause.requests)
    if is_repeat if paused else not pause:
        return False
    yield _SET(destination=destination, paused=paused)
    yield _LOG(destination=destination, paused=paused, now=now, actor=actor, reason=reason)
    return not (paused and pause)


def current() -> Program[dict[str, Pause]]:
    """Return the pause in force for each paused destination."""
    found: dict[str, Pause] = {}
    for row in (yield _CURRENT()):
        pause = _pause(*row)
        if first := found.get(pause.destination):
            pause = replace(first, joined_by=(*first.joined_by, pause))
        found[pause.destination] = pause
    return found


def history(destination: str) -> Program[list[Pause]]:
    return [_pause(*row) for row in (yield _HISTORY(destination=destination))]


def _pause(destination: str, paused: int, at: int, actor: str, reason: str) -> Pause:
    return Pause(destination, bool(paused), moment(at / 1e6), actor, reason)
