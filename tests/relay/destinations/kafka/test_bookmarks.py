"""The bookmarks that a relay stores before it sends, and which of them speaks for an attempt."""

import time
from collections import Counter
from unittest import mock

import pytest

from outbox.db.async_database import open_async
from outbox.model.bookmarks import Bookmark, NoBookmark
from outbox.model.states import Contract, Doubt
from outbox.operations import Action
from outbox.recovery.bookmarks import StoredBookmarks
from outbox.recovery.reconciler import Reconciler
from outbox.store.recovery import restores
from outbox.store.recovery.lookups import LookupResult
from tests.relay.destinations.kafka.proxy import PRODUCE
from tests.relay.destinations.kafka.topics import one_broker
from tests.support.marks import only_sqlite
from tests.support.waiting import eventually

pytestmark = one_broker
MONTH = 31 * 86400


@pytest.fixture
async def bookmarks(app):
    database = open_async(app.box.ledger.database)
    yield StoredBookmarks(database, "events")
    await database.close()


def age_bookmarks(app, seconds):
    app.sql(f"UPDATE outbox.bookmarks SET at = at - {seconds * 10**6}")


async def test_an_attempt_gets_a_bookmark_from_before_it_could_send(app, bookmarks):
    async def chosen(seconds_ago, restore=0):
        doubt = Doubt(None, time.time() - seconds_ago, 0.0, Contract("here", 1), restore=restore)
        found = (await bookmarks.before("orders", [doubt]))[doubt]
        return found.log_id if isinstance(found, Bookmark) else found

    for name in ("3000 s ago", "2000 s ago", "1000 s ago"):
        await bookmarks.store({"orders": Bookmark(name, [7]), "other": Bookmark("other", [])}, 0)
        age_bookmarks(app, 1000)

    assert await chosen(3500) == "3000 s ago"
    assert await chosen(2970) == "3000 s ago"
    assert await chosen(2900) == "2000 s ago"
    assert await chosen(900) is NoBookmark.UNSENT
    assert await chosen(2900, restore=1) == "3000 s ago"
    assert await chosen(3500, restore=1) is NoBookmark.LOST

    age_bookmarks(app, MONTH)
    await bookmarks.store({"orders": Bookmark("now", [9])}, 0)
    assert await chosen(MONTH + 2970) is NoBookmark.LOST
    assert app.sql("SELECT log_id FROM outbox.bookmarks WHERE log = 'orders'") == [("now",)]


async def test_a_bookmark_from_after_a_restore_does_not_speak_for_what_it_erased(app, bookmarks):
    await bookmarks.store({"orders": Bookmark("survived", [7])}, 0)
    age_bookmarks(app, 1000)
    app.box.ledger.run(restores.declare("test", "onto a server whose clock is behind"))
    await bookmarks.store({"orders": Bookmark("too late", [9])}, 0)

    doubt = Doubt(None, time.time() + 30, 0.0, Contract("here", 1), restore=1)
    assert (await bookmarks.before("orders", [doubt]))[doubt].log_id == "survived"


@only_sqlite
@pytest.mark.parametrize(("covers", "ends"), [(60, ["[2]"]), (0.001, ["[2]", "[3]", "[4]"])])
async def test_a_bookmark_is_renewed_when_it_no_longer_covers_a_claim(
    app, kafka, monkeypatch, covers, ends
):
    monkeypatch.setattr("outbox.recovery.bookmarks._COVERS", covers)
    topic = await kafka.create(1)
    await kafka.write(topic, [1, 2])
    async with app.relay(events=kafka.destination(topic)):
        for key in "abc":
            app.enqueue("events", key)
            await eventually(lambda key=key: app.state("events", key) == "succeeded")

    assert [row[0] for row in app.sql("SELECT ends FROM outbox.bookmarks ORDER BY at")] == ends


@only_sqlite
async def test_nothing_is_sent_before_its_bookmark_is_stored(app, kafka):
    topic = await kafka.create(1)
    app.sql("""CREATE TRIGGER full_disk BEFORE INSERT ON outbox.bookmarks
        BEGIN SELECT raise(ABORT, 'no room'); END""")
    app.enqueue("events", "a")
    await app.drain(events=kafka.destination(topic, retry={"max_attempts": 1}))

    assert "no room" in app.box.get("events", "a").error
    assert not await kafka.read(topic)


