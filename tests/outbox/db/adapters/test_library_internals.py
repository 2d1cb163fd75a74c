"""What the adapters assume of other libraries beyond their documentation.

If a test here fails after an upgrade, change the adapter before raising its version bound.
"""

import threading
from contextlib import closing, suppress
from types import SimpleNamespace

import psycopg
import pytest
from alembic import command, op
from alembic.migration import MigrationContext
from alembic.operations import Operations
from django.db.transaction import atomic
from sqlalchemy import create_engine

from idempotency import once
from outbox import Outbox, SettingsError
from outbox.db.adapters import django
from outbox.db.sql import BEGIN, Sql, StatementRefused
from outbox.store.schema.upgrade import migration_sql
from tests.outbox.enqueue.conftest import connection as connection
from tests.support.marks import only_postgresql, only_sqlite


class CountingLock:
    taken = 0

    def __enter__(self):
        self.taken += 1

    def __exit__(self, *_):
        pass

    async def __aenter__(self):
        self.__enter__()

    async def __aexit__(self, *_):
        pass


def three_statements():
    for _ in range(3):
        yield Sql("SELECT 1")()


@only_postgresql
def test_psycopg_locks_each_statement_and_we_lock_once_for_a_program(app):
    app.box.ledger.check()
    with psycopg.connect(app.url) as tx:
        tx.lock = lock = CountingLock()
        tx.execute("SELECT 1")
        assert lock.taken == 1
        app.box.ledger.transactions.run(tx, three_statements())
        assert lock.taken == 2


@only_postgresql
async def test_async_psycopg_locks_in_the_same_way(app):
    app.box.ledger.check()
    async with await psycopg.AsyncConnection.connect(app.url) as tx:
        tx.lock = lock = CountingLock()
        await tx.execute("SELECT 1")
        assert lock.taken == 1
        await app.box.ledger.transactions.run_async(tx, three_statements())
        assert lock.taken == 2


@only_postgresql
def test_psycopg_sets_tpc_only_during_a_two_phase_transaction(app):
    with psycopg.connect(app.url) as tx:
        assert not tx._tpc
        tx.tpc_begin("order 42")
        assert tx._tpc
        tx.tpc_rollback()
        assert not tx._tpc


@only_sqlite
def test_django_lists_a_hook_until_its_savepoint_or_transaction_ends(app, connection):
    outer, inner = (lambda: None), (lambda: None)
    with atomic():
        django.on_commit(connection, outer)
        with suppress(KeyError), atomic():
            django.on_commit(connection, inner)
            assert django.awaits_commit(connection, inner)
            raise KeyError
        assert django.awaits_commit(connection, outer)
        assert not django.awaits_commit(connection, inner)
    assert not django.awaits_commit(connection, outer)


def test_a_django_that_keeps_its_hooks_in_another_way_is_refused():
    hooks = []  # pairs, as before Django 4.2
    old = SimpleNamespace(run_on_commit=hooks, on_commit=lambda hook: hooks.append((set(), hook)))
    with pytest.raises(SettingsError, match=r"Use Django 4\.2"):
        django.on_commit(old, print)


@only_sqlite
def test_alembic_keeps_its_migration_in_globals_which_we_put_back(app, monkeypatch):
    upgrade, lost = command.upgrade, []

    def upgrade_and_look(*args, **options):
        upgrade(*args, **options)
        with pytest.raises((NameError, AttributeError)) as error:
            op.get_context()
        lost.append(error)

    monkeypatch.setattr(command, "upgrade", upgrade_and_look)
    theirs = MigrationContext.configure(dialect_name="sqlite")
    with Operations.context(theirs):
        migration_sql(app.box.ledger.layout, "test")
        assert lost and op.get_context() is theirs


@pytest.fixture
def through_cursors(monkeypatch):
    """The texts that psycopg's cursors have run in this thread."""
    texts, execute, thread = [], psycopg.Cursor.execute, threading.current_thread()

    def noting(self, text, *args, **kwargs):
        if threading.current_thread() is thread:
            texts.append(text)
        return execute(self, text, *args, **kwargs)

    monkeypatch.setattr(psycopg.Cursor, "execute", noting)
    return texts


@only_postgresql
def test_prepared_statements_skip_the_cursor_and_outlive_an_error(app, direct, through_cursors):
    share = Sql("SELECT 12 / CAST(:parts AS integer), CAST(:name AS text)")

    def divide(parts):
        yield BEGIN()
        return (yield share(parts=parts, name="é"))

    with closing(Outbox(direct(app.url))) as box:
        database = box.ledger.database
        for _ in range(2):  # the rollback makes psycopg drop what it has prepared
            through_cursors.clear()
            assert [database.run(divide(4)) for _ in range(10)] == [[(3, "é")]] * 10
            assert sum("12 /" in text for text in through_cursors) == 6
            with pytest.raises(StatementRefused, match="division by zero"):
                database.run(divide(0))


@only_postgresql
def test_an_applications_own_cursor_class_sees_every_statement(app, direct, through_cursors):
    class Traced(psycopg.Cursor):
        pass

    url = direct(app.url).replace("postgresql:", "postgresql+psycopg:")
    with closing(Outbox(create_engine(url, connect_args={"cursor_factory": Traced}))) as box:
        for number in range(10):
            once(box, "charge", key=("order", number)).call(lambda: "paid")
    assert sum("WITH ended" in text for text in through_cursors) == 10
