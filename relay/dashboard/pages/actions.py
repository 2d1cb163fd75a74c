"""Handles the forms that act on one effect, or pause, resume or reconcile a destination."""

import asyncio
import re
from typing import Any

import msgspec

from outbox.common.redaction import safe_detail
from outbox.errors import ActionRefused, InvalidIntent
from outbox.model import actors
from outbox.operations import Filter
from outbox.operations.actions import EffectActionRefused
from relay.dashboard.context import PageContent, PageRequest, Redirect
from relay.dashboard.pages import effects, overview
from relay.dashboard.wording import action_named
from relay.reconciling import Reconciliation


def act_on_one(visit: PageRequest) -> PageContent | Redirect:
    form, operations = visit.form, visit.context.repairs
    effect = operations.story_by_id(visit.query["id"]).effect
    try:
        if not re.fullmatch("[0-9]{1,9}", form.get("attempt", "")):
            raise ActionRefused("The form names no attempt. Reload the page.")
        operations.act(
            action_named(form.get("action")),
            effect.destination,
            effect.key,
            reason=visit.reason,
            by=visit.actor,
            attempt=int(form["attempt"]),
            result=_parse_result(form.get("result", "")),
            force="force" in form,
        )
    except EffectActionRefused as refusal:
        if not _was_done_already(visit):
            return effects.effect(visit).refused(refusal.fact)
    except (ActionRefused, InvalidIntent) as error:
        return effects.effect(visit).refused(error)
    return Redirect(visit.url(f"/effects/{effect.id_text}"))


def _was_done_already(visit: PageRequest) -> bool:
    """Return whether the effect's history has the form's action, as after a double click."""
    form = visit.form
    sent = form["action"], int(form["attempt"]), visit.actor, actors.why(visit.reason)
    history = visit.context.operations.story_by_id(visit.query["id"]).history
    return any((e.kind, e.attempt or 0, e.actor, e.detail) == sent for e in history)


def pause_or_resume(visit: PageRequest) -> PageContent | Redirect:
    name, operations = visit.query.get("name", ""), visit.context.operations
    try:
        match visit.form.get("action"):
            case "pause":
                changed = operations.pause(name, reason=visit.reason, by=visit.actor)
                news = "It was paused already. Your reason is recorded too."
                latest = operations.current_pause(name)
            case "resume":
                _check_pauses_were_seen(visit, name)
                changed = operations.resume(name, reason=visit.reason, by=visit.actor)
                news = "It was not paused any more, so your reason was not recorded."
                latest = next(reversed(operations.pauses(name)), None)
            case _:
                raise ActionRefused("A destination can be paused or resumed. Reload the page.")
    except ActionRefused as error:
        return overview.destination(visit).refused(error)
    sent = visit.actor, actors.why(visit.reason)
    if changed or (latest and (latest.by, latest.reason) == sent):
        return Redirect(visit.url("/destination", name=name))
    return overview.destination(visit).with_values(news=news)


def _check_pauses_were_seen(visit: PageRequest, name: str) -> None:
    """Raise ActionRefused if someone has paused the destination since the page was loaded.

    Resuming ends all pauses, so it would end one whose reason the operator has not read.
    """
    pause, seen = visit.context.operations.current_pause(name), visit.form.get("latest_pause")
    if pause and seen and (latest := pause.requests[-1]).at.isoformat() != seen:
        raise ActionRefused(
            f"{latest.by} has paused it since you looked, so it is still paused. "
            "Read their reason, and resume again if that is over too."
        )


def reconcile_form(visit: PageRequest) -> PageContent:
    name = visit.query.get("name", "")
    visit.context.operations.check_destination(name)
    values = {"name": name, "fields": visit.filter_fields | {"destination": name}}
    return PageContent("reconcile", f"Reconcile {name}", values)


def reconcile(visit: PageRequest) -> PageContent:
    view, dry_run = reconcile_form(visit), "dry_run" in visit.form
    name = view.values["name"]
    try:
        actor = None if dry_run else f"{visit.actor}: {safe_detail(actors.why(visit.reason), 200)}"
    except ActionRefused as error:
        return view.refused(error)

    def on_progress(_: str, asked: int, total: int) -> None:
        visit.progress = f"Asked {name} about {asked:,} of {total:,}"

    which = Filter(**view.values["fields"])
    job = Reconciliation(visit.context.settings, which, dry_run=dry_run, by=actor)
    # Run in the server's event loop, since the application's async lookup may be tied to that loop.
    report = asyncio.run_coroutine_threadsafe(job.run(on_progress), visit.loop).result()[name]
    return view.with_values(report=report, dry_run=dry_run)


def _parse_result(text: str) -> Any:
    try:
        return msgspec.json.decode(text) if text.strip() else None
    except (msgspec.DecodeError, RecursionError) as error:
        raise ActionRefused(f"The result is not JSON ({error}). Text needs quotes.") from None
