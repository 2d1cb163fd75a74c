"""Acts on every effect that matches a filter: count, confirm, apply, then show a receipt."""

import re
from secrets import token_hex

from outbox.db.sql import read_clock
from outbox.errors import ActionRefused
from outbox.model import actors
from outbox.model.effects import moment
from outbox.operations import Action, Filter, Selection
from outbox.store.admin import bulk_receipts
from relay.dashboard.context import PageContent, PageRequest, filter_as_query
from relay.dashboard.wording import ACTION_WORDING, action_named


def count(visit: PageRequest) -> PageContent:
    """Show how many effects the action would change, with a form to confirm it."""
    return _receipt(visit) or _confirmation(visit, *_select(visit))


def act(visit: PageRequest) -> PageContent:
    """Apply a confirmed action, unless the effects have changed since they were counted."""
    if earlier := _receipt(visit):
        return earlier
    which, selection = _select(visit)
    try:
        if visit.form.get("digest") == selection.digest:
            _apply(visit, selection)
        # After a double click the digest differs too, but then the first request has a receipt.
        if receipt := _receipt(visit):
            return receipt
        raise ActionRefused(
            "The effects have changed since you counted them, so nothing was done. "
            "Here is the new count. Pausing the destination holds them still."
        )
    except ActionRefused as error:
        return _confirmation(visit, which, selection).refused(error)


def _apply(visit: PageRequest, selection: Selection) -> None:
    """Apply the action to the selected effects, and record its progress in a receipt.

    A receipt is a row in the ledger, under an id that comes from the submitted form. If that row
    exists already, the same form was submitted before, and nothing is done.
    """
    ledger, actor, reason = visit.context.ledger, visit.actor, actors.why(visit.reason)
    if not (id := _receipt_id(visit)):
        raise ActionRefused("The form is incomplete, so nothing was done. Here is a new one.")
    if ledger.run(
        bulk_receipts.open_new(id, selection.action.value, actor, reason, selection.count)
    ):
        for applied in visit.context.repairs.apply_in_steps(selection, reason=reason, by=actor):
            skipped = {why.value: count for why, count in applied.skipped.items()}
            ledger.run(bulk_receipts.update(id, applied.changed, skipped))
            visit.progress = f"{applied.changed:,} of {selection.count:,} done"


def _receipt_id(visit: PageRequest) -> str | None:
    id = visit.query.get("receipt", "")
    return id if re.fullmatch("[0-9a-f]{32}", id) else None


def _receipt(visit: PageRequest) -> PageContent | None:
    """Return the page that shows what this form's action did, or None if it has not been sent."""
    id = _receipt_id(visit)
    if not id or not (receipt := visit.context.ledger.run(bulk_receipts.read(id))):
        return None
    recount = visit.url("/bulk", **{**visit.query, "receipt": None})
    values = {"receipt": receipt, "fields": visit.filter_fields, "recount": recount}
    return PageContent("receipt", ACTION_WORDING[Action(receipt.action)].label, values)


def _select(visit: PageRequest) -> tuple[Filter, Selection]:
    query, now = visit.query, moment(visit.context.ledger.run(read_clock()))
    # Leave out effects that are enqueued from now on, which the operator will not have counted.
    which = Filter(**{"until": now.isoformat()} | visit.filter_fields)
    visit.progress = "Counting"
    options = {"force": "force" in query, "again": "again" in query}
    return which, visit.context.repairs.select(action_named(query.get("action")), which, **options)


def _confirmation(visit: PageRequest, which: Filter, selection: Selection) -> PageContent:
    flags = {name: 1 for name in ("force", "again") if getattr(selection, name)}
    wording = ACTION_WORDING[selection.action]
    values = {
        "selection": selection,
        "wording": wording,
        "fields": visit.filter_fields,
        # Times are absolute here, since an age such as "2h" would match other effects later.
        "request": {"action": selection.action.value, **filter_as_query(which), **flags},
        "receipt": token_hex(16),
    }
    return PageContent("confirm", wording.label, values)
