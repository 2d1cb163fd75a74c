"""Effects that are enqueued with `approval=True`, judged by what the provider receives."""

import pytest
from sqlalchemy import create_engine, text

from outbox import ActionRefused, Intent, InvalidIntent
from outbox.operations import Action, attention, restores
from outbox.store.admin import trends
from tests.support.cursors import backup
from tests.support.marks import only_postgresql
from tests.support.roles import url_as
from tests.support.waiting import eventually


def sent(provider):
    return [request.json["key"] for request in provider.ledger]


def waiting(approvals, **filters):
    return [request.effect.key for request in approvals.waiting(**filters)]


def assert_no_alarm(app):
    status = app.operations.status()
    assert (attention(status), status.oldest_due) == ([], {})
    assert app.box.ledger.run(trends.oldest_pending(["ship"])) == {}


async def test_only_an_approval_of_the_content_that_was_seen_lets_it_be_sent(
    app, approvals, provider
):
    ship = {"url": provider.url}
    with app.engine.begin() as tx:
        intents = [Intent({"key": key}, key, approval=key in "bd") for key in "abcde"]
        app.box.enqueue_many(tx, "ship", intents)
    app.enqueue("ship", "f", approval=True, tenant="acme")
    assert not app.enqueue("ship", "b").created
    assert not app.enqueue("ship", "b", {"key": "other"}, on_mismatch="keep").created
    for action in set(Action) - {Action.CANCEL}:
        with pytest.raises(ActionRefused):
            app.operations.act(action, "ship", "b", reason="hurry", force=True)
    with pytest.raises(InvalidIntent, match="True or False"):
        app.enqueue("ship", "g", approval=None)

    await app.drain(ship=ship)
    assert sorted(sent(provider)) == ["a", "c", "e"]
    assert app.counts("ship") == {"succeeded": 3, "pending": 3}
    assert (waiting(approvals), waiting(approvals, tenant="acme")) == (["b", "d", "f"], ["f"])
    assert_no_alarm(app)

    b, d, _ = approvals.waiting("ship")
    with pytest.raises(ActionRefused, match="fingerprint"):
        approvals.approve("ship", "b", fingerprint=d.fingerprint, reason="fine")
    [event] = approvals.approve(
        "ship", "b", fingerprint=b.fingerprint, reason="ok", by="ada"
    ).history
    assert (event.kind, event.actor) == ("approved", "ada")
    assert event.detail == f"Fingerprint {b.fingerprint}: ok"
    approvals.deny("ship", "d", reason="too much")
    app.operations.act(Action.CANCEL, "ship", "f", reason="withdrawn")
    for key, why in {"a": "does not await", "b": "already", "d": "denied", "f": "cancel"}.items():
        with pytest.raises(ActionRefused, match=why):
            approvals.approve("ship", key, reason="again")

    await app.drain(ship=ship)
    assert sent(provider)[3:] == ["b"]
    assert app.counts("ship") == {"succeeded": 4, "cancelled": 2}


@pytest.mark.parametrize("tenant", [None, "acme"])
async def test_it_holds_its_ordering_key_and_keeps_its_place(app, approvals, provider, tenant):
    ship = {"url": provider.url}
    app.enqueue("ship", "a1", ordering_key="a", tenant=tenant, approval=True)
    app.enqueue("ship", "a2", ordering_key="a", tenant=tenant)
    assert_no_alarm(app)
    with app.engine.begin() as tx:
        keys = ["a3", "b1", "b2", "b3", "c1", "c2"]
        held = ("a3", "b2", "c1")
        intents = [
            Intent({"key": k}, k, ordering_key=k[0], approval=k in held, tenant=tenant)
            for k in keys
        ]
        app.box.enqueue_many(tx, "ship", intents)
    assert app.counts("ship") == {"pending": 8}
    approvals.approve("ship", "c1", reason="before any relay has seen it")
    approvals.approve("ship", "a3", reason="out of turn")
    await app.drain(ship=ship)
    assert sorted(sent(provider)) == ["b1", "c1", "c2"]
    assert_no_alarm(app)

    approvals.approve("ship", "a1", reason="fine")
    approvals.deny("ship", "b2", reason="no")
    await app.drain(ship=ship)
    assert sorted(sent(provider)[3:], key=lambda key: key[0]) == ["a1", "a2", "a3", "b3"]


