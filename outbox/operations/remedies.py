"""Describes an incident in text, with the commands that settle exactly its effects."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime

from outbox.common.redaction import safe_detail
from outbox.model.states import State
from outbox.operations.incidents import Incident
from outbox.store.admin.actions import Action

_LONGEST_EXAMPLE = 160
# For each action: the subcommand, its flags, and a --reason that is true whenever it is run.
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
    """Describe an incident in one line, with the command that an operator most likely needs.

    For unknown effects that command lacks --applied or --not-applied on purpose, so that pasting it
    without checking at the provider sends nothing twice.
    """
    if incident.state is State.UNKNOWN:
        return (
            f"{headline(incident)} Check at the provider, then add --applied or --not-applied to "
            f"`{command(incident, None, options)}`."
        )
    action = incident.actions[0]
    return f"{headline(incident)} {_WHEN[action]}: `{command(incident, action, options)}`."


def in_full(incident: Incident, options: Sequence[str] = ()) -> list[str]:
    """Describe the incident in several lines, with a command for each possible action."""
    lines = [f"Latest error: {safe_detail(incident.example, _LONGEST_EXAMPLE)}"]
    lines.append(f"To see them: {shlex.join(['outbox', 'list', *_scope(incident), *options])}")
    lines += [f"{_WHEN[each]}: {command(incident, each, options)}" for each in incident.actions]
    return [headline(incident), *(f"  {line}" for line in lines[not incident.example :])]


def command(incident: Incident, action: Action | None, options: Sequence[str] = ()) -> str:
    """Return the shell command that applies `action` to exactly the incident's effects.

    `options` are further arguments to add, such as --config.
    """
    name, flags, reason = _COMMANDS[action]
    # --again is safe: a new attempt moves an effect out of the incident's time range.
    again = ["--again"] * (incident.again and action in (None, Action.NOT_APPLIED, Action.RETRY))
    scope = _scope(incident, with_state=action is Action.CANCEL)
    return shlex.join(["outbox", name, *scope, *options, *again, *flags, "--reason", reason])


def _scope(incident: Incident, *, with_state: bool = True) -> list[str]:
    """Return the command-line arguments that select exactly the incident's effects."""
    words = [incident.destination]
    for name, value in vars(incident.filter).items():
        if isinstance(value, datetime):
            value = value.astimezone(UTC).replace(tzinfo=None).isoformat()
        if value is not None and name != "destination" and (with_state or name != "state"):
            words += [f"--{name.replace('_', '-')}", str(value)]
    return words
