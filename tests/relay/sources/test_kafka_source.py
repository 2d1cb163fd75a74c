"""Consuming a topic into cursors."""

import asyncio
import re
import signal
from collections import Counter
from types import SimpleNamespace

import pytest
from sqlalchemy import text
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine

from outbox import AsyncOutbox, EncryptionError, Outbox, SettingsError, SourceChanged
from relay.sources.kafka import KafkaSource, OffsetsLost, RecordFailed, SourceUnavailable, partition
from tests.relay.destinations.kafka.topics import in_order, key_of, number, one_broker
from tests.support import manual
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.waiting import eventually

pytestmark = one_broker
INSERT = text("INSERT INTO handled (n) VALUES (:n)")  # with no constraint, so that repeats show


@pytest.fixture(autouse=True)
def _table(app):
    app.sql("CREATE TABLE handled (n integer)")


def handled(app):
    return sorted(n for (n,) in app.sql("SELECT n FROM handled"))


def position(app):
    return sum(cursor.position for cursor in app.box.cursors.list("copy"))


def follow_advice(app, error):
    """Run the command that an error names."""
    [cursor] = app.box.cursors.list("copy")
    command = re.search("`outbox (cursor rewind .*)`", str(error))[1]
    app.configure()
    app.cli(*command.replace(" N ", f" {cursor.generation} ").split())


def store(tx, record):
    tx.execute(INSERT, {"n": number(record)})


@pytest.fixture
def source(app, kafka):
    def build(topic, box=app.box, **options):
        usual = {
            "begin": app.engine.begin,
            "handler": store,
            "bootstrap_servers": kafka.address,
            "group": topic,
            "retry": {"first_delay": "10ms", "max_attempts": 3},
        }
        return KafkaSource(box, "copy", topic=topic, **usual | options)

    return build


async def test_a_source_goes_on_where_it_stopped(app, kafka, source):
    topic = await kafka.create()
    for numbers in (range(50), range(50, 100)):
        await kafka.write(topic, numbers)
        async with source(topic, batch_size=7):
            await eventually(lambda numbers=numbers: len(handled(app)) >= numbers.stop)

    assert handled(app) == list(range(100))


async def test_a_copy_does_not_join_the_originals_group(app, kafka, source):
    app.sql("UPDATE outbox.installation SET site = 'the original'")
    with pytest.raises(SourceUnavailable, match="outbox detach"):
        await source(await kafka.create(1)).run()


async def test_an_async_handler_commits_writes_intents_and_offset_together(app, kafka, source):
    topic, calls = await kafka.create(1), Counter()
    await kafka.write(topic, range(10))
    engine = create_async_engine(app.url_for("psycopg", "aiosqlite"))
    box = AsyncOutbox(engine)

    async def handle(tx, record):
        n = number(record)
        calls[n] += 1
        await tx.execute(INSERT, {"n": n})
        await box.enqueue(tx, "mail", {"call": calls[n]}, key=("mail", n))
        if n == 5 and calls[n] < 3:
            raise OSError("try again")

    async with source(topic, box, begin=async_sessionmaker(engine).begin, handler=handle):
        await eventually(lambda: position(app) == 10)
    await box.close()
    await engine.dispose()

    assert handled(app) == list(range(10))
    assert app.counts("mail") == {"pending": 10}
    assert app.box.get("mail", ("mail", 5)).payload == {"call": 3}


@only_sqlite
async def test_start_at_latest_leaves_out_what_was_there(app, kafka, source):
    topic = await kafka.create(1)
    await kafka.write(topic, range(5))
    async with source(topic, start="latest"):
        await eventually(lambda: position(app) == 5)
        await kafka.write(topic, [5])
        assert await eventually(lambda: handled(app)) == [5]
    await kafka.grow(topic, 2)
    await kafka.write(topic, [6], partition=1)
    async with source(topic, start="latest"):
        await eventually(lambda: handled(app) == [5, 6])


@only_postgresql
async def test_two_installations_each_get_the_whole_topic(app, kafka, source):
    topic, seen = await kafka.create(2), []
    other = Outbox(app.owner.engine, namespace="other", schema="other")
    other.migrate()
    await kafka.write(topic, [0], partition=0)
    await kafka.write(topic, [1], partition=1)
    async with source(topic, group=None):
        await eventually(lambda: handled(app) == [0, 1])
        theirs = {"begin": app.owner.engine.begin, "handler": lambda _, r: seen.append(number(r))}
        async with source(topic, other, group=None, **theirs):
            await eventually(lambda: sorted(seen) == [0, 1])
    other.close()


