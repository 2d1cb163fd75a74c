"""Each destination can have its own retention, which covers failed and abandoned effects too."""

from contextlib import closing
from dataclasses import replace

import pytest

from idempotency import Job, once
from outbox import ActionRefused, Outbox, OutcomeUnknown, SettingsError
from outbox.operations import Action, Filter, Operations, Skip
from relay import Relay
from tests.outbox.operations.support import age, stage
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.planted import assert_absent
from tests.support.waiting import eventually

URL = "http://127.0.0.1:9/never-called"


def unpruned(app):
    return {(effect.destination, effect.key) for effect in app.operations.each() if effect.key}


def test_a_destination_goes_by_its_own_retention(app, cli):
    def prune(command, **retentions):
        app.configure(**{name: {"url": URL, "retention": age} for name, age in retentions.items()})
        return cli(f"prune {command} --json").json["effects"]

    for key, days in (("old", 35), ("new", 5)):
        for name in ("short", "long", "kept", "usual"):
            stage(app, "succeeded", key, destination=name)
        age(app, days)
    own = {"short": "1d", "long": "90d", "kept": "forever"}
    assert prune("", **own) == 2
    assert prune("--older-than 30d", **own) == 1
    assert unpruned(app) == {("usual", "new")} | {
        (name, key) for name in ("long", "kept") for key in ("old", "new")
    }
    assert app.sql("SELECT * FROM outbox.passed_over") == []
    assert prune("--older-than 30d", short="1d", long="90d") == 1  # earlier passes skipped `kept`
    assert prune("--older-than 30d", short="1d", long="1d") == 2
    assert unpruned(app) == {("usual", "new"), ("kept", "new")}


@only_sqlite
async def test_a_relay_prunes_by_it_and_refuses_a_bad_one(app):
    for name in ("ship", "mail"):
        stage(app, "succeeded", "old", destination=name)
    age(app, days=2)
    async with app.relay(ship={"url": URL, "retention": "1d"}, mail={"url": URL}):
        await eventually(lambda: unpruned(app) == {("mail", "old")})
    stage(app, "failed", "undelivered", destination="mail")
    age(app, days=2)
    for shared, left in (({}, {("mail", "undelivered")}), ({"prune_failed": True}, set())):
        settings = app.settings(mail={"url": URL})
        async with Relay(replace(settings, relay={"retention": "1d", **shared})):
            await eventually(lambda left=left: unpruned(app) == left)
    for bad in (30, "0s", "soon"):
        with pytest.raises(SettingsError, match=r"destinations\.ship.*retention"):
            app.relay(ship={"url": URL, "retention": bad})


async def test_whoever_prunes_respects_the_retentions_that_relays_have(app):
    async def start_relay(**retentions):
        own = {name: {"retention": age} if age else {} for name, age in retentions.items()}
        await app.relay(**{name: {"url": URL} | own[name] for name in own}).run(drain=True)

    def left_after_pruning():
        Operations(app.box.ledger).prune("1d")
        return {name for name, _ in unpruned(app)}

    for name in ("kept", "long", "usual"):
        stage(app, "succeeded", "old", destination=name)
    age(app, days=2)
    await start_relay(kept="forever", long="90d")
    await start_relay(usual=None)
    assert left_after_pruning() == {"kept", "long"}
    await start_relay(long=None)
    assert left_after_pruning() == {"kept"}


def test_an_old_failure_loses_its_content_but_holds_its_ordering_key(app):
    relay, _ = stage(app, "failed", "first", ordering_key="line", error="HTTP 422")
    app.enqueue("ship", "second", ordering_key="line")
    age(app, days=2)
    assert app.operations.prune("3d", failed=True).effects == 0
    assert app.operations.prune("1d", failed=True).effects == 1
    effect = app.box.get("ship", "first")
    assert (effect.state, effect.payload, effect.error) == ("failed", b"", None)
    with pytest.raises(ActionRefused, match="has been pruned"):
        app.operations.act(Action.RETRY, "ship", "first", reason="x", force=True)
    assert app.operations.select(Action.RETRY, Filter("ship")).skipped == {Skip.PRUNED: 1}
    assert relay.take(ordered=True)[1] == []
    app.operations.act(Action.CANCEL, "ship", "first", reason="x")
    assert relay.take(ordered=True)[1] == ["second"]
    assert app.box.get("ship", "first").ordering_key is None


def test_an_erasure_reaches_the_ordering_key_of_a_pruned_failure(app):
    relay, _ = stage(app, "failed", "first", ordering_key="planted-line", subject="planted-jane")
    app.enqueue("ship", "second", ordering_key="planted-line")
    age(app, days=2)
    assert app.operations.prune("1d", failed=True).effects == 1
    assert app.operations.erase(subject="planted-jane", reason="asked").cancelled == 1
    assert relay.take(ordered=True)[1] == ["second"]
    assert_absent(app, "planted-jane")
    assert app.box.get("ship", "first").ordering_key is None


@only_sqlite
def test_the_ledger_of_a_box_goes_by_the_settings_of_that_box(app):
    stage(app, "failed", "old")
    stage(app, "succeeded", "old", destination="kept")
    age(app, days=2)
    own = {"ship": {"url": URL, "retention": "1d"}, "kept": {"url": URL, "retention": "forever"}}
    with closing(Outbox(app.settings(**own))) as box:
        Operations(box.ledger).prune("1h")
    assert unpruned(app) == {("kept", "old")}


def test_a_pruned_abandoned_call_may_still_have_been_applied(app):
    charge = once(app.box, "charge", key="7")(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        charge()
    app.operations.act(Action.ABANDON, "charge", "7", reason="x")
    age(app, days=2)
    assert app.operations.prune("1d", failed=True).effects == 1
    with pytest.raises(OutcomeUnknown):
        charge()
    assert app.operations.act(Action.APPLIED, "charge", "7", reason="x").effect.state == "succeeded"


@only_postgresql
def test_pruning_leaves_nothing_that_only_the_subject_would_lead_to(app):
    def page_through():
        with job.cursor(source="pages", schema="1", start="planted-position"):
            pass

    with Job(app.box, "report", key="planted-job-key", subject="planted-subject") as job:
        job.step("pages", page_through)
    age(app, days=2)
    app.operations.prune("1d")
    assert_absent(app, "planted-position", "planted-job-key", "planted-subject")
