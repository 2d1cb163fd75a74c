"""`outbox resolve`, `retry` and `cancel` act on one effect, or on all that match a filter."""

import sys
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NoReturn

import typer

from outbox.model import actors
from outbox.operations import Action, Applied, Operations, Selection, Skip
from outbox.operations.actions import EffectActionRefused
from outbox.operations.explanations import SKIPS
from outbox.operations.remedies import in_full
from relay.cli.support.app import command
from relay.cli.support.effect_output import (
    explain_state,
    incident_fields,
    print_effects,
    print_story,
)
from relay.cli.support.filters import AnyKey, Filters
from relay.cli.support.options import (
    By,
    CommonOptions,
    DestinationName,
    DryRun,
    Reason,
    destination_if_usable,
    flag,
    option,
    parse_json,
)
from relay.cli.support.output import (
    INTERRUPTED,
    NEEDS_ATTENTION,
    complain,
    confirm,
    has_terminal,
    print_json,
    progress_bars,
    say,
)

Again = Annotated[
    bool, flag("--again", "Without KEY: also effects that an operator has had sent again before.")
]

_MOST_CAUSES = 5
_WILL_BE = {
    Action.APPLIED: "recorded as applied",
    Action.NOT_APPLIED: "recorded as not applied, and may then be performed again",
    Action.ABANDON: "abandoned",
    Action.CANCEL: "cancelled; any in doubt stay unknown until that is settled",
    Action.RETRY: "sent again",
}


@dataclass(kw_only=True)
class ActionOptions(CommonOptions):
    """The arguments and options that `resolve`, `retry` and `cancel` share, besides filters."""

    reason: Reason
    destination: DestinationName
    key: AnyKey = None
    attempt: Annotated[
        int | None, typer.Option(min=0, help="With KEY: act only if this is the latest attempt.")
    ] = None
    everything: Annotated[bool, flag("--all", "All of the destination's effects that fit.")] = False
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Without KEY: don't ask first.")] = False
    dry_run: DryRun = False
    by: By = None


@dataclass(kw_only=True)
class ResolveOptions(ActionOptions):
    """The options of `resolve`. Reason and destination are optional, since a listing needs none."""

    reason: Reason = ""
    destination: Annotated[str, typer.Argument(metavar="[DESTINATION]", show_default=False)] = ""


@command("Repair")
def resolve(
    *,
    applied: Annotated[bool, flag("--applied", "The provider applied it.")] = False,
    not_applied: Annotated[
        bool, flag("--not-applied", "It was not applied, and may be sent again.")
    ] = False,
    abandon: Annotated[bool, flag("--abandon", "Give up finding out.")] = False,
    result: Annotated[str | None, option("JSON", "With --applied.")] = None,
    force: Annotated[bool, flag("--force", "Even before `settle` is over.")] = False,
    again: Again = False,
    options: ResolveOptions,
    filters: Filters,
) -> None:
    """Record what happened to effects in doubt. With no decision given, list them by cause."""
    decisions = applied + not_applied + abandon
    if not (decisions or options.reason or options.key is not None or result is not None):
        _print_incidents(options, filters)
    if decisions != 1:
        raise typer.BadParameter("Give exactly one of --applied, --not-applied and --abandon.")
    if not (options.destination and options.reason):
        raise typer.BadParameter("A decision needs a DESTINATION and a --reason.")
    if result is not None and not (applied and options.key is not None):
        raise typer.BadParameter("--result goes with --applied and one KEY.")
    value = None if result is None else parse_json(result, "--result")
    action = Action.APPLIED if applied else Action.ABANDON if abandon else Action.NOT_APPLIED
    _act(action, options, filters, again, value, force)


@command("Repair")
def retry(
    options: ActionOptions,
    filters: Filters,
    again: Again = False,
    force: Annotated[bool, flag("--force", "Even if `on_failed` has run.")] = False,
) -> None:
    """Send failed effects again. An effect that may have been applied is refused."""
    _act(Action.RETRY, options, filters, again, force=force)


@command("Repair")
def cancel(options: ActionOptions, filters: Filters) -> None:
    """Stop effects from ever being sent again. One in doubt stays unknown until it is resolved."""
    _act(Action.CANCEL, options, filters)


