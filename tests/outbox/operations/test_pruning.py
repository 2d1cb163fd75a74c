"""Pruning frees content, and never a key or anything unresolved."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import pytest

from idempotency import Job
from outbox import ABSENT, Found, PayloadMismatch, ResultPruned
from outbox.model.states import Ending
from outbox.operations import Action, retention
from outbox.store.admin import pruning
from relay import Relay
from tests.outbox.operations.support import age, attempt, stage
from tests.support.claims import LOOKUP, NOTHING, HandRelay
from tests.support.cursors import open_job, page
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.waiting import eventually


def unpruned(app):
    return {effect.key for effect in app.operations.each() if not effect.pruned}


def succeed_twice(app, key):
    relay, first = stage(app, "running", key, contract=LOOKUP)
    relay.lose(first)
    relay.ask(key)(ABSENT)
    attempt(app, "succeeded")
    relay.report(first, key, Ending.APPLIED)


def test_only_what_is_settled_and_old_goes(app, cli):
    stage(app, "succeeded", "secret 1", ordering_key="secret line", headers={"X": "secret"})
    stage(app, "failed", "secret 2", "failed", error="secret error")
    app.operations.act(Action.CANCEL, "ship", "secret 2", reason="secret reason")
    stage(app, "unknown", "unknown", "abandoned", "settled today")
    app.operations.act(Action.ABANDON, "ship", "abandoned", reason="x")
    succeed_twice(app, "duplicated")
    stage(app, "running", "running")
    app.enqueue("ship", "pending")
    age(app, days=40)
    app.operations.act(Action.APPLIED, "ship", "settled today", reason="x")
    counts, everything = app.counts("ship"), unpruned(app)

    assert cli("prune --older-than 30d --failed --dry-run --json").json["effects"] == 4
    assert unpruned(app) == everything
    assert "2 pruned" in cli("prune --older-than 30d").out
    assert unpruned(app) == everything - {"secret 1", "secret 2"}
    assert cli("prune --older-than 30d --failed --dry-run --json").json["effects"] == 2
    assert "2 pruned" in cli("prune --older-than 30d --failed").out
    assert unpruned(app) == everything - {"secret 1", "secret 2", "failed", "abandoned"}
    assert app.counts("ship") == counts
    for table in ("effects", "standings", "events"):
        rows = app.sql(f"SELECT * FROM outbox.{table} WHERE seq <= 2")
        assert "secret" not in str(
            [bytes(v) if isinstance(v, memoryview) else v for r in rows for v in r]
        )
    assert app.history("ship", "unknown") == ["unknown"]


def test_a_pruned_effect_keeps_its_key_and_says_so(app, cli):
    stage(app, "succeeded", "a")
    assert app.operations.prune("0s").effects + app.operations.prune("0s").effects == 1
    receipt = app.enqueue("ship", "a")
    assert (receipt.created, receipt.state) == (False, "succeeded")
    with pytest.raises(PayloadMismatch):
        app.enqueue("ship", "a", {"other": 1})
    assert HandRelay(app, NOTHING).take()[1] == []

    effect = app.box.get("ship", "a")
    assert (effect.pruned, effect.payload, effect.result) == (True, b"", None)
    assert "have been pruned" in cli("show ship a").out
    assert cli("show ship a --json").json["pruned"]
    assert f"(pruned {effect.id})" in cli("list").out
    assert "succeeded" in cli("cancel ship a --reason x", expect=1).err


def test_late_reports_and_answers_do_not_bring_a_pruned_effect_back(app):
    relay, claim = stage(app, "running", "a")
    relay.lose(claim)
    answer = relay.ask("a")
    app.operations.act(Action.APPLIED, "ship", "a", reason="x")
    age(app, days=1)
    assert app.operations.prune("1h").effects == 1
    answer(Found("late"))
    relay.report(claim, "a", Ending.NOT_APPLIED)
    effect = app.box.get("ship", "a")
    assert (effect.state, effect.result, effect.pruned) == ("succeeded", None, True)
    assert relay.take()[1] == []


def test_an_attempt_that_still_runs_keeps_its_effect(app):
    relay, first = stage(app, "running", "a", contract=LOOKUP)
    relay.lose(first)
    relay.ask("a")(ABSENT)
    attempt(app, "running")
    relay.report(first, "a", Ending.APPLIED)
    age(app, days=1)
    assert (app.state("ship", "a"), app.operations.prune("1h").effects) == ("succeeded", 0)


def test_a_pass_goes_on_from_the_last_and_comes_back_for_what_it_left(app, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    stage(app, "unknown", "late")
    stage(app, "succeeded", *"abcde")
    age(app, days=40)
    interrupted = iter(app.operations.prune_in_steps("30d"))
    assert next(interrupted).effects == 1
    assert app.operations.prune("30d").effects == 4
    bounds = app.box.ledger.run(pruning.begin_pass(30 * 86400))
    assert app.box.ledger.run(pruning.next_effects(bounds.start, bounds.cutoff, 100)) == []
    assert list(app.box.ledger.run(pruning.next_passed_over((0, 0), bounds.cutoff, 100))) == []

    app.operations.act(Action.NOT_APPLIED, "ship", "late", reason="x", force=True)
    attempt(app, "succeeded")
    age(app, days=29)
    assert app.operations.prune("30d").effects == 0
    age(app, days=2)
    assert app.operations.prune("30d").effects == 1
    assert app.sql("SELECT * FROM outbox.passed_over") == []


@only_postgresql
def test_an_effect_that_commits_late_is_not_left_behind_the_mark(app):
    with app.engine.begin() as slow:
        app.box.enqueue(slow, "ship", {}, key="slow")
        stage(app, "succeeded", "quick")
        assert app.operations.prune("0s").effects == 1
    attempt(app, "succeeded")
    assert app.operations.prune("0s").effects == 1


@only_sqlite
def test_a_number_that_sqlite_uses_again_is_not_left_behind_the_mark(app):
    stage(app, "succeeded", "a", "expires")
    age(app, days=2)
    app.operations.prune("1d")
    for table in ("effects", "standings"):
        app.sql(f"DELETE FROM outbox.{table} WHERE seq = 2")
    stage(app, "succeeded", "new")
    age(app, days=2)
    assert (app.box.get("ship", "new").seq, app.operations.prune("1d").effects) == (2, 1)


def test_a_job_keeps_its_steps_until_it_is_finished(app):
    def run(crash):
        with Job(app.box, "report", key="7") as job:
            text = job.step("extract", str, "text")
            if crash:
                raise KeyError
            return job.step("deliver", str.upper, text)

    with suppress(KeyError):
        run(crash=True)
    age(app, days=2)
    assert app.operations.prune("1d").effects == 0
    assert run(crash=False) == "TEXT"
    age(app, days=2)
    pruned = app.operations.prune("1d")
    assert (pruned.effects, pruned.jobs) == (2, 1)
    with pytest.raises(ResultPruned):
        run(crash=False)


def test_cursor_runs_go_with_their_effects(app):
    for position in (1, 2, 3):
        with open_job(app) as cursor:
            page(app, cursor, position)
    assert app.operations.prune("0s").cursor_runs == 0
    attempt(app, "succeeded", "mail")
    age(app, days=1)
    assert app.operations.prune("0s").cursor_runs == 2
    assert app.box.cursors.show("sync").position == 3


async def test_passes_can_run_beside_each_other(app, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 3)
    stage(app, "succeeded", *"abcdefghij")
    stage(app, "unknown", "kept")
    age(app, days=2)
    passes = [asyncio.to_thread(app.operations.prune, "1d") for _ in range(3)]
    assert sum(pruned.effects for pruned in await asyncio.gather(*passes)) == 10
    assert unpruned(app) == {"kept"}


async def test_the_relay_prunes_only_when_told_to(app):
    stage(app, "succeeded", "old")
    age(app, days=2)
    app.enqueue("ship", "new")
    settings = app.settings(ship={"call": lambda effect: None})
    await Relay(settings).run(drain=True)
    assert unpruned(app) == {"old", "new"}
    async with Relay(replace(settings, relay={"retention": "1d"})):
        await eventually(lambda: unpruned(app) == {"new"})
