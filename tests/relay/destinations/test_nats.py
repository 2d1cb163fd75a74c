"""The NATS destination against nats-server, judged by what its stream holds."""

import ssl

import pytest
import trustme

from outbox import SettingsError
from relay.auditing.drill import Drill
from relay.destinations import build_destinations
from tests.relay.destinations.support import ONE_TRY, endings
from tests.support import manual
from tests.support.database_proxy import Proxy
from tests.support.nats_server import NatsServer, make_operator
from tests.support.waiting import eventually

ACK = b'"seq":'


@pytest.fixture
def server():
    with NatsServer() as server:
        yield server


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as proxy:
        proxy.settings = server.settings | {"servers": f"nats://127.0.0.1:{proxy.port}"}
        proxy.settings["timeout"] = "500ms"
        yield proxy


async def test_a_message_carries_the_id_the_headers_and_its_subject(app, server):
    await server.add_stream()
    receipt = app.enqueue("ship", "a", b"\xff", params={"kind": "paid"}, headers={"Shop": "7"})
    await app.drain(ship=server.settings | {"subject": "orders.{kind}"})

    [message] = await server.messages()
    assert (message.subject, message.data, message.headers["Shop"]) == ("orders.paid", b"\xff", "7")
    assert message.headers["Nats-Msg-Id"] == str(receipt.id)
    assert app.box.get("ship", "a").result == {"sequence": 1, "duplicate": False}


async def test_bad_effects_fail_alone(app, server):
    await server.add_stream(max_msg_size=1000)
    good = {"payload": {"n": 1}, "params": {"kind": "paid"}}
    bad = {
        "its subject would be 'orders.a.b'": {"params": {"kind": "a.b"}},
        "its subject would be 'orders.>'": {"params": {"kind": ">"}},
        "its subject would be 'orders.a b'": {"params": {"kind": "a b"}},
        "needs the param": {"params": {}},
        "an order to the server": {"headers": {"Nats-Rollup": "all"}},
        "max_payload": {"payload": b"x" * (2**20 - 10)},
        "exceeds maximum": {"payload": b"x" * 2000},
    }
    for cause, change in (bad | {"good": {}}).items():
        app.enqueue("ship", cause, **good | change)
    await app.drain(ship=server.settings | {"subject": "orders.{kind}"})

    assert app.counts("ship") == {"failed": len(bad), "succeeded": 1}
    assert [cause for cause in bad if cause not in app.box.get("ship", cause).error] == []
    assert await server.numbers() == [1]


@pytest.mark.parametrize(
    ("change", "cause"), [({"stream": "NONE"}, "no stream 'NONE'"), ({"subject": "a"}, "listens")]
)
async def test_a_wrong_stream_or_subject_is_not_applied(app, server, change, cause):
    await server.add_stream()
    app.enqueue("ship", "a")
    await app.drain(ship=server.settings | ONE_TRY | change)

    assert endings(app, "a") == {"a": "not_applied"}
    assert cause in app.box.get("ship", "a").error


async def test_a_full_stream_takes_the_message_once_it_has_room(app, server):
    await server.add_stream(max_msgs=1, discard="new")
    app.enqueue_many("ship", 2, lambda n: "k")
    async with app.relay(ship=server.settings), server.jetstream() as jetstream:
        await eventually(lambda: app.box.get("ship", "1").error)
        await jetstream.purge_stream("ORDERS")
        await eventually(lambda: app.counts("ship") == {"succeeded": 2})

    assert (endings(app, "1"), await server.numbers()) == ({"1": "not_applied"}, [1])


@pytest.mark.parametrize(
    ("window", "declared", "expected"),
    [(3600, {}, 3600), (30, {"dedupes_for": "1h"}, 30), (3600, {"dedupes_for": "1m"}, 60)],
)
async def test_the_window_is_read_from_the_stream(app, server, window, declared, expected):
    await server.add_stream(duplicate_window=window)
    destination = build_destinations(app.settings(ship=server.settings | declared))["ship"]
    await destination.fetch_contract()
    await destination.close()

    assert destination.terms.dedupes_for == expected


@pytest.mark.parametrize(("window", "state"), [(120, "succeeded"), (0.5, "unknown")])
async def test_a_lost_ack_is_resent_only_within_the_window(app, server, proxy, window, state):
    await server.add_stream(duplicate_window=window)
    proxy.cut_answer = ACK
    app.enqueue_many("ship", 1)
    await app.drain(ship=proxy.settings)

    assert (proxy.cuts, app.state("ship", "0"), await server.numbers()) == (1, state, [0])


async def test_a_relay_that_starts_during_an_outage_learns_a_short_window(app, server, proxy):
    await server.add_stream(duplicate_window=0.5)
    server.kill()
    proxy.cut_answer = ACK
    app.enqueue_many("ship", 1)
    async with app.relay(ship=proxy.settings):
        await eventually(lambda: app.box.get("ship", "0").error)
        server.start()
        await eventually(lambda: app.state("ship", "0") == "unknown")

    assert await server.numbers() == [0]


