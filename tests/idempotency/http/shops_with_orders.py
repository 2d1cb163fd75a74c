"""Order services that commit after they have replied, on FastAPI, Flask and Django.

A request's `then` parameter says how its commit goes: `fail`, `die`, or `wait` for the provider.
"""

import os
import signal
import sqlite3
from contextlib import closing
from urllib.request import urlopen

from idempotency import asgi, wsgi
from outbox import Outbox


def call_provider(what):
    urlopen(f"{os.environ['PROVIDER']}/{what}", b"{}").close()


def commit(then):
    if then == "fail":
        raise RuntimeError("the commit failed")
    if then == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if then == "wait":
        call_provider("midway")
    with closing(sqlite3.connect(os.environ["ORDERS"])) as orders, orders:
        orders.execute("INSERT INTO orders VALUES (1)")


def options():
    return {"box": Outbox(os.environ["DATABASE"]), "caller": lambda _: "ann"}


def on_fastapi():
    from fastapi import BackgroundTasks, Depends, FastAPI
    from fastapi.responses import RedirectResponse, StreamingResponse

    app = FastAPI()

    def session(then: str = ""):
        call_provider("handler")
        yield
        commit(then)

    @app.post("/orders/", status_code=201, dependencies=[Depends(session)])
    def order():
        return os.urandom(8).hex()

    @app.post("/stream", dependencies=[Depends(session)])
    def stream():
        return StreamingResponse(iter([b"a", b"b"]), 201)

    @app.post("/background", status_code=201)
    def background(tasks: BackgroundTasks):
        tasks.add_task(commit, "wait")

    @app.post("/failing-task", status_code=201, dependencies=[Depends(session)])
    def failing_task(tasks: BackgroundTasks):
        tasks.add_task(lambda: 1 / 0)

    @app.post("/moved", dependencies=[Depends(session)])
    def moved(status: int):
        return RedirectResponse("/moved/", status)

    app.add_middleware(asgi.IdempotencyMiddleware, **options())
    return app


def on_flask():
    from flask import Flask, Response, g, redirect, request

    app = Flask(__name__)

    @app.teardown_request
    def end_session(_):
        if "session" in g:
            commit(request.args.get("then"))

    @app.post("/orders/")
    def order():
        g.session = call_provider("handler")
        return os.urandom(8).hex(), 201

    @app.post("/stream")
    def stream():
        call_provider("handler")
        response, then = Response(iter([b"a", b"b"]), 201), request.args.get("then")
        response.call_on_close(lambda: commit(then))
        return response

    @app.post("/moved")
    def moved():
        call_provider("handler")
        return redirect("/moved/", int(request.args["status"]))

    app.wsgi_app = wsgi.IdempotencyMiddleware(app.wsgi_app, **options())
    return app


urlpatterns = []


def configure_django():
    from django.conf import settings
    from django.core.signals import request_finished
    from django.http import HttpResponse
    from django.urls import path

    settings.configure(
        ROOT_URLCONF=__name__,
        ALLOWED_HOSTS=["127.0.0.1"],
        MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
    )
    sessions = []

    def end_sessions(**_):
        while sessions:
            commit(sessions.pop())

    def order(request):
        call_provider("handler")
        sessions.append(request.GET.get("then"))
        return HttpResponse(os.urandom(8).hex(), status=201)

    def moved(request):
        call_provider("handler")
        return HttpResponse(status=int(request.GET["status"]), headers={"Location": "/moved/"})

    request_finished.connect(end_sessions, weak=False)
    urlpatterns.extend([path("orders/", order), path("stream", order), path("moved", moved)])


def on_django():
    from django.core.wsgi import get_wsgi_application

    configure_django()
    return wsgi.IdempotencyMiddleware(get_wsgi_application(), **options())


def on_django_asgi():
    from django.core.asgi import get_asgi_application

    configure_django()
    return asgi.IdempotencyMiddleware(get_asgi_application(), **options())
