"""The middleware under uvicorn and gunicorn, each with two workers."""

import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from uuid import uuid4

import pytest

from outbox import State
from outbox.operations import Action
from tests.idempotency.http import serving
from tests.idempotency.support import lapse_leases, resolve
from tests.support.app import App
from tests.support.provider import Provider
from tests.support.waiting import wait_until

UVICORN = (
    "uvicorn --factory tests.idempotency.http.shops:on_fastapi --workers 2 --port {port} "
    "--log-level critical --timeout-worker-healthcheck 60"
)
GUNICORN = (
    "gunicorn tests.idempotency.http.shops:on_flask() --preload --workers 2 --threads 8 "
    "--bind 127.0.0.1:{port} --log-level critical --no-control-socket"
)


class Shop:
    def __init__(self, app, provider, port):
        self.app, self.provider, self.port = app, provider, port

    def reset(self):
        self.key, self.provider.script = str(uuid4()), None
        self.provider.ledger.clear()
        self.provider.requests.clear()

    def headers(self, **changed):
        headers = {"Idempotency-Key": self.key, "Authorization": "Bearer ann-s3cret"}
        headers |= {name.replace("_", "-"): value for name, value in changed.items()}
        return {name: value for name, value in headers.items() if value is not None}

    def post(self, path="/pay", body=b"{}", method="POST", **headers):
        return serving.request(self.port, method, path, body, self.headers(**headers))

    def hold(self, path):
        """Make the application hang at that call of the provider, until the event is set."""
        release = threading.Event()
        self.provider.script = lambda r: r.path.endswith(path) and release.wait(60) and None
        return release

    def reaches(self, path):
        wait_until(lambda: any(r.path.endswith(path) for r in self.provider.requests))

    @property
    def runs(self):
        return sum(not request.path.endswith("midway") for request in self.provider.ledger)

    @property
    def effect(self):
        effects = self.app.operations.effects("requests")
        return next((effect for effect in effects if effect.key.endswith(self.key)), None)


@pytest.fixture(
    scope="module",
    params=[(UVICORN, "postgresql"), (GUNICORN, "sqlite")],
    ids=["fastapi-postgresql", "flask-sqlite"],
)
def running_shop(request, tmp_path_factory, postgres, as_application):
    (command, database), folder = request.param, tmp_path_factory.mktemp("shop")
    url = f"sqlite:///{folder}/shop.db" if database == "sqlite" else postgres.create_database()
    app = App(url, folder)
    app.box.migrate()
    with (
        Provider() as provider,
        serving.serve(command, DATABASE=as_application(url), PROVIDER=provider.url) as port,
    ):
        yield Shop(app, provider, port)
    app.close()


@pytest.fixture
def shop(running_shop):
    running_shop.reset()
    return running_shop


@pytest.mark.parametrize("path", ["/pay", "/204", "/402", "/403", "/408", "/500", "/stream"])
def test_a_completed_reply_is_replayed_without_its_credentials(shop, path):
    first, again = shop.post(path), shop.post(path, Idempotency_Key=f'"{shop.key}"')
    assert (again.status, again.body, shop.runs) == (first.status, first.body, 1)
    assert first.status == {"/pay": 201, "/stream": 200}.get(path) or f"/{first.status}" == path
    names = "Location", "Set-Cookie", "X-Auth-Token", "Idempotent-Replayed"
    assert [first.headers[n] for n in names] == ["/things/1", "session=c00kie", "t0ken", None]
    assert [again.headers[n] for n in names] == ["/things/1", None, None, "true"]
    tables = str([shop.app.sql(f"SELECT * FROM outbox.{t}") for t in ("effects", "standings")])
    assert not any(secret in tables for secret in ("c00kie", "t0ken", "s3cret"))


def test_racers_get_409_and_other_content_422_while_the_first_runs(shop):
    release = shop.hold("/pay")
    with ThreadPoolExecutor(8) as threads:
        racers = [threads.submit(shop.post) for _ in range(8)]
        try:
            wait_until(lambda: sum(racer.done() for racer in racers) == 7)
            others = [shop.post(body=b"[]"), shop.post("/pay?x=1"), shop.post(method="PATCH")]
        finally:
            release.set()
    assert sorted(racer.result().status for racer in racers) == [201] + [409] * 7
    assert {reply.problem for reply in [*others, shop.post("/refund")]} == {(422, "key_reused")}
    assert shop.runs == 1


def test_no_caller_gets_anothers_reply(shop):
    assert shop.post().body != shop.post(Authorization="Bearer bob").body
    assert shop.post(Authorization=None).problem == (401, "caller_unknown")
    assert shop.runs == 2


