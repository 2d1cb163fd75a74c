"""How a relay paces, guards and stops its calls."""

import asyncio
import threading
import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from outbox import ABSENT, Found, NotApplied
from outbox.operations.explanations import explain
from relay import Relay
from relay.engine.poller import Poller
from tests.relay.engine.leases import renewed_for
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.waiting import eventually


class Recording:
    """A provider as an async function. `behave` may raise or wait."""

    def __init__(self, behave=None):
        self.behave, self.keys, self.times = behave, [], []

    async def send(self, effect):
        self.keys.append(effect.key)
        self.times.append(time.time())
        if self.behave:
            await self.behave(effect)


def raising(error):
    async def behave(_effect):
        raise error

    return behave


async def test_a_call_starts_only_after_its_claim_is_committed_and_holds_no_lock(app):
    seen = []

    def send(effect):
        seen.append(app.state("ship", effect.key))
        app.enqueue("other", effect.key)  # would block on SQLite if the relay held its lock

    app.enqueue("ship", "a", ordering_key="k")
    await app.drain(ship={"call": send})
    assert seen == ["running"]


async def test_no_call_starts_once_its_lease_could_have_lapsed(app):
    stalled = []

    async def stall(effect):
        stalled.append(app.sql("SELECT lease_until FROM outbox.claims")[0][0] / 1e6)
        if effect.key == "0":
            time.sleep(0.6)  # blocks the whole loop, as a pause of the process would

    provider = Recording(stall)
    app.enqueue_many("ship", 3)
    await app.drain(lease="500ms", ship={"call": provider.send})
    assert sorted(provider.keys) == ["0", "1", "2"]
    assert all(began < until for began, until in zip(provider.times, stalled, strict=True))


async def test_a_long_call_keeps_its_lease_and_holds_up_no_other_outcome(app):
    release = asyncio.Event()
    provider = Recording(lambda e: release.wait() if e.key == "0" else asyncio.sleep(0))
    app.enqueue_many("ship", 5)
    async with app.relay(lease="1s", ship={"call": provider.send}):
        try:
            await eventually(lambda: app.counts("ship") == {"running": 1, "succeeded": 4})
            await renewed_for(app, 1.5)
            assert app.state("ship", "0") == "running"
        finally:
            release.set()
    assert app.history("ship", "0") == ["applied"]


async def test_with_no_promise_to_dedupe_no_more_than_concurrency_is_ever_claimed(app):
    running = []

    async def count(effect):
        if effect.payload["n"] % 10 == 0:
            running.append(app.counts("ship")["running"])

    app.enqueue_many("ship", 400)
    await app.drain(ship={"call": Recording(count).send, "concurrency": 4})
    assert max(running) == 4


async def test_concurrency_bounds_the_calls_in_flight_also_when_claiming_ahead(app):
    in_flight = Counter()

    async def send(_effect):
        in_flight["now"] += 1
        in_flight["most"] = max(in_flight["most"], in_flight["now"])
        await asyncio.sleep(0.002)
        in_flight["now"] -= 1

    app.enqueue_many("ship", 300)
    await app.drain(ship={"call": send, "concurrency": 5, "dedupes_for": "1h"})
    assert in_flight["most"] == 5


async def test_a_hanging_destination_does_not_starve_another(app):
    release = asyncio.Event()
    app.enqueue_many("slow", 100)
    app.enqueue_many("quick", 100)
    slow = {"call": Recording(lambda _: release.wait()).send}
    async with app.relay(slow=slow, quick={"call": Recording().send}):
        try:
            await eventually(lambda: app.counts("quick") == {"succeeded": 100})
            assert "succeeded" not in app.counts("slow")
        finally:
            release.set()


async def test_a_resend_is_checked_against_the_window_when_it_is_about_to_be_sent(app):
    provider = Recording(raising(TimeoutError()))
    retry = {"first_delay": "600ms"}
    ship = {"call": provider.send, "dedupes_for": "1500ms", "timeout": "100ms", "retry": retry}
    app.enqueue("ship", "a")
    async with app.relay(ship=ship):
        await eventually(lambda: provider.keys)
    await eventually(lambda: time.time() > provider.times[0] + 1.5)
    await app.drain(ship=ship)
    assert (provider.keys, app.state("ship", "a")) == (["a"], "unknown")


@pytest.mark.parametrize("change", [{"dedupes_for": None}, {"call": lambda effect: None}])
async def test_a_resend_needs_todays_contract_and_the_same_target(app, change):
    provider = Recording(raising(TimeoutError()))
    ship = {"call": provider.send, "dedupes_for": "1h", "retry": {"first_delay": "1s"}}
    app.enqueue("ship", "a")
    async with app.relay(ship=ship):
        await eventually(lambda: provider.keys)
    await app.drain(ship=ship | change)
    assert (provider.keys, app.state("ship", "a")) == (["a"], "unknown")
    assert app.history("ship", "a") == ["unknown", "withheld"]


