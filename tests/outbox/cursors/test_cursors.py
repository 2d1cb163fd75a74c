"""The fenced `advance`, on every kind of transaction."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress

import psycopg
import pytest
from sqlalchemy import create_engine, event, text
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from outbox import (
    AsyncOutbox,
    InvalidIntent,
    NoTransaction,
    OutboxError,
    SettingsError,
    StaleRun,
)
from tests.support.awaiting import done, entered
from tests.support.cursors import JOB, backup, made_from, open_job, page, wait_for_lock
from tests.support.marks import only_postgresql

KINDS = [
    *((url, kind) for url in ("postgresql", "sqlite") for kind in ("Connection", "Session")),
    *(
        (url, f"Async{kind}")
        for url in ("postgresql", "sqlite")
        for kind in ("Connection", "Session")
    ),
    ("sqlite", "scoped_session"),
    ("postgresql", "Session on psycopg2"),
    ("postgresql", "psycopg"),
    ("postgresql", "Async psycopg"),
]
on_every_kind = pytest.mark.parametrize(("url", "kind"), KINDS, indirect=True)


class Kind:
    """One kind of transaction, behind awaitable calls."""

    def __init__(self, box, tx, bare):
        self.box, self.tx, self._bare = box, tx, bare

    def open(self):
        return entered(self.box.cursor("sync", **JOB))

    def begin(self):
        return entered(self.tx.transaction() if self._bare else self.tx.begin())

    def savepoint(self):
        return entered(self.tx.transaction() if self._bare else self.tx.begin_nested())

    async def enqueue(self, key):
        await done(self.box.enqueue(self.tx, "mail", {}, key=key))

    async def advance(self, cursor, position):
        await done(cursor.advance(self.tx, position))

    async def page(self, cursor, position):
        async with self.begin():
            await self.enqueue(str(position))
            await self.advance(cursor, position)


class Undo(Exception):
    pass


@pytest.fixture
async def kind(request, app):
    name = request.param
    async with AsyncExitStack() as stack:
        box, engine = app.box, app.engine
        if name.startswith("Async"):
            box = AsyncOutbox(app.url)
            stack.push_async_callback(box.close)
            engine = create_async_engine(app.url_for("asyncpg", "aiosqlite"))
            stack.push_async_callback(engine.dispose)
        elif name.endswith("psycopg2"):
            engine = create_engine(app.url_for("psycopg2", ""))
            stack.callback(engine.dispose)
        if name.endswith("psycopg"):
            driver = psycopg.AsyncConnection if name.startswith("Async") else psycopg
            tx = await done(driver.connect(app.url, autocommit=True))
        elif name.endswith("Connection"):
            tx = await done(engine.connect())
        elif name == "scoped_session":
            tx = scoped_session(sessionmaker(engine))
        else:
            tx = AsyncSession(engine) if name.startswith("Async") else Session(engine)
        yield Kind(box, tx, bare=name.endswith("psycopg"))
        await done(tx.close())


@on_every_kind
async def test_position_and_effects_commit_or_vanish_together(app, kind):
    async with kind.open() as cursor:
        async with kind.begin():
            await kind.enqueue("before")
            await kind.advance(cursor, 1)
            await kind.enqueue("after")
            assert cursor.position == 0
        await kind.page(cursor, 2)
        with suppress(Undo):
            async with kind.begin():
                await kind.enqueue("undone")
                await kind.advance(cursor, 99)
                raise Undo
        async with kind.begin():
            await kind.enqueue("retried")
            await kind.advance(cursor, 3)
            with suppress(Undo):
                async with kind.savepoint():
                    await kind.advance(cursor, 98)
                    raise Undo
        assert cursor.position == 3
        async with kind.begin():
            await kind.enqueue("no advance")
        await kind.page(cursor, 4)

    assert cursor.position == 4
    assert made_from(app) == {
        "before": 0,
        "after": 0,
        "2": 1,
        "retried": 2,
        "no advance": 3,
        "4": 3,
    }
    assert [advance.position for advance in app.box.cursors.show("sync").advances] == [4, 3, 2, 1]


@on_every_kind
async def test_nothing_commits_after_stale_run_however_it_is_caught(app, kind):
    async def plainly(old):
        with pytest.raises(StaleRun, match="newer run"):
            await kind.advance(old, 99)

    async def inside_a_savepoint(old):
        async with kind.savepoint():
            await plainly(old)

    async def around_a_savepoint(old):
        with pytest.raises(StaleRun):
            async with kind.savepoint():
                await kind.advance(old, 99)

    for number, catch in enumerate((plainly, inside_a_savepoint, around_a_savepoint), 1):
        async with kind.open() as old, kind.open() as new:
            with suppress(Exception):  # pytest's own failures are no Exception
                async with kind.begin():
                    await kind.enqueue("before the error")
                    with suppress(Exception):
                        await catch(old)
                    with suppress(Exception):
                        await kind.enqueue("after the error")
            with suppress(Exception):
                await done(kind.tx.commit())
            await done(kind.tx.rollback())
            await kind.page(new, number)
            assert old.position == new.position == number

    assert made_from(app) == {"1": 0, "2": 1, "3": 2}


@on_every_kind
async def test_a_run_notices_that_a_restore_erased_its_last_commit(app, kind):
    async with kind.open() as cursor:
        await kind.page(cursor, 1)
        restore = backup(app)
        await kind.page(cursor, 2)
        restore()
        with pytest.raises(StaleRun, match="restored"):
            await kind.page(cursor, 3)
        await done(kind.tx.rollback())
        with pytest.raises(StaleRun):
            await kind.page(cursor, 2)
        assert cursor.position == 1

    assert made_from(app) == {"1": 0}


@only_postgresql
@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_takeover_after_the_snapshot_dooms_the_transaction_too(app, level):
    engine = app.engine.execution_options(isolation_level=level)
    with open_job(app) as old, engine.connect() as tx:
        app.box.enqueue(tx, "mail", {}, key="1")
        with open_job(app), pytest.raises(StaleRun), tx.begin_nested():
            old.advance(tx, 1)
        with suppress(Exception):
            tx.commit()
    assert made_from(app) == {}


@only_postgresql
def test_a_takeover_waits_for_an_advance_in_flight_and_resumes_after_it(app):
    def resume():
        with open_job(app) as new:
            return new.position

    with open_job(app) as old, ThreadPoolExecutor() as pool:
        with app.engine.begin() as tx:
            old.advance(tx, 10)
            resumed = pool.submit(resume)
            wait_for_lock(app)
        assert resumed.result() == 10
        with pytest.raises(StaleRun):
            page(app, old, 20)


def test_a_failed_commit_is_no_restore(app):
    if not app.on_postgresql:
        app.engine.dispose()
        event.listen(app.engine, "connect", lambda c, _: c.execute("PRAGMA foreign_keys = on"))
    app.sql(
        "CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t DEFERRABLE INITIALLY DEFERRED)"
    )
    with open_job(app) as cursor:
        with pytest.raises((IntegrityError, sqlite3.IntegrityError)), app.engine.begin() as tx:
            cursor.advance(tx, 1)
            tx.execute(text("INSERT INTO t VALUES (1, 2)"))
        app.engine.dispose()  # SQLite keeps a transaction open whose commit failed
        page(app, cursor, 1)
        assert cursor.position == 1


@only_postgresql
def test_a_commit_that_silently_rolled_back_lets_no_page_be_skipped(app):
    def lose_a_page(cursor):
        with app.engine.begin() as tx:
            cursor.advance(tx, 1)
            with suppress(Exception):
                tx.execute(text("SELECT 1 / 0"))

    with open_job(app) as cursor:
        lose_a_page(cursor)
        with pytest.raises(StaleRun, match="lost a commit"):
            page(app, cursor, 2)
    with open_job(app) as cursor:
        lose_a_page(cursor)
        page(app, cursor, cursor.position + 1)
    assert made_from(app) == {"1": 0}


def test_threads_of_one_run_can_all_advance(app):
    with open_job(app) as cursor, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: page(app, cursor, n), range(1, 41)))
    assert len(app.box.cursors.show("sync", limit=99).advances) == 40


def test_a_run_may_end_inside_its_last_transaction(app):
    cursor = open_job(app).__enter__()
    with app.engine.begin() as tx:
        cursor.advance(tx, 1)
        cursor.__exit__(None, None, None)
    for thread in threading.enumerate():
        if thread.name == "outbox-cursor" and not thread.daemon:
            thread.join()
    story = app.box.cursors.show("sync")
    assert (story.position, story.run_state) == (1, "finished")


@pytest.mark.parametrize(
    "position", [None, False, 2**70, 0.1, "nul\0 ' \" %s :x {now} é😀", {"b": [1, None], "a": {}}]
)
def test_positions_come_back_as_they_were_written(app, position):
    with open_job(app) as cursor, app.engine.begin() as tx:
        cursor.advance(tx, position)
    with open_job(app) as cursor:
        assert repr(cursor.position) == repr(position)


def test_misuse_is_refused_with_nothing_changed(app):
    with pytest.raises(SettingsError, match="Did you mean 'on_overlap'"):
        open_job(app, on_overlapp="decline")
    with pytest.raises(SettingsError, match="Did you mean 'decline'"):
        open_job(app, on_overlap="declin")
    with pytest.raises(SettingsError, match=r"stalled_after: .* not a duration"):
        open_job(app, stalled_after="soon")
    with pytest.raises(InvalidIntent, match="partition"):
        open_job(app, partition=None)
    with pytest.raises(InvalidIntent, match="file_identity"):
        open_job(app, source=app.folder)
    with pytest.raises(OutboxError, match="`with` block"):
        _ = open_job(app).position

    with open_job(app) as cursor:
        with app.engine.begin() as tx:
            for bad in (float("nan"), {1, 2}, "x" * 2**20):
                with pytest.raises(InvalidIntent, match="position"):
                    cursor.advance(tx, bad)
            cursor.advance(tx, 1)
        engine = app.engine.execution_options(isolation_level="AUTOCOMMIT")
        with engine.connect() as tx, pytest.raises(NoTransaction):
            cursor.advance(tx, 2)
    with pytest.raises(StaleRun, match="has ended"):
        page(app, cursor, 3)
    with pytest.raises(OutboxError, match="opened once"), cursor:
        pass
    assert (cursor.position, made_from(app)) == (1, {})
