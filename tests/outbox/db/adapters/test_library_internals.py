"""What the adapters assume of other libraries beyond their documentation.

If a test here fails after an upgrade, change the adapter before raising its version bound.
"""

from contextlib import suppress
from types import SimpleNamespace

import psycopg
import pytest
from alembic import command, op
from alembic.migration import MigrationContext
from alembic.operations import Operations
from django.db.transaction import atomic

from outbox import SettingsError
from outbox.db.adapters import django
from outbox.db.sql import Sql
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
