"""Name lookups: one that hangs or fails costs no doubt, and delays no other host."""

import asyncio
import socket
import threading
from types import SimpleNamespace

import pycurl
import pytest

from relay.destinations.http import dns
from relay.destinations.http.curl import Client
from tests.relay.destinations.support import ONE_TRY
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

# DNS has no label this long, so no query leaves the machine even if the code breaks.
DOMAIN = "x" * 70 + ".test"
GOOD, HANGING, NEW = (f"{name}.{DOMAIN}" for name in ("good", "hanging", "new"))


@pytest.fixture
def names(monkeypatch):
    """Stands in for the name server."""
    names = SimpleNamespace(known={GOOD: ["127.0.0.1"]}, asked=[])
    real, test_is_over = socket.getaddrinfo, threading.Event()

    def look_up(name, port, *args, **options):
        if not str(name).endswith(DOMAIN):
            return real(name, port, *args, **options)
        names.asked.append(name)
        if name == HANGING:
            test_is_over.wait()
        if name not in names.known:
            raise socket.gaierror("Name or service not known")
        return [found for ip in names.known[name] for found in real(ip, port, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    yield names
    test_is_over.set()


@pytest.fixture
async def client():
    client = Client("POST", [(pycurl.PROXY, b""), (pycurl.FORBID_REUSE, 1)], 60, 100)
    yield client
    client.close()


async def test_a_hanging_lookup_is_made_once_and_delays_no_other_host(names, client, provider):
    def post(host):
        return asyncio.create_task(client.request(f"http://{host}:{provider.port}/a", [], b"{}"))

    stuck = [post(HANGING) for _ in range(32)]
    await eventually(lambda: names.asked)
    await post(GOOD)
    for request in stuck:
        request.cancel()

    assert (names.asked, len(provider.ledger)) == ([HANGING, GOOD], 1)
    assert not any(reply.sent for reply in await asyncio.gather(*stuck))


async def test_a_lookup_that_outlasts_the_timeout_is_not_applied(names, app):
    app.enqueue("ship", "a")
    await app.drain(ship={"url": f"http://{HANGING}/a", "proxy": "", "timeout": "200ms", **ONE_TRY})

    assert app.history("ship", "a") == ["not_applied"]
    assert "could not resolve" in app.box.get("ship", "a").error


async def test_a_name_that_comes_back_or_moves_is_followed(names, client, provider, monkeypatch):
    async def is_sent():
        return (await client.request(f"http://{NEW}:{provider.port}/a", [], b"{}")).sent

    assert not await is_sent()
    names.known[NEW] = ["::1", "127.0.0.1"]
    assert await is_sent()

    monkeypatch.setattr(dns, "_REFRESH_AFTER", 0)
    names.known[NEW] = ["::1"]  # where the provider does not listen
    async with asyncio.timeout(30):
        while await is_sent():
            pass


async def test_a_proxy_is_left_to_look_the_host_up(names, app, provider):
    app.enqueue("ship", "a")
    with Proxy(provider.port) as proxy:
        await app.drain(ship={"url": f"http://{NEW}/a", "proxy": proxy.address, **ONE_TRY})

    assert (names.asked, app.state("ship", "a")) == ([], "succeeded")
