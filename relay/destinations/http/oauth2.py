"""Gets and renews an access token by OAuth2's client credentials grant (RFC 6749, section 4.4)."""

import asyncio
import re
from base64 import b64encode
from collections import deque
from math import inf
from typing import Literal
from urllib.parse import quote_plus, urlencode

from msgspec import field

from outbox.common.clock import clock
from outbox.config.parsing import Table
from relay.destinations.http.bodies import FORM, response_body
from relay.destinations.http.curl import Client
from relay.destinations.http.headers import NO_EXPECT, checked_lines
from relay.destinations.http.transfer import Response
from relay.destinations.support.templates import UrlTemplate

_TOKEN = re.compile("[!-~]+")
_PAUSE = 1.0  # after a failed fetch, so that a backlog of effects does not flood the token server
_LONGEST_PAUSE = 300.0


class OAuth2Settings(Table, frozen=True, kw_only=True):
    token_url: str
    client_id: str
    client_secret: str
    client_auth: Literal["basic", "body"] = "basic"
    scope: str | None = None
    params: dict[str, str] = field(default_factory=dict)


class NoCredentials(Exception):
    """A request was not sent, because getting its OAuth2 token or signing it failed."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Tokens:
    """Fetches, caches and renews one destination's OAuth2 access token.

    Requests that need a new token at the same time share one fetch.
    """

    def __init__(self, settings: OAuth2Settings, client: Client) -> None:
        url = UrlTemplate(settings.token_url, "oauth2.token_url")
        if url.names:
            raise ValueError("oauth2.token_url is about no effect, so it can have no {name}")
        if not (settings.client_id and settings.client_secret):
            raise ValueError("oauth2.client_id or client_secret is empty. Set both")
        login = f"{quote_plus(settings.client_id)}:{quote_plus(settings.client_secret)}"
        self._login = b64encode(login.encode()).decode()
        headers = {"Content-Type": FORM, "Accept": "application/json"}
        form = {"grant_type": "client_credentials", **settings.params}
        if settings.scope:
            form["scope"] = settings.scope
        if settings.client_auth == "basic":
            headers["Authorization"] = f"Basic {self._login}"
        else:
            form |= {"client_id": settings.client_id, "client_secret": settings.client_secret}
        self._request = url.format({}), [*checked_lines(headers).values(), NO_EXPECT]
        self._form, self._client = urlencode(form).encode(), client
        self._token = ""
        self._fetched_at = self._renew_at = self._good_until = self._paused_until = -inf
        self._has_worked = False
        self._failure = NoCredentials("")
        self._fetching: asyncio.Task[None] | None = None
        self.recent: deque[str] = deque(maxlen=4)  # the tokens that a reply might still echo

    async def get(self) -> str:
        """Return an access token, fetching one if necessary, or raise NoCredentials.

        A token that will soon expire is still returned, while its successor is fetched.
        """
        now = clock()
        if now >= self._renew_at and now >= self._paused_until and not self._fetching:
            self._fetching = asyncio.create_task(self._fetch())
        if now < self._good_until:
            return self._token
        if self._fetching:
            await asyncio.wait([self._fetching])  # unlike `await`, a timeout leaves it running
        if clock() < self._paused_until or not self._token:
            raise NoCredentials(str(self._failure), self._failure.retry_after)
        return self._token

    def note_reply(self, token: str, status: int) -> bool:
        """Note the HTTP status of a request that used `token`, and forget the token after a 401.

        Return True if the request was refused and is worth repeating with a different token.
        """
        if token == self._token and status:
            if status != 401:
                self._has_worked = True
            # A provider that refuses every token, as for a wrong scope, gets a new one each second.
            elif self._has_worked or clock() > self._fetched_at + _PAUSE:
                self._token, self._renew_at, self._good_until = "", -inf, -inf
        return status == 401 and token != self._token

    def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()
            self._fetching = None
        self._client.close()

    async def _fetch(self) -> None:
        asked_at = clock()
        reply = await self._client.request(*self._request, self._form)
        self._fetching = None
        try:
            token, lifetime = _read_token(reply)
        except ValueError as error:
            reason = f"oauth2.token_url gave no token: {error}".replace(self._login, "***")
            pause = min(reply.retry_after or _PAUSE, _LONGEST_PAUSE)
            self._failure, self._paused_until = NoCredentials(reason, pause), clock() + pause
            return
        self._token, self._fetched_at, self._has_worked = token, clock(), False
        self._renew_at = asked_at + lifetime - min(lifetime / 4, 120.0)
        self._good_until = asked_at + lifetime - min(lifetime / 10, 30.0)
        self.recent.append(token)


def _read_token(reply: Response) -> tuple[str, float]:
    """Return the access token in a token server's reply, and its lifetime in seconds.

    Raises ValueError if there is none. The error never quotes the whole body, which may hold a
    token.
    """
    if not reply.is_whole:
        raise ValueError(reply.error)
    body = response_body(reply)
    fields = body if isinstance(body, dict) else {}
    if reply.status != 200 or fields.get("error"):
        said = [fields.get(name) for name in ("error", "error_description")]
        problem = ", ".join([f"HTTP {reply.status}", *(s for s in said if isinstance(s, str))])
        if reply.status == 429 or reply.status >= 500:
            raise ValueError(problem)
        raise ValueError(f"{problem}. Check the URL, client_id, client_secret and client_auth.")
    token = fields.get("access_token")
    if not isinstance(token, str) or not _TOKEN.fullmatch(token):
        raise ValueError("its answer is not JSON with a printable access_token. Check the URL.")
    try:
        lifetime = float(fields["expires_in"])
    except (KeyError, TypeError, ValueError, OverflowError):
        lifetime = inf  # it is used until the provider answers 401
    return token, lifetime if lifetime > 0 else inf
