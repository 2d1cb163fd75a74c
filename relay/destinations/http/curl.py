"""An HTTP client that sends each request at most once, and knows whether it sent it."""

import asyncio
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import certifi
import pycurl
from msgspec import Struct

from relay.destinations.http.sockets import Sockets

_MAX_IDLE_CONNECTIONS = 10_000
_MAX_IDLE_BODY = 2**16
# In TLS 1.3 a client sends before it learns that the server has refused the handshake.
_CERTIFICATE_REFUSED = re.compile(
    r"SSL_read: .* alert "
    r"(certificate (required|expired|revoked|unknown)|bad certificate|unknown ca)"
)


class Reply(Struct, frozen=True, gc=False):
    status: int  # 0 if none arrived
    body: bytes
    is_whole: bool
    sent: bool
    refused: bool = False  # `may_send` said no
    error: str = ""
    retry_after: float | None = None
    content_type: str = ""
    headers: Mapping[str, str] = MappingProxyType({})  # those asked for, by lower-case name


def trusted_certificates() -> str:
    """The libcurl in pycurl's wheels has another distribution's path built in."""
    return os.environ.get("SSL_CERT_FILE") or certifi.where()


def _always() -> bool:
    return True


class _Transfer:
    """A reusable libcurl handle, and the state of its current request."""

    __slots__ = (
        *("chunks", "curl", "done", "headers", "limit", "may_send"),
        *("refused", "room", "sends", "url", "wanted"),
    )

    def __init__(
        self, options: Sequence[tuple[int, Any]], limit: int, wanted: Sequence[str]
    ) -> None:
        self.curl = pycurl.Curl()
        for option, value in options:
            self.curl.setopt(option, value)
        self.curl.setopt(pycurl.WRITEFUNCTION, self._on_data)
        self.curl.setopt(pycurl.PREREQFUNCTION, self._before_sending)
        if wanted:  # a callback for each line of each answer is not free
            self.curl.setopt(pycurl.HEADERFUNCTION, self._on_header)
        self.wanted = wanted
        self.headers: dict[str, str] = {}
        self.limit = self.room = limit
        self.url = ""
        self.sends = 0
        self.refused = False
        self.chunks: list[bytes] = []
        self.may_send: Callable[[], bool] = _always
        self.done: asyncio.Future[str]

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
        name, _, value = line.decode("latin-1").partition(":")
        if (name := name.lower()) in self.wanted:
            self.headers[name] = ", ".join(filter(None, (self.headers.get(name), value.strip())))

    def _on_data(self, data: bytes) -> int | None:
        self.chunks.append(data[: self.room])
        self.room -= len(data)
        return None if self.room >= 0 else 0  # stops a huge or endless answer

    def reply(self, error: str, with_type: bool) -> Reply:
        sent, curl = self.sends > 0, self.curl
        status = curl.getinfo(pycurl.RESPONSE_CODE) if sent else 0
        if self.sends > 1:
            error = "the connection closed after the request was sent"
        elif status < 200 and not error:
            error = "the connection closed with no final status"
        elif not status and _CERTIFICATE_REFUSED.search(error):
            sent = False
        retry_after = curl.getinfo(pycurl.RETRY_AFTER) or None if status >= 300 else None
        kind = curl.getinfo_raw(pycurl.CONTENT_TYPE) if with_type and sent else None
        return Reply(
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


class Client:
    """Drives libcurl from the event loop, doing per loop turn what it need not do per request."""

    def __init__(
        self,
        method: str,
        options: Sequence[tuple[int, Any]],
        timeout: float,
        max_body: int,
        reply_headers: Sequence[str] = (),
    ) -> None:
        self._reply_headers = reply_headers
        self._options = [
            (pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS),
            # With HTTP/2, one closed connection would put every request on it in doubt.
            (pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1),
            (pycurl.CAINFO, trusted_certificates()),
            (pycurl.PROXY_CAINFO, trusted_certificates()),
            (pycurl.NOSIGNAL, 1),
            (pycurl.USERAGENT, "onceward"),
            (pycurl.TIMEOUT_MS, min(int(timeout * 1000), 2**31 - 1)),
            (pycurl.CUSTOMREQUEST, method),
            *options,
        ]
        self._max_body, self._is_lookup = max_body, method in ("GET", "HEAD")
        self._multi: pycurl.CurlMulti | None = None
        self._spare: list[_Transfer] = []
        self._active: dict[pycurl.Curl, _Transfer] = {}
        self._timer: asyncio.Handle | None = None
        self._kick_is_scheduled = False

    async def request(
        self,
        url: str,
        headers: list[bytes],
        body: bytes | None = None,
        may_send: Callable[[], bool] = _always,
    ) -> Reply:
        """Cancelling ends the transfer, and returns what is known of it by then."""
        multi = self._multi or self._open()
        if self._spare:
            transfer = self._spare.pop()
        else:
            transfer = _Transfer(self._options, self._max_body, self._reply_headers)
        if self._reply_headers:
            transfer.headers = {}
        curl = transfer.curl
        if url != transfer.url:
            curl.setopt(pycurl.URL, url)
            transfer.url = url
        curl.setopt(pycurl.HTTPHEADER, headers)
        if body is not None:
            curl.setopt(pycurl.POSTFIELDS, body)
        transfer.may_send, transfer.done = may_send, self._loop.create_future()
        transfer.sends, transfer.refused, transfer.room = 0, False, transfer.limit
        self._active[curl] = transfer
        multi.add_handle(curl)
        try:
            error = await transfer.done
        except asyncio.CancelledError:
            if self._active.pop(curl, None):
                multi.remove_handle(curl)
            if self._is_lookup:
                raise
            done = transfer.done
            error = "no answer within the timeout" if done.cancelled() else done.result()
        reply = transfer.reply(error, self._is_lookup)
        transfer.chunks.clear()
        transfer.may_send = _always  # an idle handle must not keep a payload in memory
        if body and len(body) > _MAX_IDLE_BODY:
            curl.setopt(pycurl.POSTFIELDS, b"")
        self._spare.append(transfer)
        return reply

    def close(self) -> None:
        if multi := self._multi:
            for curl in self._active:
                multi.remove_handle(curl)
            self._active.clear()
            self._multi = None
            multi.close()
            self._sockets.close()
            self._on_timer(-1)
        for transfer in self._spare:
            transfer.curl.close()
        self._spare.clear()

    def _open(self) -> pycurl.CurlMulti:
        self._loop = asyncio.get_running_loop()
        self._multi = multi = pycurl.CurlMulti()
        self._sockets = Sockets(self._act)
        multi.setopt(pycurl.M_SOCKETFUNCTION, self._sockets.watch)
        multi.setopt(pycurl.M_TIMERFUNCTION, self._on_timer)
        # The default shrinks with the transfers under way, and so closes connections in a lull.
        multi.setopt(pycurl.M_MAXCONNECTS, _MAX_IDLE_CONNECTIONS)
        return multi

    def _on_timer(self, milliseconds: int) -> None:
        if milliseconds == 0:
            if not self._kick_is_scheduled:
                self._kick_is_scheduled = True
                self._loop.call_soon(self._kick)
            return
        if self._timer:
            self._timer.cancel()
        self._timer = None
        if milliseconds > 0:
            self._timer = self._loop.call_later(milliseconds / 1000, self._kick)

    def _kick(self) -> None:
        self._kick_is_scheduled = False
        self._act((pycurl.SOCKET_TIMEOUT,))

    def _act(self, ready: Iterable[int]) -> None:
        if (multi := self._multi) is None:
            return
        for fd in ready:
            multi.socket_action(fd, 0)  # libcurl finds out by itself what the socket is ready for
        _, succeeded, failed = multi.info_read()
        for curl in succeeded:
            self._finish(multi, curl, "")
        for curl, code, message in failed:
            self._finish(multi, curl, message or f"libcurl error {code}")

    def _finish(self, multi: pycurl.CurlMulti, curl: pycurl.Curl, error: str) -> None:
        multi.remove_handle(curl)
        done = self._active.pop(curl).done
        if not done.done():
            done.set_result(error)
