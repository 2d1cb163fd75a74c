"""Groups unknown and failed effects into incidents by destination, cause and time."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct

from outbox.db.sql import Program
from outbox.model.causes import EXPIRED
from outbox.model.effects import moment
from outbox.model.filters import EVERYTHING, Filter
from outbox.model.states import State
from outbox.store.admin.actions import Action
from outbox.store.admin.incidents import CauseCount, counts
from outbox.store.delivery.reading import summaries

_QUIET_MICROS = 10 * 60 * 10**6  # a cause that returns after this long begins a new incident
_MOST_PER_CAUSE = 3  # older incidents are merged, so that stray errors make no long list


class Incident(Struct, frozen=True):
    """Effects of one destination that became unknown or failed together, for the same cause."""

    destination: str
    state: State
    cause: str
    count: int
    first_at: datetime  # when the first of the effects became unknown or failed
    last_at: datetime
    example: str  # the full error of the newest effect
    again: bool  # an operator may have released some before, so `select` needs `again=True`
    filter: Filter  # matches only these effects, even after more have failed the same way

    @property
    def actions(self) -> list[Action]:
        if self.state is State.UNKNOWN:
            return [Action.APPLIED, Action.NOT_APPLIED, Action.ABANDON]
        return [Action.CANCEL] if self.cause == EXPIRED else [Action.RETRY, Action.CANCEL]


def find_incidents(which: Filter = EVERYTHING) -> Program[list[Incident]]:
    """Return the incidents among the effects that match `which`, counting them in SQL.

    This works only for a filter that `outbox.store.admin.incidents.can_count` accepts.
    """
    return (yield from group((yield from counts(which)), which))


def group(causes: Iterable[CauseCount], which: Filter) -> Program[list[Incident]]:
    """Turn counts of unknown and failed effects into incidents, and return the largest first.

    Counts with the same destination, state and cause are merged if they are close in time. `which`
    is the filter that they were counted with.
    """
    by_cause: defaultdict[object, list[CauseCount]] = defaultdict(list)
    for count in sorted(causes, key=lambda count: count.first_at):
        bursts = by_cause[count.destination, count.state, count.cause]
        if bursts and count.first_at - bursts[-1].last_at < _QUIET_MICROS:
            bursts[-1] = _merged(bursts[-1], count)
        else:
            bursts.append(count)
        if len(bursts) > _MOST_PER_CAUSE:
            bursts[:2] = [_merged(*bursts[:2])]
    found = [burst for bursts in by_cause.values() for burst in bursts]
    found.sort(key=lambda burst: (-burst.effects, -burst.last_at))
    newest = (yield from summaries(None, [burst.newest for burst in found])) if found else []
    errors = {effect.seq: effect.status.error for effect in newest}
    return [_incident(burst, errors.get(burst.newest, ""), which) for burst in found]


def _incident(burst: CauseCount, example: str, which: Filter) -> Incident:
    first_at, last_at = moment(burst.first_at / 1e6), moment(burst.last_at / 1e6)
    exactly = which.narrowed(
        destination=burst.destination,
        state=burst.state,
        cause=burst.cause,
        changed_since=max(first_at.replace(microsecond=0), which.changed_since or moment(0)),
        changed_until=last_at + timedelta(microseconds=1),
    )
    kind = burst.destination, burst.state, burst.cause
    return Incident(*kind, burst.effects, first_at, last_at, example, burst.released, exactly)


def _merged(earlier: CauseCount, later: CauseCount) -> CauseCount:
    return earlier._replace(
        last_at=max(earlier.last_at, later.last_at),
        effects=earlier.effects + later.effects,
        newest=max(earlier.newest, later.newest),
        released=earlier.released or later.released,
    )
