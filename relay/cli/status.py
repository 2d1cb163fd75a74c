"""`outbox status` counts effects by state and says what needs attention."""

from collections.abc import Collection, Sequence
from typing import Annotated

import typer

from outbox.common.durations import describe_duration
from outbox.model.states import State
from outbox.operations import Operations, Status
from outbox.operations.explanations import attention, describe_restore, notes, other_problems
from outbox.operations.remedies import in_one_line
from relay.cli.support.app import command
from relay.cli.support.effect_output import incident_fields
from relay.cli.support.filters import Tenant
from relay.cli.support.options import CommonOptions, flag
from relay.cli.support.output import NEEDS_ATTENTION, print_json, print_table, say

_MOST_LINES = 20  # in each part of the output, unless --all is given
_LONG_WAIT = 60.0  # seconds; a destination whose due effects wait longer keeps its own row


@command("Inspect")
def status(
    options: CommonOptions,
    everything: Annotated[
        bool, flag("--all", "Every destination and problem, however many.")
    ] = False,
    tenant: Tenant = None,
) -> None:
    """Count effects by state. Exits with 3 if anything needs attention."""
    found = Operations(options.settings()).status(tenant=tenant)
    arguments = options.config_arguments
    problems = attention(found, arguments)
    if options.as_json:
        print_json(
            {
                "tenant": found.tenant,
                "destinations": found.destinations,
                "oldest_due_seconds": found.oldest_due,
                "relays": found.relays,
                "paused": found.paused,
                "paused_tenants": found.paused_tenants,
                "stalled_cursors": found.stalled_cursors,
                "stalled_jobs": found.stalled_jobs,
                "handlers": found.handlers,
                "held": found.held,
                "awaiting_approval": found.awaiting_approval,
                "open_restores": [describe_restore(r) for r in found.open_restores],
                "incidents": [incident_fields(each, arguments) for each in found.incidents],
                "attention": problems,
            }
        )
    else:
        _print_status(found, arguments, None if everything else _MOST_LINES)
    raise typer.Exit(NEEDS_ATTENTION if problems else 0)


def _print_status(found: Status, arguments: Sequence[str], most: int | None) -> None:
    shown = list(found.destinations)
    if most is not None and len(shown) > most:
        shown = sorted(_in_trouble(found)[:most])
    rows = [_row(found, name, [name]) for name in shown]
    if others := found.destinations.keys() - shown:
        rows.append(_row(found, f"({len(others):,} {'others' if shown else 'in all'})", others))
    if found.tenant:
        say(f"Tenant {found.tenant}" + (":" if rows else " has no effects. Is it spelt right?"))
    print_table(["destination", *State, "oldest due"], rows)
    say()
    say(f"Live relays: {len(found.relays)}")
    for relay in found.relays:
        tripped = [name for name, state in relay.breakers.items() if state == "open"]
        names = ", ".join(_shortened(tripped, most, "and {:,} more"))
        say(f"  {relay.name}" + (f"  (circuit breaker open: {names})" if tripped else ""))
    incidents = [in_one_line(incident, arguments) for incident in found.incidents]
    problems = [
        [f"Needs attention: {p}" for p in some] for some in (other_problems(found), incidents)
    ]
    for lines in (notes(found), *problems):
        for line in _shortened(lines, most, "{:,} more are in `outbox status --all`."):
            say(line)


def _in_trouble(found: Status) -> list[str]:
    """Return the destinations that have a problem or are paused, the most urgent first.

    If there are too many destinations to list, only these can get a row of their own.
    """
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
    """Return one row of the table, which adds up the destinations in `names`."""
    counts = [sum(found.destinations[name][state] for name in names) for state in State]
    waits = [found.oldest_due[name] for name in names if name in found.oldest_due]
    return [label, *counts, describe_duration(max(waits)) if waits else "-"]


def _shortened(lines: list[str], most: int | None, more: str) -> list[str]:
    """Keep the first `most` lines, and add the template `more` filled with the number left out."""
    if most is None or len(lines) <= most:
        return lines
    return [*lines[:most], more.format(len(lines) - most)]
