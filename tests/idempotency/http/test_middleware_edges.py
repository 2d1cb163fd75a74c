"""Middleware cases that a real server can't produce on demand, run without one."""

import asyncio
import json
from io import BytesIO
from wsgiref.util import setup_testing_defaults
from wsgiref.validate import validator

import flask
import pytest
from werkzeug.middleware.proxy_fix import ProxyFix

from idempotency import asgi, wsgi
from outbox import AsyncOutbox, Outbox, SettingsError
from outbox.store.idempotency import expiry
from tests.support.marks import only_sqlite
from tests.support.postgres import free_port

START = {"type": "http.response.start", "status": 201}
BODY = {"type": "http.response.body", "body": b"made"}


async def call_asgi(middleware, key=b"k", on_send=lambda message: None):
    messages, sent = [{"type": "http.request"}], []

    async def receive():
        return messages.pop() if messages else await asyncio.Future()

    async def send(message):
        on_send(message)
        sent.append(message)

    headers = [(b"idempotency-key", key)] if key else []
    await middleware(
        {"type": "http", "method": "POST", "path": "/", "headers": headers}, receive, send
    )
    return sent[0]["status"], b"".join(message.get("body", b"") for message in sent)


def call_wsgi(middleware, key="k"):
    environ = {"REQUEST_METHOD": "POST", "HTTP_IDEMPOTENCY_KEY": key, "wsgi.input": BytesIO()}
    setup_testing_defaults(environ)
    statuses, written = [], []
    reply = validator(middleware)(
        environ | {"QUERY_STRING": ""}, lambda status, *_: statuses.append(status) or written.append
    )
    try:
        body = b"".join(reply)
    finally:
        reply.close()
    return int(statuses[-1][:3]), b"".join(written) + body


def sending(box, *messages, **options):
    async def application(scope, receive, send):
        for message in messages:
            if isinstance(message, BaseException):
                raise message
            await send(dict(message))

    async def caller(scope):
        return 7

    return asgi.IdempotencyMiddleware(application, box, caller=caller, **options)


@only_sqlite
async def test_the_reply_is_saved_before_its_last_byte(app):
    sized = START | {"headers": [(b"Content-Length", b"4")]}
    middleware = sending(app.box, sized, BODY | {"more_body": True})
    counts = []
    await call_asgi(middleware, on_send=lambda _: counts.append(app.counts("requests")))
    assert counts == [{"succeeded": 1}] * 2
    assert await call_asgi(middleware) == (201, b"made")


@only_sqlite
async def test_a_reply_is_not_sent_if_the_application_fails_right_after_it(app):
    sized, sent = START | {"headers": [(b"Content-Length", b"4")]}, []
    with pytest.raises(OSError):
        await call_asgi(sending(app.box, sized, BODY, OSError("no commit")), on_send=sent.append)
    assert (sent, app.counts("requests")) == ([], {"unknown": 1})


@only_sqlite
@pytest.mark.parametrize(
    "messages",
    [
        [ValueError()],
        [asyncio.CancelledError()],
        [START | {"status": 500}, BODY, ValueError()],
        [START, BODY | {"more_body": True}],
        [START, BODY, ValueError()],
        [START | {"headers": [(b"content-length", b"9")]}, BODY],
    ],
)
async def test_no_complete_reply_of_the_applications_own_is_unknown(app, messages):
    middleware = sending(AsyncOutbox(app.url), *messages)
    await asyncio.gather(call_asgi(middleware), return_exceptions=True)
    status, body = await call_asgi(middleware)
    assert (status, json.loads(body)["code"]) == (500, "outcome_unknown")


@only_sqlite
async def test_a_server_that_raises_for_a_lost_client_does_not_stop_the_application(app):
    def lost(_):
        raise ConnectionResetError

    middleware = sending(app.box, START, BODY | {"more_body": True}, BODY)
    with pytest.raises(IndexError):  # nothing reached the client
        await call_asgi(middleware, on_send=lost)
    assert await call_asgi(middleware) == (201, b"mademade")


@only_sqlite
async def test_a_pause_refuses_new_requests(app):
    middleware = sending(app.box, START, BODY)
    await call_asgi(middleware)
    app.operations.pause("requests", reason="an incident")
    assert [(await call_asgi(middleware, key))[0] for key in (b"k", b"new")] == [201, 503]


async def test_without_a_database_only_requests_with_no_key_run():
    box = Outbox(f"postgresql://nobody@127.0.0.1:{free_port()}/none")
    assert (await call_asgi(sending(box, START, BODY)))[0] == 503
    assert await call_asgi(sending(box, START, BODY), key=None) == (201, b"made")
    with pytest.raises(SettingsError, match="caller"):
        asgi.IdempotencyMiddleware(None, box, caller=None)


def test_wsgi_write_is_recorded_and_expired_replies_are_swept_but_no_doubt(app):
    def application(environ, start_response):
        if environ["HTTP_IDEMPOTENCY_KEY"] == "crash":
            raise ValueError
        start_response("200 OK", [("Content-Type", "text/plain")])(b"written, ")
        return [b"returned"]

    def new_worker():
        return wsgi.IdempotencyMiddleware(application, app.box, caller=lambda _: ("tenant", 1))

    with pytest.raises(ValueError):
        call_wsgi(new_worker(), "crash")
    assert call_wsgi(new_worker()) == call_wsgi(new_worker()) == (200, b"written, returned")
    assert app.box.ledger.run(expiry.sweep("requests", 3600)) == 0
    app.sql("UPDATE outbox.standings SET changed_at = 0")
    call_wsgi(new_worker(), "new")
    assert sorted(e.key[33:] for e in app.operations.effects("requests")) == ["crash", "new"]
    assert app.counts("requests") == {"succeeded": 1, "unknown": 1}


@only_sqlite
async def test_a_caller_may_be_a_raw_header_and_a_replay_keeps_what_a_browser_needs(app):
    cors = (b"access-control-allow-credentials", b"true")
    application = sending(app.box, START | {"headers": [cors]}, BODY).app
    middleware = asgi.IdempotencyMiddleware(application, app.box, caller=lambda _: b"Bearer \xff")
    sent = []
    await call_asgi(middleware)
    await call_asgi(middleware, on_send=sent.append)
    assert {cors, (b"idempotent-replayed", b"true")} <= set(sent[0]["headers"])


def flask_poster(app, handler):
    """Posts with one key to a Flask route /orders/, which a proxy serves under /api."""
    shop = flask.Flask("shop")
    shop.post("/orders/")(handler)
    proxied = ProxyFix(shop.wsgi_app, x_prefix=1)
    shop.wsgi_app = wsgi.IdempotencyMiddleware(proxied, app.box, caller=lambda _: "ann")
    headers = {"Idempotency-Key": "k", "X-Forwarded-Prefix": "/api"}
    return lambda path: shop.test_client().post(path, headers=headers, buffered=True)


@only_sqlite
def test_the_slash_redirect_can_be_followed_behind_a_proxy_that_adds_a_prefix(app):
    post = flask_poster(app, lambda: ("made", 201))
    assert post("/orders").location == "http://localhost/api/orders/"
    assert post("/orders/").status_code == 201


@only_sqlite
@pytest.mark.parametrize("location", ["https://eu.shop.example/orders/", "/orders/?step=2"])
def test_a_handlers_redirect_that_keeps_the_path_is_replayed(app, location):
    post = flask_poster(app, lambda: flask.redirect(location, 307))
    post("/orders/")
    again = post("/orders/")
    assert (again.status_code, again.location) == (307, location)
    assert again.headers["Idempotent-Replayed"] == "true"
