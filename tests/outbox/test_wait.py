"""`box.wait`, for one caller and for many, and through an outage."""

import asyncio
import multiprocessing
import threading
from contextlib import closing

import pytest
from sqlalchemy import make_url

from outbox import AsyncOutbox, DatabaseUnavailable, Outbox, Rejected, SchemaError, SettingsError
from outbox.common.threads import in_own_thread
from outbox.model.states import Ending
from outbox.operations import Action
from tests.support.claims import NOTHING, HandRelay
from tests.support.database_proxy import Proxy
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.pgbouncer import PgBouncer
from tests.support.waiting import eventually, wait_until


def readers():
    return sum(thread.name == "outbox-wait" for thread in threading.enumerate())


def has_read(box, count=1):
    """Whether this many callers are waiting, and the ledger has been read for each."""
    processes = box._waiters._by_process.values()
    return sum(w.error is None for local in processes for w in list(local.waiters)) >= count


def ship(effect):
    if effect.payload["n"] % 3:
        raise (Rejected("no") if effect.payload["n"] % 3 == 1 else TimeoutError())
    return effect.payload["n"]


async def test_many_waiters_share_one_thread_and_each_gets_its_own_ending(app):
    box, count = AsyncOutbox(app.url), 60
    waits = asyncio.gather(*(box.wait("ship", str(n), timeout="60s") for n in range(count)))
    await eventually(lambda: has_read(box, count))
    assert readers() == 1
    app.enqueue_many("ship", count)  # only now, so waiting began before they existed
    async with app.relay(ship={"call": ship, "breaker_after": 1000}):
        effects = await waits
    await box.close()
    assert [e.state for e in effects] == ["succeeded", "failed", "unknown"] * (count // 3)
    assert [e.result for e in effects[::3]] == list(range(0, count, 3))
    await eventually(lambda: not readers())


def test_the_timeout_gives_the_effect_as_it_is_then(app):
    assert app.box.wait("ship", "a", timeout="10ms") is None
    app.enqueue("ship", "a")
    assert app.box.wait("ship", "a", timeout=0).state == "pending"
    relay = HandRelay(app, NOTHING)
    claim, _ = relay.take()
    assert app.box.wait("ship", "a", timeout="10ms").state == "running"
    relay.lapse(claim)
    assert app.box.wait("ship", "a", timeout="60s").state == "unknown"


def test_a_confirmation_wakes_a_waiter_with_no_relay(app):
    id = app.enqueue("ship", "a").id
    waiting = in_own_thread(lambda: app.box.wait("ship", "a", timeout="60s"))
    wait_until(lambda: has_read(app.box))
    with app.engine.begin() as tx:
        app.box.confirm(tx, id, result=7)
    assert waiting.result(30).result == 7


@only_sqlite
async def test_a_cancelled_waiter_leaves_and_disturbs_no_other(app):
    box = AsyncOutbox(app.url)
    app.enqueue("ship", "a")
    one, other = (asyncio.create_task(box.wait("ship", "a", timeout="60s")) for _ in range(2))
    await eventually(lambda: has_read(box, 2))
    one.cancel()
    app.operations.act(Action.CANCEL, "ship", "a", reason="test")
    assert (await other).state == "cancelled"
    await eventually(lambda: not readers())
    await box.close()


@only_postgresql
def test_waiters_behind_pgbouncer_share_a_connection_and_outlast_an_outage(app, postgres):
    app.enqueue_many("ship", 20)
    with (
        PgBouncer(postgres) as pooler,
        Proxy(pooler.port) as proxy,
        closing(Outbox(proxy.in_front_of(pooler.in_front_of(app.url)))) as box,
    ):
        box.get("ship", "0")
        connected = len(proxy._sockets)
        waits = [
            in_own_thread(lambda n=n: box.wait("ship", str(n), timeout="60s")) for n in range(20)
        ]
        wait_until(lambda: has_read(box, 20))
        assert len(proxy._sockets) == connected
        proxy.cut_answer = b"SELECT"
        wait_until(lambda: proxy.cuts)
        postgres.end_sessions(app.url)
        app.engine.dispose()
        relay = HandRelay(app, NOTHING)
        claim, keys = relay.take()
        for key in keys:
            relay.report(claim, key, Ending.APPLIED)
        assert {wait.result(30).state for wait in waits} == {"succeeded"}


@only_postgresql
def test_a_silent_database_does_not_hold_a_caller_past_its_timeout(app, monkeypatch):
    monkeypatch.setattr("outbox.waiting._LAST_READ", 0.1)
    app.enqueue("ship", "a")
    with Proxy(make_url(app.url).port) as proxy, closing(Outbox(proxy.in_front_of(app.url))) as box:
        box.get("ship", "a")
        waiting = in_own_thread(lambda: box.wait("ship", "a", timeout="1s"))
        wait_until(lambda: has_read(box))
        proxy.flowing.clear()
        assert waiting.result(30).state == "pending"  # as it was last read
        with pytest.raises(DatabaseUnavailable):
            box.wait("ship", "a", timeout=0)
        proxy.flowing.set()
        wait_until(lambda: not readers())


@only_sqlite
def test_mistakes_are_raised_at_once(empty_app):
    with pytest.raises(SettingsError, match="timeout"):
        empty_app.box.wait("ship", "a", timeout="soon")
    with pytest.raises(SchemaError, match="migrate"):
        empty_app.box.wait("ship", "a", timeout="1h")


@only_postgresql
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_waits_although_its_parents_thread_is_gone(app):
    app.enqueue("ship", "a")
    waiting = in_own_thread(lambda: app.box.wait("ship", "a", timeout="60s"))
    wait_until(lambda: has_read(app.box))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: app.box.wait("ship", "a", timeout=0).state
    )
    child.start()
    child.join(30)
    app.operations.act(Action.CANCEL, "ship", "a", reason="test")
    assert (child.exitcode, waiting.result(30).state) == (0, "cancelled")
