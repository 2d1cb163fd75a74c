"""Describes an incident, with the commands that settle its effects and no others."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime

from outbox.common.redaction import safe_detail
from outbox.model.states import State
from outbox.operations.incidents import Incident
from outbox.store.admin.actions import Action

_LONGEST_EXAMPLE = 160
# The command, its verdict, and a reason that says only what running it implies.
_COMMANDS = {
    None: ("resolve", [], "checked at the provider"),
    Action.APPLIED: ("resolve", ["--applied"], "found at the provider"),
    Action.NOT_APPLIED: ("resolve", ["--not-applied"], "not found at the provider"),
    Action.ABANDON: ("resolve", ["--abandon"], "gave up finding out"),
    Action.RETRY: ("retry", [], "the cause is fixed"),
    Action.CANCEL: ("cancel", [], "not wanted any more"),
}
_WHEN = {
    Action.APPLIED: "If the provider has them all",
    Action.NOT_APPLIED: "If it has none of them",
    Action.ABANDON: "To give up finding out",
    Action.RETRY: "Once the cause is fixed",
    Action.CANCEL: "To close them unsent",
}


def headline(incident: Incident) -> str:
    first, last = incident.first_at, incident.last_at
    start = f"{first:%Y-%m-%d %H:%M:%S}"
    end = f"{last:%Y-%m-%d %H:%M:%S}"
    when = f"at {start}"
    if end != start:
        when = f"from {start} to {end.removeprefix(f'{first:%Y-%m-%d} ')}"
    return f"{incident.destination}: {incident.count:,} {incident.state} ({incident.cause}) {when}."


def in_one_line(incident: Incident, options: Sequence[str] = ()) -> str:
    """The command for unknown effects has no verdict, so pasting it blindly repeats nothing."""
    if incident.state is State.UNKNOWN:
        return (
            f"{headline(incident)} Check at the provider, then add --applied or --not-applied to "
            f"`{command(incident, None, options)}`."
        )
    action = incident.actions[0]
    return f"{headline(incident)} {_WHEN[action]}: `{command(incident, action, options)}`."


def in_full(incident: Incident, options: Sequence[str] = ()) -> list[str]:
    lines = [f"Latest error: {safe_detail(incident.example, _LONGEST_EXAMPLE)}"]
    lines.append(f"To see them: {shlex.join(['outbox', 'list', *_scope(incident), *options])}")
    lines += [f"{_WHEN[each]}: {command(incident, each, options)}" for each in incident.actions]
    return [headline(incident), *(f"  {line}" for line in lines[not incident.example :])]


def command(incident: Incident, action: Action | None, options: Sequence[str] = ()) -> str:
    """`options` are added to it, such as the --config that the incident was read with."""
    name, verdict, reason = _COMMANDS[action]
    # Another attempt changes an effect's time, so running this twice can't release that one too.
    again = ["--again"] * (incident.again and action in (None, Action.NOT_APPLIED, Action.RETRY))
    scope = _scope(incident, with_state=action is Action.CANCEL)
    return shlex.join(["outbox", name, *scope, *options, *again, *verdict, "--reason", reason])


def _scope(incident: Incident, *, with_state: bool = True) -> list[str]:
    words = [incident.destination]
    for name, value in vars(incident.filter).items():
        if isinstance(value, datetime):
            value = value.astimezone(UTC).replace(tzinfo=None).isoformat()
        if value is not None and name != "destination" and (with_state or name != "state"):
            words += [f"--{name.replace('_', '-')}", str(value)]
    return words
