"""`outbox erase` removes effects' content for good, and `outbox erasures` lists past erasures."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from outbox.errors import DatabaseUnavailable
from outbox.operations import Erased, Operations
from relay.cli.support.app import command
from relay.cli.support.filters import AnyDestination, Filters
from relay.cli.support.options import By, CommonOptions, DryRun, Reason, flag
from relay.cli.support.output import (
    INTERRUPTED,
    NEEDS_ATTENTION,
    complain,
    confirm,
    print_json,
    print_table,
    progress_bars,
    say,
    shown_time,
)


@command("Repair")
def erase(
    options: CommonOptions,
    filters: Filters,
    reason: Reason,
    destination: AnyDestination = None,
    everything: Annotated[bool, flag("--all", "Every effect of DESTINATION.")] = False,
    by: By = None,
    yes: Annotated[bool, flag("--yes", "Don't ask first.")] = False,
    dry_run: DryRun = False,
    no_vacuum: Annotated[
        bool, flag("--no-vacuum", "Don't rewrite the SQLite file, which locks it meanwhile.")
    ] = False,
) -> None:
    """Remove the content of effects in any state, for good. Their keys can't be used again."""
    if filters == Filters() and not (everything and destination):
        raise typer.BadParameter("Give --subject or other filters, or a DESTINATION with --all.")
    operations, which = Operations(options.settings()), filters.of(destination)
    if destination:
        operations.check_destination(destination)
    erased = plan = operations.erase(which, reason=reason, dry_run=True)
    with redirect_stdout(sys.stderr if options.as_json else sys.stdout):
        _print_plan(plan)
    interrupted = False
    if not dry_run:  # also if no effect matches, to finish an erasure that was interrupted
        if not yes:
            confirm()
        erasing = operations.erase_in_steps(which, reason=reason, by=by, vacuum=not no_vacuum)
        try:
            with progress_bars() as show_progress:
                for so_far in erasing:
                    show_progress("erasing", so_far.effects, plan.effects)
        except KeyboardInterrupt:
            interrupted = True
            complain("Interrupted. Run the same command again to erase the rest.")
        except DatabaseUnavailable:
            complain("The erasure is not complete. Run the same command again to erase the rest.")
            raise
        erased = erasing.erased
    if options.as_json:
        counts = {"effects": erased.effects, **vars(erased)}
        counts["found"] = {name: dict(states) for name, states in erased.found.items()}
        print_json({"dry_run": dry_run, **counts, "not_reached": erased.not_reached})
    elif dry_run:
        say("Dry run: nothing was changed.")
    else:
        _print_outcome(erased)
    is_blocked = erased.file_has_remains and not no_vacuum
    raise typer.Exit(INTERRUPTED if interrupted else NEEDS_ATTENTION if is_blocked else 0)


@command("Inspect")
def erasures(options: CommonOptions) -> None:
    """List who has erased effects, when and why."""
    records = Operations(options.settings()).erasures()
    if options.as_json:
        print_json(records)
        return
    print_table(
        ("began (UTC)", "ended (UTC)", "effects", "by", "filters", "reason"),
        [
            (shown_time(r.began_at), shown_time(r.ended_at), r.effects, r.by, r.filters, r.reason)
            for r in records
        ],
    )


def _print_plan(plan: Erased) -> None:
    for name, counts in sorted(plan.found.items()):
        states = ", ".join(f"{count:,} {state}" for state, count in sorted(counts.items()))
        say(f"{name}: {states} will be erased.")
    if not plan.effects:
        say("No effect that still has content fits.")
    if plan.cancelled:
        say(f"{plan.cancelled:,} that are not applied will be cancelled.")
    if plan.unknown:
        say(f"{plan.unknown:,} that may be applied will stay unknown, and can't be looked up.")
    say("An erasure can't be undone. It does not reach:")
    for place in plan.not_reached:
        say(f"  - {place}")


def _print_outcome(erased: Erased) -> None:
    say(f"Erased: {erased.effects:,}. Cancelled: {erased.cancelled:,}.")
    if erased.running:
        say(f"Running: {erased.running:,}. They may still be applied, but store no result.")
    if erased.unknown:
        say(f"Unknown: {erased.unknown:,}. Settle them with `outbox resolve DESTINATION --id ID`.")
    if erased.ordering_keys_kept:
        say(f"Ordering keys that stay until those are settled: {erased.ordering_keys_kept:,}.")
    if erased.handler_runs_skipped:
        say(f"Handler runs that were owed, and are skipped: {erased.handler_runs_skipped:,}.")
    if erased.file_has_remains:
        say(
            "The SQLite file or its log may still have the erased bytes. Run this command again, "
            "without --no-vacuum, when no transaction is open."
        )
