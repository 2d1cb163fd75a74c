"""Jobs that a relay runs, while one of their steps is unknown."""

import asyncio

import pytest

from idempotency import Job
from outbox import ABSENT, Found, State
from outbox.operations import Action
from tests.idempotency.support import Script, resolve
from tests.support.waiting import eventually

STRICT = {
    "dedupes_for": "forever",
    "breaker_after": 2,
    "retry": {"first_delay": "20ms", "max_delay": "20ms", "max_attempts": 2},
}


def jobs_of(app, deliver, **options):
    def run(effect):
        return Job(app.box, "report", key=effect.key).step("deliver", deliver, **options)

    return STRICT | {"call": run}


@pytest.mark.parametrize("action", [Action.APPLIED, Action.NOT_APPLIED])
async def test_a_job_waits_for_its_unknown_step_and_holds_only_its_own_key(app, action):
    deliver = Script(TimeoutError(), "other key", "second", "third")
    app.enqueue("reports", "first", ordering_key="document:7")
    app.enqueue("reports", "behind", ordering_key="document:7")
    reports = jobs_of(app, deliver)
    await app.drain(reports=reports)
    app.enqueue("reports", "other", ordering_key="document:8")
    await app.drain(reports=reports)
    assert app.counts("reports") == {"pending": 2, "succeeded": 1}
    assert (app.box.get("reports", "first").attempts, deliver.calls) == (2, 2)

    resolve(app, "report/deliver", "first:1", action)
    await app.drain(reports=reports)
    assert app.counts("reports") == {"succeeded": 3}
    assert deliver.calls == (3 if action is Action.APPLIED else 4)
    assert app.sql("SELECT count(*) FROM outbox.waits") == [(0,)]


async def test_waiting_jobs_spend_no_budget_open_no_breaker_and_ask_their_lookups_again(
    app, caplog
):
    visible, deliver = asyncio.Event(), Script(*[TimeoutError()] * 3)
    reports = jobs_of(app, deliver, lookup=lambda _: Found("sent") if visible.is_set() else ABSENT)
    for key in "012":
        with pytest.raises(TimeoutError):
            Job(app.box, "report", key=key).step("deliver", deliver)
    app.enqueue_many("reports", 3)
    async with app.relay(reports=reports, lease="2s"):
        await eventually(lambda: app.box.get("reports", "2").attempts > 2)
        visible.set()
        await eventually(lambda: app.counts("reports") == {"succeeded": 3})
    assert "keeps failing" not in caplog.text
    assert deliver.calls == 3


async def test_waiting_licenses_no_resend_that_the_contract_does_not(app):
    app.enqueue("reports", "k")
    deliver = Script(TimeoutError())
    with pytest.raises(TimeoutError):
        Job(app.box, "report", key="k").step("deliver", deliver)
    reports = {"call": jobs_of(app, deliver)["call"]}
    await app.drain(reports=reports)
    resolve(app, "report/deliver", "k:1")
    await app.drain(reports=reports)
    effect = app.box.get("reports", "k")
    assert (effect.state, effect.attempts) == (State.UNKNOWN, 1)
