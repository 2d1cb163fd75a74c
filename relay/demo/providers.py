"""The demo's mock shipping providers, which run on loopback and record every shipment.

Onceward calls three of them, and a sender that retries blindly calls another three.
"""

import json
import select
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import NamedTuple

CALLER_HEADER = "X-Relay"
CALL_SECONDS = 0.2
LANDS_AFTER = 0.7


class Promise(StrEnum):
    """What a mock provider offers for avoiding duplicates."""

    DEDUPES = "dedupes"
    LOOKUP = "lookup"
    NOTHING = "nothing"


class Side(StrEnum):
    """Who calls a provider: Onceward, or a sender that retries blindly."""

    ONCEWARD = "onceward"
    BLIND = "blind"


class Shipment(NamedTuple):
    order: int
    key: str
    lands_at: float


class Provider:
    def __init__(self, side: Side, promise: Promise) -> None:
        self.side, self.promise, self.name = side, promise, f"{side}-{promise}"
        self.calls_by: Counter[str] = Counter()  # the calls in flight, by the relay's label
        self._ledger: list[Shipment] = []
        self._lock = threading.Lock()

    def ship(self, order: int, key: str) -> None:
        delay = LANDS_AFTER if self.promise is Promise.LOOKUP else 0.0
        with self._lock:
            if self.promise is not Promise.DEDUPES or all(s.key != key for s in self._ledger):
                self._ledger.append(Shipment(order, key, time.monotonic() + delay))

    def has_landed(self, key: str) -> bool:
        with self._lock:
            return any(s.key == key and s.lands_at <= time.monotonic() for s in self._ledger)

    def shipped(self) -> Counter[int]:
        """Count the shipments of each order, even those too recent for this mock's lookup."""
        with self._lock:
            return Counter(shipment.order for shipment in self._ledger)

    @contextmanager
    def call_from(self, relay: str) -> Iterator[None]:
        with self._lock:
            self.calls_by[relay] += 1
        try:
            yield
        finally:
            with self._lock:
                self.calls_by[relay] -= 1


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128
    providers: dict[str, Provider]


class _Handler(BaseHTTPRequestHandler):
    """POST /NAME ships an order. GET /NAME/KEY is the lookup."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # callers are killed all the time
            super().handle()

    def do_POST(self) -> None:
        provider = self.server.providers.get(self.path[1:])
        if provider is None:
            return self.send_error(404)
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if not body or len(body) < length:
            raise ConnectionResetError
        order = json.loads(body)["order"]
        # Most calls ship at once and then answer slowly. The rest wait first, and ship nothing if
        # the relay has gone. So a call that is cut off may or may not have shipped.
        queued_for = CALL_SECONDS if order % 4 == 0 else 0.0
        with provider.call_from(self.headers[CALLER_HEADER]):
            self._wait_while_connected(queued_for)
            provider.ship(order, self.headers["Idempotency-Key"])
            self._wait_while_connected(CALL_SECONDS - queued_for)
        return self._answer(201)

    def do_GET(self) -> None:
        name, _, key = self.path[1:].partition("/")
        provider = self.server.providers.get(name)
        found = provider and provider.promise is Promise.LOOKUP and provider.has_landed(key)
        self._answer(200 if found else 404, json.dumps({"id": key}).encode() if found else b"")

    def log_message(self, *_: object) -> None:
        pass

    def _wait_while_connected(self, seconds: float) -> None:
        # The relay sends nothing until it is answered, so a readable socket means that it has gone.
        if select.select([self.connection], [], [], seconds)[0]:
            raise ConnectionResetError

    def _answer(self, status: int, body: bytes = b"") -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serving(providers: list[Provider]) -> Iterator[str]:
    """Serve the providers over HTTP. Yield the base URL, to which a provider's name is added."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.providers = {provider.name: provider for provider in providers}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
