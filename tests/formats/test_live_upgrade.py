"""An upgrade beside other processes: older releases, long transactions, and a SIGKILL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy.exc import DBAPIError

from outbox import DatabaseUnavailable, Intent, SchemaError
from outbox.store.schema import ahead, upgrade
from tests.formats.test_formats import load
from tests.outbox.enqueue.test_migrations import described
from tests.support.app import App
from tests.support.marks import only_postgresql
from tests.support.waiting import wait_until

_WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = CAST(:table AS regclass)"
_IS_BUILDING = "SELECT 1 FROM pg_stat_progress_create_index WHERE datname = current_database()"
_ENQUEUE = "SELECT created FROM outbox.enqueue('ship', '1', :key)"


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM outbox.queue WHERE destination = 'ship'",  # every claim and change does this
        """INSERT INTO outbox.claims (token, destination, holder, terms, claimed_at, lease_until,
            seqs) VALUES (1, 'ship', 'old', '{}', 0, 0, '[1]')""",
        """INSERT INTO outbox.claims (schema_version, token, destination, holder, terms, claimed_at,
            lease_until, seqs) VALUES (3, 1, 'ship', 'old', '{}', 0, 0, '[1]')""",
    ],
    ids=["a relay", "once", "a claim of version 0003"],
)
def test_an_older_release_is_told_to_stop(app, statement):
    with app.engine.begin() as tx:
        app.box.enqueue_many(tx, "ship", [Intent(1, "a"), Intent(1, "b")])
    with pytest.raises(DBAPIError, match="runs an older onceward"):
        app.sql(statement)
    assert app.counts("ship") == {"pending": 2}


@only_postgresql
def test_a_killed_upgrade_changes_nothing_and_the_next_shows_its_steps(empty_app):
    app = empty_app
    load(app, "0002-busy")
    app.configure()
    before = described(app.url)
    with psycopg.connect(app.url) as writer:
        writer.execute("LOCK outbox.queue IN ROW EXCLUSIVE MODE")
        process = app.spawn("migrate")
        wait_until(lambda: app.sql(_WAITING, table="outbox.queue"))
        process.kill()
        process.wait()
    assert described(app.url) == before
    assert "Version 0003, step 1 of" in app.cli("migrate").stderr
    assert app.state("bare", "done") == "succeeded"


@only_postgresql
def test_an_upgrade_gives_way_to_a_transaction_and_tries_again(empty_app, monkeypatch):
    app = empty_app
    monkeypatch.setattr(upgrade, "_PAUSE", 0)
    load(app, "0002-busy")
    with psycopg.connect(app.url) as relay, ThreadPoolExecutor(1) as pool:
        relay.execute("LOCK outbox.queue IN ROW EXCLUSIVE MODE")
        with monkeypatch.context() as patch:
            patch.setattr(upgrade, "_LOCK_ATTEMPTS", 1)
            with pytest.raises(SchemaError, match="has kept its outbox tables locked"):
                app.box.migrate()
        migrating = pool.submit(app.box.ledger.migrate)
        wait_until(lambda: app.sql(_WAITING, table="outbox.queue"))
        relay.execute("SET deadlock_timeout = '1min'")  # so that the upgrade is the one to give way
        relay.execute("DELETE FROM outbox.standings WHERE false")
        relay.commit()
        assert migrating.result()


@only_postgresql
def test_a_waiting_call_and_a_view_of_the_sql_function_outlast_the_upgrade(empty_app):
    app = empty_app
    load(app, "0003-busy")
    app.sql("CREATE VIEW ping AS SELECT created FROM outbox.enqueue('ship', '1', 'from a view')")
    script = upgrade.migration_sql(app.box.ledger.layout, None, "0003")
    with psycopg.connect(app.url, autocommit=True) as dba, ThreadPoolExecutor(1) as pool:
        dba.execute(script.removesuffix("COMMIT;"))
        waiting = pool.submit(app.sql, _ENQUEUE, key="waited")
        wait_until(lambda: app.sql(_WAITING, table="outbox.effects"))
        dba.execute("COMMIT")
        assert waiting.result() == [(True,)]
    assert app.sql("SELECT * FROM ping") == [(True,)]
    assert app.counts("ship") == {"pending": 2}


@only_postgresql
@pytest.mark.parametrize("interruption", [None, "pg_cancel_backend", "pg_terminate_backend"])
def test_enqueues_go_on_while_a_large_table_is_indexed(
    empty_app, postgres, monkeypatch, interruption
):
    app = empty_app
    monkeypatch.setattr(ahead, "_LARGE", 0)
    load(app, "0002-busy")
    with psycopg.connect(app.url) as report, ThreadPoolExecutor(1) as pool:
        report.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        report.execute("SELECT 1")  # a build can't end before this snapshot does
        migrating = pool.submit(app.box.ledger.migrate)
        wait_until(lambda: app.sql(f"{_IS_BUILDING} AND phase = 'waiting for old snapshots'"))
        assert app.sql(_ENQUEUE, key="meanwhile") == [(True,)]
        if interruption:
            app.sql(_IS_BUILDING.replace("1", f"{interruption}(pid)"))
        report.commit()
        if interruption == "pg_terminate_backend":
            with pytest.raises(DatabaseUnavailable):
                migrating.result()
            migrating = pool.submit(app.box.ledger.migrate)
        assert migrating.result()

    assert app.sql("SELECT 1 FROM pg_index WHERE NOT indisvalid") == []
    assert app.state("ship", "meanwhile") == "pending"
    with closing(App(postgres.create_database(), app.folder)) as new:
        new.box.migrate()
        assert described(app.url) == described(new.url)


@only_postgresql
def test_a_writer_that_waits_for_the_upgrade_holds_nothing_that_it_needs(empty_app, monkeypatch):
    """A `once` call locks `effects` and then `standings`, which version 0003 reads for long."""
    app = empty_app
    monkeypatch.setattr(upgrade, "_LOCK_ATTEMPTS", 1)
    load(app, "0002-busy")
    with psycopg.connect(app.url) as delay, ThreadPoolExecutor(2) as pool:
        delay.execute("LOCK outbox.events")
        app.sql("""CREATE FUNCTION slow() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            IF current_query() LIKE '%CREATE TABLE%tallies%' THEN LOCK outbox.events; END IF;
        END $$; CREATE EVENT TRIGGER slow ON ddl_command_start EXECUTE FUNCTION slow()""")
        migrating = pool.submit(app.box.ledger.migrate)
        wait_until(lambda: app.sql(_WAITING, table="outbox.events"))
        call = "SET LOCAL deadlock_timeout = '1min'; LOCK outbox.effects, outbox.standings"
        calling = pool.submit(app.sql, f"{call} IN ROW EXCLUSIVE MODE")
        wait_until(lambda: len(app.sql("SELECT 1 FROM pg_locks WHERE NOT granted")) > 1)
        delay.commit()
        assert migrating.result()
        calling.result()
