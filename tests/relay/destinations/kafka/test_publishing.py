"""What reaches the topic, and what becomes of effects that can't."""

import asyncio
import random
from datetime import datetime
from unittest import mock
from uuid import uuid4

import pytest

from outbox import Intent, SettingsError
from outbox.common.clock import clock
from outbox.model.claims import Claim
from relay.destinations import build_destinations
from relay.destinations.attempts import Attempt
from tests.relay.destinations.kafka.proxy import PRODUCE
from tests.relay.destinations.kafka.topics import in_order, key_of, number, one_broker
from tests.support.kafka import run_tool
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.postgres import free_port
from tests.support.waiting import eventually

pytestmark = one_broker
both_modes = pytest.mark.parametrize("transactional", [False, True])


def enqueue(app, intents):
    with app.engine.begin() as tx:
        return app.box.enqueue_many(tx, "events", intents)


async def test_a_record_has_the_id_the_ordering_key_and_the_payload(app, kafka):
    topic = await kafka.create(1)
    headers = {"id": "forged", "tenant": "zoë"}
    first = app.enqueue("events", "a", {"n": 1}, ordering_key=("order", 7), headers=headers)
    second = app.enqueue("events", "b", b"\x00\xff")
    await app.drain(events=kafka.destination(topic, headers={"app": "shop", "tenant": "none"}))

    assert {(r.key, r.value, r.headers) for r in await kafka.read(topic)} == {
        (
            b"order:7",
            b'{"n":1}',
            (("id", str(first.id).encode()), ("app", b"shop"), ("tenant", "zoë".encode())),
        ),
        (
            None,
            b"\x00\xff",
            (("id", str(second.id).encode()), ("app", b"shop"), ("tenant", b"none")),
        ),
    }
    assert app.counts("events") == {"succeeded": 2}


@only_sqlite
async def test_cloudevents_binary_mode(app, kafka):
    topic = await kafka.create(1)
    event = {"source": "/shop", "type": "com.shop.{what}", "subject": "{key}"}
    options = {"ordering_key": "k", "params": {"what": "paid"}}
    receipt = app.enqueue("events", "order:1", headers={"ce_id": "forged"}, **options)
    app.enqueue("events", "xml", b"<a/>", headers={"Content-Type": "text/xml"}, **options)
    app.enqueue("events", "no type")
    await app.drain(events=kafka.destination(topic, cloudevents=event))

    paid, xml = [{n: v.decode() for n, v in r.headers} for r in await kafka.read(topic)]
    created_at = app.box.get("events", "order:1").created_at
    assert datetime.fromisoformat(paid.pop("ce_time")) == created_at
    assert paid == {
        "id": str(receipt.id),
        "content-type": "application/json",
        "ce_specversion": "1.0",
        "ce_id": str(receipt.id),
        "ce_source": "/shop",
        "ce_type": "com.shop.paid",
        "ce_subject": "order:1",
    }
    assert xml["content-type"] == "text/xml"
    assert "`cloudevents.type` needs the param 'what'" in app.box.get("events", "no type").error


@only_sqlite
async def test_the_java_console_consumer_reads_every_codec_and_mode(app, kafka):
    topic, expected, destinations = await kafka.create(), set(), {}
    for n, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        destinations[codec] = kafka.destination(topic, compression=codec, transactional=n % 2 == 1)
        for key in ("a", "b"):
            text = f"{codec} {key} " * 100
            receipt = app.enqueue(codec, key, text, ordering_key="k")
            expected.add(f'id:{receipt.id}\tk\t"{text}"')
    await app.drain(**destinations)

    printed = await asyncio.to_thread(
        run_tool,
        "org.apache.kafka.tools.consumer.ConsoleConsumer",
        *("--bootstrap-server", kafka.address, "--topic", topic, "--from-beginning"),
        *("--isolation-level", "read_committed", "--max-messages", 10, "--timeout-ms", 60_000),
        *("--formatter-property", "print.key=true", "--formatter-property", "print.headers=true"),
    )
    assert {line for line in printed.splitlines() if line.startswith("id:")} == expected


@only_sqlite
async def test_keys_go_to_the_partitions_that_the_java_producer_picks(app, kafka):
    ours, theirs = await kafka.create(7), await kafka.create(7)
    keys = [f"{stem}{n}" for stem in ("", "k", "order:", "zoë-", "注文") for n in range(40)]
    app.enqueue_many("events", len(keys), keys.__getitem__)
    await app.drain(events=kafka.destination(ours))
    await asyncio.to_thread(
        run_tool,
        "org.apache.kafka.tools.ConsoleProducer",
        *("--bootstrap-server", kafka.address, "--topic", theirs),
        *("--reader-property", "parse.key=true"),
        input="".join(f"{key}\tvalue\n" for key in keys),
        encoding="utf-8",
    )

    places = [{r.key: r.partition for r in await kafka.read(topic)} for topic in (ours, theirs)]
    assert len(places[0]) == len(keys)
    assert places[0] == places[1]


