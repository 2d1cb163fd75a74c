"""An upgrade beside other processes: older releases, long transactions, and a SIGKILL."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from sqlalchemy.exc import DBAPIError

from outbox import Intent, SchemaError
from outbox.store.schema import upgrade
from tests.formats.test_formats import load
from tests.outbox.enqueue.test_migrations import described
from tests.support.marks import only_postgresql
from tests.support.waiting import wait_until

_WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = CAST(:table AS regclass)"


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
