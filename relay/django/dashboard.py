"""Answers a Django request with the dashboard, which is an ASGI app.

The app runs on one long-lived event loop in a thread of its own, under WSGI and ASGI alike. The
loop must outlive requests, since a bulk action or a reconciliation goes on after its browser has
left.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from functools import cache, lru_cache
from queue import SimpleQueue
from typing import Any

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpResponse, StreamingHttpResponse

from idempotency.asgi import Message, Scope
from outbox.common.threads import after_fork
from outbox.ledger import Ledger
from relay.dashboard.app import ADMIN_USER, Dashboard
from relay.dashboard.app import AdminUser as AdminUser
from relay.django.boxes import current

_Sent = SimpleQueue[Message | BaseException | None]  # None follows the last message


def respond(request: Any, page: str, user: AdminUser) -> Any:
    """Pass a Django request to the dashboard, and return its answer as a Django response.

    `page` is the path within the dashboard.
    """
    scope = _scope_of(request, page) | {ADMIN_USER: user}
    sent: _Sent = SimpleQueue()
    work = _exchange(_dashboard(current.ledger()), scope, request.body, sent)
    asyncio.run_coroutine_threadsafe(work, _loop())
    messages = _received(sent)
    start = next(messages)
    headers = [(name.decode(), value.decode("latin-1")) for name, value in start["headers"]]
    chunks = (message["body"] for message in messages)
    if "content-length" in dict(headers):
        response = HttpResponse(b"".join(chunks), status=start["status"])
    else:
        stream = _awaited(chunks) if isinstance(request, ASGIRequest) else chunks
        response = StreamingHttpResponse(stream, status=start["status"])
    for header, value in headers:
        if header == "set-cookie":
            response.cookies.load(value)
        else:
            response[header] = value
    return response


@lru_cache(maxsize=1)
def _dashboard(ledger: Ledger) -> Dashboard:
    return Dashboard(
        ledger.settings, authenticate=lambda request: request[ADMIN_USER].name, ledger=ledger
    )


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="outbox-dashboard", daemon=True).start()
    return loop


after_fork(_dashboard.cache_clear)
after_fork(_loop.cache_clear)


def _scope_of(request: Any, page: str) -> dict[str, Any]:
    headers = {name.lower(): value for name, value in request.headers.items()}
    headers["host"] = request.get_host()
    return {
        "type": "http",
        # From 2.4 on, Starlette does not call `receive` to watch for a disconnect while it streams.
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "scheme": request.scheme,
        "method": request.method,
        "path": request.path,
        "root_path": request.path.removesuffix(page).rstrip("/"),
        "query_string": request.META.get("QUERY_STRING", "").encode("latin-1", "replace"),
        "headers": [(n.encode(), v.encode("latin-1", "replace")) for n, v in headers.items()],
    }


async def _exchange(app: Dashboard, scope: Scope, body: bytes, sent: _Sent) -> None:
    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    async def send(message: Message) -> None:
        sent.put(message)

    try:
        await app(scope, receive, send)
    except BaseException as error:
        sent.put(error)
    sent.put(None)


def _received(sent: _Sent) -> Iterator[Message]:
    while (message := sent.get()) is not None:
        if isinstance(message, BaseException):
            raise message
        yield message


async def _awaited(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
        yield chunk
