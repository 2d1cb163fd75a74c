"""The whole outbox at a glance."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec import Struct

from outbox.db.sql import BEGIN_READ, Program, Sql, micros, read_clock
from outbox.model.states import State
from outbox.store.admin import pauses, search
from outbox.store.delivery import relays
from outbox.store.delivery.reading import claimed
from outbox.store.delivery.relays import RelayStatus

if TYPE_CHECKING:
    from outbox.cursors.views import CursorInfo
    from outbox.operations.incidents import Incident
    from outbox.store.idempotency.jobs import StalledJob
    from outbox.store.idempotency.unattended import Unattended
    from outbox.store.recovery.restores import Restore

_UNTRIED = """
    UNION ALL SELECT destination, 'pending', count(*) FROM {queue}
        WHERE NOT ordered AND NOT tried GROUP BY destination
    UNION ALL SELECT destination, 'pending', count(*) FROM {lines}
        WHERE NOT tried GROUP BY destination"""
# SQLite groups by sorting, unless an index has the order: successes are all less the others.
_COUNTS = Sql(
    postgresql=f"SELECT destination, state, count(*) FROM {{standings}} GROUP BY 1, 2 {_UNTRIED}",
    sqlite=f"""WITH others AS MATERIALIZED (
            SELECT destination, state, count(*) AS n FROM {{standings}}
            WHERE state <> 'succeeded' GROUP BY state, destination
        )
        SELECT * FROM others UNION ALL SELECT destination, 'succeeded', -n FROM others
        UNION ALL SELECT destination, 'succeeded', count(*) FROM {{standings}} GROUP BY destination
        {_UNTRIED}""",
)
_OLDEST_DUE = Sql(f"""{search.names_in("queue")}
    SELECT name, min(due_at) FROM (
        SELECT name, (
            SELECT min(due_at) FROM {{queue}} WHERE destination = name AND ordered = kinds.ordered
        ) AS due_at FROM names, (SELECT true AS ordered UNION SELECT false) AS kinds
    ) AS heads WHERE due_at <= :now GROUP BY name""")


class Status(Struct, frozen=True):
    destinations: dict[str, dict[State, int]]
    oldest_due: dict[str, float]  # seconds that each destination's oldest due effect has waited
    relays: list[RelayStatus]
    paused: dict[str, pauses.Pause]
    configured: frozenset[str] = frozenset()  # the destinations that the settings have
    stalled_cursors: "list[CursorInfo]" = []
    stalled_jobs: "list[StalledJob]" = []
    has_moved: bool = False  # it is a copy or has failed over, and nothing is sent yet
    held: list[str] = []  # the destinations and `once` names that a restore holds
    withheld: str = ""  # says either of those, with the command that ends it
    open_restores: "list[Restore]" = []
    incidents: "list[Incident]" = []  # the unknown and failed effects
    rejected: dict[str, int] = {}  # how many of the failed ones are wrapped calls, and need nobody
    unattended: "list[Unattended]" = []

    @property
    def served(self) -> set[str]:
        return {name for relay in self.relays for name in relay.breakers}

    @property
    def unserved(self) -> list[str]:
        """The destinations where effects are due, with no live relay and no pause."""
        return sorted(self.oldest_due.keys() - self.served - self.paused.keys() - {*self.held})


def status(also: Collection[str] = ()) -> Program[Status]:
    """`also` names destinations to show even if they have no effects."""
    yield BEGIN_READ()
    paused = yield from pauses.current()
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    counts.update({name: Counter() for name in [*also, *paused]})
    for destination, state, count in (yield _COUNTS()):
        counts[destination][state] += count
    for effect in (yield from claimed(None)).values():
        counts[effect.destination][effect.state] += 1
        if effect.counted_as is not None:
            counts[effect.destination][effect.counted_as] -= 1
    now = micros((yield from read_clock()))
    return Status(
        {name: {state: counts[name][state] for state in State} for name in sorted(counts)},
        {name: (now - due_at) / 1e6 for name, due_at in (yield _OLDEST_DUE(now=now))},
        (yield from relays.live()),
        paused,
    )


def destinations() -> Program[set[str]]:
    """Those that have an effect, a pause or a live relay."""
    served = [name for relay in (yield from relays.live()) for name in relay.breakers]
    return {*(yield from search.destinations()), *(yield from pauses.current()), *served}
