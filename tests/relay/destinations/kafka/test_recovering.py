"""Trouble that must pass without a person, and without putting effects in doubt."""

import asyncio
import errno
import signal
import struct
from contextlib import suppress
from unittest import mock

import pytest

from relay.destinations import build_destinations
from relay.destinations.kafka.cluster import Cluster, Topic
from tests.relay.destinations.kafka.proxy import API_VERSIONS, END_TRANSACTION, METADATA, PRODUCE
from tests.relay.destinations.kafka.topics import one_broker
from tests.support.kafka import PASSWORD, USER
from tests.support.marks import only_sqlite
from tests.support.waiting import eventually

pytestmark = [one_broker, only_sqlite]


@pytest.mark.parametrize("varies", [False, True])
async def test_the_health_check_follows_the_broker_and_sends_no_record(app, kafka, proxy, varies):
    topic = await kafka.create(1)
    table = kafka.destination("{to}" if varies else topic, bootstrap_servers=proxy.address)
    destination = build_destinations(app.settings(events=table))["events"]

    assert await destination.is_healthy()
    proxy.plan(METADATA, "lose_request")
    assert not await destination.is_healthy()
    proxy.heal()
    assert await destination.is_healthy()
    await destination.close()
    await eventually(lambda: not proxy.clients)
    assert not proxy.seen[PRODUCE]


async def test_one_silent_leader_does_not_fail_every_health_check(app, kafka, proxy):
    """The partitions of the other leaders would wait for it."""
    table = kafka.destination("orders")
    destination = build_destinations(app.settings(events=table))["events"]
    [working] = (await kafka.describe(await kafka.create(1))).leaders
    silent = ("127.0.0.1", int(proxy.address.rpartition(":")[2]))
    proxy.plan(API_VERSIONS, "swallow")
    topics = {"orders": Topic("orders", "", [silent, working], None)}

    with mock.patch.object(Cluster, "describe", return_value=topics):
        was_healthy = False
        async with asyncio.timeout(60):
            while not (was_healthy and proxy.faults[API_VERSIONS]):
                with suppress(TimeoutError):
                    was_healthy |= await asyncio.wait_for(destination.is_healthy(), 0.3)
                await asyncio.sleep(0.01)
    await destination.close()
    await eventually(lambda: not proxy.clients)


async def test_a_run_of_rejected_records_holds_up_no_others(app, kafka, caplog):
    topic = await kafka.create(1, max_message_bytes=2000)
    for n in range(60):
        app.enqueue("events", str(n), {"n": n, "pad": "" if 20 <= n < 40 else "x" * 3000})
    await app.drain(events=kafka.destination(topic))

    assert app.counts("events") == {"failed": 40, "succeeded": 20}
    assert sorted(await kafka.numbers(topic)) == list(range(20, 40))
    assert "keeps failing" not in caplog.text


async def test_a_topic_that_is_forbidden_is_not_healthy(app, own_broker, own_kafka):
    topic = await own_kafka.create(1)
    await own_kafka.allow("somebody-else", topic, "Write")
    await own_kafka.create(1)  # once this is known to the broker, so is the ACL
    sasl = {"mechanism": "SCRAM-SHA-512", "username": USER, "password": PASSWORD}
    address = own_broker.addresses["SASL_PLAINTEXT"]
    table = own_kafka.destination(topic, bootstrap_servers=address, sasl=sasl)
    destination = build_destinations(app.settings(events=table))["events"]

    assert not await destination.is_healthy()
    await destination.close()


async def test_an_idle_destination_holds_no_connection(app, kafka, proxy, monkeypatch):
    monkeypatch.setattr("relay.destinations.kafka.cluster._IDLE_MS", 200)
    topic = await kafka.create(1)
    async with app.relay(events=kafka.destination(topic, bootstrap_servers=proxy.address)):
        for key in "ab":
            app.enqueue("events", key)
            await eventually(lambda key=key: app.state("events", key) == "succeeded")
            await eventually(lambda: not proxy.clients)
    assert app.box.get("events", "b").status.attempts == 1


async def test_running_out_of_descriptors_puts_nothing_in_doubt(app, kafka):
    table = kafka.destination(await kafka.create(1), retry={"max_attempts": 1})
    app.enqueue("events", "a")
    full = OSError(errno.EMFILE, "Too many open files")
    with mock.patch.object(asyncio.get_running_loop(), "create_connection", side_effect=full):
        await app.drain(events=table)

    effect = app.box.get("events", "a")
    assert (effect.state, effect.status.first_sent_at) == ("failed", None)
    assert "Too many open files" in effect.error


@pytest.mark.parametrize(
    ("transactional", "request_kind"), [(False, PRODUCE), (True, PRODUCE), (True, END_TRANSACTION)]
)
async def test_a_relay_frozen_past_its_timeout_reads_the_answer_that_came_meanwhile(
    app, kafka, proxy, transactional, request_kind
):
    topic = await kafka.create(1)
    app.enqueue_many("events", 20)
    table = {"bootstrap_servers": proxy.address, "timeout": "2s", "transactional": transactional}
    app.configure(events=kafka.destination(topic, **table))
    proxy.plan(request_kind, "hold", times=1)
    relay = app.spawn("relay")
    await eventually(lambda: proxy.faults[request_kind], timeout=60)
    relay.send_signal(signal.SIGSTOP)
    proxy.release()
    await eventually(lambda: proxy.late_answers)
    await asyncio.sleep(2.2)
    relay.send_signal(signal.SIGCONT)

    await eventually(lambda: app.counts("events") == {"succeeded": 20})
    assert app.sql("SELECT kind FROM outbox.events") == []
    assert await kafka.numbers(topic) == list(range(20))


@pytest.mark.parametrize("code", [-1, 6, 7, 20, 56, 89, 9999])
async def test_an_error_that_can_follow_the_append_is_not_taken_for_a_refusal(
    app, kafka, doubting, code
):
    """The broker appends, and its answer is changed to an error each time."""
    topic = await kafka.create(1)
    at = 4 + 4 + 4 + 2 + len(topic) + 4 + 4  # where the only partition's code is
    doubting.proxy.rewrites[PRODUCE] = lambda a: a[:at] + struct.pack(">h", code) + a[at + 2 :]
    app.enqueue("events", "a", {"n": 1})
    async with app.relay(events=doubting.table(topic, timeout="500ms")):
        await eventually(lambda: app.state("events", "a") == "succeeded")

    assert "found" in app.history("events", "a")
    assert await kafka.numbers(topic) == [1]
