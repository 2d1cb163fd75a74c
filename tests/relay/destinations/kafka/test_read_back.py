"""Requests and answers that get lost, and the scan that settles what they leave in doubt."""

import asyncio
import time

import pytest

from outbox.store.recovery.lookups import LookupResult
from tests.relay.destinations.kafka.proxy import END_TRANSACTION, FETCH, PRODUCE
from tests.relay.destinations.kafka.topics import in_order, key_of, one_broker
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.waiting import eventually

pytestmark = one_broker
HOUR_AGO = {"timestamp_ms": int(time.time() - 3600) * 1000}


@only_sqlite
@pytest.mark.parametrize("transactional", [False, True])
@pytest.mark.parametrize("fault", ["lose_request", "lose_answer"])
async def test_a_broken_connection_is_retried_with_no_doubt_and_no_duplicate(
    app, kafka, proxy, fault, transactional
):
    topic = await kafka.create()
    app.enqueue_many("events", 600, key_of(6))
    proxy.plan(PRODUCE, fault, times=2, after=1)
    proxy.plan(END_TRANSACTION, fault, times=2)
    table = {"bootstrap_servers": proxy.address, "transactional": transactional}
    await app.drain(events=kafka.destination(topic, **table))

    assert (proxy.faults[PRODUCE], proxy.faults[END_TRANSACTION]) == (2, 2 * transactional)
    assert await kafka.lines(topic) == in_order(600, 6)
    assert app.sql("SELECT count(*) FROM outbox.events") == [(0,)]


@pytest.mark.parametrize("fault", ["swallow", "lose_answer"])
async def test_a_run_that_turns_unknown_midway_goes_on_in_order(app, kafka, proxy, doubting, fault):
    topic = await kafka.create()
    app.enqueue_many("events", 300, key_of(3))
    proxy.plan(PRODUCE, fault, after=2)
    async with app.relay(events=doubting.table(topic, batch_bytes=1000, lookup={"settle": "1s"})):
        await eventually(lambda: app.sql("SELECT 1 FROM outbox.events WHERE kind = 'unknown'"))
        proxy.heal()
        await eventually(lambda: app.counts("events") == {"succeeded": 300})

    assert await kafka.lines(topic) == in_order(300, 3)
    kind = {"swallow": "absent", "lose_answer": "found"}[fault]
    assert app.sql("SELECT 1 FROM outbox.events WHERE kind = :kind", kind=kind)


@only_sqlite
@pytest.mark.parametrize(
    ("kind", "fault", "history"),
    [
        (PRODUCE, "lose_answer", "not_applied"),
        (END_TRANSACTION, "swallow", "absent"),
        (END_TRANSACTION, "lose_answer", "found"),
    ],
)
async def test_only_a_commit_can_leave_a_transaction_in_doubt(
    app, kafka, proxy, doubting, kind, fault, history
):
    topic = await kafka.create(1)
    app.enqueue_many("events", 5, key_of(1))
    proxy.plan(kind, fault)
    async with app.relay(events=doubting.table(topic, transactional=True, lookup={})):
        await eventually(lambda: proxy.faults[kind] and app.history("events", "0"))
        proxy.heal()
        await eventually(lambda: app.counts("events") == {"succeeded": 5})

    assert await kafka.lines(topic) == in_order(5, 1)
    assert history in app.history("events", "0")


@only_sqlite
async def test_forever_resends_with_no_scan(app, kafka, proxy, doubting):
    topic = await kafka.create(1)
    app.enqueue_many("events", 3, key_of(1))
    proxy.plan(PRODUCE, "lose_answer")
    table = doubting.table(topic, dedupes_for="forever")
    del table["lookup"]
    async with app.relay(events=table):
        await eventually(lambda: "unknown" in app.history("events", "0"))
        proxy.heal()
        await eventually(lambda: app.counts("events") == {"succeeded": 3})

    numbers = await kafka.numbers(topic)
    assert numbers[:3] == [0, 1, 2]
    assert numbers.count(0) >= 2
    assert not proxy.seen[FETCH]


async def test_one_scan_settles_all_and_reads_only_from_the_first_attempt(
    app, kafka, proxy, doubting
):
    topic = await kafka.create(1)
    async with kafka.producer() as producer:
        for _ in range(20):
            await producer.send_and_wait(topic, b"x" * 600_000, **HOUR_AGO)
    await doubting.send(topic, "lose_answer", [f"landed{n}" for n in range(3)])
    await doubting.send(topic, "lose_request", [f"lost{n}" for n in range(4)])

    assert await doubting.reconcile(topic) == {LookupResult.APPLIED: 3, LookupResult.ABSENT: 4}
    assert proxy.seen[FETCH] == 1
    assert app.counts("events") == {"succeeded": 3, "pending": 4}


@only_sqlite
async def test_a_record_is_found_after_the_topic_got_more_partitions(kafka, doubting):
    topic = await kafka.create(3)
    await doubting.send(topic, "lose_answer", ["moves"])
    await kafka.grow(topic, 11)

    assert await doubting.reconcile(topic) == {LookupResult.APPLIED: 1}


