"""Effects that are in doubt before anything has been known to reach their topic."""

from uuid import uuid4

import pytest

from outbox.store.recovery.lookups import LookupResult
from relay.reconciling import Reconciliation
from tests.relay.destinations.kafka.proxy import END_TRANSACTION, INIT_PRODUCER, METADATA
from tests.relay.destinations.kafka.topics import in_order, key_of, one_broker
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.waiting import eventually

pytestmark = one_broker


@only_sqlite
async def test_the_very_first_effects_are_found_or_absent(kafka, doubting):
    topic = await kafka.create()
    await doubting.send(topic, "lose_request", ["lost"])
    await doubting.send(topic, "lose_answer", ["landed"])

    assert await doubting.reconcile(topic) == {LookupResult.APPLIED: 1, LookupResult.ABSENT: 1}


@only_postgresql
@pytest.mark.parametrize("transactional", [False, True])
async def test_a_relay_that_dies_before_it_creates_the_topic_holds_nothing_up(
    app, kafka, proxy, doubting, transactional
):
    topic = f"test-{uuid4().hex[:10]}"
    table = doubting.table(topic, timeout="3s", transactional=transactional)
    app.enqueue_many("events", 6, key_of(2))
    app.configure(lease="1s", events=table)
    proxy.plan(METADATA, "swallow")
    relay = app.spawn("relay")
    await eventually(lambda: proxy.faults[METADATA], timeout=60)
    relay.kill()
    proxy.heal()

    async with app.relay(events=table):
        await eventually(lambda: app.counts("events") == {"succeeded": 6}, timeout=60)
    assert await kafka.lines(topic) == in_order(6, 2)


@only_sqlite
async def test_a_topic_that_was_deleted_is_not_created_by_its_scan(app, kafka, doubting):
    topic = await kafka.create(1)
    app.enqueue("events", "earlier")
    await app.drain(events=doubting.table(topic, timeout="20s"))
    await doubting.send(topic, "lose_answer", ["a"])
    await kafka.delete(topic)

    assert await doubting.reconcile(topic) == {LookupResult.CANT_TELL: 1}
    assert "Create the topic" in doubting.note("a")


@only_sqlite
async def test_a_dry_run_creates_no_topic_and_fences_nobody(app, kafka, proxy, doubting):
    topic = await kafka.create(1)
    await doubting.send(topic, "swallow", ["a"], END_TRANSACTION, transactional=True)
    await kafka.delete(topic)
    fences = proxy.seen[INIT_PRODUCER]
    settings = app.settings(events=doubting.table(topic, timeout="20s", transactional=True))

    reports = await Reconciliation(settings, dry_run=True).run()
    assert reports["events"].findings == {LookupResult.CANT_TELL: 1}
    assert proxy.seen[INIT_PRODUCER] == fences
    await kafka.create(1, topic)  # fails if it is there
