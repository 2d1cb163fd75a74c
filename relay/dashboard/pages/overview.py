"""The summary pages: the overview, the destinations, and their charts."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from outbox.common.durations import parse_duration
from outbox.model.states import State
from outbox.operations import Filter, InvalidFilter, Status
from outbox.operations.explanations import describe_pause, notes, other_problems
from outbox.operations.incidents import Incident
from outbox.store.admin import trends
from relay.dashboard import charts as drawing
from relay.dashboard.context import PageContent, PageRequest, filter_as_query
from relay.dashboard.wording import ACTION_WORDING, controls, without_command

MOST_ROWS = 20  # of each list on the overview
MOST_PAUSES = 50


class Concern(NamedTuple):
    """A sentence on the overview about a problem or a pause, with a link to the page about it."""

    text: str
    link: str | None = None


class IncidentRow(NamedTuple):
    incident: Incident
    link: str
    buttons: dict[str, str]  # addresses, by label


def overview(visit: PageRequest) -> PageContent:
    _chart_range(visit)
    status = visit.context.operations.status()
    names = _most_urgent_first(status)
    shown = names
    if len(names) > MOST_ROWS:
        shown = [name for name in names[:MOST_ROWS] if any(_urgency(status, name))]
    rest: Counter[State] = Counter()
    for name in names[len(shown) :]:
        rest.update(status.destinations[name])
    values = {
        "status": status,
        "incidents": _incident_rows(visit, status.incidents[:MOST_ROWS]),
        "concerns": _concerns(visit, status),
        "notes": _notes(visit, status),
        "most": MOST_ROWS,
        "names": shown,
        "rest": rest,
    }
    return PageContent("overview", "Overview", values)


def destinations(visit: PageRequest) -> PageContent:
    status, search = visit.context.operations.status(), visit.query.get("find", "").strip()
    names = [name for name in _most_urgent_first(status) if search.lower() in name.lower()]
    return PageContent(
        "destinations", "Destinations", {"status": status, "names": names, "find": search}
    )


def destination(visit: PageRequest) -> PageContent:
    _chart_range(visit)
    operations, name = visit.context.operations, visit.query.get("name", "")
    operations.check_destination(name)
    status = operations.status([name])
    values = {
        "name": name,
        "status": status,
        "incidents": _incident_rows(visit, (i for i in status.incidents if i.destination == name)),
        "pauses": operations.pauses(name)[::-1],
        "most": MOST_PAUSES,
    }
    return PageContent("destination", name, values)


def tenant(visit: PageRequest) -> PageContent:
    operations, name = visit.context.operations, visit.query.get("name", "")
    status = operations.status(tenant=name)
    values = {
        "name": name,
        "status": status,
        "incidents": _incident_rows(visit, status.incidents[:MOST_ROWS]),
        "newest": operations.page(Filter(tenant=name), limit=MOST_ROWS).effects,
    }
    return PageContent("tenant", name, values)


def charts(visit: PageRequest) -> PageContent:
    name, (chosen, seconds) = visit.query.get("name") or None, _chart_range(visit)
    past = visit.context.ledger.run(trends.past(Filter(name).destination, seconds))
    values = {
        "charts": drawing.charts(past, seconds),
        "is_sampled": past.is_sampled,
        "ranges": drawing.RANGES,
        "chosen": chosen,
        "name": name,
    }
    return PageContent("charts", "Charts", values)


def _chart_range(visit: PageRequest) -> tuple[str, float]:
    """Return how far back the charts go: the query's `range`, such as "1h", and that in seconds.

    Raises InvalidFilter for a bad range. A page whose charts are fetched by a later request calls
    this too, so that the page itself reports the error.
    """
    chosen = visit.query.get("range", "").strip() or "1h"
    with suppress(ValueError):
        if 60 <= (seconds := parse_duration(chosen)) <= 90 * 86400:
            return chosen, seconds
    raise InvalidFilter("The charts' range is a duration from 1m to 90d, such as 15m, 2h or 7d.")


def _urgency(status: Status, name: str) -> tuple[int, bool, bool, float]:
    """Return a sort key that is highest for the destination that most needs an operator."""
    needing_a_person = sum(i.count for i in status.incidents if i.destination == name)
    needing_a_person += sum(c.count for c in status.unattended if c.destination == name)
    is_tripped = any(relay.breakers.get(name) == "open" for relay in status.relays)
    is_stopped = name in status.paused or name in status.held
    return needing_a_person, is_tripped, is_stopped, status.oldest_due.get(name, 0)


def _most_urgent_first(status: Status) -> list[str]:
    """Sort the destinations by urgency. A short list stays in name order, so rows don't move."""
    if len(status.destinations) <= MOST_ROWS:
        return list(status.destinations)
    return sorted(status.destinations, key=lambda name: _urgency(status, name), reverse=True)


def _incident_rows(visit: PageRequest, incidents: Iterable[Incident]) -> list[IncidentRow]:
    rows = []
    for incident in incidents:
        fields, buttons = filter_as_query(incident.filter), {}
        built = incident.state is State.UNKNOWN and visit.context.destination(incident.destination)
        if built and built.lookup:
            buttons["Reconcile"] = visit.url("/reconcile", name=incident.destination, **fields)
        for action in incident.actions:
            again = 1 if incident.again else None
            buttons[ACTION_WORDING[action].label] = visit.url(
                "/bulk", action=action, again=again, **fields
            )
        link = visit.url("/effects", **fields)
        rows.append(IncidentRow(incident, link, {} if visit.read_only else buttons))
    return rows


def _concerns(visit: PageRequest, status: Status) -> list[Concern]:
    """List the problems that no incident shows, such as an open circuit breaker."""
    names = {n for relay in status.relays for n, now in relay.breakers.items() if now == "open"}
    tripped = [f"{name}: it keeps failing, so only probes are sent." for name in sorted(names)]
    calls = [
        Concern(
            f"{each.destination}: {each.count:,} pending, with no caller, and no relay makes a "
            "wrapped call. Have the application call again with the same key, or cancel.",
            visit.url("/effects", destination=each.destination, state=State.PENDING),
        )
        for each in status.unattended
    ]
    problems = other_problems(replace(status, unattended=[]))
    return _with_links(visit, status, [*problems, *tripped]) + calls


def _notes(visit: PageRequest, status: Status) -> list[Concern]:
    pauses = [
        Concern(describe_pause(pause, controls(visit)), visit.url("/destination", name=name))
        for name, pause in status.paused.items()
    ]
    undecided = [
        Concern(f"{name}: {count:,} awaiting approval.", visit.url("/approvals", destination=name))
        for name, count in status.awaiting_approval.items()
    ]
    others = notes(replace(status, paused={}, awaiting_approval={}))
    return undecided + _with_links(visit, status, others) + pauses


def _with_links(visit: PageRequest, status: Status, sentences: list[str]) -> list[Concern]:
    """Give each sentence about a problem a link to the page of its job, cursor or destination.

    A sentence that gets a link loses its closing "See `outbox ...`".
    """
    links = {
        job.sentence: visit.url("/job", name=job.name, key=job.key) for job in status.stalled_jobs
    }
    for cursor in status.stalled_cursors:
        links[cursor.stalled or ""] = visit.url(
            "/cursor", name=cursor.name, partition=cursor.partition
        )
    concerns = []
    for text in sentences:
        name, link = text.partition(": ")[0], links.get(text.removeprefix("Stalled: "))
        if not link and name in status.destinations:
            link = visit.url("/destination", name=name)
        concerns.append(Concern(without_command(text) if link else text, link))
    return concerns
