"""One small service, on FastAPI and on Flask. Each request that runs calls the provider."""

import json
import os
import signal
import urllib.request

from idempotency import asgi, current_effect, wsgi
from outbox import AsyncOutbox, Outbox

OPTIONS = {"required": True, "max_request_bytes": 100_000, "max_response_bytes": 100_000}
CREDENTIALS = {"Set-Cookie": "session=c00kie", "X-Auth-Token": "t0ken", "Location": "/things/1"}


def act(what):
    headers = {"Idempotency-Key": str(current_effect().id)}
    request = urllib.request.Request(f"{os.environ['PROVIDER']}/{what}", b"{}", headers)
    urllib.request.urlopen(request).close()


def handle(what, body):
    """The status and the chunks of the reply."""
    act(what)
    if what == "raise":
        raise RuntimeError("a bug")
    if what == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if what in ("stream", "broken", "large"):
        return 200, chunks(what)
    status = int(what) if what.isdecimal() else 201
    return status, b"" if status == 204 else json.dumps([os.urandom(8).hex(), len(body)]).encode()


def chunks(what):
    yield b"\xff" + os.urandom(8)
    if what == "broken":
        raise RuntimeError("a bug")
    act("midway")
    for _ in range(50):
        yield b"x" * (10_000 if what == "large" else 100)


def on_fastapi():
    from fastapi import FastAPI, Request, Response
    from fastapi.concurrency import run_in_threadpool
    from fastapi.responses import StreamingResponse

    app = FastAPI()

    @app.api_route("/{what}", methods=["POST", "PATCH"])
    async def post(what: str, request: Request):
        status, body = await run_in_threadpool(handle, what, await request.body())
        return (Response if isinstance(body, bytes) else StreamingResponse)(
            body, status, CREDENTIALS
        )

    def caller(scope):
        return Request(scope).headers.get("authorization")

    box = AsyncOutbox(os.environ["DATABASE"])
    app.add_middleware(asgi.IdempotencyMiddleware, box=box, caller=caller, **OPTIONS)
    return app


def on_flask():
    from flask import Flask, Response, request

    app = Flask(__name__)

    @app.route("/<what>", methods=["POST", "PATCH"])
    def post(what):
        status, body = handle(what, request.get_data())
        return Response(body, status, CREDENTIALS)

    box = Outbox(os.environ["DATABASE"])
    box.ledger.check()  # before gunicorn forks
    app.wsgi_app = wsgi.IdempotencyMiddleware(
        app.wsgi_app, box, caller=lambda environ: environ.get("HTTP_AUTHORIZATION"), **OPTIONS
    )
    return app
