"""A loopback HTTP provider that keeps its own ledger, and misbehaves as a test tells it to.

    with Provider() as provider:
        provider.script = lambda request: Response(429) if request.attempt == 1 else None
        await app.drain(ship={"url": provider.url, "lookup": {"url": provider.lookup_url}})
        assert provider.duplicates == []

A script returns a Response, or None for the usual behaviour: a write is applied and answered with
201; a GET finds (200) or misses (404) the key that ends its path. A script that answers by itself
applies nothing, unless it calls `provider.apply(request)`.
"""

import json
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    connection: int  # the client's port
    at: float  # time.monotonic()
    attempt: int = 1  # counts the requests with this method and key

    @property
    def key(self):
        return self.headers.get("Idempotency-Key") or self.path.rpartition("/")[2]

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    status: int = 200
    body: object = b""  # bytes, or a JSON value
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Bytes to write in place of a response, before the connection is closed."""

    chunks: Iterable[bytes]


HANG_UP = Raw(())


class Provider:
    def __init__(self, script=None, *, dedupes=False, tls=None):
        """`tls` is a server's SSLContext."""
        self.script, self._dedupes, self._tls = script, dedupes, tls
        self.requests = []
        self.health_checks, self.root_status = [], 404  # a HEAD gets that status, and no script
        self.ledger = []  # the requests that were applied, in order
        self.closed = threading.Event()  # a script hangs by waiting for it
        self._applied, self._attempts = Counter(), Counter()
        self._lock = threading.Lock()
        self._sockets = set()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.port = self._server.server_port
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/things"
        self.lookup_url = f"{self.url}/{{id}}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
        self.close_connections()

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    @property
    def applied(self):
        """The keys in the ledger, repeats included."""
        return [request.key for request in self.ledger]

    @property
    def duplicates(self):
        return [key for key, count in Counter(self.applied).items() if count > 1]

    def apply(self, request):
        with self._lock:
            if not (self._dedupes and self._applied[request.key]):
                self._applied[request.key] += 1
                self.ledger.append(request)

    def close_connections(self):
        for connection in self._sockets.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _answer(self, request):
        if request.method == "HEAD":
            self.health_checks.append(request)
            return Response(self.root_status)
        with self._lock:
            self._attempts[request.method, request.key] += 1
            request.attempt = self._attempts[request.method, request.key]
            self.requests.append(request)
        if self.script and (response := self.script(request)):
            return response
        if request.method != "GET":
            self.apply(request)
            return Response(201, {"id": request.key})
        return Response(200, {"id": request.key}) if self._applied[request.key] else Response(404)


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def finish_request(self, connection, address):
        provider = self.provider
        with suppress(OSError):  # clients hang up, and refuse certificates
            if provider._tls:
                connection = _shake_hands(provider._tls, connection)
            provider._sockets.add(connection)
            with connection:
                super().finish_request(connection, address)
        provider._sockets.discard(connection)


def _shake_hands(context, connection):
    with connection.dup() as plain:
        try:
            return context.wrap_socket(connection, server_side=True)
        except OSError:
            while plain.recv(65536):  # closing now would reset the connection, and lose the alert
                pass
            raise


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionError("The client left in the middle of its request.")
        port = self.client_address[1]
        request = Request(self.command, self.path, self.headers, body, port, time.monotonic())
        response = self.server.provider._answer(request)
        if isinstance(response, Raw):
            self.close_connection = True
            for chunk in response.chunks:
                self.wfile.write(chunk)
            return
        body, headers = response.body, response.headers
        if not isinstance(body, bytes):
            body, headers = (
                json.dumps(body).encode(),
                {"Content-Type": "application/json"} | headers,
            )
        lines = [f"{n}: {v}\r\n" for n, v in ({"Content-Length": len(body)} | headers).items()]
        self.wfile.write(f"HTTP/1.1 {response.status} X\r\n{''.join(lines)}\r\n".encode() + body)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass
