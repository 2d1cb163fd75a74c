"""An audit, and a drill, of a topic."""

import asyncio
import time

from relay.auditing import audit
from tests.relay.destinations.kafka.topics import one_broker
from tests.support.marks import only_sqlite

pytestmark = [one_broker, only_sqlite]


async def test_a_topic_is_held_against_the_ledger(app, kafka):
    topic = await kafka.create(1)
    events = kafka.destination(topic)

    async def check(topic=topic, **options):
        lookup = {"settle": "0s", "clock_skew": "0s"}
        settings = app.settings(events=kafka.destination(topic, lookup=lookup))
        report = await asyncio.to_thread(audit, "events", settings=settings, **options)
        return report, [(finding.kind, finding.key) for finding in report.findings]

    app.enqueue("events", "elsewhere")
    await app.drain(events=kafka.destination(await kafka.create(1)))
    first, *_ = app.enqueue_many("events", 3)
    await app.drain(events=events)
    unsent = app.enqueue("events", "unsent")
    for id in (first.id, unsent.id, "stranger"):
        await kafka.write(topic, [0], headers=[("id", str(id).encode())])
    await kafka.write(topic, [0])
    async with kafka.producer(transactional_id=topic) as producer:
        await producer.begin_transaction()
        await producer.send_and_wait(topic, b"", headers=[("id", b"aborted")])
        await producer.abort_transaction()
    await kafka.read(topic)

    report, found = await check()
    assert found == [
        ("applied_twice", "0"),
        ("missing", "elsewhere"),
        ("unrecorded", "unsent"),
        ("provider_only", ""),
    ]
    assert (report.complete, report.without_id) == (True, 1)
    report, _ = await check("t-{tenant}", topics=[topic])
    assert (report.counts["missing"], report.unverified) == (0, 1)

    await kafka.delete_before(topic, 4)
    report, _ = await check(complete=True)
    assert (report.counts["missing"], report.unverified) == (0, 4)
    assert "retention" in report.partial
    report, _ = await check(await kafka.create(1, cleanup_policy="compact"), complete=True)
    assert (report.counts["missing"], "compacted" in report.partial) == (0, True)


async def test_a_backdated_record_does_not_make_removed_ones_missing(app, kafka):
    topic = await kafka.create(1)
    events = kafka.destination(topic, lookup={"settle": "0s", "clock_skew": "0s"})
    app.enqueue("events", "removed")
    await app.drain(events=events)
    async with kafka.producer() as producer:
        await producer.send_and_wait(topic, b"", timestamp_ms=round((time.time() - 3600) * 1000))
    app.enqueue("events", "kept")
    await app.drain(events=events)
    await kafka.delete_before(topic, 1)

    report = await asyncio.to_thread(audit, "events", settings=app.settings(events=events))
    assert (report.matched, report.counts["missing"], report.unverified) == (1, 0, 1)


async def test_a_drill_shows_that_a_topic_drops_no_repeat(app, kafka):
    app.configure(events=kafka.destination(await kafka.create(2), dedupes_for="1h"))
    lines = app.cli("drill", "events", "--yes", expect=3).stdout.splitlines()
    assert [line.split()[0] for line in lines[:6]] == ["held"] * 5 + ["broken"]
