"""What operators see of handlers, and their ways out."""

import sys

import pytest

from outbox import ActionRefused
from outbox.operations import Action, Filter, Skip
from tests.relay.handlers.support import broken, call, notes, ship
from tests.support.command import in_process
from tests.support.marks import only_sqlite

PLAIN = {"call": "tests.relay.handlers.support:call"}


@pytest.fixture
def outbox(app, monkeypatch, capsys):
    app.configure(ship=PLAIN)
    return in_process(app, monkeypatch, capsys)


async def test_a_stuck_handler_is_reported_and_can_be_skipped(app, outbox):
    app.enqueue_many("ship", 2)
    relay = app.relay(ship=ship(on_succeeded=broken))
    await relay.run(drain=True)
    status = outbox("status", expect=3).out
    assert "on_succeeded keeps failing for 2 effects (LookupError: no" in status
    assert "will be tried again (LookupError: no such order)" in outbox("show ship 0").out
    [stuck] = [m for m in relay.monitor.metrics.collect() if m.name == "outbox_handler_stuck"]
    assert {s.labels["handler"]: s.value for s in stuck.samples if s.value} == {"on_succeeded": 2}
    assert outbox("handlers list --json").json["handlers"][1]["stuck"] == 2

    assert "Did you mean" in outbox("handlers retry ship on_suceeded", expect=1).err
    assert "Skipped: 1" in outbox("handlers skip ship on_succeeded 0 --reason gone --by ann").out
    assert "on_succeeded was skipped by ann (gone)" in outbox("show ship 0").out
    assert "Due now: 1" in outbox("handlers retry ship on_succeeded").out
    await app.drain(ship=ship())
    assert notes(app) == [("1", "succeeded")]
    assert "on_succeeded ran at" in outbox("show ship 1").out
    outbox("status")


async def test_migrate_declares_a_handler_and_only_remove_forgets_it(app, outbox):
    app.configure(ship=PLAIN | {"on_succeeded": "not.imported:here"})
    outbox("migrate")
    app.enqueue("ship", "1")
    await app.drain(ship={"call": call})
    assert "no live relay has it" in outbox("status", expect=3).out
    remove = "handlers remove ship on_succeeded --reason gone"
    assert "still in the settings" in outbox(remove, expect=1).err
    app.configure(ship=PLAIN)
    assert "Skipped: 1" in outbox(remove).out
    app.enqueue("ship", "2")
    await app.drain(ship={"call": call})
    assert outbox("status --json").json["handlers"] == []


async def test_retry_after_on_failed_needs_force(app):
    for key in "ab":
        app.enqueue("ship", key, {"ends": "never"})
    await app.drain(ship=ship())
    with pytest.raises(ActionRefused, match=r"on_failed has run.*force=True"):
        app.operations.act(Action.RETRY, "ship", "a", reason="again")
    selection = app.operations.select(Action.RETRY, Filter("ship"))
    assert (selection.count, selection.skipped) == (0, {Skip.COMPENSATED: 2})
    assert app.operations.select(Action.RETRY, Filter("ship"), force=True).count == 2
    app.operations.act(Action.RETRY, "ship", "a", reason="again", force=True)
    await app.drain(ship=ship())
    assert (notes(app, "a"), notes(app, "b")) == (["failed", "failed"], ["failed"])


@only_sqlite
async def test_the_command_asks_before_such_a_retry(app, outbox, monkeypatch):
    class Terminal:
        answer = "n"
        isatty = staticmethod(lambda: True)

        def readline(self):
            return self.answer

    for key in "ab":
        app.enqueue("ship", key, {"ends": "never"})
    await app.drain(ship=ship())
    assert "--force" in outbox("retry ship a --reason again", expect=1).err
    assert "2 that `on_failed`" in outbox("retry ship --all --yes --reason again", expect=3).out
    monkeypatch.setattr(sys, "stdin", Terminal())
    assert "such as a refund" in outbox("retry ship a --reason again", expect=1).err
    assert app.state("ship", "a") == "failed"
    Terminal.answer = "y"
    outbox("retry ship a --reason again")
    outbox("retry ship --all --yes --force --reason again")
    assert app.counts("ship") == {"pending": 2}


async def test_a_failure_that_on_failed_deals_with_needs_nobody(app, outbox):
    with app.box.cursor("job", source="s", schema="1", start=0):
        app.enqueue("ship", "declined", {"ends": "never"})
    relay = app.relay(ship=ship())
    await relay.run(drain=True)
    assert outbox("status --json").json["attention"] == []
    assert "needs no attention" in outbox("show ship declined").out
    assert "declined" in outbox("list ship --state failed").out
    [effects] = [m for m in relay.monitor.metrics.collect() if m.name == "outbox_effects"]
    assert not any(sample.value for sample in effects.samples)
    with app.box.cursor("job", source="s", schema="1", start=0, on_unsettled="refuse"):
        pass
    assert app.operations.prune("0s").effects == 1
    assert app.counts("ship") == {"cancelled": 1}
    assert "pruning closed it" in outbox("show ship declined").out


async def test_other_failures_still_need_a_person(app):
    app.enqueue("ship", "before the handler", {"ends": "never"})
    await app.drain(ship={"call": call})
    app.enqueue("ship", "skipped", {"ends": "never"})
    await app.relay(ship=ship(on_failed=broken)).run(drain=True)
    assert app.operations.handlers.skip("ship", "on_failed", reason="gone") == 1
    app.enqueue("ship", "holds its key", {"ends": "never"}, ordering_key="k")
    app.enqueue("ship", "handled", {"ends": "never"})
    await app.drain(ship=ship())
    status = app.operations.status()
    assert ([i.count for i in status.incidents], status.handled) == ([3], {"ship": 1})
    assert app.operations.prune("0s").effects == 1
