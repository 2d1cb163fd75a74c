from concurrent.futures import ThreadPoolExecutor
from random import Random
from uuid import UUID

import pytest
from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from idempotency import Inbox
from outbox import AsyncOutbox, InvalidKey, NoTransaction


def test_a_message_is_accepted_once_per_consumer_and_only_if_its_work_commits(app):
    inbox, id = Inbox(app.box, "billing"), UUID(int=7)
    with app.engine.connect() as tx:
        assert inbox.accept(tx, id) is True
        tx.rollback()
        assert inbox.accept(tx, str(id)) is True
        tx.commit()
        assert inbox.accept(tx, str(id).encode()) is False
        assert Inbox(app.box, "shipping").accept(tx, id) is True
        awkward = ["'; --", '"\\', "é😀", 5, "5", ("topic", 0, 12), id]
        assert inbox.accept_many(tx, awkward) == [True, True, True, True, False, True, False]
        assert not any(inbox.accept(tx, each) for each in awkward)
        assert inbox.accept_many(tx, []) == []


def test_consumers_racing_on_overlapping_batches_handle_each_message_once(app):
    app.sql("CREATE TABLE handled (id int)")
    inbox = Inbox(app.box, "billing")

    def consume(seed):
        ids = Random(seed).sample(range(300), 200)
        with app.engine.begin() as tx:
            for id, is_new in zip(ids, inbox.accept_many(tx, ids), strict=True):
                if is_new:
                    tx.execute(text("INSERT INTO handled VALUES (:id)"), {"id": id})
        return ids

    with ThreadPoolExecutor(6) as threads:
        delivered = {id for ids in threads.map(consume, range(6)) for id in ids}
    assert sorted(id for (id,) in app.sql("SELECT id FROM handled")) == sorted(delivered)


def test_bad_ids_and_autocommit_are_refused_and_record_nothing(app):
    inbox = Inbox(app.box, "billing")
    with app.engine.begin() as tx:
        for ids in (["a", None], ["a", ""], [b"\xff"], "abc"):
            with pytest.raises(InvalidKey):
                inbox.accept_many(tx, ids)
    autocommit = app.engine.execution_options(isolation_level="AUTOCOMMIT")
    with autocommit.connect() as connection, pytest.raises(NoTransaction):
        inbox.accept(connection, "a")
    assert app.sql("SELECT count(*) FROM outbox.inbox") == [(0,)]


async def test_only_what_is_asked_for_is_forgotten(app):
    engine = create_async_engine(app.url_for("asyncpg", "aiosqlite"))
    inbox, other = (Inbox(AsyncOutbox(engine), name) for name in ("billing", "shipping"))
    async with AsyncSession(engine) as tx, tx.begin():
        assert all(await inbox.accept_many(tx, range(10_050)))
        assert await other.accept(tx, 1)
    app.sql("UPDATE outbox.inbox SET accepted_at = 0 WHERE message <> '2'")
    assert await inbox.forget(older_than="30d") == 10_049
    async with engine.begin() as tx:
        assert await inbox.accept_many(tx, [1, 2]) == [True, False]
        assert not await other.accept(tx, 1)
    await engine.dispose()
