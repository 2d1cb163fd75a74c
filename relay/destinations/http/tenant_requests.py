"""Sends and looks up effects at each tenant's own URL, for a destination that has `endpoint`."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from msgspec.structs import replace

from outbox.common.redaction import Secrets
from outbox.errors import DatabaseUnavailable
from outbox.model.effects import ABSENT, Answer, CantTell, Effect, Found
from outbox.model.states import Ending, Outcome
from outbox.model.targets import MISMATCHES, NOT_RESENT, TargetMatch, Targets
from relay.destinations.attempts import Attempt, not_sent
from relay.destinations.http.headers import checked_lines
from relay.destinations.http.lookup import HttpLookup
from relay.destinations.http.settings import HttpSettings, user_function
from relay.destinations.masking import masked_result
from relay.destinations.support.credentials import secrets_in
from relay.destinations.support.endpoints import Endpoint, EndpointCache
from relay.destinations.support.templates import UrlTemplate

# Returns the headers that go with one effect and its request's body, such as a signature.
OwnHeaders: TypeAlias = Callable[[Effect, bytes], Mapping[str, str]]

_LATER = Outcome(Ending.GIVEN_BACK, retry_after=0.5, sent=False)
_NO_TENANT = "the effect has no tenant, which `endpoint` needs. Enqueue it with tenant="
_LONGEST_URL = 4096  # hiding a longer one's many parts could keep the event loop busy
_HOST = re.compile(r"[a-z0-9_.:-]+")
_URL_CHARACTERS = "%/:?[]@!$&'()*+,;="
_IN_FUNCTION = "Leave it out, and return each tenant's own in Endpoint(url, headers)"
_NOT_WITH_ENDPOINT = {
    "url": "Keep one",
    "headers": f"Every customer would receive them. {_IN_FUNCTION}",
    "oauth2": f"Every customer would receive your token. {_IN_FUNCTION}",
    "auth": f"Every customer would receive its credentials. {_IN_FUNCTION}",
    "batch": "A request goes to one tenant, and a batch would mix them. Leave it out",
    "revision": "Revision-checked writes need a fixed url. Leave it out",
    "listing": "No one listing has every tenant's records. Leave it out",
    "health_url": "No one URL shows whether every tenant is up. Leave it out",
}


def check_settings(settings: HttpSettings) -> None:
    """Raise ValueError for the settings that can't be combined with `endpoint`."""
    for name, why in _NOT_WITH_ENDPOINT.items():
        if getattr(settings, name):
            raise ValueError(f"{name} can't be set with endpoint. {why}")
    if not (lookup := settings.lookup):
        return
    if not lookup.url.startswith(("/", "{endpoint}/", "{endpoint}?")):
        raise ValueError(
            "With endpoint, a lookup asks the tenant. Write lookup.url as a path on the tenant's "
            'host, "/events/{id}", or after its URL, "{endpoint}/{id}"'
        )
    if lookup.headers:
        why = _NOT_WITH_ENDPOINT["headers"]
        raise ValueError(f"lookup.headers can't be set with endpoint. {why}")
    if lookup.settle is not None and not lookup.trust_absent:
        raise ValueError(
            "A lookup that works at one tenant proves nothing about another, whose 404 would cause "
            "a resend. Leave lookup.settle out, or vouch for every tenant with trust_absent = true"
        )


@dataclass(repr=False)
class Route:
    """The URL and headers with which effects are sent: one tenant's, or the destination's own."""

    url: UrlTemplate
    headers: dict[str, bytes]  # lines, by the header's lower-case name
    own_headers: OwnHeaders
    usual_lines: list[bytes]  # all the lines of a JSON request whose effect adds no header


