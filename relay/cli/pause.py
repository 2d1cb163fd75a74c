"""`outbox pause` and `resume` stop and restart delivery to a destination, or to one tenant."""

from typing import Annotated

import typer

from outbox.operations import Operations
from outbox.operations.explanations import describe_pause
from relay.cli.support.app import command
from relay.cli.support.options import By, CommonOptions, DestinationName, Reason
from relay.cli.support.output import print_json, say

_Tenant = Annotated[str | None, typer.Option(metavar="TEXT", help="Only this tenant's effects.")]


@command("Repair")
def pause(
    options: CommonOptions,
    destination: DestinationName,
    reason: Reason,
    tenant: _Tenant = None,
    by: By = None,
) -> None:
    """Stop relays from claiming a destination's effects. Enqueueing and lookups go on."""
    operations = Operations(options.settings())
    changed = operations.pause(destination, reason=reason, by=by, tenant=tenant)
    history = operations.pauses(destination, tenant)
    if options.as_json:
        print_json({"changed": changed, "paused": True, "history": history})
    elif changed:
        name = _name(destination, tenant)
        say(f"{name} is paused. What relays have claimed already is still sent.")
    else:
        say("It was paused already. Your reason is recorded too.")
        if pause := operations.current_pause(destination, tenant):
            say(describe_pause(pause))


@command("Repair")
def resume(
    options: CommonOptions,
    destination: DestinationName,
    reason: Reason = "",
    tenant: _Tenant = None,
    by: By = None,
) -> None:
    """End a pause, so that relays send the destination's effects again."""
    operations = Operations(options.settings())
    ended, name = operations.current_pause(destination, tenant), _name(destination, tenant)
    changed = operations.resume(destination, reason=reason or "resumed", by=by, tenant=tenant)
    if options.as_json:
        history = operations.pauses(destination, tenant)
        print_json({"changed": changed, "paused": False, "history": history})
        return
    say(f"{name} is resumed." if changed else f"{name} was not paused.")
    for request in ended.requests if changed and ended else ():
        say(f"That ends the pause by {request.by} ({request.reason}).")
    if whole := operations.current_pause(destination):
        say(describe_pause(whole))


def _name(destination: str, tenant: str | None) -> str:
    return destination if tenant is None else f"The tenant {tenant} of {destination}"