@only_postgresql
async def test_a_database_outage_is_waited_out(app, kafka, source, postgres, caplog):
    topic = await kafka.create(1)
    await kafka.write(topic, [0])
    async with source(topic):
        await eventually(lambda: handled(app) == [0])
        postgres.crash()
        try:
            await kafka.write(topic, [1])
            # More failures than the three attempts that `retry` gives a record.
            await eventually(lambda: caplog.text.count(f"{topic}/0") > 3)
        finally:
            postgres.start()
        app.engine.dispose()
        await eventually(lambda: handled(app) == [0, 1])


@only_sqlite
async def test_aborted_records_and_markers_are_passed(app, kafka, source):
    topic = await kafka.create(1)
    async with kafka.producer(transactional_id=topic) as producer:
        for n, end in enumerate([producer.commit_transaction, producer.abort_transaction]):
            await producer.begin_transaction()
            await producer.send_and_wait(topic, b'{"n": %d}' % n)
            await end()
    async with source(topic):
        await eventually(lambda: position(app) == 4)
    await kafka.delete_before(topic, 4)
    await kafka.write(topic, [2])
    async with source(topic):
        await eventually(lambda: position(app) == 5)

    assert handled(app) == [0, 2]


@only_sqlite
async def test_offsets_lost_to_retention_raise(app, kafka, source):
    topic = await kafka.create(1)
    await kafka.write(topic, range(3))
    async with source(topic):
        await eventually(lambda: position(app) == 3)
    await kafka.write(topic, range(3, 9))
    await kafka.delete_before(topic, 6)

    with pytest.raises(OffsetsLost, match=r"Offsets 3 to 5 of ") as raised:
        await source(topic).run()
    assert (handled(app), position(app)) == ([0, 1, 2], 3)

    follow_advice(app, raised.value)
    async with source(topic):
        await eventually(lambda: position(app) == 9)
    assert handled(app) == [0, 1, 2, 6, 7, 8]


@only_sqlite
async def test_a_topic_that_was_created_again_is_another_source(app, kafka, source, caplog):
    topic = await kafka.create(1)
    await kafka.write(topic, range(3))
    running = asyncio.create_task(source(topic).run())
    await eventually(lambda: position(app) == 3)
    await kafka.delete(topic)
    await eventually(lambda: "copy waits" in caplog.text)
    await kafka.create(1, topic)  # fails if the consumer has created it meanwhile
    await kafka.write(topic, range(10, 20))

    with pytest.raises(SourceChanged):
        await running
    with pytest.raises(SourceChanged):
        await source(topic).run()
    assert handled(app) == [0, 1, 2]


def store_all_but_4(tx, record):
    store(tx, record)
    if number(record) == 4:
        raise ValueError("no such customer")


@only_sqlite
async def test_a_record_that_always_fails_stops_the_source_in_front_of_it(app, kafka, source):
    topic = await kafka.create(1)
    await kafka.write(topic, range(8))

    with pytest.raises(RecordFailed, match=r"offset 4 keeps failing.*no such customer") as raised:
        await source(topic, handler=store_all_but_4).run()
    assert (handled(app), position(app)) == ([0, 1, 2, 3], 4)

    follow_advice(app, raised.value)
    async with source(topic, handler=store_all_but_4):
        await eventually(lambda: position(app) == 8)
    assert handled(app) == [0, 1, 2, 3, 5, 6, 7]


async def test_on_failure_sets_a_record_aside_with_the_offset(app, kafka, source, caplog):
    topic = await kafka.create(1)
    await kafka.write(topic, range(8))

    def set_aside(tx, record, error):
        app.box.enqueue(
            tx, "dead", record.value, key=str(record.offset), headers={"why": str(error)}
        )

    async with source(topic, handler=store_all_but_4, on_failure=set_aside):
        await eventually(lambda: position(app) == 8)

    assert handled(app) == [0, 1, 2, 3, 5, 6, 7]
    dead = app.box.get("dead", "4")
    assert (dead.payload, dead.headers) == (b'{"n": 4}', {"why": "no such customer"})
    assert f"passed {topic}/0 offset 4 to on_failure" in caplog.text


@only_sqlite
async def test_a_missing_encryption_key_sets_no_record_aside(app, kafka, source, monkeypatch):
    monkeypatch.setattr(partition, "RECONNECT", SimpleNamespace(delay_after=lambda _: 0.0))
    topic = await kafka.create(1)
    await kafka.write(topic, range(1))
    errors = [EncryptionError("The key is missing.", "0123456789")] * 5  # more than max_attempts

    def store_later(tx, record):
        if errors:
            raise errors.pop()
        store(tx, record)

    async with source(topic, handler=store_later, on_failure=lambda *_: None):
        await eventually(lambda: position(app) == 1)
    assert handled(app) == [0]


@only_sqlite
async def test_a_failing_on_failure_loses_nothing(app, kafka, source):
    topic = await kafka.create(1)
    await kafka.write(topic, range(8))

    with pytest.raises(RecordFailed, match="ZeroDivisionError"):
        await source(topic, handler=store_all_but_4, on_failure=lambda *_: 1 / 0).run()
    assert position(app) == 4


