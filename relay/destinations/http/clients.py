"""Builds one destination's HTTP clients, and decides which requests get its credentials."""

from collections.abc import Container, Mapping
from pathlib import Path
from urllib.parse import urlsplit

import pycurl

from relay.destinations.http.auth import AuthenticatedClient, Signer
from relay.destinations.http.curl import Client, Requester
from relay.destinations.http.headers import checked_lines
from relay.destinations.http.oauth2 import Tokens
from relay.destinations.http.public_addresses import AddressGuard
from relay.destinations.http.settings import HttpSettings, connection_options, user_function
from relay.destinations.http.transfer import ALL_HEADERS

_MAX_ANSWER_BYTES = 2**20
_MAX_PARSED_BYTES = 2**23
_MAX_PAGE_BYTES = 2**26
_HEALTH_TIMEOUT = 5.0  # a check that hangs must not delay the next, which may find the provider up


class Clients:
    def __init__(
        self, settings: HttpSettings, folder: Path, key_header: str, reply_headers: Container[str]
    ) -> None:
        """Build the clients for sending, lookups, listings and health checks.

        `reply_headers` has the lower-case names of the response headers to keep after sending an
        effect.
        """
        self._origin, self.headers = urlsplit(settings.url)[:2], checked_lines(settings.headers)
        options, timeout = connection_options(settings, folder), settings.timeout
        guard = _guard(settings)
        self._tokens = self._signer = None
        if settings.oauth2:
            if "authorization" in self.headers:
                raise ValueError("headers sets Authorization, which oauth2 sets too. Keep one")
            self._tokens = Tokens(settings.oauth2, Client("POST", options, timeout, 2**17))
        if settings.auth:
            auth = user_function(settings.auth, "auth", "def sign(request)")
            self._signer = Signer(auth, key_header, settings.concurrency)

        # Sending on a connection that the server has just closed leaves the effect in doubt. So
        # unless a resend is safe, don't reuse a connection that has been idle for over a second.
        fresh = [] if settings.dedupes_for else [(pycurl.MAXAGE_CONN, 1)]
        # If the outcome depends on the reply's body, all of it is read, even if less is stored.
        is_parsed = settings.judge or settings.batch
        most = _MAX_PARSED_BYTES if is_parsed else settings.max_response_bytes
        kept = ALL_HEADERS if settings.judge else reply_headers
        self._writer = Client(settings.method, options + fresh, timeout, most, kept, guard)
        self.writer = self._with_credentials(self._writer)
        self._reader = Client("GET", options, timeout, _MAX_ANSWER_BYTES, ALL_HEADERS, guard)
        self._lister = Client("GET", options, timeout, _MAX_PAGE_BYTES, ALL_HEADERS)
        # A server that wrongly answers HEAD with a body would garble the connection's next answer.
        head = [*options, (pycurl.NOBODY, 1), (pycurl.FORBID_REUSE, 1)]
        self.checker = Client("HEAD", head, min(timeout, _HEALTH_TIMEOUT), 0)

    def reader(
        self,
        url: str,
        own_headers: Mapping[str, str] | None = None,
        *,
        large: bool = False,
        send_credentials: bool = False,
    ) -> tuple[Requester, list[bytes]]:
        """Return a client and the header lines for GET requests to `url`'s host, as for a lookup.

        `own_headers` are added to the lines. The destination's headers, OAuth2 token and signature
        are included only if `url` has the same scheme, host and port as the destination's own URL,
        or if `send_credentials` is set. `large` allows responses as big as a listing's pages.
        """
        client = self._lister if large else self._reader
        is_trusted = send_credentials or urlsplit(url)[:2] == self._origin
        own = checked_lines(own_headers or {})
        headers = (self.headers if is_trusted else {}) | own
        headers.pop("content-type", None)
        # A cached 404 from before the effect landed would cause a duplicate.
        lines = list(({"cache-control": b"Cache-Control: no-cache"} | headers).values())
        signs_in = is_trusted and "authorization" not in own
        return self._with_credentials(client) if signs_in else client, lines

    def close(self) -> None:
        for client in (self._writer, self._reader, self._lister, self.checker):
            client.close()
        for source in (self._tokens, self._signer):
            if source:
                source.close()

    def _with_credentials(self, client: Client) -> Requester:
        if self._tokens or self._signer:
            return AuthenticatedClient(client, self._tokens, self._signer)
        return client


def _guard(settings: HttpSettings) -> AddressGuard | None:
    """Return the `AddressGuard` for a destination with `endpoint`, or None for a fixed `url`.

    Only URLs that customers choose need to be kept from reaching private networks.
    """
    if not settings.endpoint:
        if settings.allow_networks:
            raise ValueError("allow_networks has no use without endpoint. Leave it out")
        return None
    guard = AddressGuard(settings.allow_networks)
    if settings.proxy and not guard.allows_everything:
        raise ValueError(
            "Behind a proxy the relay can't check which address a customer's URL leads to. If the "
            'proxy refuses your own networks, say so with allow_networks = ["0.0.0.0/0", "::/0"]'
        )
    return guard
