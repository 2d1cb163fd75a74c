"""type = "http": sends one request per attempt, with the effect's id as the idempotency key."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

import pycurl

from outbox.audit.listings import Listing
from outbox.model.effects import Effect
from outbox.model.intents import check_header
from outbox.model.outcomes import GIVEN_BACK
from outbox.model.states import Ending, Outcome
from outbox.reconciler import Lookup
from relay.destinations.attempts import Attempt, not_sent
from relay.destinations.base import Destination, DestinationSettings
from relay.destinations.http import bodies
from relay.destinations.http.curl import Client
from relay.destinations.http.listing import HttpListingSettings, Pager
from relay.destinations.http.lookup import HttpLookup
from relay.destinations.http.settings import (
    NO_ROUTE_STATUSES,
    HttpSettings,
    connection_options,
    endings_by_status,
)
from relay.destinations.http.transfer import Response
from relay.destinations.support.templates import Unsendable, UrlTemplate

_MAX_LOOKUP_BYTES = 2**20
_MAX_PAGE_BYTES = 2**26
_HEALTH_TIMEOUT = 5.0  # a check that hangs must not delay the next, which may find the provider up
# 0 is no answer. The rest are what gateways and CDNs say when the server behind them is down.
_DOWN_STATUSES = frozenset({0, 502, 503, 504, *range(520, 531)})


class HttpDestination(Destination):
    Settings: ClassVar[type[DestinationSettings]] = HttpSettings
    settings: HttpSettings
    listing: Listing | None = None
    reply_headers: ClassVar[tuple[str, ...]] = ()  # the response headers that `_failure` needs

    def __init__(self, settings: HttpSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._url = UrlTemplate(settings.url, "url")
        if settings.body == "none" and settings.key_field is not None:
            raise ValueError('key_field needs a body, but body is "none". Use key_header')
        self._endings = endings_by_status(settings)
        self._key_header = settings.key_header
        if self._key_header is None and settings.key_field is None:
            self._key_header = "Idempotency-Key"
        if self._key_header:
            check_header(self._key_header, "")
        self._headers = _checked(settings.headers)
        if (self._key_header or "").lower() in self._headers:
            raise ValueError(f"headers sets {self._key_header}, which carries the key. Remove it")
        self._usual_lines = self._lines(bodies.JSON, {})
        self._key_line = f"{self._key_header}: ".encode()

        options = connection_options(settings, folder)
        # A connection that the server has closed meanwhile looks like a crash after applying.
        fresh = [] if settings.dedupes_for else [(pycurl.MAXAGE_CONN, 1)]
        method, timeout, most = settings.method, settings.timeout, settings.max_response_bytes
        self._writer = Client(method, options + fresh, timeout, most, self.reply_headers)
        self._reader = Client("GET", options, timeout, _MAX_LOOKUP_BYTES)
        self._lister = Client("GET", options, timeout, _MAX_PAGE_BYTES, ["link"])
        # A server that wrongly answers HEAD with a body would garble the connection's next answer.
        head = [*options, (pycurl.NOBODY, 1), (pycurl.FORBID_REUSE, 1)]
        self._checker = Client("HEAD", head, min(timeout, _HEALTH_TIMEOUT), 0)
        self.health_is_a_guess = not settings.health_url
        self._health_url = _guessed_health_url(settings.url)
        if settings.health_url:
            url = UrlTemplate(settings.health_url, "health_url")
            if url.names:
                raise ValueError("health_url is about no effect, so it can have no {name}")
            self._health_url = url.format({})
        if lookup := settings.lookup:
            ask = HttpLookup(lookup, self._reader, self._read_lines(lookup.url, lookup.headers)).ask
            self.lookup = Lookup(ask, lookup, timeout, concurrency=settings.concurrency)
        if listing := settings.listing:
            self.listing = self._pager(listing).records

    @property
    def target(self) -> str:
        settings, url = self.settings, urlsplit(self.settings.url)
        address = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
        return f"http {settings.method} {address} {self._key_header} {settings.key_field}"

    async def send(self, attempt: Attempt) -> Outcome:
        effect = attempt.effect
        try:
            url = self._url.fill(effect)
            body, content_type = self._body(effect)
        except Unsendable as error:
            return not_sent(error, Ending.REJECTED)
        headers = self._own_headers(effect, body)
        usual = content_type is bodies.JSON and not headers
        lines = self._usual_lines if usual else self._lines(content_type, headers)
        if self._key_header:
            lines = [*lines, self._key_line + effect.id_text.encode()]

        reply = await self._writer.request(
            url, lines, body, attempt.may_start, attempt.restart_timeout
        )
        if reply.refused:
            return GIVEN_BACK
        if not reply.sent:
            return not_sent(reply.error)
        if not reply.status:
            return Outcome(Ending.UNKNOWN, reply.error)
        ending = self._endings.get(reply.status, Ending.UNKNOWN)
        if ending is Ending.APPLIED:
            return Outcome(ending, result=bodies.result_of(reply, bodies.response_body(reply)))
        return self._failure(ending, reply)

    async def is_healthy(self) -> bool:
        url = self._health_url
        if self.health_is_a_guess:
            reply = await self._checker.request(url, [b"Cache-Control: no-cache"])
            return reply.status not in _DOWN_STATUSES
        reply = await self._reader.request(url, self._read_lines(url, None))
        return 200 <= reply.status < 300

    async def close(self) -> None:
        for client in (self._writer, self._reader, self._lister, self._checker):
            client.close()

    def _body(self, effect: Effect) -> tuple[bytes, str]:
        """Return the request's body and content type.

        Presets customize a destination by overriding this method, `_own_headers` and `_failure`.
        """
        return bodies.request_body(effect, self.settings.body, self.settings.key_field)

    def _own_headers(self, effect: Effect, body: bytes) -> Mapping[str, str]:
        return effect.headers

    def _failure(self, ending: Ending, reply: Response) -> Outcome:
        """Return the outcome for a response whose status is not a success."""
        no_route = reply.status in NO_ROUTE_STATUSES
        detail = bodies.describe_reply(reply)
        return Outcome(ending, detail, retry_after=reply.retry_after, no_route=no_route)

    def _pager(self, listing: HttpListingSettings) -> Pager:
        return Pager(listing, self._lister, self._read_lines(listing.url, listing.headers))

    def _lines(self, content_type: str, of_effect: Mapping[str, str]) -> list[bytes]:
        """Return a request's header lines. An effect's headers win, but can't replace the key."""
        headers = {"content-type": f"Content-Type: {content_type}".encode(), **self._headers}
        headers |= {name.lower(): _line(name, value) for name, value in of_effect.items()}
        headers.pop((self._key_header or "").lower(), None)
        return [*headers.values(), b"Expect:"]

    def _read_lines(self, url: str, own: Mapping[str, str] | None) -> list[bytes]:
        """Return the header lines for a GET of `url`, including the extra headers in `own`.

        The destination's configured headers may hold credentials, so they are included only if
        `url` has the same scheme, host and port as the destination's URL.
        """
        same_origin = urlsplit(url)[:2] == urlsplit(self.settings.url)[:2]
        headers = (self._headers if same_origin else {}) | _checked(own or {})
        headers.pop("content-type", None)
        # A cached 404 from before the effect landed would cause a duplicate.
        return list(({"cache-control": b"Cache-Control: no-cache"} | headers).values())


def _guessed_health_url(effect_url: str) -> str:
    """Return the URL to check when `health_url` is not set: the root, without credentials.

    If effects go to the root itself, a handler that ignores the method could act on the check. A
    made-up path is used then: a gateway passes it on to the same server, which answers 404.
    """
    url = urlsplit(effect_url)
    path = "/" if url.path.strip("/") else "/onceward-health-check"
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{path}"


def _line(name: str, value: str) -> bytes:
    # To libcurl, "Name:" removes a header and "Name;" sends an empty one.
    return (f"{name}: {value}" if value.strip() else f"{name};").encode()


def _checked(headers: Mapping[str, str]) -> dict[str, bytes]:
    for name, value in headers.items():
        check_header(name, value)
    return {name.lower(): _line(name, value) for name, value in headers.items()}
