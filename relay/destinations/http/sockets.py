"""Tells libcurl when its sockets are ready, from the event loop."""

import asyncio
import select
import sys
from collections.abc import Callable, Iterable
from typing import TypeAlias

import pycurl

OnReady: TypeAlias = Callable[[Iterable[int]], None]


class LoopSockets:
    """Watches libcurl's sockets by registering each with the event loop, on any platform."""

    def __init__(self, on_ready: OnReady) -> None:
        self._loop, self._on_ready = asyncio.get_running_loop(), on_ready
        self._watched: set[int] = set()

    def watch(self, events: int, fd: int, *_: object) -> None:
        """Watch the socket `fd` for `events`, or stop watching it. libcurl calls this."""
        self._loop.remove_reader(fd)
        self._loop.remove_writer(fd)
        self._watched.discard(fd)
        if events & pycurl.POLL_INOUT:
            self._watched.add(fd)
        if events & pycurl.POLL_IN:
            self._loop.add_reader(fd, self._on_ready, (fd,))
        if events & pycurl.POLL_OUT:
            self._loop.add_writer(fd, self._on_ready, (fd,))

    def close(self) -> None:
        for fd in list(self._watched):
            self.watch(pycurl.POLL_REMOVE, fd)


if sys.platform == "linux":
    _EVENTS = {
        pycurl.POLL_IN: select.EPOLLONESHOT | select.EPOLLIN,
        pycurl.POLL_OUT: select.EPOLLONESHOT | select.EPOLLOUT,
        pycurl.POLL_INOUT: select.EPOLLONESHOT | select.EPOLLIN | select.EPOLLOUT,
    }

    class Sockets:
        """Watches libcurl's sockets on Linux, with an epoll of its own that the event loop watches.

        A socket stays registered until it is closed, and is armed for one event at a time. A
        request on an open connection then costs one `epoll_ctl` call, instead of two.
        """

        def __init__(self, on_ready: OnReady) -> None:
            self._loop, self._epoll = asyncio.get_running_loop(), select.epoll()
            self._on_ready = on_ready
            self._watched: dict[int, int] = {}  # the events that libcurl waits for, by socket
            self._loop.add_reader(self._epoll.fileno(), self._poll)

        def watch(self, events: int, fd: int, _multi: object = None, _data: object = None) -> None:
            """Watch the socket `fd` for `events`, or stop watching it. libcurl calls this."""
            if events not in _EVENTS:
                self._watched.pop(fd, None)
                return
            self._watched[fd] = events
            try:
                self._epoll.modify(fd, _EVENTS[events])
            except FileNotFoundError:  # it is a new socket
                self._epoll.register(fd, _EVENTS[events])

        def _poll(self) -> None:
            watched = self._watched
            ready = watched.keys() & dict(self._epoll.poll(0))
            try:
                self._on_ready(ready)
            finally:
                for fd in watched.keys() & ready:
                    self.watch(watched[fd], fd)

        def close(self) -> None:
            self._loop.remove_reader(self._epoll.fileno())
            self._epoll.close()

else:
    Sockets = LoopSockets
