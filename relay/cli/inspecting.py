"""`outbox status`, `list` and `show`."""

import base64
from datetime import datetime
from typing import Annotated, Any

import typer

from outbox.durations import describe_duration
from outbox.effects import Effect
from outbox.explain import explain
from outbox.operations import Operations, attention
from outbox.secrets import redact_json
from outbox.states import State
from outbox.store.reading import Story
from outbox.store.rows import to_json
from relay.cli.common import (
    NEEDS_ATTENTION,
    AsJson,
    Config,
    DestinationName,
    KeyText,
    app,
    complain,
    load_settings,
    print_json,
    print_table,
    say,
)

_LONGEST_VALUE = 500


@app.command(rich_help_panel="Inspect")
def status(context: typer.Context, as_json: AsJson = False, config: Config = None) -> None:
    """Count effects by state. Exits with 3 if anything needs attention."""
    settings = load_settings(context, config)
    found = Operations(settings).status(also=settings.destinations)
    problems = attention(found)
    if as_json:
        print_json(
            {
                "destinations": found.destinations,
                "oldest_due_seconds": found.oldest_due,
                "relays": found.relays,
                "attention": problems,
            }
        )
    else:
        waits = {name: describe_duration(age) for name, age in found.oldest_due.items()}
        rows = [(n, *c.values(), waits.get(n, "-")) for n, c in found.destinations.items()]
        print_table(["destination", *State, "oldest due"], rows)
        say()
        say(f"Live relays: {len(found.relays)}")
        for relay in found.relays:
            tripped = ", ".join(name for name, state in relay.breakers.items() if state == "open")
            say(f"  {relay.name}" + (f"  (circuit breaker open: {tripped})" if tripped else ""))
        for problem in problems:
            say(f"Needs attention: {problem}")
    raise typer.Exit(NEEDS_ATTENTION if problems else 0)


@app.command("list", rich_help_panel="Inspect")
def list_(
    context: typer.Context,
    destination: Annotated[str | None, typer.Argument(metavar="[DESTINATION]")] = None,
    of: Annotated[str | None, typer.Option("--destination", help="As the argument.")] = None,
    state: Annotated[State | None, typer.Option(case_sensitive=False)] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9)] = 100,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List effects, newest first."""
    operations = Operations(load_settings(context, config))
    effects = operations.effects(destination or of, state, limit + 1)
    if as_json:
        print_json([summary(effect) for effect in effects[:limit]])
    else:
        rows = [
            (e.destination, e.key, _state(e), e.attempts, _time(e.created_at), (e.error or "")[:80])
            for e in effects[:limit]
        ]
        print_table(["destination", "key", "state", "attempts", "created (UTC)", "error"], rows)
    if len(effects) > limit:
        complain(f"These are the newest {limit:,}. Raise --limit for more.")


@app.command(rich_help_panel="Inspect")
def show(
    context: typer.Context,
    destination: DestinationName,
    key: KeyText,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show one effect, its history, and why it is where it is."""
    print_story(Operations(load_settings(context, config)).story(destination, key), as_json)


def print_story(story: Story, as_json: bool) -> None:
    effect = story.effect
    content = {"payload": effect.payload} if effect.is_json else {}
    if not effect.is_json:
        content["payload_base64"] = base64.b64encode(effect.body).decode()
    content |= {"params": effect.params, "headers": effect.headers, "result": effect.result}
    if as_json:
        print_json(summary(effect) | content | {"why": explain(story), "history": story.history})
        return
    facts = {
        "effect": f"{effect.destination} {effect.key}",
        "id": effect.id_text,
        "state": _state(effect),
        "why": explain(story),
        "ordering key": effect.ordering_key,
        "created": _time(effect.created_at) + " UTC",
        "expires": effect.expires_at and _time(effect.expires_at) + " UTC",
        **{name: _brief(value) for name, value in content.items() if value not in (None, {})},
    }
    for name, value in facts.items():
        if value:
            say(f"{name + ':':<14}{value}")
    if story.history:
        say()
        rows = [
            (_time(e.at), e.attempt, e.kind.replace("_", " "), e.state_after, e.actor, e.detail)
            for e in story.history
        ]
        print_table(["time (UTC)", "attempt", "event", "state after", "by", "detail"], rows)


def summary(effect: Effect) -> dict[str, Any]:
    names = "id destination key state in_doubt attempts ordering_key created_at expires_at error"
    return {name: getattr(effect, name) for name in names.split()}


def _state(effect: Effect) -> str:
    doubted = effect.in_doubt and effect.state in (State.PENDING, State.RUNNING)
    return f"{effect.state} (in doubt)" if doubted else effect.state


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"


def _brief(value: object) -> str:
    text = redact_json(to_json(value))
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… (--json has it all)"
