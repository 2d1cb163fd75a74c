"""What `outbox status` prints."""

from collections.abc import Collection, Sequence

from outbox.common.durations import describe_duration
from outbox.model.states import State
from outbox.operations import Incident, Status
from outbox.operations.explanations import notes, other_problems
from outbox.operations.remedies import command, in_one_line
from relay.cli.output import print_table, say

MOST_LINES = 20  # in each part of the output, unless --all is given
_LONG_WAIT = 60.0  # seconds; a destination whose due effects wait longer keeps its own row


def incident_fields(incident: Incident, options: Sequence[str]) -> dict[str, object]:
    names = "destination", "state", "cause", "count", "first_at", "last_at", "example"
    commands = {action.value: command(incident, action, options) for action in incident.actions}
    return {name: getattr(incident, name) for name in names} | {"commands": commands}


def print_status(found: Status, options: Sequence[str], most: int | None) -> None:
    shown = list(found.destinations)
    if most is not None and len(shown) > most:
        shown = sorted(_in_trouble(found)[:most])
    rows = [_row(found, name, [name]) for name in shown]
    if others := found.destinations.keys() - shown:
        rows.append(_row(found, f"({len(others):,} {'others' if shown else 'in all'})", others))
    print_table(["destination", *State, "oldest due"], rows)
    say()
    say(f"Live relays: {len(found.relays)}")
    for relay in found.relays:
        tripped = [name for name, state in relay.breakers.items() if state == "open"]
        names = ", ".join(_cut(tripped, most, "and {:,} more"))
        say(f"  {relay.name}" + (f"  (circuit breaker open: {names})" if tripped else ""))
    incidents = [in_one_line(incident, options) for incident in found.incidents]
    problems = [
        [f"Needs attention: {p}" for p in some] for some in (other_problems(found), incidents)
    ]
    for lines in (notes(found), *problems):
        for line in _cut(lines, most, "{:,} more are in `outbox status --all`."):
            say(line)


def _in_trouble(found: Status) -> list[str]:
    """The destinations that deserve a row of their own, the most pressing first."""
    names = [
        *(incident.destination for incident in found.incidents),
        *found.unserved,
        *found.held,
        *(calls.destination for calls in found.unattended),
        *(name for r in found.relays for name, state in r.breakers.items() if state == "open"),
        *found.paused,
        *(name for name, wait in found.oldest_due.items() if wait > _LONG_WAIT),
    ]
    return [name for name in dict.fromkeys(names) if name in found.destinations]


def _row(found: Status, label: str, names: Collection[str]) -> list[object]:
    counts = [sum(found.destinations[name][state] for name in names) for state in State]
    waits = [found.oldest_due[name] for name in names if name in found.oldest_due]
    return [label, *counts, describe_duration(max(waits)) if waits else "-"]


def _cut(lines: list[str], most: int | None, more: str) -> list[str]:
    if most is None or len(lines) <= most:
        return lines
    return [*lines[:most], more.format(len(lines) - most)]
