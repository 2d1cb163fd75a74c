"""Controls who may use the dashboard: host names, signing in, and defence against CSRF."""

import hmac
import inspect
import re
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from secrets import token_hex
from typing import NamedTuple, TypeAlias
from urllib.parse import quote, unquote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from outbox.errors import SettingsError
from outbox.ledger import Ledger
from outbox.store.admin import sign_outs

Authenticate: TypeAlias = Callable[[Request], Awaitable[str | None] | str | None]

MIN_TOKEN_CHARS = 16
SESSION_SECONDS = 12 * 3600
_LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})
_CSRF_COOKIE = "outbox_csrf"
_CSRF_VALUE = re.compile("[0-9a-f]{32}")
_SESSION = re.compile(r"([0-9]{1,12})\.([0-9a-f]{32})\.([0-9a-f]{64})")
_NAME_COOKIE = "outbox_name"
_NAME_SECONDS = 365 * 86400


class Session(NamedTuple):
    id: str
    ends: int


class Access:
    """Decides whether a request's host name is allowed, and who is signed in.

    Either the application's `authenticate` function names the user, or users sign in with `token`,
    the dashboard's shared password. Such a sign-in is kept in a signed cookie, so that every web
    worker can check it.
    """

    def __init__(
        self, token: str | None, authenticate: Authenticate | None, hosts: Collection[str]
    ) -> None:
        if (token is None) == (authenticate is None):
            raise SettingsError(
                "The dashboard can resend and cancel effects, so it needs either a `token`, or an "
                "`authenticate` function that names the signed-in user. Pass one of the two."
            )
        if token is not None and len(token.strip()) < MIN_TOKEN_CHARS:
            raise SettingsError(
                f"The dashboard's token is under {MIN_TOKEN_CHARS} characters, so it could be "
                "guessed. Make one with `openssl rand -hex 16`."
            )
        self._signed_out: set[str] = set()  # ids of sessions, in case the database is read-only
        self._token, self._authenticate = _bytes(token or ""), authenticate
        self._hosts = set(_LOOPBACK)
        for host in [hosts] if isinstance(hosts, str) else hosts:
            if "/" in host or "*" in host or not (name := _host_name(host)):
                raise SettingsError(f'{host!r} is no host name. Write one as "ops.example.com".')
            self._hosts.add(name)
        # Browsers share cookies between ports, and two dashboards must not sign each other out.
        self._cookie = f"outbox_session_{self._sign('cookie name')[:8]}"

    @property
    def uses_token(self) -> bool:
        return self._authenticate is None

    def knows_host(self, request: Request) -> bool:
        """Return whether the Host header is allowed. This check stops DNS rebinding attacks."""
        return _host_name(request.headers.get("host", "")) in self._hosts

    def is_token(self, given: str) -> bool:
        return self.uses_token and hmac.compare_digest(_bytes(given), self._token)

    async def user(self, request: Request, ledger: Ledger) -> str | None:
        """Return the signed-in user's name, or None if the request is not signed in.

        The name is "" for a user who gave the dashboard's shared token, which names nobody.
        """
        if self._authenticate:
            name = await run_in_threadpool(self._authenticate, request)
            name = await name if inspect.isawaitable(name) else name
            if name and not isinstance(name, str):
                raise SettingsError("`authenticate` must return the user's name, or None.")
            return name or None
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self.is_token(bearer):
            return ""
        session = self._session(request)
        if session and not await run_in_threadpool(ledger.run, sign_outs.has(session.id)):
            return ""
        return None

    def sign_in(self, request: Request, response: Response) -> None:
        text = f"{int(time.time()) + SESSION_SECONDS}.{token_hex(16)}"
        _set_cookie(request, response, self._cookie, f"{text}.{self._sign(text)}", SESSION_SECONDS)

    async def revoke(self, request: Request, ledger: Ledger) -> None:
        """Record that the request's session has ended, so that a copy of its cookie is refused."""
        if session := self._session(request):
            self._signed_out.add(session.id)
            await run_in_threadpool(ledger.run, sign_outs.add(*session, time.time()))

    def delete_cookies(self, request: Request, response: Response) -> None:
        for name in (self._cookie, _NAME_COOKIE):
            _set_cookie(request, response, name, "", 0)

    def _session(self, request: Request) -> Session | None:
        if cookie := _SESSION.fullmatch(request.cookies.get(self._cookie, "")):
            ends, id, signature = cookie.groups()
            if (
                hmac.compare_digest(signature, self._sign(f"{ends}.{id}"))
                and int(ends) > time.time()
                and id not in self._signed_out
            ):
                return Session(id, int(ends))
        return None

    def _sign(self, text: str) -> str:
        return hmac.new(self._token, text.encode(), "sha256").hexdigest()


def csrf_value(request: Request) -> str:
    """Return the CSRF token from the request's cookie, or a new one if it has none."""
    known = request.cookies.get(_CSRF_COOKIE, "")
    return known if _CSRF_VALUE.fullmatch(known) else token_hex(16)


def remember_csrf(request: Request, response: Response, value: str) -> None:
    if request.cookies.get(_CSRF_COOKIE) != value:
        _set_cookie(request, response, _CSRF_COOKIE, value, None)


def remembered_name(request: Request) -> str:
    return unquote(request.cookies.get(_NAME_COOKIE, "")).strip()


def remember_name(request: Request, response: Response, name: str) -> None:
    if name != remembered_name(request):
        _set_cookie(request, response, _NAME_COOKIE, quote(name, safe=""), _NAME_SECONDS)


def is_from_our_page(request: Request, csrf_field: str) -> bool:
    """Return whether a form came from a page of this dashboard.

    The CSRF cookie alone is not enough, because a page on another port of this host can set
    cookies. So the headers that name the origin are checked too.
    """
    headers = request.headers
    if "sec-fetch-site" in headers:
        is_ours = headers["sec-fetch-site"] == "same-origin"
    else:
        is_ours = (
            "origin" not in headers or headers["origin"].partition("://")[2] == headers["host"]
        )
    return is_ours and hmac.compare_digest(_bytes(csrf_field), csrf_value(request).encode())


def _set_cookie(
    request: Request, response: Response, name: str, value: str, seconds: int | None
) -> None:
    path, secure = root_of(request) or "/", request.scope["scheme"] == "https"
    response.set_cookie(name, value, seconds, path=path, secure=secure, httponly=True)


def root_of(request: Request) -> str:
    """Return the path prefix that the dashboard is mounted under."""
    return quote(request.scope.get("root_path", "").rstrip("/"))


def _host_name(host: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname
    return None


def _bytes(text: str) -> bytes:
    return text.strip().encode(errors="replace")
