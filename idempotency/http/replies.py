"""HTTP replies as the middleware records, stores and sends them."""

import base64
import re
from collections.abc import Iterable
from http import HTTPStatus
from typing import Annotated, NamedTuple
from urllib.parse import unquote

import msgspec
from msgspec import Meta, Struct

Headers = list[tuple[str, str]]

# Headers that hold credentials, or that describe one connection or moment and not the reply.
_NEVER_STORED = re.compile(
    "^(?!access-control-).*"  # CORS headers are kept, or a browser would hide the replay
    "(cookie|auth|token|secret|session|csrf|xsrf|jwt|credential|password|(api|access)-?key)"
    "|^(connection|keep-alive|transfer-encoding|trailer|upgrade|content-length|date|server)$"
)
_NO_BODY = (204, 304)
_PATH_OF_URL = re.compile(r"(?:(?:https?:)?//[^/?#]*)?([^?#]*)")


class Reply(NamedTuple):
    status: int
    headers: Headers
    body: bytes


class StoredReply(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """An HTTP reply in the form that is saved as an effect's result.

    Operators can write one as JSON for `outbox resolve --result`.
    """

    status: Annotated[int, Meta(ge=200, le=599)]
    headers: Headers = []
    body: str = ""
    base64: bool = False
    too_large: bool = False

    def replay(self) -> Reply:
        body = base64.b64decode(self.body) if self.base64 else self.body.encode()
        return _reply(self.status, [*self.headers, ("idempotent-replayed", "true")], body)


class Recording:
    """Collects the application's reply while it is sent, up to `limit` bytes of body."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._chunks: list[bytes] = []
        self.headers: Headers = []
        self._size = 0
        self.length: int | None = None  # as the headers declare it
        self.status = 0

    def start(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        """Record a reply's status and headers, and forget any earlier reply that was never sent."""
        self._chunks, self._size = [], 0
        self.status, self.headers = status, [(name.lower(), value) for name, value in headers]
        length = dict(self.headers).get("content-length", "")
        self.length = 0 if status in _NO_BODY else declared_length(length)

    def add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self.is_too_large:
            self._chunks.clear()
        else:
            self._chunks.append(bytes(chunk))

    @property
    def is_too_large(self) -> bool:
        return self._size > self._limit

    @property
    def has_reached_length(self) -> bool:
        """Whether the body has reached its Content-Length, so that a client sees it as whole."""
        return self.length is not None and self._size >= self.length

    @property
    def is_cut_short(self) -> bool:
        return self.length is not None and self._size < self.length

    def stored(self) -> StoredReply:
        if self.is_too_large:
            return StoredReply(self.status, too_large=True)
        headers = [header for header in self.headers if not _NEVER_STORED.search(header[0])]
        body = b"".join(self._chunks)
        try:
            text = body.decode()
            if len(msgspec.json.encode(text)) <= len(body) * 4 / 3 + 100:
                return StoredReply(self.status, headers, text)
        except UnicodeDecodeError:
            pass
        return StoredReply(self.status, headers, base64.b64encode(body).decode(), base64=True)


def redirect_path(headers: Headers) -> str | None:
    """Return the path in the Location header, or None if there is none."""
    url = _PATH_OF_URL.match(dict(headers).get("location", ""))
    return unquote(url[1]) if url and url[1] else None


def declared_length(header: str) -> int | None:
    """Parse a Content-Length header, even one with more digits than `int` accepts."""
    return int(header.lstrip("0")[:20] or 0) if header.isdecimal() else None


def problem(status: int, code: str, detail: str, **more: object) -> Reply:
    """Build an RFC 9457 error reply. Clients tell the errors apart by `code`."""
    title = HTTPStatus(status).phrase
    body = {"title": title, "status": status, "code": code, "detail": detail, **more}
    headers = [("content-type", "application/problem+json"), ("cache-control", "no-store")]
    if status in (409, 503):
        headers.append(("retry-after", "1"))
    return _reply(status, headers, msgspec.json.encode(body))


def in_progress() -> Reply:
    detail = "The first request with this Idempotency-Key is still running. Retry later."
    return problem(409, "in_progress", detail)


def held() -> Reply:
    detail = "Requests are held after a restore. Retry later with the same key."
    return problem(503, "unavailable", detail)


def _reply(status: int, headers: Headers, body: bytes) -> Reply:
    if status not in _NO_BODY:
        headers.append(("content-length", str(len(body))))
    return Reply(status, headers, body)
