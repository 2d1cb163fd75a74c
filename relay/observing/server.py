"""Serves /metrics, /livez and /readyz from threads, so that they answer while the relay is stuck.

This uses the standard library's server, so that a relay needs no web framework.
"""

import asyncio
import socket
import threading
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, TypeAlias

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from relay.logs import log

HealthCheck: TypeAlias = Callable[[], Coroutine[Any, Any, str | None]]  # returns a problem or None


class MonitorServer(ThreadingHTTPServer):
    """The HTTP server for a relay's metrics and health checks. It starts when it is created.

    `listener` is a socket that is already bound. `probes` maps URL paths to health checks.
    """

    def __init__(
        self, listener: socket.socket, metrics: Collector, probes: Mapping[str, HealthCheck]
    ) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.probes, self.registry = listener, probes, CollectorRegistry()
        self.registry.register(metrics)
        ProcessCollector(registry=self.registry)
        threading.Thread(None, self.serve_forever, "outbox-monitor", (0.1,), daemon=True).start()

    async def close(self) -> None:
        await asyncio.to_thread(self.shutdown)
        self.server_close()

    def handle_error(self, *_: object) -> None:
        log.exception("A request for the metrics or a probe failed.")


class _Handler(BaseHTTPRequestHandler):
    server: MonitorServer
    server_version, sys_version = "onceward", ""
    timeout = 10  # a client that sends nothing must not keep its thread for ever

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client gave up waiting
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0].rstrip("/")
        if path == "/metrics":
            encode, media_type = choose_encoder(self.headers.get("accept", ""))
            self._answer(200, encode(self.server.registry), media_type)
        elif probe := self.server.probes.get(path):
            problem = asyncio.run(probe())
            self._answer(503 if problem else 200, f"{problem or 'ok'}\n".encode())
        else:
            self._answer(404, b"Not Found\n")

    do_HEAD = do_GET

    def log_message(self, *_: object) -> None:
        """Log no requests: they would fill the relay's log, and break its JSON form."""

    def _answer(self, status: int, body: bytes, kind: str = "text/plain; charset=utf-8") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)
