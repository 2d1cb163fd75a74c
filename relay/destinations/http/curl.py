"""An HTTP client that sends each request at most once, and knows whether it was sent."""

import asyncio
import os
from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any, Protocol

import pycurl

from outbox.common.clock import clock
from outbox.common.redaction import describe_error
from relay.destinations.http.pool import TIMED_OUT, CurlPool, Slots
from relay.destinations.http.public_addresses import AddressGuard
from relay.destinations.http.transfer import GuardedTransfer, Response, Transfer, always

IDLE_SECONDS = 30.0  # an unused connection or client is closed after this long
_LONGEST_WAIT = 5.0  # for a free connection; a stopping relay has to wait this out
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")
_NO_FREE_CONNECTION = Response(
    0, b"", False, sent=False, refused=True, error="every connection was in use"
)


class Requester(Protocol):
    """Anything that makes HTTP requests: a `Client`, or a wrapper that adds credentials."""

    async def request(
        self,
        url: str,
        headers: list[bytes],
        body: bytes | None = None,
        may_send: Callable[[], bool] = always,
        after_waiting: Callable[[], object] = always,
    ) -> Response: ...


class Client:
    """Makes HTTP requests through libcurl, all with the same method and options.

    It frees its libcurl handles after a time with no requests.
    """

    def __init__(
        self,
        method: str,
        options: Sequence[tuple[int, Any]],
        timeout: float,
        max_body: int,
        reply_headers: Container[str] = (),
        guard: AddressGuard | None = None,
    ) -> None:
        all_options: list[tuple[int, Any]] = [
            (pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS),
            # With HTTP/2, one closed connection would put every request on it in doubt.
            (pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1),
            (pycurl.NOSIGNAL, 1),
            (pycurl.USERAGENT, "onceward"),
            (pycurl.MAXAGE_CONN, int(IDLE_SECONDS)),
            (pycurl.DNS_CACHE_TIMEOUT, 10),  # for a proxy's name; a failure is kept half as long
            (pycurl.CUSTOMREQUEST, method),
            *options,
        ]
        self.method, self.timeout = method, timeout
        kind = partial(GuardedTransfer, guard) if guard else Transfer
        self._new_transfer = partial(kind, all_options, max_body, reply_headers)
        self.is_read = method in ("GET", "HEAD")
        self._pool: CurlPool | None = None
        self._spare: list[Transfer] = []
        self._busy: set[Transfer] = set()
        self._was_used = self._has_request = False
        # A proxy looks hosts up itself, and may know names that this machine does not.
        proxy = dict(options).get(pycurl.PROXY, any(map(os.environ.get, _PROXY_VARIABLES)))
        self._is_direct = not proxy

    async def request(
        self,
        url: str,
        headers: list[bytes],
        body: bytes | None = None,
        may_send: Callable[[], bool] = always,
        after_waiting: Callable[[], object] = always,
    ) -> Response:
        """Make an HTTP request and return the response. A network failure is a response too.

        `may_send` is called just before the first byte goes out, and nothing is sent if it returns
        False. The timeout starts once a connection is free. If the request had to wait for a
        connection, `after_waiting` is called, so that the caller can restart its own timer.

        Cancelling a request other than a GET or HEAD does not raise CancelledError. The transfer is
        stopped, and a response is returned that says whether the request was sent.
        """
        self._was_used = True
        try:
            pool = self._pool or self._join_pool()
        except (OSError, pycurl.error) as error:
            return _unsent(error)
        is_extra, self._has_request = self._has_request, True
        held: list[Slots] = []
        try:
            for slots in (pool.extra_slots, pool.slots) if is_extra else (pool.slots,):
                if slots.free:
                    slots.free -= 1
                elif await self._wait_for(slots):
                    after_waiting()
                else:
                    return _NO_FREE_CONNECTION
                held.append(slots)
            return await self._request(pool, url, headers, body, may_send)
        finally:
            if not is_extra:
                self._has_request = False
            for slots in held:
                slots.release()

    async def _request(
        self,
        pool: CurlPool,
        url: str,
        headers: list[bytes],
        body: bytes | None,
        may_send: Callable[[], bool],
    ) -> Response:
        deadline = clock() + self.timeout
        try:
            host = pool.hosts.of(url) if self._is_direct else None
            addresses = host and await host.addresses(self.timeout)
            if self._pool is not pool:  # closed while this request waited
                return _NO_FREE_CONNECTION
            transfer = self._spare.pop() if self._spare else self._new_transfer()
            transfer.prepare(url, headers, body, may_send)
            if addresses:
                transfer.connect_to(addresses)
            pool.start(transfer, deadline)
        except asyncio.CancelledError:
            if self.is_read:
                raise
            return _unsent(OSError(f"could not resolve the host: {TIMED_OUT}"))
        except Exception as error:
            return _unsent(error)
        self._busy.add(transfer)
        try:
            problem = await transfer.done
        except asyncio.CancelledError:
            pool.finish(transfer.curl, TIMED_OUT)
            if self.is_read:
                raise
            problem = TIMED_OUT if transfer.done.cancelled() else transfer.done.result()
        finally:
            self._busy.remove(transfer)
        reply = transfer.reply(problem, self.is_read)
        transfer.forget_request()
        self._spare.append(transfer)
        return reply

    def close(self) -> None:
        """Abort requests and release connections. A later request opens the client again."""
        if pool := self._pool:
            self._pool = None
            self._idle_check.cancel()
            for transfer in self._busy:
                pool.finish(transfer.curl, "the relay stopped")
            pool.leave()
        for transfer in self._spare:
            transfer.curl.close()
        self._spare.clear()

    def _join_pool(self) -> CurlPool:
        self._pool = pool = CurlPool.join()
        self._idle_check = pool.loop.call_later(IDLE_SECONDS, self._close_if_idle)
        return pool

    async def _wait_for(self, slots: Slots) -> bool:
        try:
            async with asyncio.timeout(_LONGEST_WAIT):
                await slots.wait()
                return True
        except TimeoutError:
            return False
        except asyncio.CancelledError:
            if self.is_read:
                raise
            return False

    def _close_if_idle(self) -> None:
        if self._was_used or self._busy or self._has_request:
            self._was_used = False
            loop = asyncio.get_running_loop()
            self._idle_check = loop.call_later(IDLE_SECONDS, self._close_if_idle)
        else:
            self.close()


def _unsent(error: BaseException) -> Response:
    """Return the response for a local failure, such as running out of file descriptors."""
    return Response(0, b"", False, sent=False, error=describe_error(error))