async def test_no_resend_starts_beside_a_thread_that_lives(app):
    release, calls = threading.Event(), []

    def send(effect):
        calls.append(effect.key)
        release.wait(30)
        return "late"

    lookup = {"call": lambda effect: ABSENT, "settle": "0s", "trust_absent": True}
    ship = {"call": send, "timeout": "50ms", "dedupes_for": "forever", "lookup": lookup}
    app.enqueue("ship", "a")
    async with app.relay(lease="1s", ship=ship):
        await eventually(lambda: app.state("ship", "a") == "unknown")
        await renewed_for(app, 2.2)
        assert calls == ["a"]
        release.set()
        await eventually(lambda: app.box.get("ship", "a").result == "late")
    assert app.box.get("ship", "a").attempts == 1


async def test_a_hung_thread_whose_effect_is_found_stays_one_attempt(app):
    release = threading.Event()
    ship = {
        "call": lambda _: release.wait(30),
        "timeout": "1s",
        "lookup": {"call": lambda _: Found()},
    }
    app.enqueue("ship", "a")
    async with app.relay(lease="1s", ship=ship):
        await eventually(lambda: app.state("ship", "a") == "succeeded")
        await renewed_for(app, 0.8)
        release.set()
        await eventually(lambda: not app.sql("SELECT 1 FROM outbox.claims"))
    assert app.box.get("ship", "a").attempts == 1
    assert app.history("ship", "a") == ["overdue", "found", "applied"]


async def test_calls_that_block_the_loop_take_turns_with_other_work(app):
    turns = []

    async def block(_effect):
        turns.append("call")
        asyncio.get_running_loop().call_soon(turns.append, "other")
        time.sleep(0.01)

    app.enqueue_many("ship", 10)
    await app.drain(ship={"call": block})
    assert turns == ["call", "other"] * 10


@only_sqlite
async def test_a_busy_writer_does_not_starve_the_relay(app):
    stop = threading.Event()

    def write_back_to_back():
        while not stop.wait(0.001):
            with app.engine.begin() as tx:
                app.box.enqueue(tx, "other", {}, key=str(time.time()))
                time.sleep(0.1)

    app.enqueue_many("ship", 100)
    writer = asyncio.create_task(asyncio.to_thread(write_back_to_back))
    try:
        await asyncio.wait_for(app.drain(ship={"call": Recording().send}), 30)
    finally:
        stop.set()
        await writer
    assert app.counts("ship") == {"succeeded": 100}


async def test_absence_is_believed_only_from_a_lookup_that_finds_something(app):
    ledger, calls = set(), []

    def send(effect):
        calls.append(effect.key)
        if calls == ["dropped"]:
            raise TimeoutError
        ledger.add(effect.key)

    lookup = {"call": lambda e: Found() if e.key in ledger else ABSENT, "settle": "0s"}
    async with app.relay(ship={"call": send, "lookup": lookup}):
        app.enqueue("ship", "dropped")
        await eventually(lambda: "trust_absent" in explain(app.operations.story("ship", "dropped")))
        assert calls == ["dropped"]
        app.enqueue("ship", "proof")
        await eventually(lambda: app.counts("ship") == {"succeeded": 2})
    assert calls == ["dropped", "proof", "dropped"]


async def test_a_lookup_that_misses_what_is_known_to_be_applied_licenses_nothing(app):
    provider = Recording()
    ship = {"call": provider.send, "lookup": {"call": lambda e: ABSENT, "settle": "0s"}}
    app.enqueue("ship", "known")
    await app.drain(ship=ship)
    provider.behave = raising(TimeoutError())
    async with app.relay(ship=ship):
        app.enqueue("ship", "doubted")
        await eventually(lambda: "wrong place" in explain(app.operations.story("ship", "doubted")))
    assert provider.keys == ["known", "doubted"]


async def test_a_failed_task_group_does_not_take_the_worker_with_it(app):
    async def send(effect):
        if effect.key == "1":
            raise asyncio.CancelledError
        async with asyncio.TaskGroup() as group:
            group.create_task(raising(OSError())(effect) if effect.key == "0" else asyncio.sleep(0))

    app.enqueue_many("ship", 3)
    await asyncio.wait_for(app.drain(ship={"call": send, "concurrency": 1}), 30)
    assert app.counts("ship") == {"unknown": 2, "succeeded": 1}