@both_modes
async def test_several_relays_keep_each_keys_order(app, kafka, transactional):
    topic = await kafka.create()
    app.enqueue_many("events", 3000, lambda n: f"k{n % 30}" if n < 2400 else None)
    events = kafka.destination(topic, transactional=transactional, batch_bytes=2000)
    await asyncio.gather(*(app.drain(events=events) for _ in range(3)))

    lines = await kafka.lines(topic)
    assert sorted(lines.pop(None)) == list(range(2400, 3000))
    assert lines == in_order(2400, 30)


@only_sqlite
async def test_a_relay_that_was_fenced_while_idle_puts_nothing_in_doubt(app, kafka, caplog):
    topic, prefix = await kafka.create(1), f"test-{uuid4().hex}-"
    table = kafka.destination(topic, transactional=True, transactional_id_prefix=prefix)
    with mock.patch("relay.destinations.kafka.token_hex", return_value="one"):
        async with app.relay(events=table):
            for n in range(3):
                app.enqueue("events", str(n), {"n": n})
                await eventually(lambda n=n: app.state("events", str(n)) == "succeeded")
                async with kafka.producer(transactional_id=f"{prefix}one"):
                    pass  # takes the id over, as a scan does

    assert await kafka.numbers(topic) == [0, 1, 2]
    assert app.sql("SELECT kind FROM outbox.events WHERE kind = 'unknown'") == []
    assert "not foreseen" not in caplog.text


@only_postgresql
async def test_a_hot_key_is_pipelined(app, kafka, proxy):
    topic = await kafka.create()
    app.enqueue_many("events", 5000, key_of(1))
    await app.drain(events=kafka.destination(topic, bootstrap_servers=proxy.address))

    assert await kafka.lines(topic) == in_order(5000, 1)
    assert proxy.seen[PRODUCE] <= 100


@only_sqlite
async def test_a_key_keeps_its_order_across_the_topics_of_a_template(app, kafka):
    stem = f"test-{uuid4().hex[:10]}"
    for name in ("a", "b"):
        await kafka.create(1, f"{stem}.{name}", max_message_bytes=2000)
    payloads = [{"n": 0}, {"n": 1}, {"n": 2}, {"n": 3, "pad": "x" * 3000}, {"n": 4}]
    enqueue(
        app,
        [
            Intent(payload, str(n), ordering_key="k", params={"kind": kind})
            for n, (payload, kind) in enumerate(zip(payloads, "abaab", strict=True))
        ],
    )
    await app.drain(events=kafka.destination(stem + ".{kind}"))

    assert await kafka.numbers(f"{stem}.a") == [0, 2]
    assert await kafka.numbers(f"{stem}.b") == [1]
    assert [app.state("events", key) for key in "34"] == ["failed", "pending"]


@only_sqlite
async def test_an_effect_that_names_no_usable_topic_fails_alone(app, kafka):
    topic = await kafka.create(1)
    for key, name in {"good": topic, "space": "a b", "internal": "__consumer_offsets"}.items():
        app.enqueue("events", key, {"n": 1}, params={"to": name})
    app.enqueue("events", "none")
    await app.drain(events=kafka.destination("{to}"))

    assert await kafka.numbers(topic) == [1]
    assert app.counts("events") == {"succeeded": 1, "failed": 3}
    assert "its topic would be 'a b'" in app.box.get("events", "space").error


@only_sqlite
async def test_a_topic_is_created_where_the_broker_allows_it(app, own_kafka):
    topic = f"test-{uuid4().hex[:10]}"
    app.enqueue_many("events", 10, key_of(1))
    await app.drain(events=own_kafka.destination(topic))

    assert await own_kafka.lines(topic) == in_order(10, 1)


