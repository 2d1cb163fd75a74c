"""Tells libcurl when its sockets are ready, from the event loop."""

import asyncio
import select
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeAlias

import pycurl

OnReady: TypeAlias = Callable[[Iterable[int]], None]


class LoopSockets:
    """The portable way: registers each socket with the event loop."""

    def __init__(self, on_ready: OnReady) -> None:
        self._loop, self._on_ready = asyncio.get_running_loop(), on_ready
        self._watched: set[int] = set()

    def watch(self, events: int, fd: int, *_: object) -> None:
        """libcurl's socket callback."""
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
        pycurl.POLL_IN: select.EPOLLIN,
        pycurl.POLL_OUT: select.EPOLLOUT,
        pycurl.POLL_INOUT: select.EPOLLIN | select.EPOLLOUT,
    }

    class Sockets:
        """Registers sockets with one epoll that the event loop watches, saving system calls."""

        def __init__(self, on_ready: OnReady) -> None:
            self._loop, self._epoll = asyncio.get_running_loop(), select.epoll()
            self._watched: set[int] = set()
            self._loop.add_reader(self._epoll.fileno(), lambda: on_ready(dict(self._epoll.poll(0))))

        def watch(self, events: int, fd: int, *_: object) -> None:
            """libcurl's socket callback."""
            if fd not in self._watched:
                if events in _EVENTS:
                    self._epoll.register(fd, _EVENTS[events])
                    self._watched.add(fd)
            elif events in _EVENTS:
                self._epoll.modify(fd, _EVENTS[events])
            else:
                self._watched.remove(fd)
                with suppress(OSError):  # it may be closed already, which unregisters it
                    self._epoll.unregister(fd)

        def close(self) -> None:
            self._loop.remove_reader(self._epoll.fileno())
            self._epoll.close()

else:
    Sockets = LoopSockets
