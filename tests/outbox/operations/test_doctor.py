"""`outbox doctor`, against servers that really have each fault."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from outbox import Outbox
from outbox.operations import Operations, attention
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.postgres import Postgres
from tests.support.waiting import eventually, wait_until


def found(operations, name, **options):
    checks = [check for check in operations.doctor(**options) if check.name == name]
    return "\n".join(f"{check.level}: {check.message}" for check in checks)


@only_sqlite
def test_exit_codes(empty_app, cli):
    assert "Run `outbox migrate`" in cli("doctor", expect=3).out
    empty_app.box.migrate()
    levels = {check["name"]: check["level"] for check in cli("doctor --json").json["checks"]}
    assert levels.pop("relays") == "warning"
    assert set(levels.values()) == {"ok"}
    empty_app.enqueue("shp", "a")
    assert "no such destination. Did you mean 'ship'?" in cli("doctor", expect=3).out
    empty_app.configure(shp={"url": "http://127.0.0.1:9/${ONCEWARD_UNSET}"})
    assert "A relay would not start here" in cli("doctor", expect=3).out


def test_a_missing_index_or_table(app):
    assert found(app.operations, "schema").startswith("ok")
    app.sql("DROP INDEX outbox.standings_by_state")
    app.sql("DROP TABLE outbox.relays")
    assert "relays, " in found(app.operations, "schema")
    assert "standings_by_state" in found(app.operations, "schema")


@only_sqlite
def test_a_missing_trigger(app):
    app.sql("DROP TRIGGER outbox.queue_new_effect")
    assert "queue_new_effect" in found(app.operations, "schema")


async def test_destinations_that_no_relay_serves(app):
    for name in ("served", "forgotten"):
        app.enqueue(name, "a")
    async with app.relay(served={"call": lambda effect: None}):
        await eventually(lambda: app.operations.status().relays)
        [line] = found(app.operations, "relays").splitlines()
    assert line.startswith("problem: forgotten: effects are due, and no live relay")


@only_sqlite
def test_sqlite_s_journal_and_an_old_reader(app):
    with closing(sqlite3.connect(app.folder / "app.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM outbox_effects").fetchall()
        app.sql("CREATE TABLE big AS SELECT zeroblob(20000000)")
        assert "old read transaction pins" in found(app.operations, "checkpoints")
    assert found(app.operations, "checkpoints").startswith("ok")
    app.box.close()
    app.engine.dispose()
    app.sql("PRAGMA journal_mode = DELETE")
    assert "journal_mode is delete" in found(Operations(app.url), "durability")


@only_postgresql
def test_durability_settings_and_an_old_transaction(app, direct):
    assert "problem: fsync is off" in found(app.operations, "durability")
    relaxed = Operations(f"{direct(app.url)}?options=-csynchronous_commit%3Doff")
    assert "warning: synchronous_commit is off" in found(relaxed, "durability")
    with psycopg.connect(app.url) as old:
        [(pid, _)] = old.execute("SELECT pg_backend_pid(), txid_current()")
        assert found(app.operations, "vacuum").startswith("ok")
        held = found(app.operations, "vacuum", old_after="0s")
        assert f"by process {pid} of {old.info.user}" in held
    app.sql("ALTER TABLE outbox.claims SET UNLOGGED")
    assert "A crash would empty claims" in found(app.operations, "schema")


@pytest.fixture
def primary():
    with Postgres() as server:
        yield server


def test_a_real_replica_as_a_plain_role_and_after_its_promotion(primary):
    primary.execute("CREATE ROLE plain LOGIN; GRANT CREATE ON DATABASE postgres TO plain")
    plain_url = primary.url().replace("postgres@", "plain@")
    Outbox(plain_url).migrate()
    plain, admin = Operations(plain_url), Operations(primary.url())
    assert {check.level for check in plain.doctor()} == {"ok"}

    replica = Postgres()
    replica.run("pg_basebackup", "-d", primary.url(), "-D", replica.data, "-RN", "-c", "fast")
    try:
        replica.start()
        wait_until(lambda: "need not wait for walreceiver" in found(plain, "replicas"))
        standby = Operations(replica.url())
        assert "problem: The connection is read-only" in found(standby, "durability")
        primary.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
        primary.execute("SELECT pg_reload_conf()")
        wait_until(lambda: found(admin, "replicas").startswith("ok"))
        wait_until(lambda: "Grant it pg_read_all_stats" in found(plain, "replicas"))

        replica.execute("SELECT pg_promote()")
        assert "problem: The database has failed over" in found(standby, "restores")
        assert "restored --lossless" in attention(standby.status())[0]
    finally:
        replica.__exit__()
