"""Counts the effects of every destination by state, for `outbox status` and the metrics."""

from collections import Counter, defaultdict
from collections.abc import Collection

from msgspec import Struct

from outbox.db.sql import Program, Sql, begin_report, micros, read_clock
from outbox.model.states import State
from outbox.store.admin import pauses, search
from outbox.store.delivery import approvals, intake, relays
from outbox.store.delivery.queue import INTAKE
from outbox.store.delivery.reading import claimed
from outbox.store.delivery.relays import RelayStatus
from outbox.store.delivery.tallies import REJECTED_CALL, TOTALS
from outbox.store.delivery.tenant_queues import owner, tenants_of

_COUNTS = Sql(f"SELECT name, replace(counted_as, '{REJECTED_CALL}', 'failed'), total FROM {TOTALS}")
# Effects that have had no outcome yet are counted where they wait.
_COUNTS_OF_NEW = Sql("""
    SELECT destination, 'pending', CAST(sum(earlier + 1) AS bigint) FROM {backlog}
        WHERE ordering_key IS NULL AND NOT tried GROUP BY destination
    UNION ALL SELECT destination, 'pending', count(*) FROM {lines}
        WHERE NOT tried GROUP BY destination""")
_OLDEST_DUE = Sql(f"""{search.names_in("backlog")}
    SELECT name, min(due_at) FROM (
        SELECT name, (
            SELECT min(due_at) FROM {{backlog}} WHERE destination = name AND ordered = kinds.ordered
                AND due_at > {INTAKE}
        ) AS due_at FROM names, (SELECT true AS ordered UNION SELECT false) AS kinds
        UNION ALL SELECT name, {intake.earliest_due("name")} FROM names
        UNION ALL SELECT name, (
            SELECT min(due_at) FROM {{backlog}} WHERE {tenants_of("destination", "name")}
                AND {approvals.is_not_held("destination")}
        ) FROM names
    ) AS heads WHERE due_at <= :now GROUP BY name""")


class Overview(Struct, frozen=True):
    """Each destination's counts by state, with the live relays and the pauses in force."""

    destinations: dict[str, dict[State, int]]
    oldest_due: dict[str, float]  # seconds that each destination's oldest due effect has waited
    relays: list[RelayStatus]
    paused: dict[str, pauses.Pause]

    @property
    def served(self) -> set[str]:
        """The destinations that a live relay serves."""
        return {name for relay in self.relays for name in relay.breakers}


def status(also: Collection[str] = ()) -> Program[Overview]:
    """Read the counts, live relays and pauses. Destinations in `also` appear even if empty."""
    yield from begin_report()
    paused = yield from pauses.current()
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    counts.update({name: Counter() for name in [*also, *paused]})
    for name, state, count in [*(yield _COUNTS()), *(yield _COUNTS_OF_NEW())]:
        counts[owner(name)[0]][state] += count
    for effect in (yield from claimed(None)).values():
        counts[effect.destination][effect.state] += 1
        if effect.counted_as is not None:
            counts[effect.destination][effect.counted_as] -= 1
    now = micros((yield from read_clock()))
    return Overview(
        {name: {state: counts[name][state] for state in State} for name in sorted(counts)},
        {name: (now - due_at) / 1e6 for name, due_at in (yield _OLDEST_DUE(now=now))},
        (yield from relays.live()),
        paused,
    )


def destinations() -> Program[set[str]]:
    """Return the names of the destinations that have an effect, a pause or a live relay."""
    served = [name for relay in (yield from relays.live()) for name in relay.breakers]
    return {*(yield from search.destinations()), *(yield from pauses.current()), *served}
