"""Resolves host names in place of libcurl, so that a slow DNS answer delays no other host.

libcurl's resolver takes a thread for each request, out of 20 that all destinations would share. It
also remembers a failure for 30 seconds, and closing libcurl while a DNS query hangs would block the
event loop.
"""

import asyncio
import re
import socket
from functools import lru_cache, partial
from math import inf
from typing import Any
from urllib.parse import urlsplit

from outbox.common.clock import clock
from outbox.common.threads import ThreadPool

_REFRESH_AFTER = 5.0  # the old addresses stay in use meanwhile
_FORGET_AFTER = 60.0
_ORIGIN = re.compile(r"[^/]*/*[^/?#]*")
_NEEDS_NO_QUERY = re.compile(r"[\d.]+|.*:.*|(.*\.)?localhost\.?")


class Host:
    """The cached IP addresses of one host name, which are refreshed in a thread."""

    def __init__(self, name: str, port: int, threads: ThreadPool) -> None:
        self._name, self._port, self._threads = name, port, threads
        self._found_at = -inf
        self._addresses: list[str] = []
        self._query: asyncio.Future[tuple[Any, BaseException | None]] | None = None

    async def addresses(self, timeout: float) -> list[str]:
        """Return the host's addresses, in the form that libcurl's RESOLVE option takes."""
        age = clock() - self._found_at
        if age > _REFRESH_AFTER:
            query = self._query or self._start_query()
            if age > _FORGET_AFTER:
                done, _ = await asyncio.wait([query], timeout=timeout)
                if problem := query.result()[1] if done else "no answer within the timeout":
                    raise OSError(f"could not resolve host {self._name}: {problem}")
        return self._addresses

    def _start_query(self) -> asyncio.Future[tuple[Any, BaseException | None]]:
        ask = partial(socket.getaddrinfo, self._name, self._port, type=socket.SOCK_STREAM)
        self._query = query = self._threads.submit(ask)
        query.add_done_callback(self._on_answer)
        return query

    def _on_answer(self, query: asyncio.Future[tuple[Any, BaseException | None]]) -> None:
        self._query = None
        if answers := query.result()[0]:
            ips = (f"[{ip}]" if ":" in ip else ip for *_, (ip, *_) in answers)
            self._addresses = [f"{self._name}:{self._port}:{','.join(ips)}"]
            self._found_at = clock()


class Hosts:
    """A DNS cache. Each host has at most one query under way, however many requests wait."""

    def __init__(self, max_queries: int) -> None:
        self._threads = ThreadPool(max_queries)
        self._hosts: dict[tuple[str, int], Host] = {}
        self.of = lru_cache(maxsize=256)(self._of)  # most destinations have only one URL

    def _of(self, url: str) -> Host | None:
        """Return the cache entry for the URL's host, or None for an IP address or localhost."""
        origin = _ORIGIN.match(url)
        if not origin or not (key := _name_and_port(origin[0])):
            return None
        return self._hosts.get(key) or self._hosts.setdefault(key, Host(*key, self._threads))

    def close(self) -> None:
        self._threads.close()


@lru_cache(maxsize=4096)
def _name_and_port(origin: str) -> tuple[str, int] | None:
    url = urlsplit(origin)
    if not url.hostname or _NEEDS_NO_QUERY.fullmatch(url.hostname):
        return None
    return url.hostname, url.port or (443 if url.scheme == "https" else 80)
