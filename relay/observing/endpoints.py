"""/metrics, /livez and /readyz, from a thread, so that they answer while the relay is stuck."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from relay.listening import http_server

Check: TypeAlias = Callable[[], Awaitable[str | None]]


class Endpoints:
    def __init__(
        self, listener: socket.socket, metrics: Collector, liveness: Check, readiness: Check
    ) -> None:
        self._registry = CollectorRegistry()
        self._registry.register(metrics)
        ProcessCollector(registry=self._registry)
        routes = [
            Route("/metrics", self._scrape),
            _probe("/livez", liveness),
            _probe("/readyz", readiness),
        ]
        self._server = http_server(Starlette(routes=routes))
        # Not `run`, which in some versions replaces the whole process's event loop policy.
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._server.serve([listener])),
            name="outbox-monitor",
            daemon=True,
        )
        self._thread.start()

    async def close(self) -> None:
        self._server.should_exit = True
        await asyncio.to_thread(self._thread.join, 5)

    def _scrape(self, request: Request) -> Response:
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), headers={"content-type": media_type})


def _probe(path: str, check: Check) -> Route:
    async def answer(_: Request) -> Response:
        problem = await check()
        return PlainTextResponse(f"{problem or 'ok'}\n", 503 if problem else 200)

    return Route(path, answer)
