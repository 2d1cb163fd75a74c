"""Connections, TLS and proxies: an HTTP destination knows whether it sent a request."""

import asyncio
import socket
import ssl
import subprocess
from base64 import b64encode
from pathlib import Path

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from outbox import SettingsError
from relay.destinations import build_destinations
from relay.destinations.http import trust
from relay.destinations.http.curl import Client
from tests.relay.destinations.support import ONE_TRY, attempt_at, endings
from tests.support.provider import HANG_UP, Provider, Response
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

CA_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
async def test_a_request_read_on_a_reused_connection_is_not_repeated(app, provider, method):
    def apply_and_hang_up(request):
        provider.apply(request)
        return HANG_UP if request.json["key"] == "second" else Response()

    provider.script = apply_and_hang_up
    app.enqueue("ship", "first", ordering_key="one")
    app.enqueue("ship", "second", ordering_key="one")
    await app.drain(ship={"url": provider.url, "method": method})

    first, second = provider.ledger
    assert first.connection == second.connection
    assert app.state("ship", "second") == "unknown"


async def test_a_deduping_provider_gets_the_request_again_after_a_hang_up(app):
    def lose_the_first_answer(request):
        provider.apply(request)
        return HANG_UP if request.attempt == 1 else None

    app.enqueue_many("ship", 20)
    with Provider(lose_the_first_answer, dedupes=True) as provider:
        await app.drain(ship={"url": provider.url, "dedupes_for": "1h", "breaker_after": 100})

    assert (len(provider.requests), len(provider.ledger)) == (40, 20)
    assert app.counts("ship") == {"succeeded": 20}


@pytest.mark.parametrize(("contract", "connections"), [({}, 2), ({"dedupes_for": "1h"}, 1)])
async def test_only_a_deduping_provider_gets_a_connection_idle_for_over_a_second(
    app, provider, contract, connections
):
    async with app.relay(ship={"url": provider.url, **contract}):
        app.enqueue("ship", "a")
        await eventually(lambda: app.state("ship", "a") == "succeeded")
        await asyncio.sleep(1.02)
        app.enqueue("ship", "b")
        await eventually(lambda: app.state("ship", "b") == "succeeded")

    assert len({request.connection for request in provider.requests}) == connections


async def test_a_refused_connection_and_an_unknown_host_are_not_applied(app):
    app.enqueue("ship", "refused")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        await app.drain(ship={"url": f"http://127.0.0.1:{unheard.getsockname()[1]}", **ONE_TRY})
    app.enqueue("ship", "nameless")
    # No query leaves the machine: libcurl resolves no .onion, and DNS has no label this long.
    await app.drain(ship={"url": f"http://{'x' * 70}.onion/", **ONE_TRY})

    assert set(endings(app, "refused", "nameless").values()) == {"not_applied"}
    assert app.counts("ship") == {"failed": 2}


async def test_a_handshake_that_times_out_is_not_applied(app):
    app.enqueue("ship", "a")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"https://127.0.0.1:{mute.getsockname()[1]}"
        await app.drain(ship={"url": url, "timeout": "300ms", **ONE_TRY})

    assert app.history("ship", "a") == ["not_applied"]


async def test_the_lease_is_checked_after_connecting(provider):
    client = Client("POST", [], 10, 100)
    reply = await client.request(provider.url, [], b"late", may_send=lambda: False)
    await client.request(provider.url, [], b"in time")
    client.close()

    assert (reply.refused, reply.sent) == (True, False)
    assert [request.body for request in provider.requests] == [b"in time"]


async def test_a_client_leaves_no_descriptor_open_after_cancelled_and_closed_connections():
    def descriptors():
        return len(list(Path("/dev/fd").iterdir()))

    def script(request):
        if request.key == "hangs":
            provider.closed.wait()
        return Response(headers={"Connection": "close"}) if request.key == "closes" else None

    before = descriptors()
    with Provider(script) as provider:
        client = Client("GET", [], 60, 100)
        keys = ["hangs", "closes", "stays"] * 10
        tasks = [asyncio.create_task(client.request(f"{provider.url}/{key}", [])) for key in keys]
        await eventually(
            lambda: len(provider.requests) == 30 and sum(t.done() for t in tasks) == 20
        )
        for task in tasks:
            task.cancel()
        assert (await client.request(provider.url, [])).status == 404
        client.close()

    await eventually(lambda: descriptors() <= before)


async def test_health_url_spares_effects_while_the_breaker_is_open(app, provider):
    provider.script = lambda request: Response(503)
    app.enqueue_many("ship", 10)
    table = {"health_url": provider.origin + "/is up", "concurrency": 1, "breaker_after": 2}
    async with app.relay(ship={"url": provider.url, **table}):
        await eventually(lambda: sum(r.path == "/is%20up" for r in provider.requests) >= 3)
        assert len(provider.writes) == 2
        provider.script = lambda request: Response()
        await eventually(lambda: app.counts("ship") == {"unknown": 2, "succeeded": 8})


@pytest.fixture
def authority(app):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(app.folder / "ca.pem")
    return authority


@pytest.fixture
def identity(app, authority):
    """The `tls` settings of a client certificate with an encrypted key."""
    issued = authority.issue_cert("relay.test")
    issued.cert_chain_pems[0].write_to_path(app.folder / "cert.pem")
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"open sesame"),
    )
    (app.folder / "key.pem").write_bytes(key)
    return {"cert": "cert.pem", "key": "key.pem", "password": "open sesame"}


