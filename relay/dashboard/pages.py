"""The pages that show effects and cursors. Each runs in a thread."""

import re
from collections.abc import Iterator

from outbox.cursors import Cursors
from outbox.model.states import CLOSED
from outbox.operations import Filter, InvalidFilter, Skip, explain
from outbox.store.admin import actions
from outbox.store.admin.actions import OperatorAction
from relay.dashboard.filtering import filter_fields
from relay.dashboard.visits import PageContent, PageRequest
from relay.dashboard.wording import DEEDS, controls

PAGE_SIZE = 50
MOST_CURSORS = 200
_SEARCHES = ("key", "key_prefix", "error")


def effects(visit: PageRequest) -> PageContent:
    operations, fields = visit.site.operations, filter_fields(visit)
    view = PageContent("effects", "Effects", {"fields": fields, "names": operations.destinations()})
    try:
        before = _position(visit, "before")
        for tried in _readings(visit, fields):
            which = Filter(**tried)
            page = operations.page(which, limit=PAGE_SIZE, before=before)
            if page.effects:
                view = view.with_values(fields=tried)
                break
    except InvalidFilter as error:
        return view.with_values(error=str(error))._replace(status=400)
    deeds = {action: deed for action, deed in DEEDS.items() if which.state in deed.offered_for}
    return view.with_values(page=page, deeds=deeds)


def _readings(visit: PageRequest, fields: dict[str, str]) -> Iterator[dict[str, str]]:
    """What a search may mean, the most literal first. The first that finds something is shown."""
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
        for name in [named] if named else visit.site.operations.destinations():
            yield others | {"id": visit.site.ledger.effect_id(name, trimmed["key"])}


def _position(visit: PageRequest, name: str) -> int | None:
    text = visit.query.get(name, "")
    if not re.fullmatch("[0-9]{0,19}", text):
        raise InvalidFilter(f"`{name}` is not a number. Start from the first page.")
    return int(text) if text else None


def effect(visit: PageRequest) -> PageContent:
    site = visit.site
    story = site.operations.story_by_id(visit.query["id"])
    found, built = story.effect, site.destinations.get(story.effect.destination)
    contract, has_lookup = (built.terms, built.lookup is not None) if built else (None, None)
    offers = {}
    for action in () if site.read_only else DEEDS:
        verdict = OperatorAction(action, again=True, contract=contract)
        [refusal] = site.ledger.run(actions.preview([story.summary], verdict))
        if not refusal or refusal.why is Skip.TOO_EARLY:
            offers[action] = DEEDS[action], bool(refusal)
    can_reconcile = found.in_doubt and found.state not in CLOSED and has_lookup
    early = {action.value: is_early for action, (_, is_early) in offers.items()}
    advice = None
    if found.in_doubt and (raised := found.status.raised):
        advice = site.operations.advice_on_exceptions(found.destination).get(raised)
    values = {
        "advice": advice,
        "can_reconcile": can_reconcile and not site.read_only,
        "version": " ".join([f"{found.attempts} {found.state}", *map(str, early.items())]),
        "story": story,
        "effect": found,
        "why": explain(story, contract, has_lookup, controls(visit)),
        "offers": offers,
        "origin": story.made_by,
    }
    return PageContent("effect", found.key or found.id_text, values)


def cursors(visit: PageRequest) -> PageContent:
    found = Cursors(visit.site.ledger).list(visit.query.get("name") or None)
    found.sort(key=lambda cursor: not cursor.stalled)
    return PageContent("cursors", "Cursors", {"cursors": found[:MOST_CURSORS], "total": len(found)})


def cursor(visit: PageRequest) -> PageContent:
    name, partition = visit.query.get("name", ""), visit.query.get("partition", "")
    story = Cursors(visit.site.ledger).show(name, partition=partition)
    start = _position(visit, "start") or 0
    if start >= len(story.unsettled):  # they were settled meanwhile
        start = 0
    unsettled = [
        (made, visit.site.ledger.effect_id(made.destination, made.key))
        for made in story.unsettled[start : start + PAGE_SIZE]
    ]
    return PageContent("cursor", name, {"cursor": story, "unsettled": unsettled, "start": start})