async def test_it_expires_and_keeps_its_delay(app, approvals, provider):
    app.enqueue("ship", "late", approval=True, expires="1ms")
    app.enqueue("ship", "late in line", approval=True, expires="1ms", ordering_key="a")
    app.enqueue("ship", "next week", approval=True, delay="7d")
    approvals.approve("ship", "next week", reason="fine")
    with pytest.raises(ActionRefused, match="expired"):
        approvals.approve("ship", "late", reason="fine")
    await app.drain(ship={"url": provider.url})
    assert app.counts("ship") == {"failed": 2, "pending": 1}
    with pytest.raises(ActionRefused, match="expired"):
        app.operations.act(Action.RETRY, "ship", "late", reason="hurry")
    assert provider.ledger == []


async def test_pruning_frees_no_key_and_ends_no_wait(app, approvals, provider):
    for key in ("denied", "undecided"):
        app.enqueue("ship", key, approval=True)
    app.enqueue("ship", "expired", approval=True, expires="1ms")
    approvals.deny("ship", "denied", reason="no")
    await app.drain(ship={"url": provider.url})
    app.operations.act(Action.CANCEL, "ship", "expired", reason="too late")
    # SQLite's clock counts milliseconds, and only what ended before now is pruned.
    await eventually(lambda: app.operations.prune(0) and app.box.get("ship", "expired").pruned)
    assert app.box.get("ship", "denied").pruned
    for key in ("denied", "undecided", "expired"):
        assert not app.enqueue("ship", key).created
        with pytest.raises(ActionRefused):
            app.operations.act(Action.RETRY, "ship", key, reason="hurry", force=True)
    await app.drain(ship={"url": provider.url})
    assert (provider.ledger, waiting(approvals)) == ([], ["undecided"])


async def test_a_restore_neither_approves_nor_repeats(app, approvals, provider):
    ship = {"url": provider.url, "timeout": "200ms"}
    settings = {"ship": ship | {"lookup": {"url": provider.lookup_url, "settle": "0s"}}}
    settings |= {"blind": ship, "lease": "1s"}
    for name, key in (("ship", "sent"), ("ship", "undecided"), ("blind", "unknown")):
        app.enqueue(name, key, approval=True)
    put_back = backup(app)
    app.enqueue("ship", "erased", approval=True)
    for key in ("sent", "erased"):
        approvals.approve("ship", key, reason="fine")
    await app.drain(ship=settings["ship"])
    put_back()
    restores.declare(app.box.ledger, "ops", "last night's backup")

    app.enqueue("ship", "erased", approval=True)
    with pytest.raises(ActionRefused, match="other content"):
        approvals.approve("ship", "erased", reason="fine")
    for key in ("sent", "erased"):
        seen = app.operations.story("ship", key)
        approvals.approve("ship", key, fingerprint=seen.fingerprint, reason="fine")
    async with app.relay(**settings):
        await eventually(lambda: app.counts("ship") == {"succeeded": 2, "pending": 1})
    app.operations.act(Action.NOT_APPLIED, "blind", "unknown", reason="checked", force=True)
    await app.drain(**settings)
    assert sorted(sent(provider)) == ["erased", "sent"]
    assert waiting(approvals) == ["undecided", "unknown"]


@only_postgresql
def test_a_role_that_may_only_enqueue_can_ask_from_sql(owner):
    engine = create_engine(url_as("writer", owner.url).replace("://", "+psycopg://"))
    with engine.begin() as tx:
        tx.execute(text("SELECT outbox.enqueue('ship', '1', 'held', approval => true)"))
        tx.execute(text("SELECT outbox.enqueue('ship', '1', 'free', approval => false)"))
    engine.dispose()
    assert waiting(owner.operations.approvals) == ["held"]
    assert owner.sql("SELECT count(*) FROM outbox.backlog") == [(1,)]
