"""Reading an HTTP lookup's answer. Anything doubtful is "can't tell"."""

from typing import Any

import msgspec

from outbox.contracts import LookupSettings
from outbox.effects import ABSENT, Answer, CantTell, Effect, Found
from relay.destinations.curl import Reply
from relay.destinations.http_bodies import response_body, result_of

# Taking an empty search result for "found" would lose the effect silently.
_USUAL_LISTS = ("data", "items", "results", "records", "hits", "value", "content", "entries")


class HttpLookupSettings(LookupSettings, frozen=True, kw_only=True):
    url: str
    items: str | None = None  # where a search's list is in the answer, as "a.b"
    headers: dict[str, str] | None = None


def read_answer(reply: Reply, effect: Effect, items: str | None) -> Answer:
    if not reply.status:
        return CantTell(f"{reply.error}.")
    if reply.status == 404 and items is None:
        return ABSENT
    if reply.status != 200:
        return CantTell(f"it answered HTTP {reply.status}.")
    body = response_body(reply)
    if items is not None:
        for name in filter(None, items.split(".")):
            body = body.get(name) if isinstance(body, dict) else None
        if not isinstance(body, list):
            return CantTell(f"its answer has no list at {items!r}. Check `items`.")
    if isinstance(body, list):
        return _search_answer(reply, effect, body)
    if effect.id_text.encode() not in reply.body and (doubt := _why_not_found(reply, body)):
        return CantTell(doubt)
    if isinstance(body, dict) and (field := _search_list(body)):
        return CantTell(f'it answered like a search. Set items = "{field}" in the lookup.')
    return Found(result_of(reply, body))


def _search_answer(reply: Reply, effect: Effect, found: list[Any]) -> Answer:
    if not found:
        return ABSENT
    if len(found) > 1:
        found = [item for item in found if effect.id_text.encode() in msgspec.json.encode(item)]
    if not found:
        return CantTell("it listed several records, none with this id. Does it ignore the filter?")
    return Found(result_of(reply, found[0]))


def _why_not_found(reply: Reply, body: Any) -> str | None:
    if not reply.is_whole:
        return "its answer was cut off."
    if "html" in reply.content_type and not isinstance(body, dict):
        return "it answered with a web page. Check its URL and credentials."
    if reply.body and not body:
        return f"it answered 200 with {msgspec.json.encode(body).decode()}."
    return None


def _search_list(body: dict[str, Any]) -> str | None:
    """The field that makes this an envelope around a list, not a record with an id of its own."""
    if any(name.lower().endswith("id") and "request" not in name.lower() for name in body):
        return None
    lists = [name for name, value in body.items() if isinstance(value, list)]
    usual = [name for name in lists if name in _USUAL_LISTS]
    only_lists = all(not isinstance(value, str) for value in body.values())
    return next(iter(usual or (lists if only_lists else ())), None)
