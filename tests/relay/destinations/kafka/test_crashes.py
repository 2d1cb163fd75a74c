"""Relays and the broker as real processes, really killed and frozen."""

import asyncio
import signal
from contextlib import AsyncExitStack

import pytest

from relay.sources.kafka import KafkaSource
from tests.relay.destinations.kafka.proxy import ADD_PARTITIONS, END_TRANSACTION, PRODUCE
from tests.relay.destinations.kafka.topics import Topics, in_order, key_of, one_broker
from tests.support.marks import only_postgresql
from tests.support.waiting import eventually

pytestmark = [one_broker, only_postgresql]
UNSETTLED = "SELECT standing FROM outbox.standings WHERE state <> 'succeeded' LIMIT 3"


def succeeded(app):
    return sum(
        n for (n,) in app.sql("SELECT effects FROM outbox.tallies WHERE state = 'succeeded'")
    )


def events_of(app, kind):
    return app.sql("SELECT count(*) FROM outbox.events WHERE kind = :kind", kind=kind)[0][0]


def with_a_claim(app, relays):
    """Return a relay that holds effects, if any. Killing an idle one would test nothing."""
    holders = app.sql("SELECT holder FROM outbox.claims WHERE seqs <> '[]'")
    return next((r for r in relays for (holder,) in holders if f":{r.pid}:" in holder), None)


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("transactional", "count"), [(False, 50_000), (True, 8_000)])
async def test_effects_arrive_once_and_in_order_through_kills(
    app, own_broker, own_kafka, transactional, count
):
    topic = await own_kafka.create(6)
    app.enqueue_many("events", count, key_of(1000))
    table = {"transactional": transactional, "timeout": "2s", "lookup": {"settle": "2s"}}
    app.configure(lease="2s", events=own_kafka.destination(topic, **table))
    consumed = set()
    source = KafkaSource(
        app.box,
        topic,
        begin=app.engine.begin,
        handler=lambda _, record: consumed.add(record.value),
        bootstrap_servers=own_broker.address,
        topic=topic,
        batch_size=5000,
    )
    async with source, AsyncExitStack() as files:
        log = files.enter_context((app.folder / "relays.log").open("w"))
        relays = [app.spawn("relay", stderr=log) for _ in range(2)]
        for step in range(1, 4):
            await eventually(lambda step=step: succeeded(app) >= step * count // 8, timeout=200)
            while not (victim := with_a_claim(app, relays)) and succeeded(app) < count:
                await asyncio.sleep(0)
            relays.remove(victim := victim or relays[0])
            victim.kill()
            if step == 2:
                own_broker.kill()
                assert succeeded(app) < count
            relays.append(app.spawn("relay", stderr=log))
            if step == 2:
                await asyncio.to_thread(own_broker.start)
        try:
            await eventually(lambda: succeeded(app) == count, timeout=300)
        except AssertionError as stalled:
            stalled.add_note(f"{app.counts('events')}, exits {[r.poll() for r in relays]}")
            stalled.add_note(str(app.sql(UNSETTLED)))
            stalled.add_note((app.folder / "relays.log").read_text()[-3000:])
            raise
        await eventually(lambda: len(consumed) == count, timeout=100)

    async with Topics(own_broker.address) as kafka:
        assert await kafka.lines(topic) == in_order(count, 1000)
    assert app.counts("events") == {"succeeded": count}
    assert events_of(app, "lost")
    assert events_of(app, "found") + events_of(app, "absent")


async def freeze_a_relay_while_another_takes_over(app, kafka, proxy, request, transactional):
    """The frozen relay's request reaches the broker after its effects were sent again."""
    topic = await kafka.create(1)
    app.enqueue_many("events", 20, key_of(2))
    table = kafka.destination(
        topic, bootstrap_servers=proxy.address, timeout="2s", transactional=transactional
    )
    table["lookup"] = {} if transactional else {"settle": "100ms"}
    app.configure(lease="1s", events=table)
    proxy.plan(request, "hold")
    frozen = app.spawn("relay")
    await eventually(lambda: proxy.faults[request], timeout=60)
    frozen.send_signal(signal.SIGSTOP)
    proxy.heal()

    async with app.relay(events=table):
        await eventually(lambda: app.counts("events") == {"succeeded": 20})
    proxy.release()
    await eventually(lambda: proxy.late_answers)
    frozen.send_signal(signal.SIGCONT)
    app.enqueue("events", "after", {"n": 20}, ordering_key="k0")
    await eventually(lambda: app.state("events", "after") == "succeeded")
    frozen.terminate()
    assert frozen.wait() == 0
    return await kafka.lines(topic)


@pytest.mark.parametrize("request_kind", [ADD_PARTITIONS, PRODUCE, END_TRANSACTION])
async def test_a_frozen_relay_adds_nothing_in_transactional_mode(app, kafka, proxy, request_kind):
    lines = await freeze_a_relay_while_another_takes_over(app, kafka, proxy, request_kind, True)
    assert lines == in_order(21, 2)


async def test_without_transactions_a_request_later_than_settle_is_a_duplicate(app, kafka, proxy):
    lines = await freeze_a_relay_while_another_takes_over(app, kafka, proxy, PRODUCE, False)
    assert lines["k1"] == 2 * list(range(1, 20, 2))
