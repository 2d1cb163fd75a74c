"""Idempotency-Key middleware for WSGI applications, such as Flask and Django."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from http.client import responses
from io import BytesIO
from typing import Any, Unpack
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from idempotency.calls.flows import Flow, run
from idempotency.calls.holding import CallerAttempt
from idempotency.http.protocol import (
    PATIENCE_WITHOUT_CLIENT,
    Caller,
    KeyedRequest,
    KeyProtocol,
    MiddlewareOptions,
)
from idempotency.http.replies import Headers, Reply, declared_length, problem
from outbox import AsyncOutbox, Outbox
from outbox.common.clock import clock

__all__ = ["IdempotencyMiddleware"]

_CHUNK = 2**16


class IdempotencyMiddleware:
    """`caller` is given the environ, and returns who makes the request."""

    def __init__(
        self,
        app: WSGIApplication,
        box: Outbox | AsyncOutbox,
        *,
        caller: Callable[[WSGIEnvironment], Caller],
        **options: Unpack[MiddlewareOptions],
    ) -> None:
        self.app, self._caller, self._gate = app, caller, KeyProtocol(box, caller, options)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        key = self._gate.key_of(environ["REQUEST_METHOD"], environ.get("HTTP_IDEMPOTENCY_KEY"))
        if key is None:
            return self.app(environ, start_response)
        admitted = key if isinstance(key, Reply) else self._admit(key, environ)
        if isinstance(admitted, CallerAttempt):
            return _Exchange(self._gate, admitted, environ, start_response).start(self.app)
        start_response(
            f"{admitted.status} {responses.get(admitted.status, 'Unknown')}", admitted.headers
        )
        return [admitted.body]

    def _admit(self, key: str, environ: WSGIEnvironment) -> CallerAttempt | Reply:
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
        )
        environ["wsgi.input"] = BytesIO(body)  # `caller` may have read it, to check a signature
        return run(self._gate.admit(request))

    def _read(self, environ: WSGIEnvironment) -> bytes | Reply:
        declared = environ.get("CONTENT_LENGTH") or ""
        if refusal := self._gate.refuse_size(declared):
            return refusal
        length = declared_length(declared) or 0
        wanted = length
        if not declared and environ.get("wsgi.input_terminated"):
            wanted = self._gate.max_request_bytes + 1
        elif not declared and "HTTP_TRANSFER_ENCODING" in environ:
            return problem(411, "length_required", "This server needs a Content-Length header.")
        body, stream = bytearray(), environ["wsgi.input"]
        with suppress(OSError):
            while len(body) < wanted and (chunk := stream.read(min(_CHUNK, wanted - len(body)))):
                body += chunk
            if len(body) >= length:
                return self._gate.refuse_size(len(body)) or bytes(body)
        return problem(408, "request_incomplete", "The body was cut short. Send it again.")


class _Exchange:
    """The one run of the application for a key.

    The application is not done until its iterable is exhausted and closed, and may commit or fail
    in either. So the last chunk of a reply is held back until both are over and it is saved.
    """

    def __init__(
        self,
        gate: KeyProtocol,
        held: CallerAttempt,
        environ: WSGIEnvironment,
        start_response: StartResponse,
    ) -> None:
        self._gate, self._held, self._environ = gate, held, environ
        self._start_response = start_response
        self._recording = gate.recording()
        self._reply: Iterable[bytes] = ()
        self._chunks: Iterator[bytes] = iter(())
        self._last_chunk = b""
        self._has_ended = False

    def start(self, app: WSGIApplication) -> Iterable[bytes]:
        with self._running():
            self._reply = app(self._environ, self._start)
            self._chunks = iter(self._reply)
        return self

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        if self._has_ended:
            raise StopIteration
        with self._running():
            for chunk in self._chunks:
                if chunk and self._recording.has_all_it_promised:
                    break  # more than its Content-Length, which no server would send
                if self._may_send(chunk):
                    return chunk
            self._close_reply()
        self._end(self._gate.save(self._held, self._recording, self._environ))
        return self._last_chunk or next(self)

    def close(self) -> None:
        """If the client has left, read the rest of the reply, for its retry."""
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
        """Records the chunk, and keeps it back if it completes the reply."""
        self._recording.add(chunk)
        if self._recording.has_all_it_promised:
            self._last_chunk += chunk
        return not self._recording.has_all_it_promised

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._held.as_current():
                yield
        except BaseException as error:
            self._fail(error)
            raise

    def _fail(self, cause: BaseException | str) -> None:
        try:
            self._close_reply()
        finally:
            self._end(self._gate.save_failure(self._held, cause))

    def _close_reply(self) -> None:
        reply, self._reply = self._reply, ()
        if hasattr(reply, "close"):
            reply.close()

    def _end(self, saving: Flow[None]) -> None:
        self._has_ended = True
        run(saving)