def _print_incidents(options: ActionOptions, filters: Filters) -> NoReturn:
    """List the unknown and failed effects by cause, with commands that repair them, and exit."""
    operations = Operations(options.settings())
    if options.destination:
        operations.check_destination(options.destination)
    incidents = operations.incidents(filters.of(options.destination or None))
    arguments = options.config_arguments
    if options.as_json:
        print_json({"incidents": [incident_fields(each, arguments) for each in incidents]})
    else:
        for incident in incidents:
            for line in [*in_full(incident, arguments), ""]:
                say(line)
        say("Nothing was changed." if incidents else "No unknown or failed effect fits.")
    raise typer.Exit(NEEDS_ATTENTION if incidents else 0)


def _act(
    action: Action,
    options: ActionOptions,
    filters: Filters,
    again: bool = False,
    result: Any = None,
    force: bool = False,
) -> None:
    """Check the options, then apply `action` to the effect with KEY or to all that match."""
    settings = options.settings()
    destination, key = options.destination, options.key
    by_filter = filters != Filters() or options.everything
    if by_filter == (key is not None):
        raise typer.BadParameter("Give either one KEY, or filters or --all for many effects.")
    if by_filter and options.attempt is not None:
        raise typer.BadParameter("--attempt goes with one KEY. With filters, see --again.")
    if not by_filter and (options.dry_run or again):
        raise typer.BadParameter("--dry-run and --again go with filters or --all, not with KEY.")
    actors.why(options.reason)  # refuse a bad reason before asking for confirmation
    # If the destination can't be built here, the contract stored with the attempt is used.
    built = action is Action.NOT_APPLIED and destination_if_usable(settings, destination)
    operations = Operations(settings, {destination: built.terms} if built else {})
    if key is None:
        which = filters.of(destination)
        operations.check_destination(destination)
        selection = operations.select(action, which, force=force, again=again)
        _act_on_many(operations, selection, options)
        return
    details = {"by": options.by, "attempt": options.attempt, "result": result}
    act = partial(operations.act, action, destination, key, reason=options.reason, **details)
    try:
        story = act(force=force)
    except EffectActionRefused as refusal:
        if refusal.why is not Skip.COMPENSATED or not has_terminal():
            raise
        complain(refusal.fact)
        confirm()
        story = act(force=True)
    if options.as_json:
        print_story(story, explain_state(story, settings), as_json=True)
    else:
        say(f"{destination} {key} is {story.effect.state}. {explain_state(story, settings)}")


def _act_on_many(operations: Operations, selection: Selection, options: ActionOptions) -> None:
    """Show the selected effects, ask for confirmation, change them and print the counts."""
    with redirect_stdout(sys.stderr if options.as_json else sys.stdout):
        _print_plan(selection)
    done, interrupted = Applied(0, Counter()), False
    if selection.count and not options.dry_run:
        if not options.yes:
            confirm()
        try:
            with progress_bars() as show_progress:
                steps = operations.apply_in_steps(selection, reason=options.reason, by=options.by)
                for done in steps:
                    reached = done.changed + done.skipped.total()
                    show_progress(options.destination, reached, selection.count)
        except KeyboardInterrupt:
            interrupted = True
            complain("Interrupted. At least those counted here were changed.")
    skipped = selection.skipped + done.skipped
    if options.as_json:
        counts = {"selected": selection.count, "changed": done.changed, "skipped": dict(skipped)}
        print_json({"dry_run": options.dry_run, **counts})
    else:
        say("Dry run: nothing was changed." if options.dry_run else f"Changed: {done.changed:,}.")
        _print_skipped(done.skipped)
    raise typer.Exit(INTERRUPTED if interrupted else NEEDS_ATTENTION if skipped else 0)


def _print_plan(selection: Selection) -> None:
    if selection.count:
        print_effects(selection.sample)
        if more := selection.count - len(selection.sample):
            say(f"… and {more:,} more.")
    for name, counts in selection.counts.items():
        states = ", ".join(f"{count:,} {state}" for state, count in counts.items())
        say(f"{name}: {states} will be {_WILL_BE[selection.action]}.")
    if len(selection.causes) > 1:
        commonest = selection.causes.most_common(_MOST_CAUSES)
        causes = ", ".join(f"{cause} ({count:,})" for cause, count in commonest)
        say(f"They have {len(selection.causes):,} causes, such as {causes}. --cause takes one.")
    if not selection.count:
        say("No failed effect fits." if selection.action is Action.RETRY else "No effect fits.")
    _print_skipped(selection.skipped)


def _print_skipped(skipped: Counter[Skip]) -> None:
    for skip, count in skipped.items():
        say(f"Left alone: {count:,} {SKIPS[skip]}")
