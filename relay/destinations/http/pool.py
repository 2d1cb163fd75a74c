"""The HTTP connections of one event loop, which all of the loop's destinations share.

The number of open sockets then grows with the requests under way, and not with the number of
destinations. libcurl reuses a connection only for a request with the same host, proxy and TLS
settings.
"""

import asyncio
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack
from math import inf
from weakref import WeakValueDictionary

import pycurl

from outbox.common.clock import clock
from relay.destinations.http.dns import Hosts
from relay.destinations.http.sockets import Sockets
from relay.destinations.http.transfer import Transfer

TIMED_OUT = "no answer within the timeout"
_MOST_CONNECTIONS = 10_000
_LAST_READ = 0.05  # seconds for reading an answer that arrived while this process was frozen
_BETWEEN_EXPIRIES = 0.01  # each expiry looks at every transfer

_pools: WeakValueDictionary[asyncio.AbstractEventLoop, "CurlPool"] = WeakValueDictionary()


def connection_limit() -> int:
    """Return how many HTTP connections may be open: half of the limit on open files."""
    if sys.platform == "win32":
        return _MOST_CONNECTIONS
    import resource

    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if descriptors == resource.RLIM_INFINITY:
        return _MOST_CONNECTIONS
    return min(descriptors // 2, _MOST_CONNECTIONS)


class Slots:
    """A semaphore that limits concurrent HTTP requests, and needs no `await` while a slot is free.

    asyncio's semaphore would cost each request 1 µs more.
    """

    def __init__(self, count: int) -> None:
        self.free = count  # a request that finds this above 0 lowers it, and otherwise waits
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def wait(self) -> None:
        """Wait until another request ends, and take over its slot."""
        self._waiting.append(waiter := asyncio.get_running_loop().create_future())
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():  # the slot was handed over at the same moment
                self.release()
            raise

    def release(self) -> None:
        while self._waiting:
            if not (waiter := self._waiting.popleft()).done():
                waiter.set_result(None)
                return
        self.free += 1


class CurlPool:
    """Runs HTTP transfers on one libcurl multi handle, driven by the event loop.

    Clients `join` and `leave` the pool, and it closes when the last one leaves.
    """

    @staticmethod
    def join() -> "CurlPool":
        """Return the running loop's pool, creating it if needed. Call `leave` when done."""
        loop = asyncio.get_running_loop()
        pool = _pools.get(loop) or _pools.setdefault(loop, CurlPool(loop))
        pool._users += 1
        return pool

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop, self._users = loop, 0
        limit = connection_limit()
        # Requests wait here and not inside libcurl, where the wait would count as their timeout.
        self.slots = Slots(limit)
        # Every request of a client but its first needs one of these slots too. There are fewer of
        # them, so a hung provider can't take every connection.
        self.extra_slots = Slots(max(limit * 3 // 4, 1))
        self.hosts = Hosts(limit)
        self._active: dict[pycurl.Curl, Transfer] = {}
        self._timer: asyncio.Handle | None = None
        self._timer_at = inf
        self._kick_is_scheduled = False
        self._expiry: asyncio.Handle | None = None
        self._expire_at = inf
        self._multi = multi = pycurl.CurlMulti()
        with ExitStack() as on_failure:
            on_failure.callback(multi.close)
            self._sockets = Sockets(self._act)
            on_failure.pop_all()
        multi.setopt(pycurl.M_SOCKETFUNCTION, self._sockets.watch)
        # At the limit, libcurl closes the connection that has been idle longest to open another.
        multi.setopt(pycurl.M_MAX_TOTAL_CONNECTIONS, limit)
        # The default shrinks with the transfers under way, and so closes connections in a lull.
        multi.setopt(pycurl.M_MAXCONNECTS, limit)

    def leave(self) -> None:
        self._users -= 1
        if self._users:
            return
        del _pools[self.loop]
        self._multi.close()
        self._sockets.close()
        self.hosts.close()
        self._set_timer(inf)
        self._expire_next_at(inf)

    def start(self, transfer: Transfer, deadline: float) -> None:
        """Start a request. `transfer.done` later gets the error that ended it, or "" for none."""
        transfer.done = self.loop.create_future()
        transfer.deadline = deadline
        self._multi.add_handle(transfer.curl)
        self._active[transfer.curl] = transfer
        if deadline < self._expire_at:
            self._expire_next_at(deadline)
        if not self._kick_is_scheduled:
            self._kick_soon()

    def finish(self, curl: pycurl.Curl, error: str) -> None:
        """Abort the transfer on the handle `curl` with `error`, unless it has ended already."""
        self._end(curl, error)
        if not self._kick_is_scheduled:  # libcurl may have a connection to close
            self._kick_soon()

    def _end(self, curl: pycurl.Curl, error: str) -> None:
        if transfer := self._active.pop(curl, None):
            self._multi.remove_handle(curl)
            if not transfer.done.done():
                transfer.done.set_result(error)

    def _set_timer(self, when: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_at = when
        self._timer = self.loop.call_later(when - clock(), self._on_timer) if when < inf else None

    def _on_timer(self) -> None:
        self._timer_at = inf
        self._act((pycurl.SOCKET_TIMEOUT,))

    def _kick_soon(self) -> None:
        self._kick_is_scheduled = True
        self.loop.call_soon(self._kick)

    def _kick(self) -> None:
        """Let libcurl start new transfers and close connections, although no socket is ready."""
        self._kick_is_scheduled = False
        self._act((pycurl.SOCKET_TIMEOUT,))

    def _act(self, ready: Iterable[int]) -> None:
        """Let libcurl work on the sockets in `ready`, and end the transfers that it completes."""
        if not self._users:
            return
        multi = self._multi
        for fd in ready:
            if clock() >= self._expire_at:  # after a freeze, sockets may come before timers
                self._expire()
            multi.socket_action(fd, 0)  # libcurl finds out by itself what the socket is ready for
        self._collect()
        # Asking once costs less than libcurl's timer callback, which runs twice for each request.
        if (wait := multi.timeout()) >= 0 and (when := clock() + wait / 1000) < self._timer_at:
            self._set_timer(when)

    def _collect(self) -> None:
        _, succeeded, failed = self._multi.info_read()
        for curl in succeeded:
            self._end(curl, "")
        for curl, code, message in failed:
            self._end(curl, message or f"libcurl error {code}")

    def _expire(self) -> None:
        """End the requests that are past their deadline, after reading any answer that has arrived.

        libcurl's own timeout is not used, because it would drop an answer that waits to be read.
        """
        self._collect()
        now = clock()
        for transfer in [t for t in self._active.values() if t.deadline <= now]:
            if transfer.is_fully_sent:
                transfer.deadline = inf
                self.loop.call_later(_LAST_READ, self._give_up, transfer, transfer.done)
            else:  # the rest must not go out now: another relay may have taken the effect over
                self.finish(transfer.curl, TIMED_OUT)
        earliest = min((transfer.deadline for transfer in self._active.values()), default=inf)
        self._expire_next_at(max(earliest, now + _BETWEEN_EXPIRIES))

    def _give_up(self, transfer: Transfer, done: asyncio.Future[str]) -> None:
        if transfer.done is done:  # otherwise the handle has gone on to another request
            self.finish(transfer.curl, TIMED_OUT)

    def _expire_next_at(self, when: float) -> None:
        if self._expiry:
            self._expiry.cancel()
        self._expire_at = when
        self._expiry = self.loop.call_later(when - clock(), self._expire) if when < inf else None
