"""The clock of a real PostgreSQL server steps while relays and callers run."""

import asyncio
import os
import signal
import threading
import time
from contextlib import closing

import pytest

from idempotency import Job, once
from outbox import ABSENT, Outbox, OutcomeUnknown
from outbox.common.generators import drive
from outbox.db.sql import micros, steady_time
from outbox.errors import DatabaseUnavailable
from outbox.model.states import Contract, Ending
from outbox.operations import restores as restore_actions
from outbox.store.delivery import claims, outcomes
from outbox.store.idempotency import expiry
from outbox.store.recovery import restores
from outbox.store.recovery.lookups import LookupResult
from tests.outbox.recovery.clock.stepping import HOUR, look, steps
from tests.support.app import App
from tests.support.claims import NO_DELAY, HandRelay
from tests.support.cursors import backup
from tests.support.database_proxy import Proxy
from tests.support.provider import Provider, Response
from tests.support.shifted_clock import ShiftedClock
from tests.support.waiting import eventually, wait_until


def recover(app):
    run = app.box.ledger.run
    return sum(run(outcomes.recover(lapsed)) for lapsed in run(outcomes.lapsed_claims()))


async def test_absent_is_not_believed_early_after_a_step_forward(app, server):
    calls = []

    def send(effect):
        calls.append(time.monotonic())
        if len(calls) == 1:
            raise TimeoutError

    lookup = {"call": lambda _: ABSENT, "settle": "3s", "trust_absent": True}
    app.enqueue("ship", "a")
    async with app.relay(ship={"call": send, "lookup": lookup}):
        await eventually(lambda: app.state("ship", "a") == "unknown")
        server.step_clock(60)
        await eventually(lambda: app.state("ship", "a") == "succeeded")
    assert calls[1] - calls[0] > 3
    assert steps(app) == [60]


def test_absent_is_believed_once_settle_has_really_passed(app, server):
    relay = HandRelay(app, Contract("here", timeout=0.001, settle=1.0))
    app.enqueue("ship", "a")
    for size in (HOUR, -HOUR):
        claim, _ = relay.take()
        ended = time.monotonic()
        relay.report(claim, "a", Ending.UNKNOWN)
        server.step_clock(size)
        wait_until(lambda: relay.ask("a")(ABSENT)[LookupResult.ABSENT])
        assert time.monotonic() - ended > 1.0


async def test_a_jobs_sleep_follows_the_clock(app, server):
    def run(effect):
        Job(app.box, "nap", key=effect.key).sleep("nap", "30m")

    app.enqueue("jobs", "k")
    async with app.relay(jobs={"call": run, "dedupes_for": "forever"}):
        await eventually(lambda: app.box.get("jobs", "k").status.wait)
        server.step_clock(HOUR)
        await eventually(lambda: app.state("jobs", "k") == "succeeded")


def test_a_step_forward_does_not_slow_the_repeats_of_a_lookup(app, server):
    relay = HandRelay(app, Contract("here", timeout=0.001))
    app.enqueue("ship", "a")
    claim, _ = relay.take()
    relay.report(claim, "a", Ending.UNKNOWN)
    server.step_clock(HOUR)
    now = relay.run(steady_time())
    relay.ask("a")(ABSENT)
    [(check_at,)] = app.sql("SELECT check_at FROM outbox.standings")
    assert 0 < check_at / 1e6 - now < 60


def test_a_live_lease_survives_a_step_forward_that_nobody_has_noticed_yet(app, server):
    app.enqueue("ship", "a")
    look(app.box)
    HandRelay(app, Contract("here", timeout=30)).take(lease=30)
    server.step_clock(HOUR)
    assert app.box.ledger.run(outcomes.lapsed_claims())
    assert recover(app) == 0
    assert app.state("ship", "a") == "running"


@pytest.mark.parametrize("size", [HOUR, -HOUR])
def test_a_dead_lease_lapses_and_a_renewed_one_does_not(app, server, size):
    relay = HandRelay(app, Contract("here", timeout=30))
    app.enqueue_many("ship", 2)
    look(app.box)
    relay.take(limit=1, lease=1)
    live, _ = relay.take(limit=1, lease=30)
    server.step_clock(size)
    assert relay.run(claims.renew([live.token], 30)) == {live.token}
    wait_until(lambda: recover(app))
    assert app.counts("ship") == {"unknown": 1, "running": 1}
    [(lease_until,)] = app.sql("SELECT lease_until FROM outbox.claims")
    assert 0 < lease_until / 1e6 - relay.run(steady_time()) <= 30


