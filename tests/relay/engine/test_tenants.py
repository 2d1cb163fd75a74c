"""Within one destination, a tenant's backlog, failures, slowness and limits stay its own."""

import asyncio
import sqlite3
import time
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import replace

import pytest

from idempotency import once
from outbox import Intent, NotApplied, Rejected
from outbox.db.programs import run
from outbox.db.sql import CLOCK_QUESTIONS
from outbox.model.claims import Claim
from outbox.model.filters import Filter
from outbox.operations import Action
from outbox.operations.explanations import notes
from outbox.store.delivery import tenant_claims
from outbox.store.delivery.tenant_claims import Share, TenantRequest
from relay import Relay
from tests.support.claims import DEDUPES
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.waiting import eventually

NEVER = {"first_delay": "1h", "max_delay": "1h"}


def enqueue(app, tenants, count=1, start=0, **options):
    """Enqueue `count` effects for each tenant, one tenant after the other."""
    intents = [
        Intent(n, f"{tenant}:{n}", tenant=tenant, **options)
        for tenant in tenants
        for n in range(start, start + count)
    ]
    with app.engine.begin() as tx:
        app.box.enqueue_many(tx, "hooks", intents)


def named(prefix, count):
    return [f"{prefix}{n}" for n in range(count)]


@pytest.mark.parametrize("contract", [{}, {"dedupes_for": "1h"}], ids=["no contract", "dedupes"])
async def test_tenants_take_turns_within_their_share(app, contract):
    sent, running, most = [], Counter(), Counter()

    async def send(effect):
        sent.append(effect.key)
        running[effect.tenant] += 1
        most[effect.tenant] = max(most[effect.tenant], running[effect.tenant])
        await asyncio.sleep(0)
        running[effect.tenant] -= 1

    enqueue(app, ["big"], 150)
    enqueue(app, ["a b", None], 3)
    app.enqueue("hooks", "odd:0", tenant="'; \x1f%é")
    app.enqueue("hooks", "later:0", tenant="later", delay="1d")
    assert app.counts("hooks") == {"pending": 158}
    assert app.operations.status().oldest_due.keys() == {"hooks"}
    assert len(list(app.operations.each(Filter(destination="hooks", state="pending")))) == 158
    app.operations.act(Action.CANCEL, "hooks", "big:100", reason="not wanted")

    await app.drain(hooks={"call": send, "per_tenant": {"concurrency": 3}} | contract)

    assert len(sent) == len(set(sent)) == 156
    assert "big:100" not in sent
    assert max(sent.index(key) for key in sent if not key.startswith("big")) < 30
    assert most["big"] == 3
    assert app.counts("hooks") == {"succeeded": 156, "cancelled": 1, "pending": 1}


async def test_a_tenant_that_was_idle_does_not_wait_for_a_whole_round(app):
    sent, may_go_on = [], asyncio.Event()

    async def send(effect):
        sent.append(effect.tenant)
        await may_go_on.wait()

    enqueue(app, named("busy", 60))
    async with app.relay(hooks={"call": send, "concurrency": 4}):
        await eventually(lambda: len(sent) == 4)
        enqueue(app, ["idle"])
        may_go_on.set()
        await eventually(lambda: "idle" in sent)
    assert sent.index("idle") < 12


async def test_a_dead_tenant_opens_only_its_own_breaker_and_recovers(app, caplog):
    calls, is_down = Counter(), True

    async def send(effect):
        calls[effect.tenant] += 1
        if effect.tenant.startswith("dead") and is_down:
            raise NotApplied(retry_after=3600 if effect.tenant == "dead0" else None)

    enqueue(app, named("dead", 8), 10)
    async with app.relay(hooks={"call": send, "breaker_after": 2}) as relay:
        await eventually(lambda: caplog.text.count("keeps failing for the tenant") == 8)
        enqueue(app, ["fine"], 20)
        await eventually(lambda: calls["fine"] == 20)
        assert calls["dead0"] == 2  # its Retry-After holds its other effects too
        assert "hooks keeps failing:" not in caplog.text
        is_down = False
        await eventually(lambda: app.counts("hooks").get("succeeded", 0) >= 90)
        relay.stop()


@pytest.mark.parametrize("contract", [{}, {"dedupes_for": "1h"}], ids=["no contract", "dedupes"])
async def test_more_hanging_tenants_than_calls_hold_up_nobody(app, contract):
    calls, answer = Counter(), asyncio.Event()

    async def send(effect):
        calls[effect.tenant] += 1
        if effect.tenant != "fine":
            await answer.wait()

    enqueue(app, named("a", 50), 2)
    async with app.relay(hooks={"call": send, "timeout": "1h"} | contract):
        await eventually(lambda: len(calls) == 50)
        enqueue(app, ["fine"], 10)
        await eventually(lambda: calls["fine"] == 10)
        assert calls.total() == 60
        answer.set()
        await eventually(lambda: app.counts("hooks") == {"succeeded": 110})