async def test_a_relay_that_starts_during_an_outage_learns_a_long_window(
    app, server, proxy, monkeypatch
):
    monkeypatch.setattr("relay.destinations.nats._DEFAULT_WINDOW", 0.1)
    await server.add_stream()
    server.kill()
    app.enqueue("ship", "first", {"n": 1})
    async with app.relay(ship=proxy.settings):
        await eventually(lambda: app.box.get("ship", "first").error)
        server.start()
        await eventually(lambda: app.state("ship", "first") == "succeeded")
        proxy.cut_answer = ACK
        app.enqueue("ship", "lost", {"n": 2})
        await eventually(lambda: app.state("ship", "lost") in ("succeeded", "unknown"))

    assert (app.state("ship", "lost"), await server.numbers()) == ("succeeded", [1, 2])


@pytest.mark.parametrize(("storage", "state"), [("file", "succeeded"), ("memory", "unknown")])
async def test_a_doubt_is_not_resent_to_a_server_that_forgot(app, server, proxy, storage, state):
    await server.add_stream(storage=storage)
    proxy.cut_answer = ACK
    app.enqueue_many("ship", 1)
    async with app.relay(ship=proxy.settings | {"retry": {"first_delay": "2s"}}):
        await eventually(lambda: proxy.cuts)
        server.process.terminate()
        server.process.wait()
        server.start()
        await server.add_stream(storage=storage)
        await eventually(lambda: app.state("ship", "0") == state)

    assert await server.numbers() == [0] * (storage == "file")


async def test_tls_and_sign_in(app):
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(context)
    authority.cert_pem.write_to_path(app.folder / "ca.pem")
    pem = app.folder / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    flags = "--tls", f"--tlscert={pem}", f"--tlskey={pem}", "--user=shop", "--pass=right-password"
    good = {"tls": {"ca": "ca.pem"}, "username": "shop", "password": "right-password"}
    wrong = {"Authorization": {"password": "wrong-password"}, "CERTIFICATE": {"tls": {}}}
    with NatsServer(*flags, tls=context, user="shop", password="right-password") as server:
        await server.add_stream()
        for key, change in (wrong | {"good": {}}).items():
            app.enqueue("ship", key, {"n": key})
            await app.drain(ship=server.settings | ONE_TRY | good | change)

        assert await server.numbers() == ["good"]
    for cause in wrong:
        assert endings(app, cause) == {cause: "not_applied"}
        assert cause in app.box.get("ship", cause).error


async def test_a_credentials_file_signs_in(app):
    config, credentials = make_operator(app.folder)
    with NatsServer(f"--config={config}", user_credentials=credentials) as server:
        await server.add_stream()
        for key, table in {"none": {}, "good": {"credentials_file": credentials.name}}.items():
            app.enqueue("ship", key, {"n": key})
            await app.drain(ship=server.settings | ONE_TRY | table)

        assert await server.numbers() == ["good"]


async def test_a_drill_goes_by_the_stream_s_window(app, server):
    await server.add_stream(duplicate_window=60)
    destination = build_destinations(app.settings(ship=server.settings))["ship"]
    drill = Drill("ship", destination, b"{}", {}, wait=0, repeat_after=0, on_check=id)

    assert (await drill.run()).checks[0].result == "held"
    assert len(await server.messages()) == 2


async def test_a_restore_goes_by_the_stream_s_window(app, server):
    await server.add_stream(duplicate_window=3600)
    app.enqueue("ship", "a")
    app.configure(ship=server.settings)
    app.cli("restored", "--reason", "a test")

    doubts = app.box.get("ship", "a").status.doubts
    assert doubts[0].contract.dedupes_for == 3600


async def test_an_outage_leaves_no_doubt(app, server):
    await server.add_stream()
    server.kill()
    async with app.relay(ship=server.settings):
        app.enqueue_many("ship", 50)
        await eventually(lambda: app.box.get("ship", "0").error)
        server.start()
        await eventually(lambda: app.counts("ship") == {"succeeded": 50})

    assert not any("unknown" in app.history("ship", str(n)) for n in range(50))
    assert sorted(await server.numbers()) == list(range(50))


async def test_killed_relays_lose_nothing_repeat_nothing_and_keep_order(app, server, proxy):
    await server.add_stream()
    app.enqueue_many("ship", 300, lambda n: f"k{n % 10}")
    app.configure(lease="1s", ship=proxy.settings | {"timeout": "1s"})
    proxy.cut_answer = b'"seq":95}'  # the relay is left waiting, with effects applied and claimed
    relay = app.spawn("relay")
    await eventually(lambda: proxy.cuts)
    relay.kill()
    app.spawn("relay")
    await eventually(lambda: app.counts("ship") == {"succeeded": 300}, 60)

    assert any(app.box.get("ship", str(n)).result["duplicate"] for n in range(300))
    numbers = await server.numbers()
    assert sorted(numbers, key=lambda n: n % 10) == sorted(range(300), key=lambda n: n % 10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"servers": "nats://shop:secret@127.0.0.1"}, "Sign in with"),
        ({"servers": []}, "servers must"),
        ({"subject": "orders.*"}, "subject must"),
        ({"stream": "a.b"}, "stream must"),
        ({"credentials_file": __file__}, "Name a .creds file"),
    ],
)
def test_bad_settings_are_refused(app, change, message):
    with pytest.raises(SettingsError, match=message):
        app.relay(ship=NatsServer().settings | change)


async def test_the_manual_s_message_arrives(app, server):
    await server.add_stream()
    with app.engine.begin() as tx:
        manual.run("nats", app.folder, box=app.box, tx=tx)
    await app.drain(events=server.settings | {"subject": "orders.{kind}"})

    assert [message.subject for message in await server.messages()] == ["orders.paid"]
