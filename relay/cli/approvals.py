"""`outbox approvals` lists the effects that await approval. `approve` and `deny` decide one."""

import base64
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

import msgspec
import typer

from outbox.common.redaction import safe_detail
from outbox.model import actors
from outbox.model.effects import Effect
from outbox.operations import ApprovalRequest, Operations, Story, explain
from relay.cli.support.app import command
from relay.cli.support.effect_output import print_story
from relay.cli.support.filters import AnyDestination
from relay.cli.support.options import By, CommonOptions, DestinationName, Reason, option
from relay.cli.support.output import confirm, has_terminal, print_json, print_table, say, shown_time

_LONGEST_PAYLOAD = 80  # characters of a payload that the table of `approvals` shows


@dataclass(kw_only=True)
class DecisionOptions(CommonOptions):
    """The arguments and options that `approve` and `deny` share."""

    destination: DestinationName
    key: Annotated[str, typer.Argument(metavar="KEY")]
    reason: Reason
    fingerprint: Annotated[
        str | None, option("HEX", "Act only on the content that was shown with this fingerprint.")
    ] = None
    by: By = None


@command("Inspect")
def approvals(
    options: CommonOptions,
    destination: AnyDestination = None,
    tenant: Annotated[str | None, option("TEXT", "Only this tenant's effects.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most effects to list.")] = 100,
) -> None:
    """List the effects that await approval, oldest first."""
    operations = Operations(options.settings())
    if destination is not None:
        operations.check_destination(destination)
    found = list(islice(operations.approvals.waiting(destination, tenant=tenant), limit + 1))
    if options.as_json:
        print_json({"approvals": list(map(_fields, found[:limit])), "more": len(found) > limit})
    elif found:
        headers = ["destination", "key", "created (UTC)", "expires (UTC)", "fingerprint", "payload"]
        print_table(headers, map(_row, found[:limit]))
        if len(found) > limit:
            say("There are more. Raise --limit to see them.")
    else:
        say("No effect awaits approval.")


@command("Repair")
def approve(options: DecisionOptions) -> None:
    """Let an effect that awaits approval be sent. At a terminal, show the effect and ask first."""
    operations, fingerprint = Operations(options.settings()), options.fingerprint
    actors.why(options.reason)  # refuse a bad reason before asking for confirmation
    if fingerprint is None and has_terminal() and not options.as_json:
        story = operations.story(options.destination, options.key)
        if story.effect.awaits_approval:
            _print_content(story.effect)
            confirm()
            fingerprint = story.fingerprint
    given: dict[str, Any] = {"reason": options.reason, "fingerprint": fingerprint, "by": options.by}
    _print_decision(
        operations.approvals.approve(options.destination, options.key, **given), options
    )


@command("Repair")
def deny(options: DecisionOptions) -> None:
    """Cancel an effect that awaits approval. A caller of `once` is told the reason."""
    story = Operations(options.settings()).approvals.deny(
        options.destination,
        options.key,
        reason=options.reason,
        fingerprint=options.fingerprint,
        by=options.by,
    )
    _print_decision(story, options)


def _print_decision(story: Story, options: DecisionOptions) -> None:
    effect = story.effect
    if options.as_json:
        print_story(story, explain(story), as_json=True)
    else:
        say(f"{effect.destination} {effect.key} is {effect.state}. {explain(story)}")


def _print_content(effect: Effect) -> None:
    """Print the effect's payload, parameters and headers in full, for the approver to read."""
    say(f"{effect.destination} {effect.key}")
    for name in ("tenant", "params", "headers"):
        if value := getattr(effect, name):
            say(f"{name}: {value}")
    body = msgspec.json.format(effect.body, indent=2) if effect.is_json else effect.body
    for line in body.decode(errors="backslashreplace").split("\n"):
        say(line)


def _row(request: ApprovalRequest) -> list[object]:
    effect = request.effect
    times = shown_time(effect.created_at), shown_time(effect.expires_at)
    payload = safe_detail(effect.body[:1000].decode(errors="backslashreplace"), _LONGEST_PAYLOAD)
    return [effect.destination, effect.key, *times, request.fingerprint, payload]


def _fields(request: ApprovalRequest) -> dict[str, object]:
    effect = request.effect
    names = "id", "destination", "key", "tenant", "created_at", "expires_at", "params", "headers"
    fields = {name: getattr(effect, name) for name in names} | {"fingerprint": request.fingerprint}
    if effect.is_json:
        return fields | {"payload": effect.payload}
    return fields | {"payload_base64": base64.b64encode(effect.body).decode()}
