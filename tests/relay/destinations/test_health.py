"""Health checks, which tell an open breaker that the provider is back without risking an effect."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from outbox import SettingsError
from outbox.model.states import Ending
from relay.destinations import build_destinations
from tests.relay.destinations.support import outcomes
from tests.support.provider import Response
from tests.support.proxy import Proxy


@pytest.fixture
def host():
    """A server that answers HEAD with `host.status`, and keeps what it was asked."""
    host = SimpleNamespace(status=200, asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            host.asked.append((self.path, str(self.headers)))
            self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: 99\r\n\r\n" % host.status)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        host.port, host.address = server.server_port, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield host
        server.shutdown()


async def is_healthy(app, **table):
    destination = build_destinations(app.settings(ship=table))["ship"]
    assert destination.health_is_a_guess == ("call" not in table and "health_url" not in table)
    try:
        return await destination.is_healthy()
    finally:
        await destination.close()


async def test_any_answer_but_a_gateways_failure_is_healthy(app, host):
    up, down = [200, 302, 401, 404, 405, 500, 501], [502, 503, 504, 521, 530]
    for host.status in up + down:
        assert await is_healthy(app, url=f"http://{host.address}/a") == (host.status in up)


async def test_no_connection_and_no_answer_are_unhealthy(app):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a"
        assert not await is_healthy(app, url=url)
        server.listen()
        assert not await is_healthy(app, url=url, timeout="100ms")


@pytest.mark.parametrize(
    ("path", "asked"),
    [
        ("/a/{id}?k=hush", "/"),
        ("", "/onceward-health-check"),
        ("/?k=hush", "/onceward-health-check"),
    ],
)
async def test_the_check_has_no_credentials_and_avoids_the_effects_url(app, host, path, asked):
    url = f"http://me:hush@{host.address}{path}"
    assert await is_healthy(app, url=url, headers={"X-Key": "hush"})

    [(seen, headers)] = host.asked
    assert seen == asked
    assert "hush" not in headers
    assert "Authorization" not in headers


async def test_a_presets_check_goes_through_its_proxy_without_its_key(app, host):
    stripe = {"type": "stripe", "api_key": "sk_test_hush", "path": "/v1/refunds"}
    with Proxy(host.port) as proxy:
        origin = f"http://{host.address}"
        assert await is_healthy(app, **stripe, base_url=origin, proxy=proxy.address)

    [head] = proxy.heads
    assert head.startswith(f"HEAD {origin}/ ")
    assert "hush" not in head


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_python_check_fails_by_raising_or_returning_something_false(app, is_async):
    def check():
        if isinstance(answer, BaseException):
            raise answer
        return answer

    async def check_async():
        return check()

    up, down = [True, "PONG", None], [False, [], ConnectionRefusedError(), SystemExit()]
    for answer in up + down:
        health = check_async if is_async else check
        assert await is_healthy(app, call=print, health=health) == (answer in up)


def test_a_python_check_that_needs_an_argument_is_refused(app):
    with pytest.raises(SettingsError, match="health must take no argument"):
        app.relay(ship={"call": print, "health": lambda effect: True})


async def test_only_answers_about_the_route_are_marked_as_such(app, provider):
    provider.script = lambda request: Response(int(request.json["key"]))
    expected = {"400": False, "422": False, "302": True, "404": True, "405": True, "410": True}
    got = await outcomes(app, expected, url=provider.url, rejected=[302])

    assert {status: outcome.no_route for status, outcome in got.items()} == expected
    assert {outcome.ending for outcome in got.values()} == {Ending.REJECTED}
