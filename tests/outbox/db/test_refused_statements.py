"""Data that the database won't take is told apart from an outage."""

import random

import pytest

from outbox.db.async_database import open_async
from outbox.db.database import Database
from outbox.db.sql import Sql, StatementRefused, read_clock
from outbox.errors import DatabaseUnavailable
from tests.support.marks import only_postgresql
from tests.support.postgres import free_port

ADD = Sql("INSERT INTO {relays} VALUES (:name, :at, 0, '')")
ADD_ALL = Sql("INSERT INTO {relays} SELECT name, 0, 0, '' FROM {given}", given="name text")


def statement(sql, **parameters):
    yield sql(**parameters)


async def assert_refused(database, sql, **parameters):
    with pytest.raises(StatementRefused):
        database.run(statement(sql, **parameters))
    assert database.run(read_clock())
    awaited = open_async(database)
    with pytest.raises(StatementRefused):
        await awaited.run(statement(sql, **parameters))
    assert await awaited.run(read_clock())
    await awaited.close()


async def test_values_that_cannot_be_stored_are_refused(app):
    database = app.box.ledger.database
    await assert_refused(database, ADD, name="a", at=None)
    await assert_refused(database, ADD, name="a", at=2**70)
    await assert_refused(database, ADD, name="\ud800", at=0)
    await assert_refused(database, ADD_ALL, given=["\ud800"])


@only_postgresql
async def test_values_past_postgresqls_limits_are_refused(app):
    database = app.box.ledger.database
    await assert_refused(database, ADD, name=random.Random(0).randbytes(9000).hex(), at=0)
    await assert_refused(database, ADD, name="\0", at=0)
    await assert_refused(database, ADD_ALL, given=["\0"])


def test_an_outage_is_not_a_refusal():
    with pytest.raises(DatabaseUnavailable) as raised:
        Database(f"postgresql://postgres@127.0.0.1:{free_port()}/app", "outbox").run(read_clock())
    assert not isinstance(raised.value, StatementRefused)
