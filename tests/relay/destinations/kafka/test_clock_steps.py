"""A read-back must not miss a record because the database's clock stepped."""

import time

import pytest

from outbox.store.recovery.lookups import LookupResult
from tests.relay.destinations.kafka.topics import one_broker
from tests.support.app import App
from tests.support.postgres import SteppablePostgres
from tests.support.waiting import eventually

pytestmark = one_broker


@pytest.fixture
def server():
    with SteppablePostgres(fsync="off") as server:
        yield server


@pytest.fixture
def app(server, tmp_path):
    app = App(server.url(), tmp_path)
    app.box.migrate()
    yield app
    app.close()


@pytest.mark.parametrize("stamp", ["CreateTime", "LogAppendTime"])
async def test_records_are_found_whichever_way_the_clock_stepped(server, kafka, doubting, stamp):
    topic = await kafka.create(1, message_timestamp_type=stamp)
    for key, step in (("ahead", 600), ("behind", -1200)):
        server.step_clock(step)
        await doubting.send(topic, "lose_answer", [key])
        assert await doubting.reconcile(topic) == {LookupResult.APPLIED: 1}


async def test_a_bookmark_taken_after_the_clock_went_back_does_not_speak_for_an_earlier_attempt(
    server, kafka, doubting
):
    topic = await kafka.create(1)
    await doubting.send(topic, "lose_answer", ["removed"])
    server.step_clock(-30)
    await doubting.send(topic, "lose_answer", ["later"])
    server.step_clock(+60)
    await kafka.delete_before(topic, 1)

    assert await doubting.reconcile(topic) == {LookupResult.APPLIED: 1, LookupResult.CANT_TELL: 1}
    assert "have been removed" in doubting.note("removed")


async def test_a_clock_that_is_ahead_does_not_make_a_record_too_young_for_compaction(
    server, kafka, doubting, monkeypatch
):
    compacted = {"cleanup_policy": "compact", "min_compaction_lag_ms": 200_000}
    topic = await kafka.create(1, message_timestamp_type="LogAppendTime", **compacted)
    server.step_clock(+600)
    await doubting.send(topic, "lose_request", ["a"])
    monkeypatch.setattr("relay.destinations.kafka.scan.time", lambda: time.time() + 300)

    assert await doubting.reconcile(topic) == {LookupResult.CANT_TELL: 1}
    assert "is compacted" in doubting.note("a")


async def test_a_record_sent_after_a_step_back_is_found_when_a_restore_has_erased_its_attempt(
    app,
    server,
    kafka,
    back_up,
):
    topic = await kafka.create(1)
    table = kafka.destination(topic, timeout="2s", lookup={"settle": "10ms"})
    for n in range(2):
        app.enqueue("events", str(n), {"n": n})
        await app.drain(events=table)
    restore = back_up()
    server.step_clock(-600)
    app.enqueue("events", "erased", {"n": 2})
    await app.drain(events=table)
    restore()

    app.enqueue("events", "erased", {"n": 2})
    async with app.relay(lease="200ms", events=table):
        await eventually(lambda: app.state("events", "erased") == "succeeded")
    assert await kafka.numbers(topic) == [0, 1, 2]