def test_a_holder_that_dies_just_after_renewing_leaves_no_lease_that_is_moved_twice(app, server):
    relay = HandRelay(app, Contract("here", timeout=30))
    app.enqueue("ship", "a")
    look(app.box)
    claim, _ = relay.take(lease=30)
    server.step_clock(HOUR)

    def die_after_renewing(step):
        rows = yield step
        if "held" in step[1]:
            raise DatabaseUnavailable("The holder is gone.")
        return rows

    with pytest.raises(DatabaseUnavailable, match="gone"):
        relay.run(drive(claims.renew([claim.token], 30), die_after_renewing))
    now = relay.run(steady_time())
    [(lease_until,)] = app.sql("SELECT lease_until FROM outbox.claims")
    assert 0 < lease_until / 1e6 - now <= 30


def test_a_step_forward_starts_no_resend_beside_a_call_that_may_still_run(app, server):
    relay = HandRelay(app, Contract("here", timeout=600, dedupes_for=24 * HOUR))
    app.enqueue("ship", "a")
    relay.lose(relay.take()[0])
    server.step_clock(HOUR)
    claim = claims.Claim("ship", "by-hand", relay.contract, 60, asked_at=0.0)
    with pytest.raises(DatabaseUnavailable, match="clock stepped"):
        relay.run(
            claims.take(app.box.ledger.layout, claim, claims.ClaimRequest(False, 0, 10, 2**20))
        )
    relay.run(outcomes.give_back_unacknowledged(claim, NO_DELAY))
    assert (app.state("ship", "a"), relay.take()[1]) == ("pending", [])


@pytest.mark.parametrize("reported", ["before", "after"])
def test_a_step_back_does_not_reopen_a_dedupe_window(app, server, reported):
    relay = HandRelay(app, Contract("here", timeout=0.001, dedupes_for=1.0))
    app.enqueue("ship", "a")
    look(app.box)
    claim, _ = relay.take()
    closes_at = time.monotonic() + 1.0
    if reported == "before":
        relay.report(claim, "a", Ending.UNKNOWN)
    server.step_clock(-HOUR)
    wait_until(lambda: time.monotonic() > closes_at)
    if reported == "after":
        relay.report(claim, "a", Ending.UNKNOWN)
    else:
        look(app.box)
        sent = []
        asyncio.run(app.drain(ship={"call": sent.append, "dedupes_for": "1d"}))
        assert sent == []
    assert app.state("ship", "a") == "unknown"


def test_each_step_is_recorded_once_whoever_sees_it(app, server):
    with closing(Outbox(app.url)) as idle, closing(Outbox(app.url)) as late:
        look(app.box), look(idle)
        server.step_clock(60)
        look(late)  # starts after the step, before anyone has recorded it
        look(app.box)
        server.step_clock(-200)
        look(late), look(app.box)
        server.step_clock(30)
        look(idle), look(late), look(app.box)
    assert steps(app) == [60, -200, 30]


def test_a_slow_round_trip_is_no_step(app, server):
    with Proxy(server.port) as proxy, closing(Outbox(proxy.in_front_of(app.url))) as box:
        look(box)
        proxy.flowing.clear()
        threading.Timer(1.5, proxy.flowing.set).start()
        look(box), look(box)
        assert steps(app) == []
        server.step_clock(2)
        look(box)
    assert steps(app) == [2]


def test_a_caller_does_not_believe_absent_early(app, server):
    calls = []

    def charge():
        calls.append(1)
        raise TimeoutError

    options = {"lookup": lambda _: ABSENT, "settle": "30s", "trust_absent": True, "wait": "0s"}
    charge_once = once(app.box, "charge", key="a", **options)(charge)
    with pytest.raises((TimeoutError, OutcomeUnknown)):
        charge_once()
    server.step_clock(60)
    with pytest.raises(OutcomeUnknown):
        charge_once()
    assert calls == [1]


def test_a_step_forward_does_not_use_up_a_ttl(app, server):
    once(app.box, "request", key="a")(lambda: "reply")()
    server.step_clock(48 * HOUR)
    assert app.box.ledger.run(expiry.sweep("request", 24 * HOUR)) == 0
    wait_until(lambda: app.box.ledger.run(expiry.sweep("request", 0.2)))


def test_a_frozen_relay_sees_no_step(app):
    with Provider() as provider:
        app.configure(ship={"url": provider.url})
        relay = app.spawn("relay")
        app.enqueue("ship", "before")
        wait_until(lambda: app.state("ship", "before") == "succeeded")
        relay.send_signal(signal.SIGSTOP)
        threading.Timer(2, relay.send_signal, [signal.SIGCONT]).start()
        app.enqueue("ship", "after", ordering_key="k")  # an ordered claim checks the clock
        wait_until(lambda: app.state("ship", "after") == "succeeded")
    assert steps(app) == []


