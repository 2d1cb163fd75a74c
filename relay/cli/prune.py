"""`outbox prune` removes the content and history of effects that ended long ago."""

from dataclasses import asdict
from typing import Annotated

import typer

from outbox.common.durations import describe_duration
from outbox.config.parsing import parse_table
from outbox.operations import Operations
from relay.cli.support.app import command
from relay.cli.support.options import CommonOptions, DryRun, duration_option, flag
from relay.cli.support.output import INTERRUPTED, complain, print_json, progress_bars, say
from relay.engine.settings import RelaySettings


@command("Repair")
def prune(
    options: CommonOptions,
    older_than: Annotated[
        float | None,
        duration_option(
            "How long ago they ended, unless their destination has its own retention.",
            show_default="relay.retention",
        ),
    ] = None,
    failed: Annotated[bool, flag("--failed", "Also prune failed and abandoned effects.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Drop the content and history of effects that ended long ago. Their keys can't be reused."""
    settings = options.settings()
    if older_than is None:
        relay = parse_table(RelaySettings, settings.relay, "relay")
        older_than, failed = relay.retention, failed or relay.prune_failed
    pruning = Operations(settings).prune_in_steps(older_than, failed=failed, dry_run=dry_run)
    if pruning.retention.shortest is None:
        raise typer.BadParameter('Give --older-than, as in "30d", or set relay.retention.')
    interrupted = False
    try:
        with progress_bars() as show_progress:
            for pruned in pruning:
                show_progress("pruning", pruned.effects, None)
    except KeyboardInterrupt:
        interrupted = True
        complain("Interrupted. The next run goes on from here.")
    pruned = pruning.pruned
    age = "are past their retention"
    if older_than is not None and not pruning.retention.by_destination:
        age = f"ended over {describe_duration(older_than)} ago"
    effects = f"Effects that {age}: {pruned.effects:,}"
    if options.as_json:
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
