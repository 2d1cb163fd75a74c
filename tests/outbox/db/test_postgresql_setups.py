"""PostgreSQL as people configure it: isolation levels, publications, encodings, standbys."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest
from sqlalchemy import create_engine
from sqlalchemy.orm import Session

from idempotency import once
from outbox import AsyncOutbox, Intent, Outbox
from outbox.db.async_database import open_async
from outbox.db.database import Database
from outbox.db.dialects.postgresql import encodings
from outbox.db.sql import Sql
from outbox.errors import DatabaseUnavailable, SchemaError
from outbox.store.delivery import claims
from outbox.store.recovery import restores
from tests.support.app import App
from tests.support.claims import NOTHING, HandRelay
from tests.support.pgbouncer import PgBouncer
from tests.support.postgres import Postgres, free_port
from tests.support.waiting import eventually, wait_until


@pytest.fixture(scope="module")
def server():
    with Postgres(fsync="off", max_prepared_transactions=5) as server:
        yield server


@pytest.fixture
def app(server, tmp_path):
    with closing(App(server.create_database(), tmp_path)) as app:
        app.box.migrate()
        yield app


def assert_a_renewal_outlasts_a_conflict(app, box):
    """Above read committed, a statement fails if the row that it waited for has changed."""
    app.enqueue("other", "a")
    claim, _ = HandRelay(app, NOTHING, "other").take()
    with ThreadPoolExecutor(1) as thread:
        with app.engine.begin() as tx:
            tx.exec_driver_sql("UPDATE outbox.claims SET disturbed = true")
            renewal = thread.submit(box.ledger.run, claims.renew([claim.token], 60))
            wait_until(lambda: app.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert renewal.result() == {claim.token}


@pytest.mark.parametrize("level", ["serializable", "repeatable read"])
@pytest.mark.parametrize("through", ["url", "psycopg", "psycopg2", "pgbouncer"])
def test_callers_and_relays_work_at_any_default_isolation_level(app, server, level, through):
    name = app.url.rpartition("/")[2]
    server.execute(f"ALTER DATABASE {name} SET default_transaction_isolation = '{level}'")
    app.enqueue_many("ship", 100)
    made, sent = [], []
    with ExitStack() as stack:
        source = app.url
        if through == "pgbouncer":
            source = app.url = stack.enter_context(PgBouncer(server)).in_front_of(app.url)
        elif through != "url":
            source = create_engine(app.url_for(through, ""))
        box = stack.enter_context(closing(Outbox(source)))
        assert_a_renewal_outlasts_a_conflict(app, box)
        charge = once(box, "charge", key=lambda n: str(n))(lambda n: made.append(n) or n)
        ship = {"call": lambda effect: sent.append(effect.key), "concurrency": 2}
        with ThreadPoolExecutor(8) as threads:
            relays = [threads.submit(asyncio.run, app.drain(ship=ship)) for _ in range(2)]
            keys = [n // 3 for n in range(180)]
            assert list(threads.map(charge, keys)) == keys
            for relay in relays:
                relay.result()
    assert sorted(made) == list(range(60))
    assert sorted(sent) == sorted(map(str, range(100)))


def test_every_table_can_be_updated_under_a_publication(app):
    app.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    with_no_key = """SELECT tablename FROM pg_tables WHERE schemaname = 'outbox' AND NOT EXISTS (
        SELECT FROM pg_index WHERE indisprimary AND indrelid = to_regclass('outbox.' || tablename)
    )"""
    assert app.sql(with_no_key) == []
    app.box.ledger.run(restores.declare("me", "a failover"))
    assert app.sql("SELECT reason FROM outbox.restores") == [("a failover",)]
    app.sql("UPDATE outbox.prune_mark SET seq = seq")


async def test_enqueue_joins_a_two_phase_transaction(app):
    with Session(app.engine, twophase=True) as session:
        app.box.enqueue(session, "ship", {}, key="session")
        session.commit()
    with psycopg.connect(app.url) as connection:
        for key, end in (("psycopg", connection.tpc_commit), ("undone", connection.tpc_rollback)):
            connection.tpc_begin(key)
            app.box.enqueue(connection, "ship", {}, key=key, ordering_key="k")
            connection.execute("SELECT outbox.enqueue('ship', '1', %s)", [f"{key} in SQL"])
            connection.tpc_prepare()
            end()
    sent = []
    await app.drain(ship={"call": lambda effect: sent.append(effect.key)})
    assert sorted(sent) == ["psycopg", "psycopg in SQL", "session"]


def test_other_transactions_still_wake_relays_where_two_phase_commit_is_allowed(app):
    with psycopg.connect(app.url, autocommit=True) as listener, psycopg.connect(app.url) as tx:
        listener.execute("LISTEN outbox")
        tx.tpc_begin("first")
        app.box.enqueue_many(tx, "prepared", [Intent({}, "a"), Intent({}, "b")])
        tx.tpc_prepare()
        tx.tpc_commit()
        tx.execute("SET LOCAL outbox.two_phase = on")
        app.box.enqueue(tx, "by_hand", {}, key="a")
        tx.execute("PREPARE TRANSACTION 'second'")
        listener.execute("COMMIT PREPARED 'second'")
        app.box.enqueue(tx, "plain", {}, key="a")
        tx.commit()
        assert [each.payload for each in listener.notifies(timeout=10, stop_after=1)] == ["uplain"]


@pytest.mark.parametrize("count", [1, 200])
async def test_an_async_enqueue_joins_a_two_phase_transaction(app, count):
    box = AsyncOutbox(app.url)
    async with await psycopg.AsyncConnection.connect(app.url) as tx:
        await tx.tpc_begin(f"batch of {count}")
        await box.enqueue_many(tx, "ship", [Intent({}, str(n)) for n in range(count)])
        await tx.tpc_prepare()
        await tx.tpc_commit()
    await box.close()
    assert app.counts("ship") == {"pending": count}


def database_in(server, encoding):
    return server.create_database(f"ENCODING {encoding} LOCALE 'C' TEMPLATE template0")


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_new_tables_need_utf8(server, encoding):
    with closing(Outbox(database_in(server, encoding))) as box:
        with pytest.raises(SchemaError, match=f"encoding {encoding}.*createdb --encoding=UTF8"):
            box.migrate()
        with pytest.raises(SchemaError, match="no outbox tables"):
            box.get("ship", "a")


@pytest.mark.parametrize("encoding", ["LATIN1", "WIN1251", "SQL_ASCII"])
async def test_tables_that_exist_in_another_encoding_keep_working(
    server, encoding, tmp_path, monkeypatch
):
    reply = {"price": "5 € é \\ 😀"}

    def send(effect):
        if effect.key == "1" and not effect.attempts:
            raise ConnectionError("costs 5 😀")
        return reply

    with closing(App(database_in(server, encoding) + "?client_encoding=utf8", tmp_path)) as app:
        with monkeypatch.context() as as_released:
            as_released.setattr(encodings, "_ENCODING", Sql("SELECT '', 'UTF8'"))
            app.box.migrate()
        app.box.migrate()
        app.enqueue_many("ship", 3)
        await app.drain(ship={"call": send, "dedupes_for": "forever"})
        assert [app.box.get("ship", key).result for key in "012"] == [reply] * 3
        charge = once(app.box, "charge", key="a")(lambda: reply)
        assert [charge(), charge()] == [reply, reply]


@pytest.fixture
def pair():
    """A primary and its standby."""
    with Postgres(fsync="off") as primary, ExitStack() as stack:
        standby = Postgres(fsync="off")
        stack.push(standby)
        standby.run("pg_basebackup", "-d", primary.url(), "-D", standby.data, "-RNc", "fast")
        standby.start()
        yield primary, standby


async def test_a_standby_is_named_and_a_url_with_several_hosts_finds_the_primary(pair, tmp_path):
    primary, standby = pair
    hosts = ",".join(f"127.0.0.1:{port}" for port in (free_port(), standby.port, primary.port))
    sent = []
    with closing(App(primary.url(), tmp_path)) as app, closing(Outbox(standby.url())) as reader:
        app.url = f"postgresql://postgres@{hosts}/postgres"
        box = Outbox(app.url, namespace="test")
        box.migrate()
        replayed = "SELECT to_regclass('outbox.installation')"
        with psycopg.connect(standby.url(), autocommit=True) as connection:
            wait_until(lambda: connection.execute(replayed).fetchone()[0])
        with pytest.raises(DatabaseUnavailable, match="read-only standby"):
            once(reader, "charge", key="a")(lambda: 1)()

        def enqueue(key):
            with psycopg.connect(app.url, target_session_attrs="read-write") as connection:
                box.enqueue(connection, "ship", {}, key=key)

        ship = {"call": lambda effect: sent.append(effect.key), "dedupes_for": "forever"}
        async with app.relay(ship=ship):
            enqueue("before")
            await eventually(lambda: box.get("ship", "before").state == "succeeded")
            primary.run("pg_ctl", "stop", "-w", "-D", primary.data, "-m", "fast")
            standby.run("pg_ctl", "promote", "-w", "-D", standby.data)
            enqueue("after")
            await eventually(lambda: box.get("ship", "after").state == "succeeded")
        box.close()
    assert sent == ["before", "after"]


async def test_a_standby_is_left_whatever_language_its_errors_are_in(pair):
    def backend():
        [(pid,)] = yield Sql("SELECT pg_backend_pid()")()
        return pid

    def fail():
        yield Sql("DO $$ BEGIN RAISE 'Wiederherstellung läuft' USING ERRCODE = '55000'; END $$")()

    with closing(Database(pair[1].url(), "outbox")) as database:
        awaited = open_async(database)
        before = {database.run(backend()), await awaited.run(backend())}
        with pytest.raises(DatabaseUnavailable):
            database.run(fail())
        with pytest.raises(DatabaseUnavailable):
            await awaited.run(fail())
        assert before.isdisjoint({database.run(backend()), await awaited.run(backend())})
        await awaited.close()
