"""What only a second broker can show."""

import asyncio
import signal

import pytest

from outbox.store.recovery.lookups import LookupResult
from tests.relay.destinations.kafka.doubting import Doubting, send_without_looking_up
from tests.relay.destinations.kafka.topics import Topics, in_order, key_of, one_broker
from tests.support.kafka import Kafka
from tests.support.marks import only_postgresql
from tests.support.waiting import eventually

pytestmark = [one_broker, only_postgresql, pytest.mark.timeout(300)]


@pytest.fixture(scope="module")
def brokers():
    with Kafka() as first, Kafka(joins=first) as second:
        yield first, second


@pytest.fixture
async def kafka(brokers):
    first, second = brokers
    if second.process.poll() is not None:
        second.start()
    async with Topics(first.address) as topics:
        yield topics


async def test_a_record_that_waits_for_a_replica_is_not_absent(app, brokers, kafka):
    first, second = brokers
    topic = await kafka.create(1, replicas=[1, 2], min_insync_replicas=2)
    doubting = Doubting(app, kafka, first)
    app.enqueue("events", "0", {"n": 0})
    await app.drain(events=doubting.table(topic, timeout="20s"))

    second.process.send_signal(signal.SIGSTOP)
    try:
        app.enqueue("events", "1", {"n": 1})
        await send_without_looking_up(app, doubting.table(topic), ["1"])
        assert await doubting.reconcile(topic) == {LookupResult.CANT_TELL: 1}
        assert "not replicated yet" in doubting.note("1")
    finally:
        second.process.send_signal(signal.SIGCONT)

    while await doubting.reconcile(topic) == {LookupResult.CANT_TELL: 1}:
        await asyncio.sleep(0.1)
    assert app.counts("events") == {"succeeded": 2}
    assert await kafka.numbers(topic) == [0, 1]


async def test_a_leader_that_is_killed_costs_no_record_and_no_order(app, brokers, kafka):
    first, second = brokers
    topic = await kafka.create(2, replicas=[2, 1])
    app.enqueue_many("events", 10_000, key_of(50))
    table = kafka.destination(topic, timeout="2s", batch_bytes=4000, lookup={"settle": "1s"})
    async with app.relay(events=table):
        await eventually(lambda: app.state("events", "0") == "succeeded")
        second.process.kill()
        assert app.counts("events")["succeeded"] < 10_000
        await eventually(lambda: app.state("events", "9999") == "succeeded", timeout=120)
        await eventually(lambda: app.counts("events") == {"succeeded": 10_000}, timeout=120)

    async with Topics(first.address) as survivor:
        assert await survivor.lines(topic) == in_order(10_000, 50)
