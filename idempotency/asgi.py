"""Idempotency-Key middleware for ASGI applications, such as FastAPI and Starlette."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from inspect import isawaitable
from typing import Any, Unpack

from idempotency.calls.flows import Flow, run_async
from idempotency.http.outcomes import INCOMPLETE, PATIENCE_WITHOUT_CLIENT, AdmittedRequest
from idempotency.http.protocol import Caller, KeyedRequest, KeyProtocol, MiddlewareOptions
from idempotency.http.replies import Reply
from outbox import AsyncOutbox, Outbox
from outbox.common.clock import clock

__all__ = ["IdempotencyMiddleware"]

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]

# For this many seconds, the end of a reply is held back until the application returns. That is long
# enough for a late commit, whose failure the client should hear of, but not for a background task.
LONGEST_HOLD = 0.25

# These extensions would let an application send a body that the middleware can't record.
_HIDDEN_EXTENSIONS = ("http.response.pathsend", "http.response.zerocopysend")


class IdempotencyMiddleware:
    """Runs a request once for each Idempotency-Key, and replays the saved reply to a repeat.

    `caller(scope)`, sync or async, returns who sent the request. Each caller has its own keys.
    """

    def __init__(
        self,
        app: Application,
        box: Outbox | AsyncOutbox,
        *,
        caller: Callable[[Scope], Caller | Awaitable[Caller]],
        **options: Unpack[MiddlewareOptions],
    ) -> None:
        self.app, self._caller, self._protocol = app, caller, KeyProtocol(box, caller, options)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        key = None
        if scope["type"] == "http":
            key = self._protocol.key_of(scope["method"], _header(scope, b"idempotency-key"))
        if key is None:
            return await self.app(scope, receive, send)
        if isinstance(key, Reply):
            return await _answer(send, key)
        body = await self._read(scope, receive)
        if not isinstance(body, bytes):
            return await _answer(send, body) if body else None
        caller, subject = self._caller(scope), self._protocol.subject_of(scope)
        request = KeyedRequest(
            await caller if isawaitable(caller) else caller,
            key,
            scope["method"],
            scope["path"],
            scope.get("query_string", b""),
            _header(scope, b"content-type") or "",
            body,
            await subject if isawaitable(subject) else subject,
        )
        admitted = await run_async(self._protocol.admit(request))
        if isinstance(admitted, Reply):
            return await _answer(send, admitted)
        if extensions := scope.get("extensions"):
            scope["extensions"] = {
                n: v for n, v in extensions.items() if n not in _HIDDEN_EXTENSIONS
            }
        return await _Exchange(admitted, body, receive, send).run(self.app, scope)

    async def _read(self, scope: Scope, receive: Receive) -> bytes | Reply | None:
        """Return the whole body, an error reply if it is too large, or None if the client left."""
        refusal = self._protocol.refuse_size(_header(scope, b"content-length") or 0)
        body = bytearray()
        while refusal is None:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            refusal = self._protocol.refuse_size(len(body))
            if refusal is None and not message.get("more_body"):
                return bytes(body)
        return refusal


class _Exchange:
    """Runs the application for a request whose key is claimed, and then saves the outcome.

    It waits for the application to return, because FastAPI runs a `yield` dependency's commit after
    the reply is complete, and that commit can still fail.
    """

    def __init__(self, request: AdmittedRequest, body: bytes, receive: Receive, send: Send) -> None:
        self._request, self._receive, self._send = request, receive, send
        self._body: bytes | None = body
        self._recording = request.recording
        self._unsent: list[Message] = []
        self._is_complete = self._was_told_to_stop = self._is_late = False
        self._may_disconnect = asyncio.Event()
        self._client_left_at: float | None = None
        self._late_flush: asyncio.Task[None] | None = None

    async def run(self, app: Application, scope: Scope) -> None:
        try:
            with self._request.attempt.as_current():
                await app(scope, self.receive, self.send)
        except GeneratorExit:
            raise
        except BaseException as error:
            if self._recording.status < 500:
                self._unsent.clear()  # drop the reply, so that the server sends a 500
            await self._finish(self._request.fail(error))
            raise
        if not self._is_complete:
            await self._finish(self._request.fail(INCOMPLETE))
        elif self._was_told_to_stop:
            why = "the client left, and the reply may be cut short"
            await self._finish(self._request.fail(why))
        else:
            await self._finish(self._request.save(scope))

    async def receive(self) -> Message:
        if self._body is not None:
            body, self._body = self._body, None
            return {"type": "http.request", "body": body, "more_body": False}
        message = await self._receive()
        if message["type"] == "http.disconnect":
            # Hide the disconnect for a while. Otherwise the application would stop halfway, and
            # there would be no reply to replay.
            with suppress(TimeoutError):
                async with asyncio.timeout(self._patience_left()):
                    await self._may_disconnect.wait()
            self._was_told_to_stop = not self._is_complete
        return message

    async def send(self, message: Message) -> None:
        self._unsent.append(message)
        if message["type"] == "http.response.start":
            headers = message["headers"] = list(message.get("headers", ()))
            decoded = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers]
            self._recording.start(message["status"], decoded)
            if self._recording.length is not None:
                return  # not a stream, so the headers can wait for the body
        elif message["type"] == "http.response.body" and not self._is_complete:
            self._recording.add(message.get("body", b""))
            self._is_complete = self._recording.has_reached_length or not message.get("more_body")
            if self._recording.is_too_large:
                self._may_disconnect.set()
        if self._is_complete and self._late_flush is None:
            self._late_flush = asyncio.create_task(self._flush_late())
        elif self._late_flush is None or self._late_flush.done():
            await self._flush()

    async def _flush_late(self) -> None:
        """Send the end of the reply after LONGEST_HOLD, even if the application still runs."""
        await asyncio.sleep(LONGEST_HOLD)
        self._is_late = True
        await self._flush()
        self._may_disconnect.set()

    async def _finish(self, saving: Flow[None]) -> None:
        late = self._late_flush
        if late and not self._is_late:
            late.cancel()
        await run_async(saving)
        self._may_disconnect.set()
        if late and self._is_late:
            await late
        await self._flush()

    async def _flush(self) -> None:
        while self._unsent:
            try:
                await self._send(self._unsent.pop(0))
            except OSError:
                if self._is_complete:
                    continue
                if self._recording.is_too_large or self._patience_left() <= 0:
                    raise

    def _patience_left(self) -> float:
        """Return how many more seconds a reply may stream now that its client has left.

        The first call starts the countdown.
        """
        self._client_left_at = self._client_left_at or clock()
        return self._client_left_at + PATIENCE_WITHOUT_CLIENT - clock()


def _header(scope: Scope, name: bytes) -> str | None:
    found = [value for other, value in scope["headers"] if other.lower() == name]
    return b",".join(found).decode("latin-1") if found else None


async def _answer(send: Send, reply: Reply) -> None:
    headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in reply.headers]
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    await send({"type": "http.response.body", "body": reply.body})