def test_bad_requests_are_refused_before_they_run_or_use_the_key(shop):
    assert shop.post(Idempotency_Key=None).problem == (400, "key_missing")
    for key in ("", '""', '"open', "a,b", "é", "k" * 256):
        assert shop.post(Idempotency_Key=key).problem == (400, "key_invalid")
    assert shop.post(body=None, Content_Length="100001").problem == (413, "request_too_large")
    chunked = b"186a1\r\n" + b"x" * 100_001 + b"\r\n0\r\n\r\n"
    assert shop.post(body=chunked, Transfer_Encoding="chunked").status == 413
    assert shop.post(method="GET", body=None, Idempotency_Key=None).status == 405
    leaving = serving.connect(shop.port)
    leaving.request("POST", "/pay", b"half", shop.headers(Content_Length="8"))
    leaving.sock.shutdown(socket.SHUT_WR)
    leaving.sock.recv(1000)
    leaving.close()
    assert (shop.runs, shop.effect) == (0, None)
    first = shop.post(body=iter([b"in ", b"chunks"]))
    assert (first.json[1], shop.post(body=b"in chunks").body) == (9, first.body)


def test_a_form_is_the_same_under_another_boundary(shop):
    def upload(boundary, content="1"):
        kind = f"multipart/form-data; boundary={boundary}"
        return shop.post(body=f"--{boundary}\r\n\r\n{content}\r\n--{boundary}--", Content_Type=kind)

    assert (upload("aaaa").body, upload("cc", "2").status) == (upload("bbbbbb").body, 422)


def test_a_status_that_says_nothing_happened_frees_the_key(shop):
    assert (shop.post("/429").status, shop.post("/429").status, shop.runs) == (429, 429, 2)


def test_an_exception_does_not_free_the_key(shop):
    assert (shop.post("/raise").status, shop.post("/raise").status, shop.runs) == (500, 500, 1)
    assert shop.post("/raise").problem == (500, "outcome_unknown")
    assert shop.effect.error == "RuntimeError: a bug"


@pytest.mark.parametrize("path", ["/die", "/broken"])
def test_after_a_crash_the_key_is_unknown_until_an_operator_decides(shop, path):
    with pytest.raises((OSError, HTTPException)):
        shop.post(path)
    if path == "/die":
        assert shop.post(path).problem == (409, "in_progress")
        lapse_leases(shop.app)
    reply = shop.post(path)
    assert (reply.problem, reply.json["id"]) == ((500, "outcome_unknown"), shop.effect.id_text)
    shop.app.sql("UPDATE outbox.standings SET changed_at = 0")
    assert shop.post(path).problem == (500, "outcome_unknown")  # doubt outlives the ttl
    resolve(shop.app, "requests", shop.effect.key, result={"status": 201, "body": "by hand"})
    assert (shop.post(path).body, shop.runs) == (b"by hand", 1)


def test_a_stream_is_saved_whole_although_its_client_leaves(shop):
    release, leaving = shop.hold("/midway"), serving.connect(shop.port)
    try:
        leaving.request("POST", "/stream", b"{}", shop.headers())
        connection = leaving.sock
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        with leaving.getresponse() as response:
            start = response.read(9)  # it streams: the application is not done yet
        leaving.close()
        assert shop.post("/stream").status == 409
    finally:
        release.set()
    wait_until(lambda: shop.effect.state is not State.RUNNING)
    assert (shop.post("/stream").body, shop.runs) == (start + b"x" * 5000, 1)


def test_a_reply_too_large_to_keep_is_sent_once_and_never_run_again(shop):
    first, again = shop.post("/large"), shop.post("/large")
    assert (len(first.body), again.problem) == (500_009, (410, "reply_not_kept"))
    assert (again.json["original_status"], shop.runs) == (200, 1)


def test_after_the_ttl_the_key_is_new(shop):
    first = shop.post()
    shop.app.sql("UPDATE outbox.standings SET changed_at = 0")
    second = shop.post(body=b"other")
    assert (second.status, shop.runs) == (201, 2)
    assert shop.post(body=b"other").body == second.body != first.body


def test_a_cancelled_request_is_not_run(shop):
    shop.post("/429")
    resolve(shop.app, "requests", shop.effect.key, Action.CANCEL)
    assert (shop.post("/429").problem, shop.runs) == ((410, "cancelled"), 1)


async def test_our_relay_resends_through_timeouts_with_no_duplicate(shop):
    app, release = shop.app, shop.hold("/pay")
    app.enqueue_many("shop", 3)

    def release_after_a_409():
        try:
            wait_until(lambda: "409" in (app.box.get("shop", "0").error or ""))
        finally:
            release.set()

    with ThreadPoolExecutor() as threads:
        watching = threads.submit(release_after_a_409)
        url, headers = f"http://127.0.0.1:{shop.port}/pay", {"Authorization": "Bearer relay"}
        await app.drain(
            shop={"url": url, "headers": headers, "timeout": "1s", "dedupes_for": "24h"}
        )
    watching.result()
    assert (app.counts("shop"), shop.runs, len(set(shop.provider.applied))) == (
        {"succeeded": 3},
        3,
        3,
    )
    assert app.box.get("shop", "0").attempts >= 3
