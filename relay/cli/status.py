"""`outbox status`, `show` and `doctor`."""

import base64
from typing import Annotated, Any

import typer

from outbox.common.durations import describe_duration
from outbox.config.settings import Settings
from outbox.errors import SettingsError
from outbox.model.states import Contract, State
from outbox.operations import Operations, Story
from outbox.operations.doctor import OLD_TRANSACTION, Check, Level
from outbox.operations.explanations import attention, describe_restore, explain
from outbox.store.delivery.rows import to_json
from relay.cli.common import (
    AsJson,
    Config,
    app,
    destination_if_usable,
    duration_option,
    load_settings,
)
from relay.cli.filtering import AnyDestination, AnyKey, EffectId, Filters, config_option
from relay.cli.list import fields_of, shown_key, shown_state
from relay.cli.output import NEEDS_ATTENTION, print_json, print_table, say, shown_time
from relay.cli.status_output import MOST_LINES, incident_fields, print_status

_LONGEST_VALUE = 500


@app.command(rich_help_panel="Inspect")
def status(
    context: typer.Context,
    everything: Annotated[
        bool, typer.Option("--all", help="Every destination and problem, however many.")
    ] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Count effects by state. Exits with 3 if anything needs attention."""
    found = Operations(load_settings(context, config)).status()
    options = config_option(context, config)
    problems = attention(found, options)
    if as_json:
        print_json(
            {
                "destinations": found.destinations,
                "oldest_due_seconds": found.oldest_due,
                "relays": found.relays,
                "paused": found.paused,
                "stalled_cursors": found.stalled_cursors,
                "stalled_jobs": found.stalled_jobs,
                "held": found.held,
                "open_restores": [describe_restore(r) for r in found.open_restores],
                "incidents": [incident_fields(each, options) for each in found.incidents],
                "attention": problems,
            }
        )
    else:
        print_status(found, options, None if everything else MOST_LINES)
    raise typer.Exit(NEEDS_ATTENTION if problems else 0)


@app.command(rich_help_panel="Inspect")
def show(
    context: typer.Context,
    destination: AnyDestination = None,
    key: AnyKey = None,
    id: EffectId = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show one effect, its history, why it is where it is, and what would move it."""
    if (key is None) == (id is None):
        raise typer.BadParameter("Give DESTINATION and KEY, or --id.")
    wanted = Filters(id=id).of(None).id
    settings = load_settings(context, config)
    operations = Operations(settings)
    story = (
        operations.story_by_id(wanted) if wanted else operations.story(destination or "", key or "")
    )
    advice = None
    if story.effect.in_doubt and (raised := story.effect.status.raised):
        advice = operations.advice_on_exceptions(story.effect.destination).get(raised)
    print_story(story, why(story, settings), as_json, advice)


def why(story: Story, settings: Settings) -> str:
    """Today's contract matters only to an effect in doubt, and reading it may import user code."""
    contract: Contract | None = None
    has_lookup = None
    if story.effect.in_doubt and (
        found := destination_if_usable(settings, story.effect.destination)
    ):
        contract, has_lookup = found.terms, found.lookup is not None
    return explain(story, contract, has_lookup)


def print_story(story: Story, why: str, as_json: bool, advice: str | None = None) -> None:
    effect, summary = story.effect, story.summary
    content: dict[str, Any] = {"payload": effect.payload if effect.is_json else None}
    if not effect.is_json and not summary.pruned:
        content = {"payload_base64": base64.b64encode(effect.body).decode()}
    content |= {"params": effect.params, "headers": effect.headers, "result": effect.result}
    content["made_by"] = story.made_by
    if as_json:
        course = {"why": why, "advice": advice, "history": story.history, "claim": story.claim}
        print_json(fields_of(summary) | content | course)
        return
    facts = {
        "effect": f"{effect.destination} {shown_key(summary)}",
        "id": summary.id,
        "state": shown_state(summary),
        "why": why,
        "advice": advice,
        "ordering key": effect.ordering_key,
        "created": shown_time(effect.created_at) + " UTC",
        "expires": effect.expires_at and shown_time(effect.expires_at) + " UTC",
        **{name: _brief(value) for name, value in content.items() if value not in (None, {})},
    }
    for name, value in facts.items():
        if value:
            say(f"{name.replace('_', ' ') + ':':<16}{value}")
    if story.history or not summary.pruned:
        say()
        headers = ["time (UTC)", "attempt", "event", "took", "state after", "by", "detail"]
        print_table(headers, _timeline(story))


def _timeline(story: Story) -> list[tuple[object, ...]]:
    first = "called" if story.by_caller else "enqueued"
    lines: list[tuple[object, ...]] = [
        (shown_time(story.effect.created_at), 0, first, "", State.PENDING, "", "")
    ]
    for event in story.history:
        took = (
            describe_duration((event.at - event.began_at).total_seconds()) if event.began_at else ""
        )
        what = event.attempt, event.kind.replace("_", " "), took, event.state_after
        lines.append((shown_time(event.at), *what, event.actor, event.detail))
    if claim := story.claim:
        what = story.effect.attempts, "began", "", State.RUNNING
        detail = "the lease has lapsed with no outcome" if claim.lapsed else ""
        lines.append((shown_time(claim.began_at), *what, claim.holder, detail))
    return lines


def _brief(value: object) -> str:
    text = to_json(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… (--json has it all)"


@app.command(rich_help_panel="Inspect")
def doctor(
    context: typer.Context,
    old_after: Annotated[
        float, duration_option("When a transaction counts as old.")
    ] = describe_duration(OLD_TRANSACTION),  # type: ignore[assignment]  # parsed as the option is
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Check the settings, schema, durability and relays. Exits with 3 if there is a problem."""
    settings = load_settings(context, config)
    checks = [_check_settings(settings), *Operations(settings).doctor(old_after=old_after)]
    if as_json:
        print_json({"checks": checks})
    else:
        print_table(["check", "result", ""], [(c.name, c.level, c.message) for c in checks])
    raise typer.Exit(NEEDS_ATTENTION if any(c.level is Level.PROBLEM for c in checks) else 0)


def _check_settings(settings: Settings) -> Check:
    from idempotency.calls import lookups
    from relay.destinations import build_destinations

    try:
        build_destinations(settings)
    except SettingsError as error:
        return Check("settings", Level.WARNING, f"A relay would not start here. {error}")
    if settings.imports and (warning := lookups.describe_misplaced(settings)):
        return Check("settings", Level.WARNING, warning)
    return Check("settings", Level.OK, "Every destination can be built.")
