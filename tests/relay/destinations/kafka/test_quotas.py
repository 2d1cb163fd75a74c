"""A broker that enforces quotas answers a request, and then stops reading that connection.

It averages over ten seconds, so a client that sends 13 seconds' worth at once is muted for three.
"""

import asyncio
from uuid import uuid4

import pytest

from outbox import Intent
from outbox.store.recovery.lookups import LookupResult
from tests.relay.destinations.kafka.proxy import PRODUCE
from tests.relay.destinations.kafka.topics import one_broker
from tests.support.marks import only_sqlite
from tests.support.waiting import eventually

pytestmark = [one_broker, only_sqlite]
RATE = 102_400
IMPATIENT = {"timeout": "2s", "lookup": {"settle": "100ms"}}


@pytest.fixture
def client_id():
    return f"client-{uuid4().hex[:8]}"


def enqueue(app, numbers, size):
    intents = [Intent({"n": n, "pad": "x" * size}, str(n)) for n in numbers]
    with app.engine.begin() as tx:
        app.box.enqueue_many(tx, "events", intents)


def count_of(app, state):
    return app.counts("events").get(state, 0)


@pytest.mark.parametrize("transactional", [False, True])
async def test_a_throttled_relay_waits_and_puts_nothing_in_doubt(
    app, kafka, client_id, caplog, transactional
):
    await kafka.set_quotas(client_id, producer_byte_rate=RATE)
    topic = await kafka.create(3)
    table = kafka.destination(topic, client_id=client_id, transactional=transactional, **IMPATIENT)
    enqueue(app, range(48), 30_000)
    async with app.relay(events=table):
        await eventually(lambda: count_of(app, "succeeded") == 48)
        enqueue(app, range(48, 68), 10)
        await eventually(lambda: count_of(app, "succeeded") == 68)

    assert app.sql("SELECT kind FROM outbox.events") == []
    assert sorted(await kafka.numbers(topic, "read_uncommitted")) == list(range(68))
    assert "quota" in caplog.text


async def test_a_relay_killed_while_throttled_leaves_no_request_to_land_later(
    app, kafka, client_id
):
    await kafka.set_quotas(client_id, producer_byte_rate=RATE // 2)
    topic = await kafka.create(1)
    table = kafka.destination(topic, client_id=client_id, **IMPATIENT)
    app.configure(lease="1s", events=table)
    enqueue(app, [0], 850_000)  # muted for 6.6 s
    throttled = app.spawn("relay")
    await eventually(lambda: count_of(app, "succeeded"), timeout=60)
    unmuted = asyncio.create_task(asyncio.sleep(7))
    enqueue(app, range(1, 6), 10)
    await eventually(lambda: count_of(app, "running") or count_of(app, "succeeded") > 1)
    throttled.kill()

    async with app.relay(events=table | {"client_id": "another"}):
        await eventually(lambda: count_of(app, "succeeded") == 6)
    await unmuted
    assert sorted(await kafka.numbers(topic)) == list(range(6))


async def test_a_request_holds_a_megabyte_however_many_partitions_it_is_for(app, kafka, proxy):
    topic = await kafka.create(12)
    enqueue(app, range(120), 30_000)
    await app.drain(events=kafka.destination(topic, bootstrap_servers=proxy.address))

    assert sorted(await kafka.numbers(topic)) == list(range(120))
    assert 2**19 < len(proxy.largest[PRODUCE]) < 2**20 + 2**16


async def test_a_read_back_waits_out_a_consumer_quota(kafka, doubting, client_id):
    await kafka.set_quotas(client_id, consumer_byte_rate=RATE)
    topic = await kafka.create(1)
    await doubting.send(topic, "lose_request", ["lost"])
    async with kafka.producer() as producer:
        for _ in range(12):
            await producer.send_and_wait(topic, b"x" * 100_000)

    assert await doubting.reconcile(topic, client_id=client_id) == {LookupResult.ABSENT: 1}


async def test_a_read_back_names_a_quota_too_small_for_a_batch(kafka, doubting, client_id):
    await kafka.set_quotas(client_id, consumer_byte_rate=1000)
    topic = await kafka.create(1)
    await doubting.send(topic, "lose_request", ["lost"])
    async with kafka.producer() as producer:
        await producer.send_and_wait(topic, b"x" * 500_000)

    assert await doubting.reconcile(topic, client_id=client_id) == {LookupResult.CANT_TELL: 1}
    assert "consumer_byte_rate" in doubting.note("lost")