@only_postgresql
@both_modes
@pytest.mark.parametrize("size", [30_000, 1_500_000])
async def test_a_record_that_is_too_large_fails_alone(app, kafka, transactional, size):
    topic = await kafka.create(1, max_message_bytes=20_000)
    pads = {100: random.Random(1).randbytes(size // 2).hex()}
    payloads = [{"n": n, "pad": pads.get(n, "x" * 200)} for n in range(200)]
    enqueue(app, [Intent(p, str(p["n"]), ordering_key=f"k{p['n'] % 4}") for p in payloads])
    events = kafka.destination(topic, transactional=transactional)
    await app.drain(events=events)

    assert await kafka.lines(topic) == in_order(200, 4) | {"k0": list(range(0, 100, 4))}
    assert app.counts("events") == {"succeeded": 175, "failed": 1, "pending": 24}
    assert "max.message.bytes" in app.box.get("events", "100").error
    assert app.box.get("events", "104").attempts == 0

    app.configure(events=events)
    app.cli("cancel", "events", "100", "--reason", "too large")
    await app.drain(events=events)
    assert (await kafka.lines(topic))["k0"] == [n for n in range(0, 200, 4) if n != 100]


@only_sqlite
async def test_a_compacted_topic_rejects_an_effect_with_no_ordering_key(app, kafka):
    topic = await kafka.create(1, cleanup_policy="compact")
    app.enqueue_many("events", 20, lambda n: None if n == 7 else f"k{n}")
    await app.drain(events=kafka.destination(topic))

    assert sorted(await kafka.numbers(topic)) == [n for n in range(20) if n != 7]
    assert "needs an ordering_key" in app.box.get("events", "7").error


@only_sqlite
async def test_an_expired_effect_in_a_run_is_not_sent_and_holds_its_key(app, kafka):
    topic = await kafka.create(1)
    for n in range(3):
        app.enqueue("events", str(n), {"n": n}, ordering_key="k", expires="1ms" if n == 1 else None)
    await asyncio.sleep(0.01)
    await app.drain(events=kafka.destination(topic))

    assert await kafka.numbers(topic) == [0]
    assert [app.state("events", key) for key in "012"] == ["succeeded", "failed", "pending"]


@only_sqlite
@both_modes
async def test_a_broker_that_is_down_puts_nothing_in_doubt(app, transactional):
    app.enqueue_many("events", 50, key_of(10))
    nowhere = f"127.0.0.1:{free_port()}"
    events = {"type": "kafka", "bootstrap_servers": nowhere, "topic": "t"}
    async with app.relay(events=events | {"transactional": transactional}):
        await eventually(lambda: app.box.get("events", "0").error)

    assert app.counts("events") == {"pending": 50}
    effect = app.box.get("events", "0")
    assert not effect.in_doubt
    assert f"Nothing was sent: Cannot connect to the broker at {nowhere}" in effect.error


@only_postgresql
@both_modes
async def test_a_deploy_puts_nothing_in_doubt(app, kafka, transactional):
    topic = await kafka.create()
    app.enqueue_many("events", 4000, key_of(20))
    events = kafka.destination(topic, transactional=transactional, batch_bytes=1000)
    async with app.relay(events=events):
        await eventually(lambda: app.state("events", "0") == "succeeded")

    counts = app.counts("events")
    assert set(counts) <= {"succeeded", "pending"}
    assert len(await kafka.read(topic)) == counts["succeeded"]
    await app.drain(events=events | {"batch_bytes": 100_000})
    assert await kafka.lines(topic) == in_order(4000, 20)


@only_sqlite
async def test_nothing_is_sent_under_a_lease_that_may_have_lapsed(app, kafka):
    topic, outcomes = await kafka.create(1), asyncio.Queue()
    app.enqueue("events", "a", {"n": 5})
    effect = app.box.get("events", "a")
    [destination] = build_destinations(app.settings(events=kafka.destination(topic))).values()
    claim = Claim("events", "test", destination.terms, 60, clock())
    claim.claimed_at = effect.created_at.timestamp()
    publisher = destination.new_executor(lambda _, outcome: outcomes.put_nowait(outcome.ending))

    for claim.good_until, ending in ((clock() + 60, "applied"), (0, "given_back")):
        publisher.add([Attempt(effect, claim)])
        assert await outcomes.get() == ending
    await publisher.close()
    assert [number(record) for record in await kafka.read(topic)] == [5]


@only_sqlite
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"topic": "a/b"}, "not a topic's name"),
        ({"topic": "a.{b"}, "brace"),
        ({"topic": "{a.__class__}"}, "brace"),
        ({"bootstrap_servers": "kafka://127.0.0.1:9092"}, "host:9092"),
        ({"bootstrap_servers": "127.0.0.1:port"}, "host:9092"),
        ({"bootstrap_servers": []}, "host:9092"),
        ({"headers": {"id": "1"}}, "which the relay sets"),
        ({"compresion": "lz4"}, "Did you mean 'compression'"),
        ({"transactional": True, "dedupes_for": "forever"}, "Keep one"),
        ({"dedupes_for": "forever", "lookup": {}}, "nothing is read back"),
        ({"sasl": {"mechanism": "PLAIN", "username": "u", "password": "p"}}, "unencrypted"),
        ({"sasl": {"mechanism": "SCRAM-SHA-256"}}, "needs `username` and `password`"),
        ({"tls": {"ca": "missing.pem"}}, "no file"),
    ],
)
def test_wrong_settings_are_refused(app, settings, message):
    events = {"type": "kafka", "bootstrap_servers": "127.0.0.1:1", "topic": "t"} | settings
    with pytest.raises(SettingsError, match=message):
        app.relay(events=events)
