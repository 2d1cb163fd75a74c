"""Idempotency-Key middleware for WSGI applications, such as Flask and Django."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from http.client import responses
from io import BytesIO
from typing import Any, Unpack
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from idempotency.calls.flows import Flow, run
from idempotency.http.outcomes import PATIENCE_WITHOUT_CLIENT, AdmittedRequest
from idempotency.http.protocol import Caller, KeyedRequest, KeyProtocol, MiddlewareOptions
from idempotency.http.replies import Headers, Reply, declared_length, problem
from outbox import AsyncOutbox, Outbox
from outbox.common.clock import clock

__all__ = ["IdempotencyMiddleware"]

_CHUNK = 2**16


class IdempotencyMiddleware:
    """Runs a request once for each Idempotency-Key, and replays the saved reply to a repeat.

    `caller(environ)` returns who sent the request. Each caller has its own keys.
    """

    def __init__(
        self,
        app: WSGIApplication,
        box: Outbox | AsyncOutbox,
        *,
        caller: Callable[[WSGIEnvironment], Caller],
        **options: Unpack[MiddlewareOptions],
    ) -> None:
        self.app, self._caller, self._protocol = app, caller, KeyProtocol(box, caller, options)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        key = self._protocol.key_of(environ["REQUEST_METHOD"], environ.get("HTTP_IDEMPOTENCY_KEY"))
        if key is None:
            return self.app(environ, start_response)
        admitted = key if isinstance(key, Reply) else self._admit(key, environ)
        if isinstance(admitted, AdmittedRequest):
            return _Exchange(admitted, environ, start_response).start(self.app)
        status, headers, body = admitted
        start_response(f"{status} {responses.get(status, 'Unknown')}", headers)
        return [body]

    def _admit(self, key: str, environ: WSGIEnvironment) -> AdmittedRequest | Reply:
        body = self._read(environ)
        if isinstance(body, Reply):
            return body
        environ.pop("HTTP_TRANSFER_ENCODING", None)
        environ.update({"wsgi.input": BytesIO(body), "CONTENT_LENGTH": str(len(body))})
        path = environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")
        request = KeyedRequest(
            self._caller(environ),
            key,
            environ["REQUEST_METHOD"],
            path.encode("latin-1").decode(errors="backslashreplace"),
            environ.get("QUERY_STRING", "").encode("latin-1"),
            environ.get("CONTENT_TYPE", ""),
            body,
            self._protocol.subject_of(environ),
        )
        environ["wsgi.input"] = BytesIO(body)  # `caller` may have read it, to check a signature
        return run(self._protocol.admit(request))

    def _read(self, environ: WSGIEnvironment) -> bytes | Reply:
        declared = environ.get("CONTENT_LENGTH") or ""
        if refusal := self._protocol.refuse_size(declared):
            return refusal
        length = declared_length(declared) or 0
        limit = length
        if not declared and environ.get("wsgi.input_terminated"):
            limit = self._protocol.max_request_bytes + 1
        elif not declared and "HTTP_TRANSFER_ENCODING" in environ:
            return problem(411, "length_required", "This server needs a Content-Length header.")
        body, stream = bytearray(), environ["wsgi.input"]
        with suppress(OSError):
            while len(body) < limit and (chunk := stream.read(min(_CHUNK, limit - len(body)))):
                body += chunk
            if len(body) >= length:
                return self._protocol.refuse_size(len(body)) or bytes(body)
        return problem(408, "request_incomplete", "The body was cut short. Send it again.")


class _Exchange(Iterator[bytes]):
    """Runs the application for a request whose key is claimed, and yields its reply to the server.

    The application may still commit or fail while the iterable that it returned is read or closed.
    So the reply's last chunk is held back until that iterable is closed and the outcome is saved.
    """

    def __init__(
        self, request: AdmittedRequest, environ: WSGIEnvironment, start_response: StartResponse
    ) -> None:
        self._request, self._environ, self._start_response = request, environ, start_response
        self._recording = request.recording
        self._reply: Iterable[bytes] = ()
        self._chunks: Iterator[bytes] = iter(())
        self._last_chunk = b""
        self._has_ended = False

    def start(self, app: WSGIApplication) -> Iterable[bytes]:
        with self._running():
            self._reply = app(self._environ, self._start)
            self._chunks = iter(self._reply)
        return self

    def __next__(self) -> bytes:
        if self._has_ended:
            raise StopIteration
        with self._running():
            for chunk in self._chunks:
                if chunk and self._recording.has_reached_length:
                    break  # more than its Content-Length, which no server would send
                if self._may_send(chunk):
                    return chunk
            self._close_reply()
        self._end(self._request.save(self._environ))
        return self._last_chunk or next(self)

    def close(self) -> None:
        """If the client left early, read the rest of the reply, to save it for the client's retry.

        If the rest is too large or too slow, the request's outcome is recorded as unknown.
        """
        deadline = clock() + PATIENCE_WITHOUT_CLIENT
        while not (self._has_ended or self._recording.is_too_large or clock() > deadline):
            next(self, None)
        if not self._has_ended:
            self._fail("the client left, and the reply was cut short")

    def _start(self, status: str, headers: Headers, *exc_info: Any) -> Callable[[bytes], None]:
        write_through = self._start_response(status, headers, *exc_info)
        self._recording.start(int(status[:3]), headers)

        def write(chunk: bytes) -> None:
            if self._may_send(chunk):
                write_through(chunk)

        return write

    def _may_send(self, chunk: bytes) -> bool:
        """Record the chunk. Return False, and hold the chunk back, if it completes the reply."""
        self._recording.add(chunk)
        if self._recording.has_reached_length:
            self._last_chunk += chunk
        return not self._recording.has_reached_length

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._request.attempt.as_current():
                yield
        except BaseException as error:
            self._fail(error)
            raise

    def _fail(self, cause: BaseException | str) -> None:
        try:
            self._close_reply()
        finally:
            self._end(self._request.fail(cause))

    def _close_reply(self) -> None:
        reply, self._reply = self._reply, ()
        if hasattr(reply, "close"):
            reply.close()

    def _end(self, saving: Flow[None]) -> None:
        self._has_ended = True
        run(saving)
