"""Reads a provider's paged list for an audit, and detects a list that was cut short."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import parse_qsl, quote, urljoin, urlsplit

from outbox.audit.listings import Listed, PartialListing, UnreadableRecords
from outbox.model.effects import CantTell
from relay.destinations.http.bodies import response_body
from relay.destinations.http.curl import Requester
from relay.destinations.http.judging import Judge
from relay.destinations.http.lookup import (
    ERROR_FIELDS,
    PARTIAL_FIELDS,
    describe_failure,
    first_set,
)
from relay.destinations.http.transfer import Response
from relay.destinations.support.record_fields import RecordFields, RecordReader, value_at
from relay.destinations.support.templates import UrlTemplate

_NEXT_LINK = re.compile(r'<([^<>]*)>[^<]*?;\s*rel="?(?:[^";,]* )?next\b', re.IGNORECASE)
_SENDABLE = re.compile("[!-~]+")
_ENVELOPES = ("meta", "links", "paging", "pagination")
_TOTALS = ("total", "total_count", "totalCount")
_TEMPORARY_STATUSES = (0, 429, 500, 502, 503, 504)
_RETRY_PAUSES = (0.25, 1.0, 2.0)
_LONGEST_PAUSE = 60.0
_SAMPLE = 1000
_SETTINGS_FOR_PAGING = {
    "next": ["next"],
    "cursor": ["next", "param"],
    "link": [],
    "none": [],
    None: [],
}


class HttpListingSettings(RecordFields, frozen=True, kw_only=True):
    url: str
    items: str = ""  # where the list is in an answer, as "a.b"
    paging: Literal["link", "next", "cursor", "after", "page", "offset", "none"] | None = None
    next: str | None = None  # where an answer has the next page's URL or cursor
    param: str | None = None  # the query parameter that selects a page
    headers: dict[str, str] | None = None
    send_credentials: bool = False  # also if `url` is on another host than the destination's


class Pager:
    """Reads a provider's list page by page, in the way that the `listing` settings describe."""

    def __init__(
        self,
        settings: HttpListingSettings,
        client: Requester,
        headers: list[bytes],
        judge: Judge | None = None,
    ) -> None:
        self._settings, self._client, self._headers, self._judge = settings, client, headers, judge
        self._url = UrlTemplate(settings.url, "listing.url")
        if set(self._url.names) - {"since", "since_unix"}:
            raise ValueError("listing.url can have only the placeholders {since} and {since_unix}")
        for name in _SETTINGS_FOR_PAGING.get(settings.paging, ["param"]):
            if not getattr(settings, name):
                raise ValueError(f'listing.paging = "{settings.paging}" needs listing.{name}')
        if settings.paging == "page" and not self._page_param_in(settings.url).isdecimal():
            raise ValueError(
                f"listing.url does not say which page is the first. Add {settings.param}=1, or =0"
            )

    async def records(self, since: datetime | None) -> AsyncIterator[Listed]:
        reader, waiting = None, list[tuple[str, dict[str, Any]]]()
        partial, number = None, 0
        try:
            async for page in self.pages(since):
                number += 1
                waiting += [(f"page {number}, item {n}", item) for n, item in enumerate(page, 1)]
                if reader or len(waiting) >= _SAMPLE:
                    reader = reader or self._reader(waiting)
                    yield _read(reader, waiting)
                    waiting.clear()
        except PartialListing as problem:
            partial = problem
        if waiting:
            reader = self._reader(waiting)
            yield _read(reader, waiting)
        if partial:
            raise partial
        if reader:
            reader.check_identifying_field()

    async def pages(self, since: datetime | None) -> AsyncIterator[list[dict[str, Any]]]:
        """Yield the items of each page, for records from the time `since` on.

        Raises PartialListing if the last page was not reached, or may not have been.
        """
        start = (since or datetime.fromtimestamp(0, UTC)).astimezone(UTC)
        times = {"since": f"{start:%Y-%m-%dT%H:%M:%SZ}", "since_unix": f"{start.timestamp():.0f}"}
        url = self._url.format(times)
        visited, previous, count = set[int](), None, 0
        while True:
            visited.add(hash(url))
            reply = await self._get(url, len(visited))
            body = response_body(reply)
            items = self._items(body, len(visited))
            if items and items == previous:
                raise PartialListing(f"page {len(visited)} repeats the one before. Check `param`.")
            yield items
            previous, count = items, count + len(items)
            next_url = self._next_page_url(url, reply, body, items)
            if next_url is None:
                self._check_end(body, count, only_page=len(visited) == 1)
                return
            if hash(next_url) in visited:
                raise PartialListing(f"page {len(visited)} leads back to an earlier one.")
            if urlsplit(next_url)[:2] != urlsplit(url)[:2] or not _SENDABLE.fullmatch(next_url):
                raise PartialListing(
                    f"page {len(visited)} leads to another host, which must not get the "
                    "credentials, or to no valid URL."
                )
            url = next_url

    def _reader(self, sample: list[tuple[str, dict[str, Any]]]) -> RecordReader:
        return RecordReader(self._settings, [item for _, item in sample])

    async def _get(self, url: str, number: int) -> Response:
        for pause in (*_RETRY_PAUSES, None):
            reply = await self._client.request(url, self._headers)
            if reply.status == 200 and reply.is_whole:
                if isinstance(verdict := self._judge and self._judge.of_read(reply), CantTell):
                    raise PartialListing(f"asked for page {number}, {verdict.reason}")
                return reply
            wait = pause and max(pause, reply.retry_after or 0.0)
            if not wait or wait > _LONGEST_PAUSE or reply.status not in _TEMPORARY_STATUSES:
                break
            await asyncio.sleep(wait)
        raise PartialListing(f"asked for page {number}, {describe_failure(reply)}")

    def _items(self, body: Any, number: int) -> list[dict[str, Any]]:
        if field := first_set(body, ERROR_FIELDS):
            raise PartialListing(f"page {number} has {field!r} set.")
        path = self._settings.items
        items = value_at(body, path) if path else body
        if not isinstance(items, list):
            raise PartialListing(f"page {number} has no list at {path!r}. Check `items`.")
        return [item if isinstance(item, dict) else {"value": item} for item in items]

    def _next_page_url(
        self, url: str, reply: Response, body: Any, items: list[dict[str, Any]]
    ) -> str | None:
        """Return the URL of the next page, or None if this page is the last."""
        settings = self._settings
        match settings.paging:
            case "link" | None:
                link = _NEXT_LINK.search(reply.headers.get("link", ""))
                return _joined(url, link[1]) if link else None
            case "next" | "cursor":
                if not (value := value_at(body, settings.next or "")):
                    return None
                is_url = settings.paging == "next"
                return _joined(url, str(value)) if is_url else self._with_page_param(url, value)
            case "none":
                return None
        if not items or value_at(body, "has_more") is False:
            return None
        if settings.paging == "after":
            field = settings.ref_field or "id"
            if (last := value_at(items[-1], field)) is None:
                raise UnreadableRecords(f"The records have no {field!r} to page by. Set ref_field.")
            return self._with_page_param(url, last)
        step = 1 if settings.paging == "page" else len(items)
        return self._with_page_param(url, int(self._page_param_in(url) or 0) + step)

    def _check_end(self, body: Any, count: int, only_page: bool) -> None:
        """Raise PartialListing if what seems to be the last page shows any sign of more pages.

        That happens when the `paging` setting does not match the provider. `body` is that page's
        JSON, `count` is the number of records on all pages, and `only_page` is True if no page came
        before.
        """
        settings = self._settings
        counted = settings.paging in ("after", "page", "offset")  # these end with an empty page
        for envelope in (body, *(value_at(body, name) for name in _ENVELOPES)):
            if not counted and (field := first_set(envelope, PARTIAL_FIELDS)):
                raise PartialListing(f"its last page has {field!r} set. Check `paging`.")
            total = value_at(envelope, first_set(envelope, _TOTALS) or "")
            if isinstance(total, int) and total > count:
                raise PartialListing(f"it gave {count:,} of {total:,} records. Check `paging`.")
        if only_page and count and settings.paging is None:
            reason = "it has no `paging` setting, and the provider may cut its answer short."
            raise PartialListing(reason, vouchable=True)
        says_so = value_at(body, "has_more") is False
        if (
            only_page
            and count
            and settings.next
            and not says_so
            and not _has_field(body, settings.next)
        ):
            reason = f"its only page has no field {settings.next!r}, which may be misspelt."
            raise PartialListing(reason, vouchable=True)

    def _page_param_in(self, url: str) -> str:
        return dict(parse_qsl(urlsplit(url).query)).get(self._settings.param or "", "")

    def _with_page_param(self, url: str, value: object) -> str:
        parts, param = urlsplit(url), self._settings.param or ""
        pairs = filter(None, parts.query.split("&"))
        kept = [pair for pair in pairs if param not in dict(parse_qsl(pair, True))]
        query = "&".join([*kept, f"{quote(param)}={quote(str(value), '')}"])
        return parts._replace(query=query).geturl()


def _joined(url: str, link: str) -> str:
    try:
        return urljoin(url, link)
    except ValueError:
        raise PartialListing("a page leads to no valid URL. Check `paging`.") from None


def _read(reader: RecordReader, items: list[tuple[str, dict[str, Any]]]) -> Listed:
    return [record for location, item in items if (record := reader.read(item, location))]


def _has_field(body: Any, path: str) -> bool:
    parent, _, name = path.rpartition(".")
    holder = value_at(body, parent) if parent else body
    return isinstance(holder, Mapping) and name in holder
