"""Connections that come through the application's own `creator` and hooks."""

import threading

import psycopg
import psycopg2.extensions
import pytest
from sqlalchemy import NullPool, create_engine, event

from idempotency import once
from outbox import DatabaseUnavailable, Outbox
from outbox.db.sql import Sql
from tests.support.cursors import open_job
from tests.support.marks import only_postgresql


class Lent(psycopg.Connection):
    def close(self):
        """As a pool's connection, it stays open for the next borrower."""


class Lent2(psycopg2.extensions.connection):
    close = Lent.close


@only_postgresql
@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_borrowed_connections_go_back_as_they_were(app, driver):
    lent = []

    def lend():
        if driver == "psycopg":
            connection = Lent.connect(app.url, prepare_threshold=None)
        else:
            connection = psycopg2.connect(app.url, connection_factory=Lent2)
        connection.isolation_level = 2
        lent.append(connection)
        return connection

    def failing():
        yield Sql("BEGIN")()
        yield Sql("SELECT 1 / 0")()

    box = Outbox(create_engine(f"postgresql+{driver}://", poolclass=NullPool, creator=lend))
    database = box.ledger.database
    with pytest.raises(DatabaseUnavailable, match="division"):
        database.run(failing())
    with pytest.raises(KeyError), database.connect() as connection:
        connection.exec_driver_sql("BEGIN")
        raise KeyError
    with database.connect() as connection:
        connection.detach()
    assert once(box, "charge", key="k").call(lambda: "paid") == "paid"
    box.close()
    states = {(c.autocommit, c.isolation_level, c.info.transaction_status) for c in lent}
    for connection in lent:
        super(type(connection), connection).close()
    assert states == {(False, 2, 0)}


@only_postgresql
@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_a_connect_hook_that_fails_is_an_outage_and_loses_no_result(app, driver):
    engine, errors = create_engine(app.url_for(driver, "")), []
    box = Outbox(engine)

    @event.listens_for(engine, "do_connect")
    def fetch_token(*_):
        if errors:
            raise errors.pop()

    def fail_next_connection():
        box.close()
        errors.append(OSError("no token"))
        return "paid"

    for use in box.migrate, lambda: box.get("charge", "k"):
        fail_next_connection()
        with pytest.raises(DatabaseUnavailable, match="no token"):
            use()
    charge = once(box, "charge", key="k")
    assert charge.call(fail_next_connection) == "paid"
    assert (errors, charge.call(lambda: "paid twice")) == ([], "paid")
    box.close()


@pytest.mark.parametrize("thread", ["outbox-leases", "outbox-cursor"])
def test_leases_are_renewed_again_after_any_error(app, thread, monkeypatch, caplog):
    database, errors, renewed = app.box.ledger.database, [OSError("a blip")], threading.Event()
    run = database.run

    def flaky(program):
        if threading.current_thread().name != thread:
            return run(program)
        if errors:
            raise errors.pop()
        result = run(program)
        renewed.set()
        return result

    monkeypatch.setattr(database, "run", flaky)
    if thread == "outbox-leases":
        assert once(app.box, "charge", key="k", lease="1s").call(renewed.wait, 10)
    else:
        with open_job(app, lease="1s"):
            assert renewed.wait(10)
    assert "a blip" in caplog.text
