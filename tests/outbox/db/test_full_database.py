"""When the server takes no more connections, work goes on with those that are open."""

import psycopg
import pytest

from outbox.db.async_database import open_async
from outbox.db.database import Database
from outbox.db.sql import BEGIN, Sql
from outbox.errors import DatabaseUnavailable
from tests.support.full_database import deliver_while_full
from tests.support.marks import only_postgresql


@pytest.mark.parametrize("spare", [0, 2])
async def test_relays_and_callers_go_on(tmp_path, spare, caplog):
    counts = await deliver_while_full(tmp_path, effects=150, calls=60, spare=spare)
    assert (counts.delivered, counts.calls, counts.duplicates, counts.unknown) == (150, 60, 0, 0)
    assert "Cannot use the database" not in caplog.text


def backend():
    [(pid,)] = yield Sql("SELECT pg_backend_pid()")()
    return pid


def hang():
    yield Sql("SELECT CAST(pg_sleep(30) AS text)")()


def time_out():
    yield BEGIN()
    yield Sql("SET LOCAL statement_timeout = 1")()
    yield from hang()


@only_postgresql
async def test_a_failed_statement_costs_no_connection(url, direct):
    database = Database(direct(url), "outbox")
    awaited = open_async(database)
    before = database.run(backend()), await awaited.run(backend())
    with pytest.raises(DatabaseUnavailable, match="statement timeout"):
        database.run(time_out())
    with pytest.raises(DatabaseUnavailable, match="statement timeout"):
        await awaited.run(time_out())
    assert (database.run(backend()), await awaited.run(backend())) == before
    await awaited.close()
    database.close()


@only_postgresql
async def test_the_one_open_connection_is_used_whatever_refuses_a_second(url, direct):
    """A full server says so in its own language, so the words must not matter."""
    database = Database(direct(url), "outbox")
    awaited, pid = open_async(database, patience=2), database.run(backend())
    name = database.url.database
    with psycopg.connect(direct(url), dbname="postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        try:
            assert await awaited.run(backend()) == pid
            with pytest.raises(DatabaseUnavailable):
                await awaited.run(hang())
        finally:
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    await awaited.close()
    database.close()
