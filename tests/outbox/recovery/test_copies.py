"""A copy of a database sends nothing until it is declared a restore, or is detached."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from idempotency import current_effect, once
from outbox import NamespaceMismatch, NotApplied, Outbox
from outbox.model.keys import effect_id
from outbox.model.states import Contract
from outbox.operations import restores as restore_actions
from outbox.operations.restores import detach
from outbox.testing import Enqueued
from relay import Relay
from tests.support.app import App
from tests.support.claims import HandRelay
from tests.support.cursors import backup
from tests.support.marks import only_postgresql
from tests.support.provider import Provider
from tests.support.waiting import eventually


@pytest.fixture
def copy_of(owner, request):
    def copy():
        folder = owner.folder / "staging"
        folder.mkdir()
        if owner.on_postgresql:
            server = request.getfixturevalue("postgres")
            url = server.copy_database(owner.url)
            request.addfinalizer(lambda: server.drop_database(url))
            owner.engine.dispose()
        else:
            url, file = f"sqlite:///{folder}/app.db", owner.engine.url.database
            with closing(sqlite3.connect(file)) as original:
                original.execute("VACUUM INTO ?", [str(folder / "app.db")])
        staging = App(url, folder)
        request.addfinalizer(staging.close)
        return staging

    return copy


async def test_a_copy_sends_and_looks_up_nothing_and_says_why(owner, copy_of, caplog):
    owner.enqueue("ship", "in doubt")
    by_hand = HandRelay(owner, Contract("elsewhere", 1.0))
    by_hand.lose(by_hand.take()[0])
    owner.enqueue("ship", "due")
    staging, calls = copy_of(), []
    with Provider() as provider:
        ship = {"url": provider.url, "dedupes_for": "forever"}
        ship["lookup"] = {"url": provider.lookup_url}
        staging.configure(ship=ship)
        await staging.drain(ship=ship)
        assert "outbox detach" in staging.cli("reconcile", expect=1).stderr
    harmless = once(staging.box, "mail", key=lambda key: key, dedupes_for="forever")(calls.append)
    with pytest.raises(NotApplied, match="outbox detach"):
        harmless("a")
    assert (provider.requests, calls) == ([], [])
    assert "outbox detach" in caplog.text
    assert "outbox detach" in staging.cli("status", expect=3).stdout
    assert "outbox detach" in staging.cli("show", "ship", "due").stdout


async def test_a_detached_copy_uses_up_none_of_the_originals_keys(owner, copy_of):
    owner.enqueue("ship", "claimed")
    HandRelay(owner, Contract("elsewhere", 1.0)).take()
    owner.enqueue("ship", "scheduled", delay="1h")
    owner.enqueue("ship", "due", ordering_key="line")
    staging = copy_of()
    staging.box.ledger.check()  # an application that read the namespace before the detach
    assert detach(staging.box.ledger, "staging", "ops", "a copy for staging") == 3
    assert staging.counts("ship") == {"abandoned": 1, "cancelled": 2}

    staging.enqueue("ship", "order:1", ordering_key="stale")
    with closing(Outbox(staging.url)) as restarted, staging.engine.begin() as tx:
        restarted.enqueue(tx, "ship", {}, key="order:2", ordering_key="line")
    if staging.on_postgresql:
        staging.sql("SELECT outbox.enqueue('ship', payload => '{}', key => 'order:3')")
    with Provider(dedupes=True) as provider:
        settings = staging.settings(ship={"url": provider.url, "dedupes_for": "1h"})
        await Relay(replace(settings, namespace="staging")).run(drain=True)
    keys = ["order:2", "order:3"][: 1 + staging.on_postgresql]
    assert {r.key for r in provider.writes} == {effect_id("staging", "ship", k) for k in keys}
    stale = staging.box.get("ship", "order:1")
    assert stale.state == "failed"
    assert "restart the process" in stale.error


def test_callers_take_up_the_new_namespace_unless_theirs_is_set(owner, copy_of):
    staging = copy_of()
    with closing(Outbox(staging.url)) as unset:
        calls = [
            once(box, "mail", key=lambda key: key)(lambda key: current_effect().id_text)
            for box in (unset, staging.box)
        ]
        for call in calls:
            with pytest.raises(NotApplied):
                call("a")
        detach(staging.box.ledger, "staging", "ops", "a copy for staging")
        assert calls[0]("a") == effect_id("staging", "mail", "a")
        with pytest.raises(NamespaceMismatch):
            calls[1]("b")


@only_postgresql
def test_detach_refuses_the_original_and_the_originals_namespace(owner, copy_of):
    owner.configure()
    owner.enqueue("ship", "a")
    command = "detach", "--reason", "staging", "--namespace"
    assert "--force" in owner.cli(*command, "staging", expect=1).stderr
    staging = copy_of()
    staging.configure()
    assert "no other database" in staging.cli(*command, "test", expect=1).stderr
    assert owner.counts("ship") == staging.counts("ship") == {"pending": 1}
    assert 'namespace = "staging"' in staging.cli(*command, "staging").stdout


@only_postgresql
async def test_a_live_relay_stops_at_a_loaded_dump_until_it_is_declared(app, caplog):
    with Provider() as provider:
        app.enqueue("ship", "a")
        put_back = backup(app)
        async with app.relay(ship={"url": provider.url, "dedupes_for": "forever"}):
            await eventually(lambda: app.state("ship", "a") == "succeeded")
            put_back()
            await eventually(lambda: "outbox detach" in caplog.text)
            assert len(provider.writes) == 1
            restore_actions.declare(app.box.ledger, "ops", "it replaces the original")
            await eventually(lambda: len(provider.writes) == 2)


@only_postgresql
def test_another_neon_branch_is_a_copy(owner, direct):
    """A setting of that name stands in for Neon's own."""
    name = owner.engine.url.database
    owner.sql(f"ALTER DATABASE {name} SET neon.timeline_id = 'f00d'")
    with closing(Outbox(direct(owner.url))) as box, pytest.raises(NotApplied, match="is a copy"):
        once(box, "mail", key=lambda key: key)(str)("a")


def test_a_test_database_from_a_template_sends_once_it_is_cleared(copy_of):
    staging = copy_of()
    Enqueued(staging.box).clear()
    assert once(staging.box, "mail", key=lambda key: key)(lambda key: key)("a") == "a"
