"""`outbox reconcile`, `resolve`, `retry` and `cancel`."""

from collections import Counter
from contextlib import suppress
from typing import Annotated, Any

import msgspec
import typer

from outbox.errors import SettingsError
from outbox.explain import explain
from outbox.operations import Operations, current_user
from outbox.parsing import suggest
from outbox.settings import Settings
from outbox.states import State
from outbox.store.checks import Finding
from outbox.store.verdicts import Action
from relay import reconciling
from relay.cli.common import (
    NEEDS_ATTENTION,
    AsJson,
    Config,
    DestinationName,
    KeyText,
    app,
    load_settings,
    print_json,
    print_table,
    run_async,
    say,
)
from relay.cli.inspecting import print_story
from relay.destinations import build_destinations

Reason = Annotated[str, typer.Option(help="Why, for the effect's history.")]
By = Annotated[str | None, typer.Option(help="Who decides.", show_default="user@host")]
AttemptNumber = Annotated[
    int | None, typer.Option(min=0, help="Act only if this is still the latest attempt.")
]


@app.command(rich_help_panel="Repair")
def reconcile(
    context: typer.Context,
    destination: Annotated[str | None, typer.Argument(metavar="[DESTINATION]")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Ask, but record nothing.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Look up every unknown effect now. Exits with 3 if any remains unknown."""
    settings = load_settings(context, config)
    operations = Operations(settings)
    names = list(operations.status(also=settings.destinations).destinations)
    if destination is not None:
        if destination not in names:
            raise SettingsError(
                f"There is no destination {destination!r}. {suggest(destination, names)}"
            )
        names = [destination]
    configured = [name for name in names if name in settings.destinations]
    built = build_destinations(settings, configured) if configured else {}
    found = run_async(
        reconciling.reconcile(operations.ledger, built, current_user(), dry_run=dry_run)
    )
    counts = operations.status(also=names).destinations
    report = {
        name: {
            **{finding.value: found.get(name, Counter())[finding] for finding in Finding},
            "unknown": counts[name][State.UNKNOWN],
        }
        for name in names
    }
    stuck = [name for name in names if report[name]["unknown"]]
    if as_json:
        print_json({"dry_run": dry_run, "destinations": report})
    else:
        headers = ["destination", "applied", "absent", "too early", "can't tell", "still unknown"]
        print_table(headers, [(name, *row.values()) for name, row in report.items()])
        if dry_run:
            say("Dry run: nothing was recorded.")
        for name in stuck:
            why = "`outbox show` says why" if name in found else "it has no lookup"
            say(f"{name}: {why}. See `outbox list {name} --state unknown` and `outbox resolve`.")
    raise typer.Exit(NEEDS_ATTENTION if stuck else 0)


@app.command(rich_help_panel="Repair")
def resolve(
    context: typer.Context,
    destination: DestinationName,
    key: KeyText,
    reason: Reason,
    applied: Annotated[bool, typer.Option("--applied", help="It happened.")] = False,
    not_applied: Annotated[
        bool, typer.Option("--not-applied", help="It did not, and may be performed again.")
    ] = False,
    abandon: Annotated[bool, typer.Option("--abandon", help="Give up finding out.")] = False,
    result: Annotated[str | None, typer.Option(metavar="JSON", help="With --applied.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Even before `settle` is over.")] = False,
    attempt: AttemptNumber = None,
    by: By = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Give a person's verdict on an effect in doubt."""
    if applied + not_applied + abandon != 1:
        raise typer.BadParameter("Give exactly one of --applied, --not-applied and --abandon.")
    if result is not None and not applied:
        raise typer.BadParameter("--result goes with --applied.")
    try:
        value = None if result is None else msgspec.json.decode(result)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise typer.BadParameter(f"--result is not JSON ({error}). Text needs quotes.") from None
    action = Action.APPLIED if applied else Action.ABANDON if abandon else Action.NOT_APPLIED
    details = {"reason": reason, "by": by, "attempt": attempt, "result": value, "force": force}
    _act(load_settings(context, config), action, destination, key, as_json, details)


@app.command(rich_help_panel="Repair")
def retry(
    context: typer.Context,
    destination: DestinationName,
    key: KeyText,
    reason: Reason,
    attempt: AttemptNumber = None,
    by: By = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Send a failed effect again. One in doubt is refused."""
    details = {"reason": reason, "by": by, "attempt": attempt}
    _act(load_settings(context, config), Action.RETRY, destination, key, as_json, details)


@app.command(rich_help_panel="Repair")
def cancel(
    context: typer.Context,
    destination: DestinationName,
    key: KeyText,
    reason: Reason,
    attempt: AttemptNumber = None,
    by: By = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Never send an effect again. One in doubt stays unknown until that is settled."""
    details = {"reason": reason, "by": by, "attempt": attempt}
    _act(load_settings(context, config), Action.CANCEL, destination, key, as_json, details)


def _act(
    settings: Settings,
    action: Action,
    destination: str,
    key: str,
    as_json: bool,
    details: dict[str, Any],
) -> None:
    terms = {}
    if action is Action.NOT_APPLIED:
        # Without the provider's secrets at hand, the contract stored with the attempt decides.
        with suppress(SettingsError):
            terms[destination] = build_destinations(settings, [destination])[destination].terms
    story = Operations(settings, terms).act(action, destination, key, **details)
    if as_json:
        print_story(story, as_json=True)
    else:
        say(f"{destination} {key} is {story.effect.state}. {explain(story)}")