@only_sqlite
async def test_absence_needs_trust_once_the_bookmark_is_gone(kafka, doubting, monkeypatch):
    topic = await kafka.create(1)
    await doubting.send(topic, "lose_request", ["a"])
    doubting.app.sql("DELETE FROM outbox.bookmarks")
    monkeypatch.setattr("outbox.recovery.bookmarks._KEEP_FOR", 0)

    assert await doubting.reconcile(topic) == {LookupResult.CANT_TELL: 1}
    assert "lookup.trust_absent" in doubting.note("a")
    lookup = {"settle": "10ms", "trust_absent": True}
    assert await doubting.reconcile(topic, lookup=lookup) == {LookupResult.ABSENT: 1}


@only_sqlite
async def test_a_relay_that_outlives_a_restore_may_have_sent_under_an_erased_bookmark(
    app, kafka, doubting
):
    topic = await kafka.create(1)
    with mock.patch.object(Reconciler, "check_due", return_value=Counter()):
        async with app.relay(events=doubting.table(topic)):
            app.enqueue("events", "before", {"n": 0})
            await eventually(lambda: app.state("events", "before") == "succeeded")
            app.sql("DELETE FROM outbox.bookmarks")
            app.box.ledger.run(restores.declare("test", "a failover lost the last commits"))
            app.box.ledger.run(restores.close("test", "nothing is replayed"))
            doubting.proxy.plan(PRODUCE, "lose_answer")
            app.enqueue("events", "after", {"n": 1})
            await eventually(lambda: app.state("events", "after") == "unknown")
    doubting.proxy.heal()
    assert await kafka.numbers(topic) == [0, 1]
    await kafka.delete_before(topic, 2)

    assert await doubting.reconcile(topic) == {LookupResult.CANT_TELL: 1}


@only_sqlite
async def test_a_failover_that_kept_a_claim_may_have_lost_its_bookmark(app, kafka, doubting):
    topic, ledger = await kafka.create(1), app.box.ledger
    doubting.proxy.plan(PRODUCE, "lose_answer")
    with mock.patch.object(Reconciler, "check_due", return_value=Counter()):
        async with app.relay(events=doubting.table(topic)):
            app.enqueue("events", "a", {"n": 0})
            await eventually(lambda: app.state("events", "a") == "unknown")
    doubting.proxy.heal()
    app.sql("DELETE FROM outbox.bookmarks")
    [(site,)] = app.sql("SELECT site FROM outbox.installation")
    assert ledger.run(restores.accept_move("test", "vouched for", site, restores.FIRST_EPOCH))
    await kafka.delete_before(topic, 1)

    assert await doubting.reconcile(topic) == {LookupResult.CANT_TELL: 1}


@only_sqlite
@pytest.mark.parametrize("was_used", [True, False])
async def test_after_a_restore_absence_takes_a_bookmark_that_survived(
    app,
    kafka,
    doubting,
    back_up,
    was_used,
):
    topic = await kafka.create(1)
    table = doubting.table(topic, timeout="2s")
    app.configure(lease="200ms", events=table)
    # A restore may have erased anything after the last claim, so the bookmark must be older.
    for n in (-1, 0) if was_used else ():
        app.enqueue("events", f"earlier{n}", {"n": n})
        await app.drain(events=table)
    app.enqueue("events", "sent", {"n": 1})
    app.enqueue("events", "unsent", {"n": 2})
    restore = back_up()
    app.operations.act(Action.CANCEL, "events", "unsent", reason="keeps it unsent", by="test")
    await app.drain(events=table)
    restore()

    async with app.relay(lease="200ms", events=table):
        await eventually(lambda: app.state("events", "sent") == "succeeded")
        if was_used:
            await eventually(lambda: app.state("events", "unsent") == "succeeded")
        else:
            await eventually(lambda: "not on record" in doubting.note("unsent"))
    assert await kafka.numbers(topic) == ([-1, 0, 1, 2] if was_used else [1])