class TestCircuitBreaker:
    @pytest.mark.parametrize("error", [TimeoutError(), NotApplied()])
    async def test_an_outage_does_not_eat_the_backlog(self, app, error):
        provider = Recording(raising(error))
        app.enqueue_many("ship", 200)
        ship = {"call": provider.send, "concurrency": 4, "retry": {"first_delay": "1h"}}
        async with app.relay(lease="1s", ship=ship):
            await eventually(lambda: len(provider.keys) >= 5)
            await eventually(lambda: app.operations.status().relays[0].breakers["ship"] == "open")
        assert len(provider.keys) <= 8

    async def test_probes_back_off_and_one_success_resumes_sending(self, app):
        async def recover_at_the_fourth_probe(_effect):
            if len(provider.keys) <= 5:
                raise TimeoutError

        provider = Recording(recover_at_the_fourth_probe)
        app.enqueue_many("ship", 50)
        retry = {"first_delay": "100ms"}
        await app.drain(
            ship={"call": provider.send, "concurrency": 1, "breaker_after": 2, "retry": retry}
        )
        gaps = [b - a for a, b in pairwise(provider.times[1:6])]
        assert all(gap >= least for gap, least in zip(gaps, (0.05, 0.1, 0.2, 0.4), strict=True))
        assert app.counts("ship") == {"succeeded": 45, "unknown": 5}

    @pytest.mark.parametrize("ordered", [False, True])
    async def test_a_run_of_bad_effects_does_not_hold_up_a_good_one(self, app, ordered):
        provider = Recording(
            lambda e: asyncio.sleep(0) if e.key == "99" else raising(TimeoutError())(e)
        )
        app.enqueue_many("ship", 100, lambda n: f"k{n}" if ordered else None)
        ship = {"call": provider.send, "concurrency": 1, "retry": {"first_delay": "100ms"}}
        async with app.relay(ship=ship):
            await eventually(lambda: "99" in provider.keys)
        assert provider.keys.index("99") == 6

    async def test_an_effect_that_keeps_failing_does_not_open_it(self, app):
        provider = Recording(raising(NotApplied()))
        app.enqueue("ship", "poison")
        async with app.relay(lease="600ms", ship={"call": provider.send}):
            await eventually(lambda: len(provider.keys) > 10)
            [relay] = await eventually(lambda: app.operations.status().relays)
            assert relay.breakers == {"ship": "closed"}


@pytest.mark.parametrize("ordered", [False, True])
async def test_the_rate_limit_is_shared_by_all_relays(app, ordered):
    provider = Recording()
    app.enqueue_many("ship", 60, lambda n: f"k{n % 9}" if ordered else None)
    began = time.time()
    await asyncio.gather(
        *(app.drain(ship={"call": provider.send, "rate_limit": "50/s"}) for _ in "abc")
    )
    assert len(provider.keys) == 60
    assert all(n <= (at - began + 0.05) * 50 for n, at in enumerate(provider.times))


async def test_delays_are_kept_and_drain_does_not_wait_for_them(app):
    provider = Recording()
    app.enqueue("ship", "tomorrow", at=datetime.now(UTC) + timedelta(days=1))
    await app.drain(ship={"call": provider.send})
    async with app.relay(ship={"call": provider.send}):
        began = time.time()
        app.enqueue("ship", "soon", delay="400ms")
        await eventually(lambda: provider.keys)
    assert provider.keys == ["soon"]
    assert provider.times[0] - began >= 0.399


async def test_an_expired_effect_is_not_sent_and_retrying_ends_at_expiry(app):
    provider = Recording(raising(NotApplied(retry_after="1h")))
    app.enqueue("ship", "stale", expires="1ms")
    app.enqueue("ship", "retrying", expires="2s")
    await app.drain(ship={"call": provider.send})
    assert "stale" not in provider.keys
    assert app.counts("ship") == {"failed": 2}
    assert "expired" in explain(app.operations.story("ship", "retrying"))


async def test_a_commit_wakes_the_relay_long_before_its_next_poll(app, direct, monkeypatch):
    provider, poller = Recording(), Poller(3600)
    monkeypatch.setattr("relay.runner.Poller", lambda _: poller)
    settings = app.settings(ship={"call": provider.send})
    async with Relay(replace(settings, database=direct(app.url))):
        # The quick follow-up polls are over, and the poller has begun a pause of over 3 seconds.
        await eventually(lambda: poller._pause > 3 and poller._hurried._waiters)
        for n in range(3):
            app.enqueue("ship", str(n), ordering_key="k" if n else None)
            await eventually(lambda n=n: len(provider.keys) > n, timeout=2.5)


@only_postgresql
async def test_an_effect_that_commits_after_later_ones_is_still_delivered(app):
    provider = Recording()
    async with app.relay(ship={"call": provider.send}):
        with app.engine.begin() as slow:
            app.box.enqueue(slow, "ship", {}, key="late")
            well_after = time.time() + 0.4  # so that the relay sees the two due times far apart
            await eventually(lambda: time.time() > well_after)
            app.enqueue("ship", "early")
            await eventually(lambda: provider.keys == ["early"])
        await eventually(lambda: provider.keys == ["early", "late"])


async def test_cancelling_an_embedded_relay_stops_it_cleanly(app):
    provider = Recording(lambda _: asyncio.sleep(0.01))
    app.enqueue_many("ship", 2000)
    task = asyncio.create_task(app.relay(ship={"call": provider.send, "dedupes_for": "1h"}).run())
    await eventually(lambda: len(provider.keys) > 200)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    sent = len(provider.keys)
    assert app.counts("ship") == {"succeeded": sent, "pending": 2000 - sent}
    assert app.operations.status().relays == []
    assert asyncio.all_tasks() == {asyncio.current_task()}