@only_sqlite
async def test_wrong_arguments_are_refused(source):
    async def handle(tx, record):
        pass

    with pytest.raises(SettingsError, match="needs an AsyncOutbox"):
        source("t", handler=handle)
    with pytest.raises(SettingsError, match="Did you mean 'batch_size'"):
        source("t", batchsize=1)
    with pytest.raises(SourceUnavailable, match="Create the topic"):
        await source("no-such-topic").run()


CONSUMER = """
    import asyncio, json, os, pathlib, signal, sys, time
    from sqlalchemy import create_engine, text
    from outbox import Outbox
    from relay.sources.kafka import KafkaSource

    url, address, topic, freeze_at = sys.argv[1:]
    engine = create_engine(url)
    box = Outbox(engine)

    def handle(tx, record):
        n = json.loads(record.value)["n"]
        if str(n) == freeze_at and not os.path.exists("frozen"):
            pathlib.Path("frozen").touch()
            os.kill(os.getpid(), signal.SIGSTOP)
            time.sleep(0.1)  # the signal may be taken by another thread
        tx.execute(text("INSERT INTO handled (n) VALUES (:n)"), {"n": n})
        # A key of its own for every call, so that only the cursor stands against repeats.
        box.enqueue(tx, "out", {"n": n}, key=os.urandom(8).hex(), ordering_key=record.key.decode())
        time.sleep(0.002)

    source = KafkaSource(
        box, "copy", begin=engine.begin, handler=handle, bootstrap_servers=address, topic=topic,
        group=topic, session_timeout="2s", batch_size=10,
    )
    asyncio.run(source.run())
"""


def spawn_consumer(app, kafka, topic, freeze_at=""):
    app.write("consumer.py", CONSUMER)
    url = app.url_for("psycopg", "pysqlite")
    return app.spawn_python("consumer.py", url, kafka.address, topic, freeze_at)


@only_postgresql
@pytest.mark.timeout(300)
async def test_kafka_to_database_to_kafka_through_kills_and_rebalances(app, kafka):
    inputs, outputs, count = await kafka.create(4), await kafka.create(4), 2400
    app.enqueue_many("in", count, key_of(40))
    await app.drain(**{"in": kafka.destination(inputs, transactional=True)})

    async with app.relay(out=kafka.destination(outputs)):
        consumers = [spawn_consumer(app, kafka, inputs) for _ in range(2)]
        for step in (1, 2, 3):
            await eventually(lambda step=step: len(handled(app)) >= step * count // 5, timeout=90)
            consumers.pop(0).kill()
            consumers.append(spawn_consumer(app, kafka, inputs))
        await eventually(lambda: app.counts("out").get("succeeded", 0) >= count, timeout=90)

    assert handled(app) == list(range(count))
    assert await kafka.lines(outputs) == in_order(count, 40)
    assert max(cursor.generation for cursor in app.box.cursors.list("copy")) > 1


@only_postgresql
async def test_a_rebalance_fences_the_former_owner(app, kafka, source):
    topic = await kafka.create(1)
    await kafka.write(topic, range(30), key=b"k")
    former = spawn_consumer(app, kafka, topic, freeze_at="15")
    await eventually(lambda: (app.folder / "frozen").exists(), timeout=60)

    async with source(topic, session_timeout="2s"):
        await eventually(lambda: position(app) == 30)
        former.send_signal(signal.SIGCONT)
    await kafka.write(topic, [30], key=b"k")
    await eventually(lambda: position(app) == 31, timeout=60)

    assert handled(app) == list(range(31))
    assert former.poll() is None


@only_sqlite
async def test_the_manuals_example(kafka, tmp_path, monkeypatch):
    topic = await kafka.create(1)
    async with kafka.producer() as producer:
        for value in (b'{"id": 7}', b"not JSON", b'{"id": 8}'):
            await producer.send_and_wait(topic, value)

    class OnOurBroker(KafkaSource):
        def __init__(self, box, name, **options):
            ours = {"bootstrap_servers": kafka.address, "topic": topic}
            super().__init__(box, name, **options | ours, retry={"max_attempts": 1})
            self.box = box

        async def run(self):
            async with self:
                await eventually(lambda: self.box.get("invoices", "invoice:8"))

    monkeypatch.setattr("relay.sources.kafka.KafkaSource", OnOurBroker)
    page = await asyncio.to_thread(lambda: manual.run("kafka-source", tmp_path))

    assert page.box.get("invoices", "invoice:7").payload == {"id": 7}
    assert page.box.get("dead-letters", (topic, 0, 1)).payload == b"not JSON"
    page.box.close()
    page.engine.dispose()
