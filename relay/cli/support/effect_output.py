"""Prints effects and incidents as text, or turns them into fields for JSON."""

import base64
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

import msgspec

from outbox.audit.listings import LIST_FIELDS
from outbox.common.durations import describe_duration
from outbox.common.redaction import safe_detail
from outbox.config.settings import Settings
from outbox.model.states import Contract, State
from outbox.operations import Incident, Story, Summary, remedies
from outbox.operations.explanations import explain
from outbox.store.delivery.rows import to_json
from relay.cli.support.options import destination_if_usable
from relay.cli.support.output import print_json, print_table, say, shown_time

_LONGEST_ERROR = 80
_LONGEST_VALUE = 500
_SEARCHED_FOR_TENANT = 1000  # the table streams, so only this many rows can decide its columns


def print_effects(effects: Iterable[Summary]) -> None:
    """Print a table of effects, with a tenant column if one of the first 1,000 has a tenant."""
    rest = iter(effects)
    first = list(islice(rest, _SEARCHED_FOR_TENANT))
    tenant = ["tenant"] * any(effect.tenant for effect in first)
    rows = (
        (
            e.destination,
            *(e.tenant or "-" for _ in tenant),
            shown_key(e),
            shown_state(e),
            e.attempts,
            shown_time(e.created_at),
            safe_detail(e.error or "", _LONGEST_ERROR),
        )
        for e in chain(first, rest)
    )
    print_table(
        ["destination", *tenant, "key", "state", "attempts", "created (UTC)", "error"], rows
    )


def effect_fields(effect: Summary) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(
        {name: getattr(effect, name) for name in LIST_FIELDS}
    )
    return fields


def shown_key(effect: Summary) -> str:
    return effect.key or f"({'erased' if effect.erased else 'pruned'} {effect.id})"


def shown_state(effect: Summary) -> str:
    if effect.awaits_approval:
        return f"{effect.state} (awaits approval)"
    if effect.in_doubt and effect.state in (State.PENDING, State.RUNNING):
        return f"{effect.state} (in doubt)"
    return f"{effect.state} (twice)" if effect.duplicated else effect.state


def explain_state(story: Story, settings: Settings) -> str:
    """Return sentences that say why the effect is in its state, and what would change that.

    The destination is built only for an effect in doubt, because building may import user code.
    """
    contract: Contract | None = None
    has_lookup = None
    if story.effect.in_doubt and (
        found := destination_if_usable(settings, story.effect.destination)
    ):
        contract, has_lookup = found.terms, found.lookup is not None
    return explain(story, contract, has_lookup)


def print_story(story: Story, why: str, as_json: bool, advice: str | None = None) -> None:
    """Print one effect with its content and history. `why` is the text from `explain_state`."""
    effect, summary = story.effect, story.summary
    content: dict[str, Any] = {"payload": effect.payload if effect.is_json else None}
    if not effect.is_json and not summary.pruned:
        content = {"payload_base64": base64.b64encode(effect.body).decode()}
    content |= {"params": effect.params, "headers": effect.headers, "result": effect.result}
    content["fingerprint"] = story.fingerprint if effect.status.approval else None
    content["made_by"] = story.made_by
    if as_json:
        course = {"why": why, "advice": advice, "history": story.history, "claim": story.claim}
        content["subject"] = effect.subject
        print_json(effect_fields(summary) | content | course | {"handlers": story.handlers})
        return
    facts = {
        "effect": f"{effect.destination} {shown_key(summary)}",
        "id": summary.id,
        "state": shown_state(summary),
        "why": why,
        "advice": advice,
        "tenant": effect.tenant,
        "subject": effect.subject,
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
    """Return the rows of the history table, from the effect's creation to any running attempt."""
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


def incident_fields(incident: Incident, options: Sequence[str]) -> dict[str, object]:
    """Return an incident's fields for JSON, with the commands that could deal with it.

    `options` are command-line arguments, such as --config, to include in each of those commands.
    """
    names = "destination", "state", "cause", "count", "first_at", "last_at", "example"
    commands = {
        action.value: remedies.command(incident, action, options) for action in incident.actions
    }
    return {name: getattr(incident, name) for name in names} | {"commands": commands}
