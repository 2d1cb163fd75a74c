"""The list of running relays, which each relay keeps up to date with a heartbeat."""

from collections.abc import Mapping
from datetime import datetime

import msgspec
from msgspec import Struct

from outbox.db.sql import Program, Sql, micros
from outbox.model.effects import moment
from outbox.store.delivery.rows import to_json

_FORGET_RELAYS_AFTER = 86400.0

_LIVE_RELAYS = Sql(
    "SELECT name, started_at, destinations FROM {relays} WHERE alive_until > {now} ORDER BY name"
)
_BEAT = Sql("""
    INSERT INTO {relays} (name, started_at, alive_until, destinations)
    VALUES (:name, {now}, {now} + :lease, :destinations)
    ON CONFLICT (name) DO UPDATE
    SET alive_until = excluded.alive_until, destinations = excluded.destinations
""")
_SIGN_OFF = Sql("DELETE FROM {relays} WHERE name = :name OR alive_until < {now} - :age")


class RelayStatus(Struct, frozen=True):
    name: str
    started_at: datetime
    breakers: dict[str, str]  # each destination that it serves: "closed" or "open"


def live() -> Program[list[RelayStatus]]:
    return [
        RelayStatus(name, moment(started_at / 1e6), msgspec.json.decode(served))
        for name, started_at, served in (yield _LIVE_RELAYS())
    ]


def beat(name: str, breakers: Mapping[str, str], lease: float) -> Program[None]:
    """Record that a relay is running, which holds for the next `lease` seconds."""
    yield _BEAT(name=name, destinations=to_json(breakers), lease=micros(lease))


def sign_off(name: str) -> Program[None]:
    """Remove this relay from the list, along with relays that stopped beating long ago."""
    yield _SIGN_OFF(name=name, age=micros(_FORGET_RELAYS_AFTER))
