"""Runs one HTTP request on a libcurl handle, at most once, and notes whether it was sent."""

import asyncio
import re
import socket
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import Any

import pycurl
from msgspec import Struct

from relay.destinations.http.public_addresses import AddressGuard

NOT_PUBLIC = "the URL leads to an address that is not public. To permit it, set allow_networks"
_MAX_IDLE_BODY = 2**16
# In TLS 1.3 a client sends before it learns that the server has refused the handshake.
_CERTIFICATE_REFUSED = re.compile(
    r"SSL_read: .* alert "
    r"(certificate (required|expired|revoked|unknown)|bad certificate|unknown ca)"
)


class Response(Struct, frozen=True, gc=False):
    """What came of an HTTP request: the server's response, or the error if none arrived."""

    status: int  # 0 if none arrived
    body: bytes
    is_whole: bool  # False if the body was cut off, or the request failed
    sent: bool  # whether any of the request may have reached the server
    refused: bool = False  # `may_send` said no, or no connection became free
    error: str = ""
    retry_after: float | None = None
    content_type: str = ""
    headers: Mapping[str, str] = MappingProxyType({})  # those asked for, by lower-case name


class _AllHeaders:
    def __contains__(self, name: object) -> bool:
        return True


ALL_HEADERS = _AllHeaders()


def always() -> bool:
    return True


class Transfer:
    """A reusable libcurl handle, and the state of its current request."""

    __slots__ = (
        *("body_size", "chunks", "curl", "deadline", "done", "headers", "limit", "may_send"),
        *("addresses", "refused", "room", "sends", "url", "header_names"),
    )

    def __init__(
        self, options: Sequence[tuple[int, Any]], limit: int, header_names: Container[str]
    ) -> None:
        self.curl = pycurl.Curl()
        for option, value in options:
            self.curl.setopt(option, value)
        self.curl.setopt(pycurl.WRITEFUNCTION, self._on_data)
        self.curl.setopt(pycurl.PREREQFUNCTION, self._before_sending)
        if header_names:  # a callback for each line of each answer is not free
            self.curl.setopt(pycurl.HEADERFUNCTION, self._on_header)
        self.header_names = header_names
        self.headers: dict[str, str] = {}
        self.limit = self.room = limit
        self.url = ""
        self.addresses: list[str] | None = None
        self.sends = self.body_size = 0
        self.deadline = 0.0
        self.refused = False
        self.chunks: list[bytes] = []
        self.may_send: Callable[[], bool] = always
        self.done: asyncio.Future[str]

    def prepare(
        self, url: str, headers: list[bytes], body: bytes | None, may_send: Callable[[], bool]
    ) -> None:
        curl = self.curl
        if url != self.url:
            curl.setopt(pycurl.URL, url)
            self.url = url
        curl.setopt(pycurl.HTTPHEADER, headers)
        if body is not None:
            curl.setopt(pycurl.POSTFIELDS, body)
            self.body_size = len(body)
        if self.header_names:
            self.headers = {}
        self.may_send, self.sends, self.refused, self.room = may_send, 0, False, self.limit

    def connect_to(self, addresses: list[str]) -> None:
        if addresses is not self.addresses:
            self.curl.setopt(pycurl.RESOLVE, addresses)
            self.addresses = addresses

    def forget_request(self) -> None:
        """Drop the response's body and any large request body, to free an idle handle's memory."""
        self.chunks.clear()
        self.may_send = always
        if self.body_size > _MAX_IDLE_BODY:
            self.curl.setopt(pycurl.POSTFIELDS, b"")

    @property
    def is_fully_sent(self) -> bool:
        return self.sends > 0 and self.curl.getinfo(pycurl.SIZE_UPLOAD_T) >= self.body_size

    def _before_sending(self, *_addresses: object) -> int:
        # libcurl silently repeats a request when a reused connection closes with no answer.
        if self.sends:
            self.sends += 1
            return pycurl.PREREQFUNC_ABORT
        if not self.may_send():
            self.refused = True
            return pycurl.PREREQFUNC_ABORT
        self.sends = 1
        return pycurl.PREREQFUNC_OK

    def _on_header(self, line: bytes) -> None:
        name, colon, value = line.decode("latin-1").partition(":")
        if name.startswith("HTTP/"):  # the headers so far were a proxy's, or an interim reply's
            self.headers.clear()
        elif colon and (name := name.lower()) in self.header_names:
            self.headers[name] = ", ".join(filter(None, (self.headers.get(name), value.strip())))

    def _on_data(self, data: bytes) -> int | None:
        self.chunks.append(data[: self.room])
        self.room -= len(data)
        return None if self.room >= 0 else 0  # stops a huge or endless answer

    def reply(self, error: str, with_type: bool) -> Response:
        sent, curl = self.sends > 0, self.curl
        status = curl.getinfo(pycurl.RESPONSE_CODE) if sent else 0
        # libcurl connects again for a repeat, which `_before_sending` stops if it gets that far.
        if self.sends > 1 or (sent and error.startswith("Failed to connect")):
            error = "the connection closed after the request was sent"
        elif status < 200 and not error:
            error = "the connection closed with no final status"
        elif not status and _CERTIFICATE_REFUSED.search(error):
            sent = False
        retry_after = curl.getinfo(pycurl.RETRY_AFTER) or None if status >= 300 else None
        kind = curl.getinfo_raw(pycurl.CONTENT_TYPE) if with_type and sent else None
        return Response(
            status if status >= 200 else 0,
            b"".join(self.chunks),
            not error,
            sent,
            self.refused,
            error,
            retry_after,
            kind.decode("latin-1").lower() if kind else "",
            self.headers,
        )


