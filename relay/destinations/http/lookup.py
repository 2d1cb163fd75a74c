"""Asks an HTTP provider whether it has an effect. Any unclear answer counts as "can't tell"."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from uuid import uuid4

from outbox.common.clock import clock
from outbox.config.policies import LookupSettings
from outbox.model.effects import ABSENT, Answer, CantTell, Effect, Found
from relay.destinations.http.bodies import response_body, result_of
from relay.destinations.http.curl import Requester
from relay.destinations.http.judging import Judge
from relay.destinations.http.transfer import Response
from relay.destinations.support.key_formats import KeyFormat, format_key
from relay.destinations.support.templates import Unsendable, UrlTemplate

ERROR_FIELDS = ("error", "errors")
# With one of these set, an empty list is not the whole answer.
PARTIAL_FIELDS = (
    *("has_more", "hasMore", "next", "next_page", "next_cursor", "nextPageToken"),
    *("@odata.nextLink", "incomplete_results", "timed_out"),
)
_NO_SUCH_RECORD = (400, 404, 410, 422)
_MADE_UP_CHECK_EVERY = 5.0


class HttpLookupSettings(LookupSettings, frozen=True, kw_only=True):
    url: str
    items: str | None = None  # where a search's list is in the answer, as "a.b"
    headers: dict[str, str] | None = None
    send_credentials: bool = False  # also if `url` is on another host than the destination's


class HttpLookup:
    """Asks a provider about one effect with a GET to `lookup.url`, and interprets the reply."""

    def __init__(
        self,
        settings: HttpLookupSettings,
        client: Requester,
        headers: list[bytes],
        key_format: KeyFormat,
        judge: Judge | None,
    ) -> None:
        self._key_format, self._judge = key_format, judge
        self._url = UrlTemplate(settings.url, "lookup.url")
        if not self._url.names:
            raise ValueError("lookup.url is the same for every effect. Put {id} in it")
        self._items, self._client, self._headers = settings.items, client, headers
        own = [name for name in self._url.names if name in ("id", "key")]
        self._identifying_names = own or self._url.names  # placeholders that tell effects apart
        self._check_lock = asyncio.Lock()
        self._checked_until = 0.0

    async def ask(self, effects: Sequence[Effect]) -> list[Answer]:
        [effect] = effects
        try:
            values = self._url.values(effect)
        except Unsendable as error:
            return [CantTell(str(error))]
        values["id"] = format_key(effect.id_text, self._key_format)
        answer = self._answer_from(await self._get(values), values["id"], values)
        if isinstance(answer, Found) and clock() >= self._checked_until:
            return [await self._check_made_up_id(values) or answer]
        return [answer]

    async def _check_made_up_id(self, values: Mapping[str, str]) -> CantTell | None:
        """Test the lookup by asking for a made-up id, since finding every id would prove nothing.

        `values` filled the URL's placeholders in the real lookup. Return CantTell if the made-up id
        is found or the request fails, and None if the test passes.
        """
        async with self._check_lock:
            if clock() < self._checked_until:
                return None
            made_up = format_key(str(uuid4()), self._key_format)
            values = {**values, **dict.fromkeys(self._identifying_names, made_up)}
            reply = await self._get(values)
            if reply.status not in _NO_SUCH_RECORD and (reply.status != 200 or not reply.is_whole):
                return CantTell(f"asked about a made-up id as a check, {describe_failure(reply)}")
            if isinstance(self._answer_from(reply, made_up, values), Found):
                return CantTell(
                    "it also finds a made-up id. Check its URL; if it is a search, "
                    'name its list, as in items = "data".'
                )
            self._checked_until = clock() + _MADE_UP_CHECK_EVERY
        return None

    async def _get(self, values: Mapping[str, str]) -> Response:
        return await self._client.request(self._url.format(values), self._headers)

    def _answer_from(self, reply: Response, effect_id: str, values: Mapping[str, str]) -> Answer:
        if reply.status == 404 and self._items is None:
            return ABSENT
        if reply.status != 200 or not reply.is_whole:
            return CantTell(describe_failure(reply))
        if verdict := self._judge and self._judge.of_read(reply):
            return verdict
        body = found = response_body(reply)
        if field := first_set(body, ERROR_FIELDS):
            return CantTell(f"its answer has {field!r} set.")
        if self._items is not None:
            for name in filter(None, self._items.split(".")):
                found = found.get(name) if isinstance(found, dict) else None
            if not isinstance(found, list):
                return CantTell(f"its answer has no list at {self._items!r}. Check `items`.")
        if found == []:
            field = first_set(body, PARTIAL_FIELDS)
            return CantTell(f"its empty answer has {field!r} set.") if field else ABSENT
        if isinstance(found, list):
            return self._pick(reply, found, effect_id, values)
        if isinstance(body, str) and "html" in reply.content_type:
            return CantTell("it answered with a web page. Check its URL and credentials.")
        if reply.body and not body:
            return CantTell(f"it answered 200 with {body!r}.")
        return Found(result_of(reply, body))

    def _pick(
        self, reply: Response, records: list[Any], effect_id: str, values: Mapping[str, str]
    ) -> Answer:
        """Return Found for the search result in `records` that is this effect, or else CantTell.

        A search for "order:1" may also list "order:10". So a record must contain `effect_id`, or
        the exact `values` that identify the effect in the lookup's URL. Only the single result of a
        search by id is accepted without that.
        """
        asked = {values[name] for name in self._identifying_names}
        for record in records:
            texts = set(_scalars(record))
            if asked <= texts or any(effect_id in text for text in texts):
                return Found(result_of(reply, record))
        if len(records) == 1 and "id" in self._identifying_names:
            return Found(result_of(reply, records[0]))
        return CantTell("no record in its list names this effect. Does it ignore the filter?")


def describe_failure(reply: Response) -> str:
    if reply.status == 200:
        return "its answer was cut off."
    return f"it answered HTTP {reply.status}." if reply.status else f"{reply.error}."


def first_set(body: Any, names: Sequence[str]) -> str | None:
    """Return the first name in `names` whose field in the JSON `body` is truthy, or None."""
    return next(filter(body.get, names), None) if isinstance(body, dict) else None


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _scalars(member)
    else:
        yield str(value)
