"""Who gets in, and which requests can change something."""

import os
import signal
import subprocess

import pytest
from fastapi import FastAPI

from outbox import SettingsError
from relay.dashboard import Dashboard, access
from relay.dashboard.app import MAX_FORM_BYTES
from tests.relay.dashboard.support import TOKEN, Client
from tests.support.marks import only_sqlite

pytestmark = only_sqlite
PAUSE = {"action": "pause", "reason": "deploy"}


def test_no_page_shows_or_does_anything_without_the_token(app, serve):
    id = app.enqueue("ship", "private-key").id
    client = Client(serve())
    paths = ["/", "/charts", "/effects", f"/effects/{id}", "/bulk?action=cancelled", "/cursors"]
    paths += ["/destinations"]
    paths += ["/cursor?name=a", "/destination?name=ship", "/reconcile?name=ship", "/?token=wrong"]
    for path in [*paths, "/?token=", "/?token=%C3%BC"]:
        for answer in (client.get(path), client.post(path, **PAUSE)):
            assert (answer.status, "private-key" in answer.source) == (401, False), path
    assert app.operations.status().paused == {}
    assert client.get("/", {"Authorization": "Bearer wrong"}).status == 401
    assert client.get("/", {"Authorization": f"Bearer {TOKEN}"}).status == 200


def test_the_link_signs_in_and_leaves_the_token_nowhere(serve):
    client = Client(serve())
    answer = client.get(f"/effects?state=failed&token={TOKEN}")
    assert (answer.status, answer.url) == (200, f"{client.origin}/effects?state=failed")
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert len(client.cookies) == 2
    for cookie in client.cookies:
        assert cookie.has_nonstandard_attr("HttpOnly")
        assert TOKEN not in cookie.value + answer.source
    stays = client.get(f"{client.origin}//localhost/?token={TOKEN}")
    assert stays.url == f"{client.origin}/localhost/"
    assert client.post("/sign-out").status == 401


def test_a_session_ends_and_cannot_be_prolonged(serve, monkeypatch):
    monkeypatch.setattr(access, "SESSION_SECONDS", 100)
    client = Client(serve())
    client.get(f"/?token={TOKEN}")
    [session] = [cookie for cookie in client.cookies if "session" in cookie.name]
    ends, signature = session.value.split(".", 1)

    def status(until):
        cookie = f"{session.name}={until}.{signature}"
        return Client(client.origin, Cookie=cookie).get("/").status

    assert (status(ends), status(int(ends) + 1)) == (200, 401)
    monkeypatch.setattr(access, "time", type("Later", (), {"time": lambda: int(ends) + 1}))
    assert status(ends) == 401


def test_only_known_host_names_are_answered(sign_in):
    client = sign_in(allowed_hosts=["Ops.test"])
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    for host in ("localhost:1", "[::1]:1", "ops.test", "OPS.test:443"):
        assert client.get("/", bearer | {"Host": host}).status == 200
    for host in ("other.test", "localhost.other.test", "[broken"):
        answer = client.get("/", bearer | {"Host": host})
        assert (answer.status, "--allow-host" in answer.text) == (400, True)


def test_a_form_from_elsewhere_changes_nothing(app, client):
    path = "/destination?name=ship"
    for headers, fields in [
        ({}, {"csrf": ""}),
        ({}, {"csrf": "0" * 32}),
        ({"Origin": "http://127.0.0.1:1"}, {}),
        ({"Origin": "null"}, {}),
        ({"Sec-Fetch-Site": "same-site"}, {}),
    ]:
        assert client.post(path, headers, **PAUSE, **fields).status == 403
    assert client.get(f"{path}&action=pause&reason=x").status == 200
    assert client.get(path, data=b"reason=\xff").status == 400
    assert client.get(path, data=b"x" * (MAX_FORM_BYTES + 1)).status == 400
    assert app.operations.status().paused == {}
    assert client.post(path, {"Origin": client.origin}, **PAUSE).status == 200
    assert list(app.operations.status().paused) == ["ship"]


def test_read_only_offers_and_does_nothing(app, sign_in):
    id, client = app.enqueue("ship", "a").id, sign_in(read_only=True)
    for path in (f"/effects/{id}", "/destination?name=ship", "/bulk?action=cancelled"):
        assert 'name="reason"' not in client.get(path).source
    assert client.post(f"/effects/{id}", action="cancelled", attempt=0, reason="x").status == 403
    assert app.state("ship", "a") == "pending"


@pytest.mark.parametrize("awaited", [False, True])
def test_mounted_with_the_applications_own_users(app, serve, awaited):
    def blocking(request):
        return request.headers.get("X-User")

    async def not_blocking(request):
        return blocking(request)

    def mount(dashboard):
        site = FastAPI()
        site.mount("/admin/outbox", dashboard)
        return site

    origin = serve(mount=mount, authenticate=not_blocking if awaited else blocking)
    stranger = Client(origin, Authorization="Bearer ")
    assert stranger.get("/admin/outbox/?token=").status == 403
    client = Client(origin, **{"X-User": "on-call"})
    page = client.get("/admin/outbox")
    assert page.source.count('="/') == page.source.count('="/admin/outbox/') > 5
    assert [cookie.path for cookie in client.cookies] == ["/admin/outbox"]
    answer = client.post("/admin/outbox/destination?name=ship", **PAUSE, by="someone else")
    assert answer.url == f"{origin}/admin/outbox/destination?name=ship"
    assert app.operations.status().paused["ship"].by == "on-call (dashboard)"


def test_it_is_never_open_by_mistake(app):
    for options, cause in [
        ({}, "either a `token`"),
        ({"token": " " * 20}, "under 16 characters"),
        ({"token": TOKEN, "allowed_hosts": ["https://ops.test"]}, "is no host name"),
    ]:
        with pytest.raises(SettingsError, match=cause):
            Dashboard(app.settings(), **options)


@pytest.mark.parametrize("own_token", [False, True])
def test_the_command_serves_on_loopback_behind_a_token(app, own_token):
    app.configure(ship={"url": "http://127.0.0.1:1/${UNSET_SECRET}"})
    id = app.enqueue("ship", "a").id
    environment = os.environ | {"OUTBOX_DASHBOARD_TOKEN": TOKEN if own_token else ""}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = app.spawn("dashboard", "--listen", "0", env=environment, **pipes)
    line = process.stdout.readline()
    client = Client(link := line.split()[1])
    assert link.startswith("http://127.0.0.1:")
    assert TOKEN not in line
    assert client.get("/effects").status == 401
    assert (client.sign_in_at(link) if own_token else client.get(link)).status == 200
    assert "waits for a relay" in client.get(f"/effects/{id}").text
    process.send_signal(signal.SIGINT)
    assert (process.stdout.read(), process.wait()) == ("", 0)