def test_on_sqlite_the_machines_clock_steps_both_ways(tmp_path):
    clock = ShiftedClock(tmp_path)

    def refuse_once(request):
        if request.attempt == 1 and request.json == {"n": 1}:
            return Response(429, headers={"Retry-After": "2"})
        return None

    with closing(App(f"sqlite:///{tmp_path}/app.db", tmp_path)) as app:
        app.box.migrate()
        app.enqueue_many("ship", 60, lambda n: str(n % 4) if n % 2 else None)
        with Provider(refuse_once) as provider:
            app.configure(ship={"url": provider.url, "rate_limit": "30/s", "dedupes_for": "1d"})
            app.spawn("relay", env=os.environ | clock.variables)
            wait_until(lambda: len(provider.ledger) > 5)
            clock.step(-2 * HOUR)
            wait_until(lambda: steps(app) and len(provider.ledger) > 25)
            clock.step(HOUR)
            wait_until(lambda: app.counts("ship") == {"succeeded": 60} and len(steps(app)) == 2)
        assert provider.duplicates == []
        assert steps(app) == [-2 * HOUR, HOUR]


def wake_from_a_pause(box, seconds, idle=0):
    """The box was idle, and then its machine was paused, so that only the database's clock ran."""
    watch = box.ledger.clock_watch
    now, asked, answered, last_step = watch.last_reading
    before = now - micros(idle + seconds), asked - micros(idle), answered - micros(idle)
    watch.last_reading = watch.last_reading._make((*before, last_step))
    look(box)


def test_a_paused_machine_holds_up_nobody_elses_work(app):
    relay = HandRelay(app, Contract("here", timeout=0.001, settle=0.2))
    with closing(Outbox(app.url)) as paused:
        look(paused)
        app.enqueue_many("ship", 3)
        claim, _ = relay.take(limit=2)
        relay.report(claim, "0", Ending.UNKNOWN)
        relay.report(claim, "1", Ending.NOT_APPLIED)
        relay.take(limit=1, lease=0.2)
        wake_from_a_pause(paused, HOUR)
    assert steps(app) == [HOUR]
    wait_until(lambda: recover(app))
    wait_until(lambda: relay.take()[1])
    wait_until(lambda: relay.ask("0")(ABSENT)[LookupResult.ABSENT])


def test_a_shorter_pause_of_another_machine_is_no_step_back(app):
    with closing(Outbox(app.url)) as first, closing(Outbox(app.url)) as second:
        look(first), look(second)
        wake_from_a_pause(first, 8 * HOUR)
        wake_from_a_pause(second, HOUR, idle=8 * HOUR)
    assert steps(app) == [8 * HOUR]


def test_a_lease_survives_a_step_back_that_is_then_corrected(app, server):
    app.enqueue("ship", "a")
    look(app.box)
    HandRelay(app, Contract("here", timeout=30)).take(lease=30)
    for size in (-HOUR, HOUR):
        server.step_clock(size)
        look(app.box)
    assert recover(app) == 0


def restore_after(app, erased_work):
    app.enqueue("old", "a")  # so that the backup has a known age
    put_back = backup(app)
    erased_work()
    put_back()
    restore_actions.declare(app.box.ledger, "ops", "last night's backup")


async def test_a_step_back_does_not_lift_a_relays_hold_after_a_restore(app, server):
    sent = []
    ship = {"call": lambda effect: sent.append(effect.key), "dedupes_for": "1s"}
    free = {"call": lambda _: None, "dedupes_for": "forever"}
    restore_after(app, lambda: None)
    async with app.relay(lease="1s", ship=ship, free=free):
        await eventually(lambda: app.box.ledger.run(restores.held()) == ["ship"])
        server.step_clock(-HOUR)
        app.enqueue("ship", "replay")
        await eventually(lambda: steps(app))
        app.enqueue("free", "later", delay="1s")
        await eventually(lambda: app.state("free", "later") == "succeeded" or sent)
        assert sent == []
        await eventually(lambda: app.box.ledger.run(restores.held()) == ["ship"])
    await app.drain(ship=ship)  # a relay that did not live through the step
    assert sent == []


def test_a_step_back_does_not_lift_a_callers_hold_after_a_restore(app, server):
    sent = []
    mail = once(app.box, "mail", key=lambda key: key, dedupes_for="5m")(lambda k: sent.append(k))
    restore_after(app, lambda: mail("erased"))
    mail("within the window")
    server.step_clock(-HOUR)
    mail("still within")
    [(held_from,)] = app.sql("SELECT held_from FROM outbox.destinations WHERE name = 'mail'")
    assert held_from / 1e6 - app.box.ledger.run(steady_time()) < 300
    server.step_clock(300)
    with pytest.raises(OutcomeUnknown, match="outbox restored --done"):
        mail("erased")
    assert sent == ["erased", "within the window", "still within"]
