"""`outbox handlers` lists outcome handlers, retries or skips their runs, and removes handlers."""

from typing import Annotated

import typer

from outbox.common.durations import describe_duration
from outbox.operations import Operations
from relay.cli.support.app import app, command
from relay.cli.support.options import (
    By,
    CommonOptions,
    ConfigOption,
    DestinationName,
    Reason,
    flag,
)
from relay.cli.support.output import print_json, print_table, say

group = typer.Typer(help="Inspect and repair outcome handlers.", no_args_is_help=True)
app.add_typer(group, name="handlers", rich_help_panel="Repair")

HandlerName = Annotated[
    str, typer.Argument(metavar="HANDLER", help="on_succeeded, on_failed or on_unknown.")
]
OneKey = Annotated[str | None, typer.Argument(metavar="[KEY]", show_default=False)]


@command(name="list", group=group)
def list_handlers(options: CommonOptions) -> None:
    """List the outcome handlers, with how many runs of each are still to be done."""
    found = Operations(options.settings()).handlers.list()
    if options.as_json:
        print_json({"handlers": found})
        return
    rows = [
        (
            *(each.destination, each.handler, each.owed, each.stuck),
            describe_duration(each.oldest_seconds) if each.owed else "-",
            "yes" if each.served else "no",
        )
        for each in found
    ]
    print_table(["destination", "handler", "owed", "stuck", "oldest", "live relay"], rows)


@command(group=group)
def retry(
    options: ConfigOption, destination: DestinationName, handler: HandlerName, key: OneKey = None
) -> None:
    """Try a handler's failing runs again now, without waiting for their back-off."""
    count = Operations(options.settings()).handlers.retry(destination, handler, key)
    say(f"Due now: {count:,}.")


@command(group=group)
def skip(
    *,
    options: ConfigOption,
    destination: DestinationName,
    handler: HandlerName,
    key: OneKey = None,
    everything: Annotated[bool, flag("--all", "Every run that keeps failing.")] = False,
    reason: Reason,
    by: By = None,
) -> None:
    """Give up a handler's run for an effect. The effect's later handler runs then go ahead."""
    if everything == (key is not None):
        raise typer.BadParameter("Give either one KEY, or --all for every run that keeps failing.")
    handlers = Operations(options.settings()).handlers
    say(f"Skipped: {handlers.skip(destination, handler, key, reason=reason, by=by):,}.")


@command(group=group)
def remove(
    options: ConfigOption,
    destination: DestinationName,
    handler: HandlerName,
    reason: Reason,
    by: By = None,
) -> None:
    """Forget a handler that the code no longer has, and skip its outstanding runs."""
    count = Operations(options.settings()).handlers.remove(
        destination, handler, reason=reason, by=by
    )
    say(f"Removed {handler} of {destination}. Skipped: {count:,}.")