def tls_for(authority, host="127.0.0.1"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(host).configure_cert(context)
    return context


@pytest.mark.parametrize(
    ("host", "tls", "ending"),
    [
        ("127.0.0.1", {"ca": "ca.pem"}, "applied"),
        ("127.0.0.1", {}, "not_applied"),
        ("other.test", {"ca": "ca.pem"}, "not_applied"),
    ],
)
async def test_the_servers_certificate_is_verified(app, authority, host, tls, ending):
    app.enqueue("ship", "a")
    with Provider(tls=tls_for(authority, host)) as provider:
        await app.drain(ship={"url": provider.url, "tls": tls, **ONE_TRY})

    assert app.history("ship", "a") == [ending]
    assert len(provider.requests) == (ending == "applied")
    assert ending == "applied" or "certificate" in app.box.get("ship", "a").error


@pytest.mark.parametrize("source", ["system", *CA_VARIABLES])
async def test_the_usual_authorities_are_trusted_unless_ca_is_set(
    app, authority, monkeypatch, source
):
    for name in CA_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    if source == "system":
        monkeypatch.setattr(trust, "SYSTEM_BUNDLES", [app.folder / "no", app.folder / "ca.pem"])
    elif source == "SSL_CERT_DIR":
        subprocess.run(["openssl", "rehash", app.folder], check=True)
        monkeypatch.setenv(source, str(app.folder))
    else:
        monkeypatch.setenv(source, str(app.folder / "ca.pem"))
    trustme.CA().cert_pem.write_to_path(app.folder / "other.pem")
    with Provider(tls=tls_for(authority)) as provider:
        for key, tls in (("usual", {}), ("own", {"ca": "other.pem"})):
            app.enqueue("ship", key)
            await app.drain(ship={"url": provider.url, "tls": tls, **ONE_TRY})

    assert endings(app, "usual", "own") == {"usual": "applied", "own": "not_applied"}


async def test_a_connection_is_shared_only_between_equal_tls_and_proxy_settings(
    app, authority, identity
):
    context = tls_for(authority)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(context)
    known = {"tls": {"ca": "ca.pem", **identity}}
    with Provider(tls=context) as provider, Proxy(provider.port) as proxy:
        tables = {
            "first": known,
            "alike": known,
            "anonymous": {"tls": {"ca": "ca.pem"}},
            "distrustful": {"tls": identity},
            "proxied": known | {"proxy": proxy.address},
        }
        common = {"url": provider.url, "dedupes_for": "1h"}
        built = build_destinations(app.settings(**{n: common | t for n, t in tables.items()}))
        sent = {name: (await built[name].send(attempt_at(app, name))).sent for name in tables}
        for destination in built.values():
            await destination.close()

    assert [name for name in sent if sent[name]] == ["first", "alike", "proxied"]
    first, alike, proxied = (request.connection for request in provider.requests)
    assert first == alike != proxied
    assert len(proxy.heads) == 1


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_a_client_certificate_is_presented(app, authority, identity, version):
    context = tls_for(authority)
    context.maximum_version = version
    context.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(context)
    with Provider(tls=context) as provider:
        for key, own in (("without", {}), ("with", identity)):
            app.enqueue("ship", key)
            await app.drain(ship={"url": provider.url, "tls": {"ca": "ca.pem", **own}, **ONE_TRY})

    assert [request.json["key"] for request in provider.requests] == ["with"]
    assert endings(app, "with", "without") == {"with": "applied", "without": "not_applied"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"password": None}, "password is missing or wrong"),
        ({"cert": "ca.pem"}, "not a certificate and its key"),
        ({"cert": None}, "Set tls.cert"),
        ({"ca": "key.pem"}, "no readable certificate"),
    ],
)
def test_unusable_certificates_are_refused_at_the_start(app, identity, change, message):
    with pytest.raises(SettingsError, match=message):
        app.relay(ship={"url": "https://127.0.0.1/", "tls": identity | change})


@pytest.mark.parametrize("secure", [False, True])
async def test_requests_go_through_the_proxy_despite_no_proxy(app, authority, secure, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    app.enqueue("ship", "a")
    tls = tls_for(authority) if secure else None
    with Provider(tls=tls) as provider, Proxy(provider.port) as proxy:
        table = {"proxy": f"http://me:p%40ss@{proxy.address}", "tls": {"ca": "ca.pem"}}
        await app.drain(ship={"url": provider.url, **table, **ONE_TRY})

    [head] = proxy.heads
    assert head.startswith(f"CONNECT 127.0.0.1:{provider.port}" if secure else "POST http://")
    assert f"Proxy-Authorization: Basic {b64encode(b'me:p@ss').decode()}" in head
    assert (app.state("ship", "a"), len(provider.ledger)) == ("succeeded", 1)


async def test_a_tunnel_that_the_environments_proxy_refuses_is_not_applied(
    app, provider, monkeypatch
):
    app.enqueue("ship", "a")
    with Proxy(provider.port, refuse_with=502) as proxy:
        monkeypatch.setenv("https_proxy", f"http://{proxy.address}")
        await app.drain(ship={"url": provider.url.replace("http", "https"), **ONE_TRY})

    assert (app.history("ship", "a"), len(proxy.heads)) == (["not_applied"], 1)
