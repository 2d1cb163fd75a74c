"""The searchable list of effects, and the page of one effect."""

from collections.abc import Iterator

from outbox.model.states import CLOSED
from outbox.operations import Filter, InvalidFilter, explain
from outbox.operations.actions import OperatorAction, preview
from relay.dashboard.context import PageContent, PageRequest
from relay.dashboard.wording import ACTION_WORDING, RISKS, controls

PAGE_SIZE = 50
_SEARCHES = ("key", "key_prefix", "tenant", "subject", "error")


def effects(visit: PageRequest) -> PageContent:
    operations, fields = visit.context.operations, visit.filter_fields
    view = PageContent("effects", "Effects", {"fields": fields, "names": operations.destinations()})
    try:
        before = visit.number("before")
        for tried in _interpretations(visit, fields):
            which = Filter(**tried)
            page = operations.page(which, limit=PAGE_SIZE, before=before)
            if page.effects:
                view = view.with_values(fields=tried)
                break
    except InvalidFilter as error:
        return view.with_values(error=str(error))._replace(status=400)
    offered = {action: w for action, w in ACTION_WORDING.items() if which.state in w.offered_for}
    return view.with_values(page=page, wordings=offered)


def _interpretations(visit: PageRequest, fields: dict[str, str]) -> Iterator[dict[str, str]]:
    """Yield the filters to try, in turn, for the search form's `fields`.

    First come the fields as typed, then the same without surrounding spaces. Last, a key is
    replaced by the id that it gives in each destination searched, which finds a pruned effect.
    """
    yield fields
    # A key may end in a space, but more often the space was pasted along with it.
    trimmed = fields | {name: fields[name].strip() for name in _SEARCHES if name in fields}
    trimmed = {name: text for name, text in trimmed.items() if text}
    if trimmed != fields:
        yield trimmed
    # Pruning erases an effect's key, but its id is made from the key and stays.
    if "key" in trimmed and "id" not in trimmed:
        others = {name: text for name, text in trimmed.items() if name != "key"}
        named = fields.get("destination")
        for name in [named] if named else visit.context.operations.destinations():
            yield others | {"id": visit.context.ledger.effect_id(name, trimmed["key"])}


def effect(visit: PageRequest) -> PageContent:
    context = visit.context
    story = context.operations.story_by_id(visit.query["id"])
    found, built = story.effect, context.destination(story.effect.destination)
    contract, has_lookup = (built.terms, built.lookup is not None) if built else (None, None)
    offers = {}
    for action in () if visit.read_only else ACTION_WORDING:
        proposed = OperatorAction(action, again=True, contract=contract)
        [refusal] = context.ledger.run(preview([story.summary], proposed))
        if not refusal or refusal.why in RISKS:
            offers[action] = ACTION_WORDING[action], refusal and RISKS[refusal.why]
    can_reconcile = found.in_doubt and found.state not in CLOSED and has_lookup
    early = {action.value: bool(risk) for action, (_, risk) in offers.items()}
    advice = None
    if found.in_doubt and (raised := found.status.raised):
        advice = context.operations.advice_on_exceptions(found.destination).get(raised)
    values = {
        "advice": advice,
        "can_reconcile": can_reconcile and not visit.read_only,
        "decides": (decides := found.awaits_approval and visit.may_approve),
        "version": f"{found.attempts} {found.state} {early} {decides and story.fingerprint}",
        "story": story,
        "effect": found,
        "why": explain(story, contract, has_lookup, controls(visit)),
        "offers": offers,
        "origin": story.made_by,
    }
    return PageContent("effect", found.key or found.id_text, values)
