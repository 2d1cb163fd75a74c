"""Metrics, probes and logs, as a monitoring system sees them."""

import asyncio
import json
import os
import re
import signal
import socket
import subprocess
from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client import CollectorRegistry
from prometheus_client.parser import text_string_to_metric_families

from outbox import NotApplied, Rejected, SettingsError
from relay import Relay
from relay.listening import Address
from relay.observing import monitor
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.provider import Provider, Response
from tests.support.waiting import eventually, wait_until

SLOW_RETRY = {"first_delay": "1h", "max_delay": "1h"}


def get(address, path):
    try:
        answer = build_opener(ProxyHandler({})).open(f"http://{address}{path}", timeout=30)
    except HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read().decode()


def scrape(address):
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(get(address, "/metrics")[1])
        for sample in family.samples
    }


def listening_relay(app, listen="0", **destinations):
    settings = app.settings(**destinations)
    return Relay(replace(settings, relay={**settings.relay, "listen": listen}))


async def as_its_key_says(effect):
    if error := {"later": NotApplied, "never": Rejected, "maybe": OSError}.get(effect.key):
        raise error("no")


async def test_metrics_count_outcomes_and_what_is_open(app):
    for key in ("fine", "good", "later", "never", "maybe"):
        app.enqueue("ship", key)
    app.enqueue("ship", "scheduled", delay="1h")
    app.enqueue("unserved", "a")
    app.operations.pause("unserved", reason="maintenance")
    relay = listening_relay(app, ship={"call": as_its_key_says, "retry": SLOW_RETRY})
    async with relay:
        expected = {"succeeded": 2, "pending": 2, "failed": 1, "unknown": 1}
        await eventually(lambda: app.counts("ship") == expected and app.operations.status().relays)
        found = await asyncio.to_thread(scrape, relay.monitor.address)

    endings = {
        key[2]: n for key, n in found.items() if key[:2] == ("outbox_outcomes_total", "ship")
    }
    assert endings == {
        "applied": 2,
        "not_applied": 1,
        "rejected": 1,
        "unknown": 1,
        "overdue": 0,
        "given_back": 0,
    }
    states = {key[2]: n for key, n in found.items() if key[:2] == ("outbox_effects", "ship")}
    assert states == {"pending": 2, "running": 0, "failed": 1, "unknown": 1}
    assert found["outbox_breaker_open", "ship"] == 0
    assert (found["outbox_paused", "ship"], found["outbox_paused", "unserved"]) == (0, 1)
    assert found["outbox_database_up",] == 1
    assert (found["outbox_live_relays", "ship"], found["outbox_live_relays", "unserved"]) == (1, 0)
    assert found["outbox_oldest_due_age_seconds", "ship"] == 0
    assert found["outbox_oldest_due_age_seconds", "unserved"] > 0
    with pytest.raises(OSError, match="refused"):
        get(relay.monitor.address, "/livez")


@pytest.mark.parametrize("ordering_key", [None, "line"])
async def test_a_retry_does_not_reset_the_age_and_a_schedule_is_no_age(app, ordering_key):
    app.enqueue("ship", "later", ordering_key=ordering_key)
    app.enqueue("mail", "scheduled", ordering_key=ordering_key, delay="1h")
    app.enqueue("sms", "never", ordering_key=ordering_key)
    table = {"call": as_its_key_says, "retry": SLOW_RETRY, "breaker_after": 1}
    relay, registry = app.relay(ship=table, sms=table), CollectorRegistry()
    registry.register(relay.monitor.metrics)
    async with relay:
        await eventually(lambda: app.history("ship", "later") and app.history("sms", "never"))
    app.sql("UPDATE outbox.effects SET due_at = due_at - 600000000 WHERE key <> 'scheduled'")

    def value(name, destination):
        return registry.get_sample_value(name, {"destination": destination})

    assert 600 < value("outbox_oldest_pending_age_seconds", "ship") < 720
    assert value("outbox_oldest_pending_age_seconds", "mail") == 0
    assert value("outbox_oldest_pending_age_seconds", "sms") == 0
    assert value("outbox_breaker_open", "ship") == 1


