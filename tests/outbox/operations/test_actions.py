"""Actions by filter, and pauses."""

import pytest

from outbox import ActionRefused, SettingsError
from outbox.model.states import Contract, Ending
from outbox.operations import Action, Filter, Skip, explain, service
from tests.outbox.operations.support import attempt, stage
from tests.support.claims import DEDUPES, NOTHING, HandRelay
from tests.support.provider import Provider, Response
from tests.support.waiting import eventually


def act(app, action, which=None, **options):
    selection = app.operations.select(action, which or Filter(), **options)
    return selection, app.operations.apply(selection, reason="incident 7", by="ops")


async def test_retry_by_filter_never_resends_what_is_in_doubt(app):
    def fail_once(request):
        if request.attempt == 1 and request.json["n"] % 2:
            provider.apply(request)
            return Response(500)
        return Response(422) if request.attempt == 1 else None

    with Provider(fail_once) as provider:
        ship = {"url": provider.url, "breaker_after": 100}
        app.enqueue_many("ship", 10)
        await app.drain(ship=ship)
        with pytest.raises(ActionRefused, match="only to failed"):
            app.operations.select(Action.RETRY, Filter(state="unknown"))
        selection, done = act(app, Action.RETRY)
        await app.drain(ship=ship)
    assert (selection.counts, done) == ({"ship": {"failed": 5}}, (5, {}))
    assert (len(provider.applied), provider.duplicates) == (10, [])
    event = app.operations.story("ship", "0").history[1]
    assert (event.actor, event.detail, event.state_before) == ("ops", "incident 7", "failed")


def test_only_what_was_counted_is_changed_and_only_as_it_was(app):
    stage(app, "unknown", "same", "settled", "attempted again")
    selection = app.operations.select(Action.NOT_APPLIED, Filter("ship"))
    assert selection.digest == app.operations.select(Action.NOT_APPLIED, Filter()).digest
    app.operations.act(Action.APPLIED, "ship", "settled", reason="x")
    app.operations.act(Action.NOT_APPLIED, "ship", "attempted again", reason="x")
    stage(app, "unknown", "new")
    assert selection.digest != app.operations.select(Action.NOT_APPLIED, Filter()).digest

    assert app.operations.apply(selection, reason="x") == (1, {Skip.CHANGED: 2})
    assert HandRelay(app, NOTHING).take()[1] == ["same"]


def test_a_repeated_command_does_not_release_the_attempt_that_it_allowed(app):
    stage(app, "unknown", "a")
    act(app, Action.NOT_APPLIED)
    attempt(app, "unknown")
    selection, _ = act(app, Action.NOT_APPLIED)
    assert (selection.count, selection.skipped) == (0, {Skip.RELEASED_BEFORE: 1})
    assert act(app, Action.NOT_APPLIED, again=True)[1].changed == 1


def test_the_count_leaves_out_what_would_be_refused(app):
    stage(app, "unknown", "early", contract=Contract("here", timeout=1, settle=600))
    relay, claim = stage(app, "running", "overdue")
    relay.report(claim, "overdue", Ending.OVERDUE)
    relay, claim = stage(app, "running", "lost")
    relay.lapse(claim)
    stage(app, "unknown", "resent by itself", contract=DEDUPES)

    selection, done = act(app, Action.NOT_APPLIED)
    assert (selection.skipped, done) == ({Skip.TOO_EARLY: 1, Skip.STILL_RUNNING: 1}, (1, {}))
    selection, done = act(app, Action.NOT_APPLIED, force=True)
    assert (selection.skipped, done) == ({Skip.STILL_RUNNING: 1}, (1, {}))
    assert app.history("ship", "lost") == ["lost", "resolved_not_applied"]
    assert app.history("ship", "resent by itself") == ["unknown"]


def test_cancel_by_filter_calls_nothing_cancelled_that_may_have_happened(app):
    stage(app, "succeeded", "done")
    stage(app, "failed", "failed")
    stage(app, "unknown", "unknown")
    relay, claim = stage(app, "running", "running")
    app.enqueue("ship", "pending")
    app.enqueue("mail", "elsewhere")
    assert act(app, Action.CANCEL, Filter("ship"))[1] == (4, {})
    relay.report(claim, "running", Ending.NOT_APPLIED)
    assert app.counts("ship") == {"succeeded": 1, "unknown": 1, "cancelled": 3}
    assert app.counts("mail") == {"pending": 1}


def test_cancelling_a_stuck_ordering_key_lets_none_of_it_out_between_batches(app, monkeypatch):
    monkeypatch.setattr(service, "_BATCH", 2)
    relay, _ = stage(app, "failed", "head", ordering_key="line")
    app.enqueue_many("ship", 6, ordering_key=lambda _: "line")
    selection = app.operations.select(Action.CANCEL, Filter())
    for _ in app.operations.apply_in_steps(selection, reason="x"):
        assert relay.take(ordered=True)[1] == []
    assert app.counts("ship") == {"cancelled": 7}


async def test_a_paused_destination_is_neither_served_nor_waited_for(app):
    with Provider() as provider:
        served = {"ship": {"url": provider.url}, "mail": {"url": provider.url}}
        app.enqueue("ship", "plain")
        app.enqueue("ship", "ordered", ordering_key="line")
        app.enqueue("mail", "other")
        assert app.operations.pause("ship", reason="outage", by="ops")
        await app.drain(**served)
        assert [request.json["key"] for request in provider.ledger] == ["other"]
        assert "by ops (outage)" in explain(app.operations.story("ship", "plain"))

        async with app.relay(**served):
            await eventually(lambda: app.operations.status().relays)
            assert app.operations.resume("ship", reason="over", by="ops")
            await eventually(lambda: app.counts("ship") == {"succeeded": 2})
    assert [(p.paused, p.reason) for p in app.operations.pauses("ship")] == [
        (True, "outage"),
        (False, "over"),
    ]
    with pytest.raises(SettingsError, match="Did you mean 'ship'"):
        app.operations.pause("shp", reason="x")
