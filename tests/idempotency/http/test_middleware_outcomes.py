"""Which outcome the middleware records for each way a request ends, on real servers."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException

import pytest

from outbox import State
from tests.idempotency.http import serving
from tests.idempotency.http.test_middleware import Shop
from tests.idempotency.support import lapse_leases
from tests.support.app import App
from tests.support.provider import Provider
from tests.support.waiting import wait_until

# gunicorn starts a new worker for one that is killed, and so does uvicorn if it has several.
UVICORN = (
    "uvicorn --factory tests.idempotency.http.shops_with_orders:{} --workers 2 --port {{port}} "
    "--log-level critical --timeout-worker-healthcheck 60 --lifespan off"
)
GUNICORN = (
    "gunicorn tests.idempotency.http.shops_with_orders:{}() --preload --threads 4 "
    "--bind 127.0.0.1:{{port}} --log-level critical --no-control-socket"
)
SERVERS = {
    "fastapi": UVICORN.format("on_fastapi"),
    "flask": GUNICORN.format("on_flask"),
    "django": GUNICORN.format("on_django"),
    "django-asgi": UVICORN.format("on_django_asgi"),
}


class OrderShop(Shop):
    def orders(self, statement="SELECT * FROM orders"):
        with closing(sqlite3.connect(self.file)) as orders, orders:
            return len(orders.execute(statement).fetchall())

    def settles(self):
        wait_until(lambda: self.effect.state is not State.RUNNING)


@pytest.fixture(scope="module", params=SERVERS)
def running_shop(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    app, file = App(f"sqlite:///{folder}/shop.db", folder), f"{folder}/orders.db"
    app.box.migrate()
    with (
        Provider() as provider,
        serving.serve(
            SERVERS[request.param], DATABASE=app.url, PROVIDER=provider.url, ORDERS=file
        ) as port,
    ):
        shop = OrderShop(app, provider, port)
        shop.file, shop.framework = file, request.param
        shop.orders("CREATE TABLE orders (n)")
        yield shop
    app.close()


@pytest.fixture
def shop(running_shop):
    running_shop.reset()
    running_shop.orders("DELETE FROM orders")
    return running_shop


@pytest.mark.parametrize("path", ["/orders/?then=fail", "/stream?then=fail", "/orders/?then=die"])
def test_no_success_is_replayed_for_an_order_that_was_never_committed(shop, path):
    with suppress(OSError, HTTPException):
        shop.post(path)
    if path.endswith("die"):
        wait_until(lambda: lapse_leases(shop.app) or shop.post(path).status != 409)
    shop.settles()
    assert shop.post(path).problem == (500, "outcome_unknown")
    assert (shop.orders(), shop.runs) == (0, 1)


@pytest.mark.parametrize("path", ["/orders/?then=wait", "/stream?then=wait"])
def test_a_retry_during_the_commit_is_told_to_wait(shop, path):
    release = shop.hold("/midway")
    with ThreadPoolExecutor() as threads:
        first = threads.submit(shop.post, path)
        try:
            shop.reaches("/midway")
            assert shop.post(path).problem == (409, "in_progress")
        finally:
            release.set()
    shop.settles()
    again = shop.post(path)
    assert (again.status, again.body) == (201, first.result().body)
    assert (shop.orders(), shop.runs) == (1, 1)


@pytest.mark.parametrize("running_shop", ["fastapi"], indirect=True)
def test_no_client_waits_for_a_background_task(shop):
    release = shop.hold("/midway")
    try:
        assert (shop.post("/background").status, shop.orders()) == (201, 0)
        assert shop.post("/background").problem == (409, "in_progress")
    finally:
        release.set()
    shop.settles()
    assert (shop.post("/background").status, shop.orders()) == (201, 1)


@pytest.mark.parametrize("running_shop", ["fastapi"], indirect=True)
def test_a_background_task_that_raises_prevents_the_commit_so_no_success_is_replayed(shop):
    shop.post("/failing-task")
    shop.settles()
    assert shop.post("/failing-task").problem == (500, "outcome_unknown")
    assert (shop.orders(), shop.runs) == (0, 1)


def test_the_frameworks_slash_redirect_can_be_followed(shop):
    redirect = shop.post("/orders?n=1")
    assert redirect.status == {"fastapi": 307, "flask": 308}.get(shop.framework, 301)
    assert redirect.headers["Location"].endswith("/orders/?n=1")
    assert shop.post("/orders?n=1").status == redirect.status
    followed = shop.post("/orders/?n=1")
    shop.settles()
    retries = [shop.post(path) for path in ("/orders?n=1", "/orders/?n=1")]
    assert {(reply.status, reply.body) for reply in retries} == {(201, followed.body)}
    assert shop.post("/orders/?n=2").problem == (422, "key_reused")
    assert (shop.orders(), shop.runs) == (1, 1)


@pytest.mark.parametrize("status", [301, 303, 307])
def test_a_handler_that_redirects_is_not_run_again(shop, status):
    assert shop.post(f"/moved?status={status}").status == status
    shop.settles()
    again = shop.post(f"/moved?status={status}")
    assert (again.status, again.headers["Location"], shop.runs) == (status, "/moved/", 1)
    if status == 307:
        assert shop.post("/moved/?status=307").problem == (422, "key_reused")
