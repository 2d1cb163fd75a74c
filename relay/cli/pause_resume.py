"""`outbox pause` and `resume` stop and restart delivery to a destination."""

from outbox.operations import Operations
from outbox.operations.explanations import describe_pause
from relay.cli.support.app import command
from relay.cli.support.options import By, CommonOptions, DestinationName, Reason
from relay.cli.support.output import print_json, say


@command("Repair")
def pause(
    options: CommonOptions, destination: DestinationName, reason: Reason, by: By = None
) -> None:
    """Stop relays from taking a destination's effects. Enqueueing and lookups go on."""
    operations = Operations(options.settings())
    changed = operations.pause(destination, reason=reason, by=by)
    history = operations.pauses(destination)
    if options.as_json:
        print_json({"changed": changed, "paused": True, "history": history})
    elif changed:
        say(f"{destination} is paused. What relays have claimed already is still sent.")
    else:
        say("It was paused already. Your reason is recorded too.")
        if pause := operations.current_pause(destination):
            say(describe_pause(pause))


@command("Repair")
def resume(
    options: CommonOptions, destination: DestinationName, reason: Reason = "", by: By = None
) -> None:
    """End a pause."""
    operations = Operations(options.settings())
    ended = operations.current_pause(destination)
    changed = operations.resume(destination, reason=reason or "resumed", by=by)
    if options.as_json:
        print_json({"changed": changed, "paused": False, "history": operations.pauses(destination)})
    else:
        say(f"{destination} is resumed." if changed else f"{destination} was not paused.")
        for request in ended.requests if changed and ended else ():
            say(f"That ends the pause by {request.by} ({request.reason}).")
