"""The list of effects that await approval, and the form that approves or denies one."""

from itertools import islice

from outbox.errors import ActionRefused
from relay.dashboard.context import PageContent, PageRequest, Redirect
from relay.dashboard.pages import effects


def waiting(visit: PageRequest) -> PageContent:
    fields = {name: visit.query.get(name) or None for name in ("destination", "tenant")}
    after = min(visit.number("after") or 0, 2**62)
    each = visit.context.operations.approvals.waiting(**fields, after=after)
    found = list(islice(each, effects.PAGE_SIZE + 1))
    shown = found[: effects.PAGE_SIZE]
    following = shown[-1].effect.seq if len(found) > len(shown) else None
    values = {"requests": shown, "fields": fields, "following": following}
    return PageContent("approvals", "Approvals", values)


def decide(visit: PageRequest) -> PageContent | Redirect:
    operations = visit.context.operations
    effect = operations.story_by_id(visit.query["id"]).effect
    methods = {"approved": operations.approvals.approve, "denied": operations.approvals.deny}
    try:
        if (method := methods.get(visit.form.get("action", ""))) is None:
            raise ActionRefused("An effect can be approved or denied. Reload the page.")
        seen = visit.form.get("fingerprint", "")
        method(
            effect.destination, effect.key, reason=visit.reason, fingerprint=seen, by=visit.actor
        )
    except ActionRefused as error:
        if not _was_done_already(visit):
            return effects.effect(visit).refused(error)
    return Redirect(visit.url(f"/effects/{effect.id_text}"))


def _was_done_already(visit: PageRequest) -> bool:
    """Return whether this operator has already made the form's decision, as by a double click."""
    story, form = visit.context.operations.story_by_id(visit.query["id"]), visit.form
    if story.effect.awaits_approval or form.get("fingerprint") != story.fingerprint:
        return False
    return any((e.kind, e.actor) == (form.get("action"), visit.actor) for e in story.history)