class CheckedEndpoint:
    """A tenant's `Endpoint` whose URL, headers and secrets have been validated.

    Its `hide_` methods mask those values in errors and results before they are stored.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        """Raise ValueError if the endpoint is malformed. The message quotes no URL or secret."""
        self._given, self._parts = endpoint.url, _url_parts(endpoint.url)
        self.url = self._parts.geturl()
        # The target leaves out any login in the URL, so that rotating a password is no change of
        # URL.
        self.target = self._parts._replace(netloc=self._parts.netloc.rpartition("@")[2]).geturl()
        try:
            self.headers = dict(endpoint.headers or {})
            self.lines = checked_lines(self.headers)
        except (ValueError, TypeError):
            raise ValueError(
                "Its headers are not a dict of names and text, or hold a control character, or "
                "one that the relay sets, such as Host"
            ) from None
        secret = endpoint.secret
        listed = secret if isinstance(secret, list | tuple) else [secret] * (secret is not None)
        self.secrets = [each for each in listed if isinstance(each, str)]
        if len(self.secrets) < len(listed):
            raise ValueError("Its secret is neither text nor a list of texts")

    def lookup_url(self, template: str) -> str:
        """Turn `template`, the setting `lookup.url`, into a URL template for this tenant.

        A template that starts with "/" is a path on the endpoint's host. In one that starts with
        "{endpoint}", that placeholder becomes the endpoint's URL without its query.
        """
        path = "" if template.startswith("/") else self._parts.path.rstrip("/")
        base = self._parts._replace(path=path, query="").geturl()
        return base + template.removeprefix("{endpoint}")

    def hide_in_text(self, text: str) -> str:
        host = re.escape(self._parts.hostname or "")  # it may be too short for `Secrets`
        return re.sub(rf"(?i)(?<![\w.-]){host}(?![\w-])", "***", self._hidden.mask(text))

    def hide_in_result(self, result: object) -> object:
        """Return an attempt's result with the endpoint's URL and secrets masked in the body."""
        if not isinstance(result, dict) or result["body"] is None:
            return result
        return result | {"body": masked_result(result["body"], self._hidden)}

    @cached_property
    def _hidden(self) -> Secrets:
        parts, hidden = self._parts, Secrets()
        for text in {
            *(self._given, self.url, parts.hostname or "", parts.path, unquote(parts.path)),
            *(parts.query, *(value for _, value in parse_qsl(parts.query))),
            *self.headers.values(),
            *(form for secret in self.secrets for form in (secret, secret.removeprefix("whsec_"))),
            *secrets_in({"url": self.url, "headers": self.headers}),
        }:
            hidden.add(text)
        return hidden


@dataclass(repr=False)
class _Tenant:
    endpoint: CheckedEndpoint
    route: Route
    lookup: HttpLookup | None


class TenantRequests:
    """Sends and looks up each effect at its tenant's endpoint.

    An effect in doubt is resent or looked up only at the URL that it was first sent to, since
    another server knows nothing of it. Given an endpoint, `route_to` returns the URL and headers
    for sending there, and `lookup_at` returns the lookup that asks there, if any.
    """

    def __init__(
        self,
        settings: HttpSettings,
        route_to: Callable[[CheckedEndpoint], Route],
        lookup_at: Callable[[CheckedEndpoint], HttpLookup | None],
    ) -> None:
        assert settings.endpoint
        function = user_function(settings.endpoint, "endpoint", "def endpoint(tenant)")
        self._route_to, self._lookup_at = route_to, lookup_at
        self._cache = EndpointCache(function, self._prepare, settings.timeout)
        # The URL is recorded only where it could allow a resend or a lookup. Otherwise an effect in
        # doubt waits for an operator, wherever it was sent.
        self._needs_targets = bool(settings.dedupes_for or settings.lookup)

    async def send(
        self,
        attempt: Attempt,
        targets: Targets,
        send_by: Callable[[Route, Attempt], Awaitable[Outcome]],
    ) -> Outcome:
        try:
            tenant = await self._ready_to_send(attempt, targets)
        except (DatabaseUnavailable, asyncio.CancelledError):  # the latter is the relay's timeout
            return _LATER
        if isinstance(tenant, Outcome):
            return tenant
        attempt.restart_timeout()
        outcome, endpoint = await send_by(tenant.route, attempt), tenant.endpoint
        if outcome.detail:
            return replace(outcome, detail=endpoint.hide_in_text(outcome.detail))
        result = endpoint.hide_in_result(outcome.result)
        return outcome if result is outcome.result else replace(outcome, result=result)

    async def look_up(self, effect: Effect, targets: Targets) -> Answer:
        if effect.tenant is None:
            return CantTell(f"{_NO_TENANT}.")
        tenant = await self._cache.get(effect.tenant, in_a_hurry=False)
        if isinstance(tenant, Outcome):
            return CantTell(f"{tenant.detail}.")
        assert tenant and tenant.lookup
        endpoint = tenant.endpoint
        if (match := await targets.compare(effect, endpoint.target)) is TargetMatch.CHANGED:
            return CantTell(f"{MISMATCHES[match]}.")
        [answer] = await tenant.lookup.ask([effect])
        if isinstance(answer, Found):
            return Found(endpoint.hide_in_result(answer.result))
        if answer is ABSENT:
            return answer if match is TargetMatch.SAME else CantTell(f"{MISMATCHES[match]}.")
        return CantTell(endpoint.hide_in_text(answer.reason))

    def close(self) -> None:
        self._cache.close()

    async def _ready_to_send(self, attempt: Attempt, targets: Targets) -> _Tenant | Outcome:
        """Return the effect's tenant and endpoint, or an outcome if nothing can be sent now.

        If the destination has `dedupes_for` or a lookup, this first commits a digest of the
        endpoint's URL to `targets`, so that a later resend or lookup can check that the URL is the
        same.
        """
        effect = attempt.effect
        if effect.tenant is None:
            return not_sent(_NO_TENANT, Ending.REJECTED)
        tenant = await self._cache.get(effect.tenant, in_a_hurry=True)
        if not (isinstance(tenant, _Tenant) and self._needs_targets):
            return tenant or _LATER
        attempt.restart_timeout()
        target = tenant.endpoint.target
        if (match := await targets.compare(effect, target)) is not TargetMatch.SAME:
            # An effect in doubt that is rejected becomes unknown, and is not sent again.
            return Outcome(Ending.REJECTED, NOT_RESENT + MISMATCHES[match], sent=False)
        if not await targets.commit(effect, target):
            return not_sent("another attempt has recorded another URL")
        return tenant

    def _prepare(self, given: Endpoint) -> _Tenant:
        endpoint = CheckedEndpoint(given)
        return _Tenant(endpoint, self._route_to(endpoint), self._lookup_at(endpoint))


def _url_parts(url: object) -> SplitResult:
    """Validate and split a customer's URL, dropping any fragment. Raises ValueError.

    Braces are escaped, so that nothing in the URL can be taken for a placeholder.
    """
    try:
        if not isinstance(url, str) or len(url) > _LONGEST_URL or not url.strip().isprintable():
            raise ValueError
        parts = urlsplit(quote(url.strip().partition("#")[0], _URL_CHARACTERS))
        is_http = parts.scheme in ("http", "https") and parts.port != 0
        if is_http and _HOST.fullmatch(parts.hostname or ""):
            return parts
    except ValueError:  # urlsplit's messages quote the URL
        pass
    raise ValueError(
        "Its URL must start with https:// or http://, and have an ASCII host name (the xn-- form), "
        f"a valid port, no control character and at most {_LONGEST_URL:,} characters"
    )
