"""A short round behind PgBouncer and with few rights. scripts/test-in runs all tests that way."""

from contextlib import closing

import pytest
from sqlalchemy import event, text
from sqlalchemy.exc import ProgrammingError

from idempotency import Inbox, once
from outbox import Outbox
from tests.support.app import App
from tests.support.marks import only_postgresql
from tests.support.pgbouncer import PgBouncer, prepare_nothing
from tests.support.roles import url_as

pytestmark = only_postgresql


async def use_everything(app):
    box, sent = Outbox(app.url), []
    with box.cursor("sync", source="s", schema="n/1", start=0) as cursor:
        for n in range(12):  # psycopg would prepare a statement at its sixth use
            with app.engine.begin() as tx:
                assert Inbox(box, "billing").accept(tx, str(n))
                box.enqueue(tx, "mail", n, key=str(n), ordering_key="o")
                cursor.advance(tx, n)
            assert once(box, "charge", key=str(n)).call(abs, -n) == cursor.position == n
    await app.drain(mail={"call": lambda effect: sent.append(effect.payload)})
    assert sent == list(range(12))
    assert app.counts("mail") == app.counts("charge") == {"succeeded": 12}
    box.close()


async def test_behind_pgbouncer_nothing_is_left_in_a_session(empty_app, postgres):
    with PgBouncer(postgres) as pooler:
        url = pooler.in_front_of(empty_app.url)
        Outbox(url, namespace="test").migrate()
        with closing(App(url, empty_app.folder)) as app:
            event.listen(app.engine, "do_connect", prepare_nothing)
            await use_everything(app)
            [(servers,)] = empty_app.sql("SELECT count(*) FROM pg_stat_activity")
            left = """SELECT name FROM pg_prepared_statements UNION SELECT pg_listening_channels()
                UNION SELECT name FROM pg_settings
                WHERE source = 'session' AND name <> 'application_name'"""
            assert [row for _ in range(servers) for row in app.sql(left)] == []


async def test_the_documented_grants_are_enough(owner):
    with closing(App(url_as("app", owner.url), owner.folder)) as app:
        await use_everything(app)
        with pytest.raises(ProgrammingError, match="must be owner"):
            app.sql("DROP TABLE outbox.backlog")


def test_a_writer_can_enqueue_and_change_nothing(owner):
    with closing(App(url_as("writer", owner.url), owner.folder)) as writer:
        for created in (True, False):
            assert writer.enqueue_many("mail", 2, lambda n: "o")[0].created == created
            with writer.engine.begin() as tx:
                call = "SELECT created FROM outbox.enqueue('mail', '1', 'sql', 'o')"
                assert tx.scalar(text(call)) == created
                intent = {"key": "labelled", "ordering_key": "o", "tenant": "t", "subject": "s"}
                assert writer.box.enqueue(tx, "mail", 1, **intent, approval=True).created == created
                assert writer.box.signal(tx, "offer", "7", "reply", key="first") == created
        assert writer.state("mail", "sql") == "pending"
        with pytest.raises(ProgrammingError, match="permission denied"):
            writer.sql("DELETE FROM outbox.backlog")
