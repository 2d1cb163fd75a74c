"""Effects that were due stay due when the database's clock steps back."""

import asyncio

import pytest

from outbox import ABSENT, NotApplied
from outbox.model.states import Contract, Ending
from outbox.store.delivery import claims
from outbox.store.delivery.tenant_claims import Share
from outbox.store.recovery import clock_steps, stranded
from tests.outbox.recovery.clock.stepping import HOUR, look, steps, take_of_tenants
from tests.support.claims import DEDUPES, LOOKUP, HandRelay
from tests.support.waiting import eventually, wait_until


@pytest.mark.parametrize(("ordered", "tenant"), [(False, None), (True, None), (True, "acme")])
async def test_the_backlog_keeps_moving_after_a_step_back(
    app, server, ordered, tenant, monkeypatch
):
    monkeypatch.setattr(clock_steps, "BATCH", 2)
    monkeypatch.setattr(stranded, "BATCH", 20)
    ledger, refused = [], set()

    def send(effect):
        if effect.key == "3" and not refused:
            refused.add(effect.key)
            raise NotApplied(retry_after="1s")
        ledger.append(effect.key)

    app.enqueue("ship", "scheduled", delay="30m")
    for n in range(60):  # a tenant has effects of both kinds
        key = str(n % 4) if ordered and (n % 2 or not tenant) else None
        app.enqueue("ship", str(n), ordering_key=key, tenant=tenant)
    ship = {"call": send, "rate_limit": "40/s"}
    async with app.relay(ship=ship), app.relay(ship=ship):
        await eventually(lambda: len(ledger) > 8)
        server.step_clock(-HOUR)
        app.enqueue("ship", "new")
        await eventually(lambda: app.counts("ship") == {"succeeded": 61, "pending": 1})
    assert sorted(ledger) == sorted([*map(str, range(60)), "new"])
    assert steps(app) == [-HOUR]


async def test_what_commits_long_after_a_step_back_is_delivered(app, server):
    app.enqueue("other", "scheduled", delay="30m")
    async with app.relay(ship={"call": lambda _: None}):
        app.enqueue("ship", "first")
        await eventually(lambda: app.state("ship", "first") == "succeeded")
        with app.engine.begin() as tx:
            app.box.enqueue(tx, "ship", {}, key="plain")
            app.box.enqueue(tx, "ship", {}, key="ordered", ordering_key="k")
            server.step_clock(-HOUR)
            repaired = "SELECT 1 FROM outbox.clock_steps WHERE resume_after IS NULL"
            await eventually(lambda: app.sql(repaired))
        await eventually(lambda: app.counts("ship") == {"succeeded": 3})


@pytest.mark.parametrize("ordering_key", [None, "k"])
@pytest.mark.parametrize("past", ["given back", "lost", "absent", "approved", "asked"])
def test_what_was_due_before_a_step_back_is_due_after_it(app, server, past, ordering_key):
    relay, ordered = HandRelay(app, LOOKUP if past == "absent" else DEDUPES), bool(ordering_key)
    app.enqueue("ship", "a", ordering_key=ordering_key, approval=past in ("approved", "asked"))
    claim, _ = relay.take(ordered=ordered)
    if past == "given back":
        relay.report(claim, "a", Ending.GIVEN_BACK, sent=False)
    elif past == "approved":
        app.operations.approvals.approve("ship", "a", reason="fine")
    elif past != "asked":
        relay.lose(claim)
    if past == "absent":
        wait_until(lambda: relay.ask("a")(ABSENT) and app.state("ship", "a") == "pending")
    look(app.box)
    server.step_clock(-HOUR)
    look(app.box)
    if past == "asked":
        app.operations.approvals.approve("ship", "a", reason="fine")
    while app.box.ledger.run(stranded.release_some()):
        pass
    assert wait_until(lambda: relay.take(ordered=ordered)[1], timeout=3) == ["a"]


def test_one_search_releases_the_stranded_effects_of_many_tenants(app, server):
    for n in range(20):
        app.enqueue("ship", str(n), tenant=str(n), ordering_key="k" if n % 2 else None)
    look(app.box)
    server.step_clock(-HOUR)
    look(app.box)
    assert [app.box.ledger.run(stranded.release_some()) for _ in "12"] == [True, False]


def test_a_tenant_that_begins_to_lag_after_a_step_back_keeps_its_turn(app, server):
    app.enqueue("ship", "first", tenant="acme")
    app.enqueue("ship", "second", tenant="acme")
    server.step_clock(2 * HOUR)  # so that both are due after the step back too
    assert take_of_tenants(app, Share(1)) == ["first"]
    server.step_clock(-HOUR)
    lagging = Share(1, is_lagging=True)
    assert take_of_tenants(app, lagging) + take_of_tenants(app, lagging) == ["second"]


def test_renewals_do_not_wait_for_the_backlog_after_a_step_back(app, server):
    """Moving a large backlog takes longer than a lease lasts."""
    relay = HandRelay(app, Contract("here", timeout=30))
    app.enqueue_many("ship", 30, lambda n: "line" if n > 20 else None)
    look(app.box)
    claim, _ = relay.take(limit=1, lease=30)
    server.step_clock(-HOUR)
    with app.engine.begin() as tx:
        tx.exec_driver_sql("SELECT FROM outbox.backlog FOR UPDATE")  # so that moving it can't end
        tx.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10s'")
        assert relay.run(claims.renew([claim.token], 30)) == {claim.token}
    relay.report(claim, "0", Ending.APPLIED)
    asyncio.run(app.drain(ship={"call": lambda _: None}))
    assert app.counts("ship") == {"succeeded": 30}