async def test_a_given_concurrency_is_a_strict_limit(app):
    running, most = 0, 0

    async def send(effect):
        nonlocal running, most
        most = max(most, running := running + 1)
        await asyncio.sleep(0.2)
        running -= 1

    enqueue(app, named("t", 5))
    await app.drain(hooks={"call": send, "concurrency": 3})
    assert most == 3


async def test_an_outage_of_the_provider_does_not_cost_each_tenant_an_effect(app, caplog):
    async def send(effect):
        raise TimeoutError

    enqueue(app, named("t", 1000))
    async with app.relay(hooks={"call": send, "retry": NEVER}):
        await eventually(lambda: "hooks keeps failing:" in caplog.text)
    assert 128 <= app.counts("hooks")["unknown"] <= 128 + 32 + 5


@only_sqlite
@pytest.mark.parametrize("hangs", [False, True])
async def test_an_outage_that_the_health_check_sees_costs_no_more_than_without_tenants(
    app, caplog, hangs
):
    calls, is_up = [], asyncio.Event()

    async def send(effect):
        if not is_up.is_set():
            calls.append(effect.key)
            await (is_up.wait() if hangs else asyncio.sleep(0))
            raise TimeoutError

    enqueue(app, named("t", 100))
    async with app.relay(hooks={"call": send, "health": is_up.is_set}):
        await eventually(lambda: "hooks fails its health check" in caplog.text)
        is_up.set()
        await eventually(lambda: app.counts("hooks").keys() == {"succeeded", "unknown"})
    assert app.counts("hooks")["unknown"] == len(calls) <= 32 + 5


@only_sqlite
async def test_tenants_in_doubt_share_their_probes_until_a_call_succeeds(app):
    calls = Counter()

    async def send(effect):
        calls[effect.tenant] += 1
        if effect.tenant != "fine":
            raise TimeoutError

    def all_are_put_off():
        [(count,)] = app.sql("SELECT count(*) FROM outbox.tenants WHERE turn_at > :at", at=soon())
        return count == 10

    def soon():
        return int((time.time() + 1) * 1e6)

    enqueue(app, named("t", 10), 10)
    async with app.relay(hooks={"call": send, "retry": NEVER, "concurrency": 10}):
        await eventually(all_are_put_off)
        assert calls.total() < 2 * 10  # with only its own breaker, each would make five
        enqueue(app, ["fine"], 3)
        await eventually(lambda: calls["fine"] == 3)


async def test_relays_share_each_tenants_rate_limit(app):
    sent = []

    async def send(effect):
        sent.append(effect.tenant)

    hooks = {"call": send, "per_tenant": {"rate_limit": "1/h"}}
    enqueue(app, ["a", "b"], 3)
    async with app.relay(hooks=hooks), app.relay(hooks=hooks):
        await eventually(lambda: len(sent) >= 2)
        enqueue(app, ["a", "c"], start=3)
        await eventually(lambda: "c" in sent)
    assert sorted(sent) == ["a", "b", "c"]


@pytest.mark.parametrize("contract", [{}, {"dedupes_for": "1h"}], ids=["no contract", "dedupes"])
async def test_each_tenant_has_its_own_ordering_keys(app, contract):
    applied, failed = defaultdict(list), set()

    async def send(effect):
        await asyncio.sleep(0)
        if effect.key == "stuck:1":
            raise Rejected
        if effect.payload == 4 and effect.key not in failed:
            failed.add(effect.key)
            raise NotApplied
        applied[effect.tenant].append(effect.payload)

    enqueue(app, ["stuck", "a", None], 9, ordering_key="k")
    for n in range(9):
        app.enqueue("hooks", f"b:{n}", n, tenant="b", ordering_key="k")
    hooks = {"call": send} | contract
    await asyncio.gather(app.drain(hooks=hooks), app.drain(hooks=hooks))

    assert applied == {"stuck": [0], "a": [*range(9)], "b": [*range(9)], None: [*range(9)]}
    assert app.operations.story("hooks", "stuck:5").held_by.key == "stuck:1"
    app.operations.act(Action.CANCEL, "hooks", "stuck:1", reason="let the rest go")
    await app.drain(hooks=hooks)
    assert applied["stuck"] == [0, *range(2, 9)]


