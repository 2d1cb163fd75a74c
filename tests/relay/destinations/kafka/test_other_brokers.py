"""Brokers that speak older versions of the protocol, as Event Hubs and Redpanda do.

The proxy hides the real broker's newer versions, so the answers are a real broker's.
"""

import pytest

from outbox.store.recovery.lookups import LookupResult
from relay.sources.kafka import KafkaSource
from tests.relay.destinations.kafka.proxy import METADATA, PRODUCE
from tests.relay.destinations.kafka.topics import number, one_broker
from tests.support.marks import only_sqlite
from tests.support.waiting import eventually

pytestmark = [one_broker, only_sqlite]


@pytest.mark.parametrize("newest", [4, 5, 8])
async def test_publishing_and_consuming_with_no_topic_ids(app, kafka, proxy, newest):
    proxy.newest_versions[METADATA] = newest
    topic, seen = await kafka.create(2), []
    app.enqueue("events", "a", {"n": 1})
    await app.drain(events=kafka.destination(topic, bootstrap_servers=proxy.address))

    async with KafkaSource(
        app.box,
        topic,
        begin=app.engine.begin,
        handler=lambda _, record: seen.append(number(record)),
        bootstrap_servers=proxy.address,
        topic=topic,
    ):
        assert await eventually(lambda: seen) == [1]


async def test_with_no_topic_ids_a_read_back_finds_but_absence_needs_trust(kafka, doubting):
    doubting.proxy.newest_versions[METADATA] = 8
    topic = await kafka.create(1)
    await doubting.send(topic, "lose_answer", ["landed"])
    await doubting.send(topic, "lose_request", ["lost"])

    assert await doubting.reconcile(topic) == {LookupResult.APPLIED: 1, LookupResult.CANT_TELL: 1}
    assert "lookup.trust_absent" in doubting.note("lost")
    lookup = {"settle": "10ms", "trust_absent": True}
    assert await doubting.reconcile(topic, lookup=lookup) == {LookupResult.ABSENT: 1}


@pytest.mark.parametrize(("kind", "name"), [(METADATA, "Metadata"), (PRODUCE, "Produce")])
async def test_a_version_that_is_too_old_is_named_and_nothing_is_in_doubt(
    app, kafka, proxy, kind, name
):
    proxy.newest_versions[kind] = -1
    table = kafka.destination(await kafka.create(1), bootstrap_servers=proxy.address)
    app.enqueue("events", "a")
    await app.drain(events=table | {"retry": {"max_attempts": 1}})

    effect = app.box.get("events", "a")
    assert effect.state == "failed"
    assert f"no version of {name}Request" in effect.error
