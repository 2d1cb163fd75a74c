import pytest

from outbox.db.sql import Sql


@pytest.fixture
def database(app):
    return app.box.ledger.database


@pytest.fixture
def query(database):
    """Gives a function that runs one statement and returns its rows as tuples."""

    def run(text, parameters=None, **given):
        def program():
            return (yield Sql(text, **given)(**parameters or {}))

        return [tuple(row) for row in database.run(program())]

    return run