async def test_a_paused_tenant_waits_and_nobody_else_does(app):
    sent = []

    async def send(effect):
        sent.append(effect.key)

    enqueue(app, ["acme", "other"], 2)
    assert app.operations.pause("hooks", tenant="acme", reason="unpaid")
    await app.drain(hooks={"call": send})
    assert sorted(sent) == ["other:0", "other:1"]
    status = app.operations.status()
    assert (status.paused, status.oldest_due, status.destinations.keys()) == ({}, {}, {"hooks"})
    assert app.operations.status(tenant="acme").unserved == []
    assert "`outbox resume hooks --tenant=acme` ends that" in notes(status)[0]
    assert app.operations.story("hooks", "acme:0").pause.reason == "unpaid"

    hook = once(app.box, "hooks", key=lambda who: who, tenant=lambda who: who)(lambda who: who)
    with pytest.raises(NotApplied, match="paused"):
        hook("acme")
    assert hook("other") == "other"

    assert not app.operations.resume("hooks", reason="the destination was never paused")
    assert app.operations.resume("hooks", tenant="acme", reason="paid")
    await app.drain(hooks={"call": send})
    assert (len(sent), hook("acme")) == (4, "acme")
    assert [pause.paused for pause in app.operations.pauses("hooks", "acme")] == [True, False]


async def test_an_effect_that_awaits_approval_holds_only_its_tenants_key(app):
    sent = []

    async def send(effect):
        sent.append(effect.key)

    enqueue(app, ["a"], ordering_key="k", approval=True)
    app.enqueue("hooks", "b:0", tenant="b", ordering_key="k", approval=True)
    app.enqueue("hooks", "c:0", tenant="c", approval=True)
    enqueue(app, ["a", "b", "c"], start=1, ordering_key="k")
    await app.drain(hooks={"call": send})
    assert sent == ["c:1"]

    for tenant in "abc":
        app.operations.approvals.approve("hooks", f"{tenant}:0", reason="fine")
    await app.drain(hooks={"call": send})
    assert sorted(sent[1:], key=lambda key: key[0]) == ["a:0", "a:1", "b:0", "b:1", "c:0"]


@only_sqlite
def test_a_claim_reads_neither_a_backlog_nor_the_tenants_that_must_wait(app):
    """Count the steps of SQLite's virtual machine, which no other load on the machine changes."""

    def steps_of_claim(tenant):
        enqueue(app, [tenant])
        claim, steps = Claim("hooks", "by-hand", DEDUPES, 60, asked_at=0.0), [0]
        request = TenantRequest(False, 0, 4, 2**20, 4, share_of=lambda *_: Share(1))
        with closing(sqlite3.connect(app.url.removeprefix("sqlite:///"))) as connection:

            def execute(sql, parameters):
                if sql in CLOCK_QUESTIONS:
                    return [(False,)]
                return connection.execute(sql.expand(app.box.ledger.layout), parameters).fetchall()

            connection.set_progress_handler(lambda: steps.append(0), 10)
            taken = run(tenant_claims.take(claim, request), execute)
        return {effect.tenant for effect in taken.effects}, len(steps)

    enqueue(app, ["big"], 2)
    _, usual = steps_of_claim("first")
    with app.engine.begin() as tx:  # with gaps between them, each effect has a queue row
        owners = [tenant for n in range(900) for tenant in ("big", f"later{n}")]
        delays = [None, "1d"] * 900
        pairs = enumerate(zip(owners, delays, strict=True))
        intents = [Intent(n, str(n), tenant=tenant, delay=delay) for n, (tenant, delay) in pairs]
        app.box.enqueue_many(tx, "hooks", intents)
    steps_of_claim("second")  # this one meets the new tenants
    served, steps = steps_of_claim("third")
    assert served == {"big", "third"}
    assert steps < 1.5 * usual


@only_postgresql
async def test_plans_made_for_tiny_tables_do_not_read_the_tenants_that_must_wait(app, postgres):
    app.sql("ALTER TABLE outbox.tenants SET (autovacuum_enabled = false)")
    app.sql("ANALYZE outbox.tenants")
    sent = []

    async def send(effect):
        sent.append(effect.key)

    # A pooler would drop the relay's planner settings.
    settings = replace(app.settings(hooks={"call": send}), database=postgres.direct(app.url))
    async with Relay(settings):
        for n in range(24):
            if n == 12:
                enqueue(app, named("later", 900), delay="1d")
            enqueue(app, [f"now{n}"])
            await eventually(lambda n=n: len(sent) > n)

    postgres.end_sessions(app.url)  # a backend reports its counts when it ends
    app.owner.engine.dispose()
    [(read,)] = app.sql("""SELECT sum(idx_tup_read) + (
            SELECT seq_tup_read FROM pg_stat_user_tables WHERE relname = 'tenants'
        ) FROM pg_stat_user_indexes WHERE relname = 'tenants'""")
    assert read < 900
