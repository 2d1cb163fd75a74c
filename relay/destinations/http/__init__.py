"""type = "http": sends one request per attempt, with the effect's id as the idempotency key."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from msgspec.structs import replace

from outbox.audit.listings import Listing
from outbox.common.threads import is_async
from outbox.model.effects import Answer, Effect
from outbox.model.intents import check_header
from outbox.model.outcomes import GIVEN_BACK
from outbox.model.states import Contract, Ending, Outcome
from outbox.reconciler import Lookup
from relay.destinations.attempts import Attempt, not_sent
from relay.destinations.base import Destination, DestinationSettings
from relay.destinations.batch import Batch
from relay.destinations.http import bodies
from relay.destinations.http.batches import BatchSender
from relay.destinations.http.clients import Clients
from relay.destinations.http.headers import NO_EXPECT, header_line
from relay.destinations.http.judging import Judge
from relay.destinations.http.keys import KeyPlacement
from relay.destinations.http.listing import HttpListingSettings, Pager
from relay.destinations.http.lookup import HttpLookup, HttpLookupSettings
from relay.destinations.http.revisions import RevisionCheck, RevisionSettings
from relay.destinations.http.settings import (
    NO_ROUTE_STATUSES,
    BatchFormat,
    HttpSettings,
    endings_by_status,
    user_function,
)
from relay.destinations.http.tenant_requests import (
    CheckedEndpoint,
    OwnHeaders,
    Route,
    TenantRequests,
    check_settings,
)
from relay.destinations.http.transfer import Response
from relay.destinations.support.endpoints import Endpoint
from relay.destinations.support.templates import Unsendable, UrlTemplate

# 0 is no answer. The rest are what gateways and CDNs say when the server behind them is down.
_DOWN_STATUSES = frozenset({0, 502, 503, 504, *range(520, 531)})
_NO_STATUS = Outcome(
    Ending.UNKNOWN, "Its result has no HTTP status. Set batch_format.status_field, or judge"
)


class HttpDestination(Destination):
    """Sends each effect as an HTTP request, and decides its outcome from the response.

    Presets for known providers subclass this, and override `_body`, `_own_headers`, `_signed_with`
    and `_failure`.
    """

    Settings: ClassVar[type[DestinationSettings]] = HttpSettings
    settings: HttpSettings
    has_spare_calls = True
    listing: Listing | None = None
    reply_headers: ClassVar[tuple[str, ...]] = ()  # the response headers that `_failure` needs

    def __init__(self, settings: HttpSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        if settings.endpoint:
            check_settings(settings)
        elif not settings.url:
            raise ValueError("url is missing. Set it, or set endpoint to give each tenant its own")
        else:
            UrlTemplate(settings.url, "url")  # checked before anything is derived from it
        self._key = KeyPlacement(settings)
        self._endings = endings_by_status(settings)
        self._clients = Clients(settings, folder, self._key.header, self.reply_headers)
        self._tenants, self.has_endpoints = None, bool(settings.endpoint)
        if settings.endpoint:
            self._key.added_to("")  # checks key_param
            self._tenants = TenantRequests(settings, self._route_to, self._lookup_at)
        else:
            self._route = self._new_route(settings.url, self._clients.headers, self._own_headers)
        if (header := settings.generation_header) is not None:
            check_header(header, "")
            if header.lower() == self._key.header.lower():
                raise ValueError(f"generation_header is {header}, which carries the key. Rename it")
        self._judge = None
        if settings.judge:
            judge = user_function(settings.judge, "judge", "def judge(reply)")
            if is_async(judge):
                raise ValueError("judge only reads a reply, so it has nothing to await. Use def")
            self._judge = Judge(judge, settings.method)
        self._revision = settings.revision and self._revision_check(settings.revision)
        if settings.batch:
            self._batches = BatchSender(
                settings, self._route.url, self._key, self._outcome, self._failure
            )
        elif settings.batch_format != BatchFormat():
            raise ValueError("batch_format has no use without batch. Add batch = 100")

        self.health_is_a_guess = not (settings.health_url or settings.endpoint)
        self._health_url = _guessed_health_url(settings.url)
        if settings.health_url:
            url = UrlTemplate(settings.health_url, "health_url")
            if url.names:
                raise ValueError("health_url is about no effect, so it can have no {name}")
            self._health_url = url.format({})
        if settings.lookup:
            self.lookup = self._lookup(settings.lookup)
        if settings.listing:
            self.listing = self._pager(settings.listing).records

    @property
    def target(self) -> str:
        settings, oauth2 = self.settings, self.settings.oauth2
        # Providers remember keys for each account, and the OAuth2 client stands for the account.
        account = f" client={oauth2.client_id}" if oauth2 else ""
        extras = account + (self._revision.target if self._revision else "")
        # Each tenant's URL is compared effect by effect: see `outbox.model.targets`.
        url = "(each tenant's endpoint)" if settings.endpoint else _without_login(settings.url)
        return f"http {settings.method} {url} {self._key.target}{extras}"

    @property
    def terms(self) -> Contract:
        return replace(super().terms, checks_revision=bool(self._revision))

    async def send(self, attempt: Attempt) -> Outcome:
        if self._tenants:
            return await self._tenants.send(attempt, self.targets, self._send_by)
        return await self._send_by(self._route, attempt)

    async def send_batch(self, batch: Batch) -> None:
        if request := self._batches.request(batch):
            url, headers, body = request
            lines = self._header_lines(bodies.JSON, self._route.headers, headers)
            reply = await self._clients.writer.request(
                url, lines, body, batch.may_start, batch.restart_timeout
            )
            self._batches.report(batch, reply)

    async def is_healthy(self) -> bool:
        if self._tenants:  # tenants have no server in common to check
            return True
        url = self._health_url
        if self.health_is_a_guess:
            reply = await self._clients.checker.request(url, [b"Cache-Control: no-cache"])
            return reply.status not in _DOWN_STATUSES
        client, lines = self._clients.reader(url)
        return 200 <= (await client.request(url, lines)).status < 300

    async def close(self) -> None:
        self._clients.close()
        if self._tenants:
            self._tenants.close()

    async def _send_by(self, route: Route, attempt: Attempt) -> Outcome:
        try:
            if self._revision:
                write = partial(self._write_with_revision, attempt)
                return await self._revision.send(
                    attempt.effect, self.revisions, write, self._outcome
                )
            url, lines, body = self._request(route, attempt.effect)
        except Unsendable as error:
            return not_sent(error, Ending.REJECTED)
        return self._outcome(
            await self._clients.writer.request(
                url, lines, body, attempt.may_start, attempt.restart_timeout
            )
        )

    async def _write_with_revision(self, attempt: Attempt, effect: Effect) -> Response:
        """Send `effect`, which now carries the document's revision, and return the response.

        The timeout restarts first, so that the time spent reading the revision does not count.
        """
        restart = attempt.restart_timeout
        restart()
        return await self._clients.writer.request(
            *self._request(self._route, effect), attempt.may_start, restart
        )

    def _new_route(self, url: str, headers: dict[str, bytes], own_headers: OwnHeaders) -> Route:
        template = UrlTemplate(self._key.added_to(url), "url")
        return Route(template, headers, own_headers, self._header_lines(bodies.JSON, headers, {}))

    def _route_to(self, endpoint: CheckedEndpoint) -> Route:
        return self._new_route(endpoint.url, endpoint.lines, self._signed_with(endpoint.secrets))

    def _signed_with(self, secrets: Sequence[str]) -> OwnHeaders:
        """Return a function that makes an effect's own headers, as `_own_headers` does.

        `secrets` are the signing secrets of a tenant's endpoint. A preset that signs its requests
        overrides this, to add a signature made with them. Plain HTTP signs nothing, so it raises
        ValueError if there are any.
        """
        if secrets:
            raise ValueError('It has a secret, which only type = "standard-webhooks" signs with')
        return self._own_headers

    def _request(self, route: Route, effect: Effect) -> tuple[str, list[bytes], bytes]:
        """Return the URL, header lines and body that send an effect. Raises Unsendable."""
        key = self._key
        if key.is_reformatted:
            effect = key.with_formatted_id(effect)
        url = route.url.fill(effect)
        body, content_type = self._body(effect)
        headers = route.own_headers(effect, body)
        usual = content_type is bodies.JSON and not headers
        lines = (
            route.usual_lines if usual else self._header_lines(content_type, route.headers, headers)
        )
        return url, [*lines, key.line % effect.id_text.encode()] if key.header else lines, body

    def _body(self, effect: Effect) -> tuple[bytes, str]:
        """Return the request's body and content type."""
        return bodies.request_body(effect, self.settings.body, self._key.path)

    def _own_headers(self, effect: Effect, body: bytes) -> Mapping[str, str]:
        """Return the headers that are particular to this effect. A preset may add a signature."""
        return effect.headers

    def _header_lines(
        self, content_type: str, shared: dict[str, bytes], of_effect: Mapping[str, str]
    ) -> list[bytes]:
        """Return a request's header lines: the content type, `shared` and `of_effect`, merged.

        `shared` has the headers of the destination or of the tenant's endpoint. `of_effect` has the
        effect's headers, which replace any of the same name. The idempotency key's header is left
        out of the result, so that neither can override the key.
        """
        headers = {"content-type": f"Content-Type: {content_type}".encode()} | shared
        headers |= {name.lower(): header_line(name, value) for name, value in of_effect.items()}
        headers.pop(self._key.header.lower(), None)
        return [*headers.values(), NO_EXPECT]

    def _outcome(self, reply: Response, has_status: bool = True) -> Outcome:
        """Decide an attempt's outcome from its response: by the user's `judge`, or by the status.

        `has_status` is False for an entry in a batch's reply that has no status of its own.
        """
        if not reply.status:
            if reply.sent:
                return Outcome(Ending.UNKNOWN, reply.error)
            if reply.refused:
                return GIVEN_BACK
            return replace(not_sent(reply.error), retry_after=reply.retry_after)
        verdict = self._judge and self._judge.of_write(reply)
        if not (verdict or has_status):
            verdict = _NO_STATUS
        ending = verdict.ending if verdict else self._endings.get(reply.status, Ending.UNKNOWN)
        if ending is Ending.APPLIED:
            if reply.is_whole and not reply.body:
                return _empty_success(reply.status)
            if len(reply.body) > (most := self.settings.max_response_bytes):
                reply = replace(reply, body=reply.body[:most], is_whole=False)
            return Outcome(ending, "", bodies.result_of(reply, bodies.response_body(reply)))
        outcome = self._failure(ending, reply)
        if verdict and verdict.detail:
            wait = verdict.retry_after or outcome.retry_after
            return replace(outcome, detail=f"{verdict.detail} ({outcome.detail})", retry_after=wait)
        return outcome

    def _failure(self, ending: Ending, reply: Response) -> Outcome:
        """Return the outcome for a response that does not count as applied."""
        no_route = reply.status in NO_ROUTE_STATUSES
        detail = bodies.describe_reply(reply)
        return Outcome(ending, detail, retry_after=reply.retry_after, no_route=no_route)

    def _revision_check(self, revision: RevisionSettings) -> RevisionCheck:
        settings = self.settings
        if settings.dedupes_for:
            raise ValueError("revision already makes a resend safe. Leave dedupes_for out")
        if "if-match" in self._clients.headers:
            raise ValueError("headers sets If-Match, although revision is set. Remove the header")
        if revision.write_field is not None and settings.body == "none":
            raise ValueError('revision.write_field needs a body, but body is "none". Leave it out')
        if not revision.url and settings.method == "POST":
            raise ValueError("revision.url is needed with POST. Name the document's URL")
        url = revision.url or settings.url
        return RevisionCheck(
            revision, url, self._clients.reader(url), self._judge, self._key.with_formatted_id
        )

    def _lookup(self, lookup: HttpLookupSettings) -> Lookup:
        if self._tenants:
            self._lookup_at(CheckedEndpoint(Endpoint("https://host/path")))  # checks lookup.url
        ask = self._ask_tenant if self._tenants else self._http_lookup(lookup).ask
        return Lookup(ask, lookup, self.settings.timeout, concurrency=self.settings.concurrency)

    def _http_lookup(self, lookup: HttpLookupSettings) -> HttpLookup:
        trusted = lookup.send_credentials
        reader = self._clients.reader(lookup.url, lookup.headers, send_credentials=trusted)
        return HttpLookup(lookup, *reader, self._key.format, self._judge)

    def _lookup_at(self, endpoint: CheckedEndpoint) -> HttpLookup | None:
        if not (lookup := self.settings.lookup):
            return None
        url = endpoint.lookup_url(lookup.url)
        return self._http_lookup(replace(lookup, url=url, headers=endpoint.headers))

    async def _ask_tenant(self, effects: Sequence[Effect]) -> list[Answer]:
        assert self._tenants
        return [await self._tenants.look_up(effect, self.targets) for effect in effects]

    def _pager(self, listing: HttpListingSettings) -> Pager:
        reader = self._clients.reader(
            listing.url, listing.headers, large=True, send_credentials=listing.send_credentials
        )
        return Pager(listing, *reader, self._judge)


@cache
def _empty_success(status: int) -> Outcome:
    """Return the outcome of a success with this status and no body, the same object each time.

    The relay records effects that share one outcome object together, which is quicker.
    """
    return Outcome(Ending.APPLIED, "", {"status": status, "body": None})


def _without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _guessed_health_url(effect_url: str) -> str:
    """Return the URL for health checks if `health_url` is not set: the root of `effect_url`.

    If effects go to the root itself, a server that ignores the HTTP method could mistake the check
    for an effect. So a made-up path is used then, whose 404 still shows that the server is up. Any
    user name and password in the URL are left out.
    """
    url = urlsplit(_without_login(effect_url))
    path = "/" if url.path.strip("/") else "/onceward-health-check"
    return f"{url.scheme}://{url.netloc}{path}"
