"""`outbox pause`, `resume`, `finish` and `prune`."""

from dataclasses import asdict
from typing import Annotated

import typer

from outbox.common.durations import describe_duration
from outbox.config.parsing import parse_table
from outbox.operations import Operations
from outbox.operations.explanations import describe_pause
from relay.cli.common import (
    AsJson,
    By,
    Config,
    DestinationName,
    DryRun,
    Reason,
    app,
    duration_option,
    load_settings,
)
from relay.cli.output import INTERRUPTED, complain, print_json, progress_bars, say
from relay.engine.settings import RelaySettings


@app.command(rich_help_panel="Repair")
def pause(
    context: typer.Context,
    destination: DestinationName,
    reason: Reason,
    by: By = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Stop relays from taking a destination's effects. Enqueueing and lookups go on."""
    operations = Operations(load_settings(context, config))
    changed = operations.pause(destination, reason=reason, by=by)
    history = operations.pauses(destination)
    if as_json:
        print_json({"changed": changed, "paused": True, "history": history})
    elif changed:
        say(f"{destination} is paused. What relays have claimed already is still sent.")
    else:
        say("It was paused already. Your reason is recorded too.")
        if pause := operations.current_pause(destination):
            say(describe_pause(pause))


@app.command(rich_help_panel="Repair")
def resume(
    context: typer.Context,
    destination: DestinationName,
    reason: Reason = "",
    by: By = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """End a pause."""
    operations = Operations(load_settings(context, config))
    ended = operations.current_pause(destination)
    changed = operations.resume(destination, reason=reason or "resumed", by=by)
    if as_json:
        print_json({"changed": changed, "paused": False, "history": operations.pauses(destination)})
    else:
        say(f"{destination} is resumed." if changed else f"{destination} was not paused.")
        for request in ended.requests if changed and ended else ():
            say(f"That ends the pause by {request.by} ({request.reason}).")


@app.command(rich_help_panel="Repair")
def finish(context: typer.Context, job: str, key: str, config: Config = None) -> None:
    """Give up a stalled job, so that `status` no longer reports it."""
    Operations(load_settings(context, config)).finish_job(job, key)
    say(f"The job {job} {key!r} is finished. Its steps keep their states, and can now be pruned.")


@app.command(rich_help_panel="Repair")
def prune(
    context: typer.Context,
    older_than: Annotated[
        float | None, duration_option("How long ago they settled.", show_default="relay.retention")
    ] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Drop the content and history of old effects that are settled. Keys stay taken."""
    settings = load_settings(context, config)
    if older_than is None:
        older_than = parse_table(RelaySettings, settings.relay, "relay").retention
    if older_than is None:
        raise typer.BadParameter('Give --older-than, as in "30d", or set relay.retention.')
    pruning = Operations(settings).prune_in_steps(older_than, dry_run=dry_run)
    interrupted = False
    try:
        with progress_bars() as show_progress:
            for pruned in pruning:
                show_progress("pruning", pruned.effects, None)
    except KeyboardInterrupt:
        interrupted = True
        complain("Interrupted. The next run goes on from here.")
    pruned = pruning.pruned
    effects = f"Effects that settled over {describe_duration(older_than)} ago: {pruned.effects:,}"
    if as_json:
        print_json({"dry_run": dry_run, **asdict(pruned)})
    elif dry_run:
        say(f"{effects} would be pruned. Dry run: nothing was changed.")
    else:
        say(f"{effects} pruned.")
        if pruned.jobs or pruned.cursor_runs or pruned.cursor_advances:
            say(
                f"Deleted: {pruned.jobs:,} finished jobs, {pruned.cursor_runs:,} cursor runs, "
                f"{pruned.cursor_advances:,} advances."
            )
    raise typer.Exit(INTERRUPTED if interrupted else 0)
