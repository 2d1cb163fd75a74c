"""`reconcile` as a job."""

import asyncio
import time
from collections import Counter

import pytest

from outbox import ABSENT, Found
from outbox.operations import Filter
from outbox.recovery import reconciler
from outbox.store.recovery import restores
from relay.destinations import build_destinations
from relay.reconciling import Reconciliation
from tests.outbox.operations.support import age, stage
from tests.support.marks import only_sqlite
from tests.support.provider import Provider, Response
from tests.support.waiting import eventually


def never(effect):
    raise AssertionError("reconcile must not send")


def doubting(app, keys, lookup, **more):
    """Settings for a destination at which these effects are unknown."""
    settings = app.settings(ship={"call": never, "lookup": {"settle": "0s"} | lookup} | more)
    stage(app, "unknown", *keys, contract=build_destinations(settings)["ship"].terms)
    return settings


async def findings(settings, *arguments, **options):
    reports = await Reconciliation(settings, *arguments, **options).run()
    return reports["ship"].findings, reports["ship"].unknown


async def test_the_four_counts_with_a_dry_run_first(app):
    def find(effect):
        return {"applied": Found(), "absent": ABSENT, "early": ABSENT}[effect.key]

    settings = doubting(app, ["applied", "absent", "error"], {"call": find})
    doubting(app, ["early"], {"call": find, "settle": "1h"})
    counts = {"applied": 1, "absent": 1, "too_early": 1, "cant_tell": 1}
    events = app.sql("SELECT * FROM outbox.events")
    assert await findings(settings, dry_run=True) == (counts, 4)
    assert app.sql("SELECT * FROM outbox.events") == events
    assert await findings(settings, by="ops") == (counts, 2)
    assert app.operations.story("ship", "absent").history[-1].actor == "ops"


@pytest.mark.parametrize("recovers_at", [2, 4], ids=["among them", "at the witness"])
async def test_what_a_lookup_missed_before_it_recovered_is_asked_again(app, recovers_at):
    asked = []

    async def find(effect):
        asked.append(effect.key)
        return Found() if len(asked) > recovers_at else ABSENT

    stage(app, "succeeded", "witness")
    settings = doubting(app, ["a", "b", "c", "d"], {"call": find})
    assert await findings(settings) == ({"applied": 4}, 0)


async def test_filters_say_what_is_asked_and_what_counts_as_left(app):
    settings = doubting(app, ["a:1", "a:2", "b:1"], {"call": lambda effect: Found()})
    assert await findings(settings, Filter(error="nothing like it")) == ({}, 0)
    assert await findings(settings, Filter("ship", key_prefix="a:")) == ({"applied": 2}, 0)
    assert app.state("ship", "b:1") == "unknown"


async def test_a_dry_run_sees_a_lost_claim_and_leaves_it(app):
    settings = doubting(app, [], {"call": lambda effect: Found()})
    relay, claim = stage(app, "running", "a")
    relay.lapse(claim)
    assert await findings(settings, dry_run=True) == ({"applied": 1}, 1)
    assert app.history("ship", "a") == []


@only_sqlite
async def test_batches_keep_to_the_rate_and_waiting_is_no_timeout(app):
    asked = []

    async def find_many(effects):
        asked.append(len(effects))
        return [Found()] * len(effects)

    lookup = {"call": find_many, "batch": 4}
    settings = doubting(app, map(str, range(18)), lookup, rate_limit="5/s", timeout="500ms")
    progress, began = [], time.monotonic()
    reports = await Reconciliation(settings).run(lambda *step: progress.append(step))
    assert time.monotonic() - began >= 0.8
    assert (asked, reports["ship"].findings) == ([4, 4, 4, 4, 2], {"applied": 18})
    assert sorted({done for _, done, _ in progress}) == [0, 4, 8, 12, 16, 18]


@only_sqlite
async def test_a_find_in_a_later_round_lets_earlier_absences_count(app, monkeypatch):
    monkeypatch.setattr(reconciler, "_ROUND", 2)
    settings = doubting(app, "abcde", {"call": lambda e: Found() if e.key == "e" else ABSENT})
    assert await findings(settings) == ({"applied": 1, "absent": 4}, 0)


async def test_a_pruned_effect_is_no_proof_that_the_lookup_works(app):
    stage(app, "succeeded", "pruned")
    age(app, days=2)
    app.operations.prune("1d")
    settings = doubting(app, ["a"], {"call": lambda e: ABSENT if e.key else Found()})
    assert await findings(settings) == ({"cant_tell": 1}, 1)


async def test_after_a_restore_it_doubts_first(app):
    settings = doubting(app, [], {"call": lambda effect: Found()})
    app.enqueue("ship", "delivered before the restore")
    app.box.ledger.run(restores.declare("ops", "from last night's dump"))
    assert await findings(settings) == ({"applied": 1}, 0)


async def test_two_jobs_beside_a_relay_apply_each_effect_once(app):
    def lose_first_answers(request):
        if request.method != "GET" and request.attempt == 1:
            if request.json["n"] % 2:
                provider.apply(request)
            return Response(502)
        return None

    async def reconcile_until_done():
        while app.counts("ship") != {"succeeded": 60}:
            await Reconciliation(app.settings(ship=ship)).run()

    with Provider(lose_first_answers) as provider:
        lookup = {"url": provider.lookup_url, "settle": "0s"}
        ship = {"url": provider.url, "lookup": lookup, "breaker_after": 1000}
        app.enqueue_many("ship", 60)
        async with app.relay(ship=ship):
            await eventually(lambda: provider.requests)
            await asyncio.gather(reconcile_until_done(), reconcile_until_done())
    assert Counter(request.json["n"] for request in provider.ledger) == Counter(range(60))
