"""The pages that change something. Each runs in a thread, and takes a reason."""

import asyncio
import re
from typing import Any

import msgspec

from outbox.effects import moment
from outbox.errors import ActionRefused, InvalidIntent
from outbox.explain import SKIPS
from outbox.operations import Action, Filter, Selection
from outbox.secrets import safe_detail
from outbox.store.sql import read_clock
from relay.dashboard import pages
from relay.dashboard.visits import Redirect, View, Visit
from relay.dashboard.wording import DEEDS
from relay.reconciling import Reconciliation


def act_on_one(visit: Visit) -> View | Redirect:
    form, operations = visit.form, visit.site.repairs
    effect = operations.story_by_id(visit.query["id"]).effect
    try:
        if not re.fullmatch("[0-9]{1,9}", form.get("attempt", "")):
            raise ActionRefused("The form names no attempt. Reload the page.")
        operations.act(
            _action(form.get("action")),
            effect.destination,
            effect.key,
            reason=visit.reason,
            by=visit.actor,
            attempt=int(form["attempt"]),
            result=_result(form.get("result", "")),
            force="force" in form,
        )
    except (ActionRefused, InvalidIntent) as error:
        return _again(pages.effect(visit), error)
    return Redirect(visit.url(f"/effects/{effect.id_text}"))


def count(visit: Visit) -> View:
    return _confirmation(visit, *_select(visit))


def act_on_many(visit: Visit) -> View:
    which, selection = _select(visit)
    try:
        if visit.form.get("digest") != selection.digest:
            raise ActionRefused(
                "The effects have changed since you counted them, so nothing was done. "
                "Here is the new count. Pausing the destination holds them still."
            )
        steps = visit.site.repairs.apply_in_steps(selection, reason=visit.reason, by=visit.actor)
        for applied in steps:
            visit.progress = f"{applied.changed:,} of {selection.count:,} done"
    except ActionRefused as error:
        return _again(_confirmation(visit, which, selection), error)
    values = {"applied": applied, "skips": SKIPS, "fields": pages.filter_fields(visit)}
    return View("applied", DEEDS[selection.action].label, values)


def _select(visit: Visit) -> tuple[Filter, Selection]:
    query, now = visit.query, moment(visit.site.ledger.run(read_clock()))
    # Effects that are enqueued from here on must neither be swept along nor spoil the count.
    which = Filter(**{"until": now.isoformat()} | pages.filter_fields(visit))
    visit.progress = "Counting"
    options = {"force": "force" in query, "again": "again" in query}
    return which, visit.site.repairs.select(_action(query.get("action")), which, **options)


def _confirmation(visit: Visit, which: Filter, selection: Selection) -> View:
    # An age such as "2h" would mean other effects by the time that this is confirmed.
    fixed = {name: at.isoformat() for name in ("since", "until") if (at := getattr(which, name))}
    fields = pages.filter_fields(visit)
    flags = {name: 1 for name in ("force", "again") if getattr(selection, name)}
    deed = DEEDS[selection.action]
    values = {
        "selection": selection,
        "deed": deed,
        "fields": fields,
        "request": {"action": selection.action.value, **fields, **fixed, **flags},
        "skips": SKIPS,
    }
    return View("confirm", deed.label, values)


def pause_or_resume(visit: Visit) -> View | Redirect:
    name, operations = visit.query.get("name", ""), visit.site.operations
    changes = {"pause": operations.pause, "resume": operations.resume}
    try:
        if not (change := changes.get(visit.form.get("action", ""))):
            raise ActionRefused("A destination can be paused or resumed. Reload the page.")
        change(name, reason=visit.reason, by=visit.actor)
    except ActionRefused as error:
        return _again(pages.destination(visit), error)
    return Redirect(visit.url("/destination", name=name))


def reconcile(visit: Visit) -> View:
    name, dry_run = visit.query.get("name", ""), "dry_run" in visit.form
    if not visit.reason and not dry_run:
        return _again(pages.destination(visit), "The reason is empty. Say why, for the history.")

    def on_progress(_: str, asked: int, total: int) -> None:
        visit.progress = f"Asked {name} about {asked:,} of {total:,}"

    actor = f"{visit.actor}: {safe_detail(visit.reason, 200)}"
    job = Reconciliation(visit.site.settings, Filter(name), dry_run=dry_run, by=actor)
    # In the server's loop, which an application's async lookup may be tied to.
    report = asyncio.run_coroutine_threadsafe(job.run(on_progress), visit.loop).result()[name]
    values = {"name": name, "report": report, "dry_run": dry_run}
    return View("reconciled", f"Reconcile {name}", values)


def _action(name: str | None) -> Action:
    if name not in DEEDS:
        raise ActionRefused("There is no such action. Reload the page.")
    return Action(name)


def _result(text: str) -> Any:
    try:
        return msgspec.json.decode(text) if text.strip() else None
    except (msgspec.DecodeError, RecursionError) as error:
        raise ActionRefused(f"The result is not JSON ({error}). Text needs quotes.") from None


def _again(view: View, error: object) -> View:
    """The same page, with why it was refused. Its form keeps what was typed."""
    return view._replace(values={**view.values, "error": str(error)}, status=409)