@only_sqlite
async def test_a_topic_that_stamps_records_itself_is_read_back(kafka, doubting):
    topic = await kafka.create(1, message_timestamp_type="LogAppendTime")
    await doubting.send(topic, "lose_answer", ["landed"])
    await doubting.send(topic, "lose_request", ["lost"])

    assert await doubting.reconcile(topic) == {LookupResult.APPLIED: 1, LookupResult.ABSENT: 1}


@only_sqlite
@pytest.mark.parametrize(("later_records", "stamp"), [([], {}), ([1], {}), ([1], HOUR_AGO)])
async def test_a_record_that_retention_removed_is_not_absent(
    app, kafka, doubting, later_records, stamp
):
    topic = await kafka.create(1)
    await doubting.send(topic, "lose_answer", ["a"])
    await kafka.write(topic, later_records, **stamp)
    await kafka.delete_before(topic, 1)

    assert await doubting.reconcile(topic) == {LookupResult.CANT_TELL: 1}
    assert "Longer retention prevents this" in doubting.note("a")
    assert app.state("events", "a") == "unknown"


@only_sqlite
@pytest.mark.parametrize("removed", [1, 2])
async def test_retention_of_older_records_leaves_absence_certain(kafka, doubting, removed):
    topic = await kafka.create(1)
    await kafka.write(topic, [1, 2])
    await doubting.send(topic, "lose_request", ["a"])
    await kafka.delete_before(topic, removed)

    assert await doubting.reconcile(topic) == {LookupResult.ABSENT: 1}


@only_sqlite
@pytest.mark.parametrize(
    ("config", "finding"),
    [
        ({}, LookupResult.ABSENT),
        ({"retention_bytes": 10**9}, LookupResult.CANT_TELL),
        ({"retention_ms": 1000}, LookupResult.CANT_TELL),
    ],
)
async def test_trust_absent_goes_by_the_retention_settings(kafka, doubting, config, finding):
    topic = await kafka.create(1, **config)
    await doubting.send(topic, "lose_request", ["a"])
    await kafka.write(topic, [1])
    await kafka.delete_before(topic, 1)

    lookup = {"settle": "10ms", "trust_absent": True}
    assert await doubting.reconcile(topic, lookup=lookup) == {finding: 1}


@only_sqlite
@pytest.mark.parametrize(
    ("lag", "finding"), [(0, LookupResult.CANT_TELL), (10**7, LookupResult.ABSENT)]
)
async def test_compaction_hides_absence_unless_it_lags(kafka, doubting, lag, finding):
    topic = await kafka.create(1, cleanup_policy="compact", min_compaction_lag_ms=lag)
    await doubting.send(topic, "lose_answer", ["landed"])
    await doubting.send(topic, "lose_request", ["lost"])

    assert await doubting.reconcile(topic) == {LookupResult.APPLIED: 1, finding: 1}
    assert ("min.compaction.lag.ms" in doubting.note("lost")) == (finding is LookupResult.CANT_TELL)


@only_sqlite
async def test_an_open_transaction_hides_what_follows_it(kafka, doubting):
    topic = await kafka.create(1)
    async with kafka.producer(transactional_id=topic) as other, other.transaction():
        await other.send_and_wait(topic, b"{}")
        await doubting.send(topic, "lose_answer", ["a"])
        assert await doubting.reconcile(topic) == {LookupResult.CANT_TELL: 1}
        assert "an open transaction hides" in doubting.note("a")

    async with asyncio.timeout(30):
        while (findings := await doubting.reconcile(topic)) == {LookupResult.CANT_TELL: 1}:
            pass
    assert findings == {LookupResult.APPLIED: 1}


@only_postgresql
async def test_a_topic_that_was_created_again_proves_no_absence(app, kafka, doubting):
    topic = await kafka.create(1)
    app.enqueue("events", "earlier")
    await app.drain(events=doubting.table(topic, timeout="20s"))
    await doubting.send(topic, "lose_request", ["lost"])
    assert await doubting.reconcile(topic) == {LookupResult.ABSENT: 1}
    await app.drain(events=doubting.table(topic, timeout="20s"))
    await doubting.send(topic, "lose_answer", ["a"])
    await kafka.delete(topic)
    await kafka.create(1, topic)

    assert await doubting.reconcile(topic) == {LookupResult.CANT_TELL: 1}
    assert "deleted and created again" in doubting.note("a")


@pytest.mark.parametrize("trust_absent", [False, True])
async def test_a_topic_that_was_created_again_is_known_with_no_earlier_success(
    kafka, doubting, trust_absent
):
    topic = await kafka.create(1)
    await doubting.send(topic, "lose_answer", ["a"])
    await kafka.delete(topic)
    await kafka.create(1, topic)
    await kafka.write(topic, [1], **HOUR_AGO)

    lookup = {"settle": "10ms", "trust_absent": trust_absent}
    assert await doubting.reconcile(topic, lookup=lookup) == {LookupResult.CANT_TELL: 1}
    assert "deleted and created again" in doubting.note("a")


@only_sqlite
async def test_a_scan_that_breaks_off_proves_nothing(kafka, proxy, doubting):
    topic = await kafka.create(1)
    await doubting.send(topic, "lose_answer", ["a"])
    proxy.plan(FETCH, "lose_request")

    assert await doubting.reconcile(topic) == {LookupResult.CANT_TELL: 1}
    assert "No answer from the broker" in doubting.note("a")