class GuardedTransfer(Transfer):
    """A transfer that neither connects nor sends to an IP address that `guard` refuses."""

    __slots__ = ("_guard", "_was_allowed", "_was_refused")

    def __init__(
        self,
        guard: AddressGuard,
        options: Sequence[tuple[int, Any]],
        limit: int,
        header_names: Container[str],
    ) -> None:
        super().__init__(options, limit, header_names)
        self._guard = guard
        self._was_allowed = self._was_refused = False
        self.curl.setopt(pycurl.OPENSOCKETFUNCTION, self._open_socket)

    def reply(self, error: str, with_type: bool) -> Response:
        if self._was_refused and not (self._was_allowed or self.sends):
            error = NOT_PUBLIC
        return super().reply(error, with_type)

    def prepare(
        self, url: str, headers: list[bytes], body: bytes | None, may_send: Callable[[], bool]
    ) -> None:
        super().prepare(url, headers, body, may_send)
        self._was_allowed = self._was_refused = False

    def _allows(self, address: str) -> bool:
        is_allowed = self._guard.allows(address)
        self._was_allowed |= is_allowed
        self._was_refused |= not is_allowed
        return is_allowed

    def _open_socket(self, _purpose: int, address: Any) -> socket.socket | int:
        """Return a socket for libcurl to connect to `address`, or SOCKET_BAD if that is refused.

        After a refusal, libcurl tries the host's next address.
        """
        if self._allows(address.addr[0]):
            with suppress(OSError):  # such as a machine with no IPv6
                return _HandedSocket(address.family, address.socktype, address.protocol)
        return pycurl.SOCKET_BAD

    def _before_sending(self, *addresses: Any) -> int:
        # libcurl may reuse a connection that a destination with no guard has opened.
        return super()._before_sending() if self._allows(addresses[0]) else pycurl.PREREQFUNC_ABORT


class _HandedSocket(socket.socket):
    """A socket that closes itself when it is garbage-collected, without a ResourceWarning.

    pycurl gives libcurl a duplicate of the descriptor, and drops this object without closing it.
    """

    def __del__(self) -> None:
        self.close()