@only_postgresql
async def test_a_database_outage_ends_readiness_but_not_liveness(app, postgres):
    relay = listening_relay(app, ship={"call": as_its_key_says})
    name = app.url.rpartition("/")[2]
    async with relay:
        address = relay.monitor.address
        assert await asyncio.to_thread(get, address, "/readyz") == (200, "ok\n")
        postgres.begin_outage(app.url)
        status, text = await asyncio.to_thread(get, address, "/readyz")
        assert (status, "database" in text, name in text) == (503, True, False)
        assert await asyncio.to_thread(get, address, "/livez") == (200, "ok\n")
        found = await asyncio.to_thread(scrape, address)
        assert found["outbox_database_up",] == found["outbox_breaker_open", "ship"] == 0
        assert not any(key[0] == "outbox_effects" for key in found)  # no stale or made-up zero

        postgres.end_outage(app.url)
        await asyncio.to_thread(wait_until, lambda: get(address, "/readyz")[0] == 200)
        assert (await asyncio.to_thread(scrape, address))["outbox_database_up",] == 1


@only_sqlite
async def test_a_blocked_loop_is_not_live_and_a_stopping_relay_is_not_ready(app, monkeypatch):
    started, release = asyncio.Event(), asyncio.Event()

    async def slow(effect):
        started.set()
        await release.wait()

    app.enqueue("ship", "a")
    relay = listening_relay(app, ship={"call": slow})
    async with relay:
        await started.wait()
        address = relay.monitor.address
        with monkeypatch.context() as patch:
            patch.setattr(monitor, "PROBE_TIMEOUT", 0.1)
            # Asked without a thread, so this very request blocks the relay's loop.
            assert get(address, "/livez") == (503, "The relay's event loop is blocked.\n")
        relay.stop()
        assert await asyncio.to_thread(get, address, "/readyz") == (503, "The relay is stopping.\n")
        assert await asyncio.to_thread(get, address, "/livez") == (200, "ok\n")
        release.set()


@only_sqlite
async def test_a_port_in_use_is_refused_before_anything_is_claimed(app):
    app.enqueue("ship", "a")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        relay = listening_relay(app, taken.getsockname()[1], ship={"call": as_its_key_says})
        with pytest.raises(SettingsError, match=r"Cannot listen on 127.0.0.1:\d+: Address already"):
            await relay.run(drain=True)
    assert app.counts("ship") == {"pending": 1}


def test_addresses():
    parsed = [str(Address.parse(text)) for text in (9464, " 80 ", "0.0.0.0:1", "[::1]:2", "Db:3")]
    assert parsed == ["127.0.0.1:9464", "127.0.0.1:80", "0.0.0.0:1", "[::1]:2", "db:3"]
    for text in ("", "host", ":80", "70000", "http://a:80", "a:80/metrics", "::1:80", True):
        with pytest.raises(ValueError, match="is not an address"):
            Address.parse(text)


@only_sqlite
def test_json_logs_have_fields_and_no_secret(app):
    secret, key = 'pass"word-1234', 'a "b"\\\\ ü'
    with Provider(lambda request: Response(400, request.headers["X-Token"].encode())) as provider:
        app.configure(ship={"url": provider.url, "headers": {"X-Token": "${TOKEN}"}})
        trace = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
        receipt = app.enqueue("ship", key, headers=trace)
        options = {"env": os.environ | {"TOKEN": secret}, "stderr": subprocess.PIPE, "text": True}
        relay = app.spawn("relay", "--log-format", "json", "--listen", "0", **options)
        address = re.search(r"http://(\S+)", json.loads(relay.stderr.readline())["message"])[1]
        wait_until(lambda: app.state("ship", key) == "failed")
        assert scrape(address)["outbox_outcomes_total", "ship", "rejected"] == 1
        relay.send_signal(signal.SIGTERM)
        output = relay.stderr.read()

    assert relay.wait() == 0
    assert "word-1234" not in output
    [entry] = [line for line in map(json.loads, output.splitlines()) if line["level"] == "warning"]
    assert "400" in entry.pop("message")
    assert entry.pop("time").endswith("+00:00")
    assert entry == {
        "level": "warning",
        "logger": "outbox.relay",
        "destination": "ship",
        "key": key,
        "effect_id": str(receipt.id),
        "attempt": 1,
        "ending": "rejected",
        "trace_id": "ab" * 16,
    }


@only_sqlite
def test_the_error_that_ends_a_relay_is_json_too(app):
    entry = json.loads(app.cli("relay", "--log-format", "json", expect=1).stderr)
    assert entry["level"] == "error"
    assert "outbox init" in entry["message"]
