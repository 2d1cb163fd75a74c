"""Gives each request the credentials that change with time: an OAuth2 token, or a signature."""

import asyncio
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec
from msgspec.structs import replace

from outbox.common.redaction import Secrets, describe_error
from outbox.common.threads import ThreadPool, is_async
from relay.destinations.http.curl import Client
from relay.destinations.http.headers import NO_EXPECT, checked_lines, headers_of
from relay.destinations.http.oauth2 import NoCredentials, Tokens
from relay.destinations.http.transfer import Response, always
from relay.destinations.support.credentials import secrets_in

_SET_BY_LIBCURL = ("host", "content-length")  # signers repeat these, since they sign them
# A signed timestamp is no secret, and masking an equal number would break the reply's JSON.
_NUMBER = re.compile(r"[\d.]+")


@dataclass(repr=False)
class Request:
    """An HTTP request that is about to be sent, as the user's `auth` function sees it.

    The function returns headers to add, such as a signature, and may add to the query of `url`.
    """

    method: str
    url: str
    headers: dict[str, str]
    body: bytes


class Signer:
    """Signs requests by calling the user's `auth` function, and checks what it changed.

    A function that is not async runs in a thread, since it may block.
    """

    def __init__(self, auth: Callable[[Request], Any], key_header: str, threads: int) -> None:
        self._auth, self._key_header = auth, key_header.lower()
        self._threads = None if is_async(auth) else ThreadPool(threads)

    async def sign(
        self, method: str, url: str, lines: list[bytes], body: bytes
    ) -> tuple[str, list[bytes], list[str]]:
        """Call `auth` on a request. Return the new URL, the header lines and any secrets added.

        The caller masks those secrets in the response. Raises NoCredentials if `auth` fails.
        """
        before = headers_of(lines)
        request = Request(method, url, dict(before), body)
        try:
            returned = await self._call(request)
        except (Exception, SystemExit) as error:
            raise NoCredentials(f"`auth` raised {describe_error(error)}") from None
        try:
            added = _added_headers(request, returned, before)
            signed = checked_lines(before) | checked_lines(added)
            if request.body != body or not _only_extends(request.url, url):
                raise ValueError("It changed the body or the URL. Only add to the URL's query")
            if self._key_header in map(str.lower, added):
                raise ValueError(f"It set {self._key_header}, which carries the key. Leave that")
        except ValueError as error:
            raise NoCredentials(f"`auth` gave no request to send. {error}.") from None
        found = secrets_in({"headers": added, "url": "" if request.url == url else request.url})
        # Text that was in the request before signing, such as the effect's id, is no secret and
        # must stay readable in the reply.
        plain = b" ".join([url.encode(), *lines, body])
        secrets = [s for s in found if s.encode() not in plain and not _NUMBER.fullmatch(s)]
        # Lines such as "Content-Type:" hold no header, but keep libcurl from adding its own.
        removals = [line for line in lines if line.endswith(b": ")]
        return request.url, [*signed.values(), *removals, NO_EXPECT], secrets

    def close(self) -> None:
        if self._threads:
            self._threads.close()

    async def _call(self, request: Request) -> object:
        if self._threads is None:
            return await self._auth(request)
        returned, error = await self._threads.submit(partial(self._auth, request))
        if error is not None:
            raise error
        return await returned if inspect.isawaitable(returned) else returned


class AuthenticatedClient:
    """Wraps a `Client`: adds credentials to each request, and masks them if the reply echoes them.

    If the credentials can't be had, nothing is sent, and the `Response` has `sent` False.
    """

    def __init__(self, client: Client, tokens: Tokens | None, signer: Signer | None) -> None:
        self._client, self._tokens, self._signer = client, tokens, signer

    async def request(
        self,
        url: str,
        headers: list[bytes],
        body: bytes | None = None,
        may_send: Callable[[], bool] = always,
        after_waiting: Callable[[], object] = always,
    ) -> Response:
        reply, has_new_token = await self._request(url, headers, body, may_send, after_waiting)
        if has_new_token and self._client.is_read:  # only the relay repeats a write
            reply, _ = await self._request(url, headers, body, may_send, after_waiting)
        return reply

    async def _request(
        self,
        url: str,
        lines: list[bytes],
        body: bytes | None,
        may_send: Callable[[], bool],
        after_waiting: Callable[[], object],
    ) -> tuple[Response, bool]:
        """Add credentials to one request, and send it.

        Returns (response, retry). `retry` is True if the provider refused the OAuth2 access token,
        and the request is worth repeating with a new token.
        """
        client, tokens, token = self._client, self._tokens, ""
        secrets: list[str] = []
        try:
            async with asyncio.timeout(client.timeout if client.is_read else None):
                if tokens:
                    token = await tokens.get()
                    lines = [*lines, b"Authorization: Bearer " + token.encode()]
                if signer := self._signer:
                    url, lines, secrets = await signer.sign(client.method, url, lines, body or b"")
        except NoCredentials as error:
            return Response(0, b"", False, False, False, str(error), error.retry_after), False
        except TimeoutError:
            return self._too_slow(), False
        except asyncio.CancelledError:  # the relay's timeout, while nothing has been sent
            if client.is_read:
                raise
            return self._too_slow(), False
        after_waiting()
        reply = await client.request(url, lines, body, may_send, after_waiting)
        if tokens is None:
            return _masked(reply, secrets), False
        reply = _masked(reply, {token, *tokens.recent, *secrets})
        return reply, tokens.note_reply(token, reply.status)

    def _too_slow(self) -> Response:
        sources = ["oauth2.token_url"] * bool(self._tokens) + ["`auth`"] * bool(self._signer)
        problem = f"{' or '.join(sources)} gave no credentials within the timeout"
        return Response(0, b"", False, sent=False, error=problem)


def _added_headers(request: Request, returned: object, before: Mapping[str, str]) -> dict[str, str]:
    """Return the headers that the user's `auth` function has added or changed.

    The function may have returned them, or set them on `request`. `before` has the headers that the
    function was given.
    """
    if returned is None or returned is request:
        returned = {}
    if not hasattr(returned, "items"):
        raise ValueError(f"It returned a {type(returned).__name__}. Return a dict of headers")
    unchanged = {(name.lower(), value) for name, value in before.items()}
    return {
        name: value
        for name, value in (*request.headers.items(), *returned.items())
        if (low := str(name).lower()) not in _SET_BY_LIBCURL
        and not (isinstance(value, str) and (low, value) in unchanged)
    }


def _only_extends(signed: object, url: str) -> bool:
    if signed == url:
        return True
    if not (isinstance(signed, str) and signed.isascii() and signed.isprintable()):
        return False
    new, old = urlsplit(signed), urlsplit(url)
    return new[:3] == old[:3] and set(parse_qsl(old.query)) <= set(parse_qsl(new.query))


def _masked(reply: Response, secrets: Iterable[str]) -> Response:
    body = reply.body
    if b"\\u" in body:  # some JSON encoders escape "=" and "+", which would hide a secret from us
        with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
            body = msgspec.json.encode(msgspec.json.decode(body))
    masked = text = body.decode(errors="surrogateescape")
    for secret in sorted(secrets, key=len, reverse=True):
        masked = _mask_of(secret)(masked)
    if masked == text:
        return reply
    return replace(reply, body=masked.encode(errors="surrogateescape"))


@lru_cache(maxsize=256)
def _mask_of(secret: str) -> Callable[[str], str]:
    secrets = Secrets()
    secrets.add(secret)
    return secrets.mask
