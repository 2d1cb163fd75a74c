"""`job.sleep`, `job.wait_for` and `box.signal`."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy.ext.asyncio import create_async_engine

from idempotency import Job, JobSuspended, once
from outbox import ActionRefused, AsyncOutbox, InvalidIntent, Outbox, SettingsError, WaitTimedOut
from outbox.operations import Action, Operations, restores
from outbox.store.admin import trends
from outbox.store.delivery import waits
from outbox.store.idempotency.signals import NEVER
from tests.idempotency.jobs.test_stopping import RESUMABLE, assert_untouched
from tests.idempotency.support import outlast
from tests.support import planted
from tests.support.cursors import backup
from tests.support.marks import only_sqlite
from tests.support.waiting import eventually, wait_until


def send(app, value, name="reply", job_key="k", **options):
    with app.engine.begin() as tx:
        return app.box.signal(tx, "ask", job_key, name, value, **options)


def relayed(app, body, **settings):
    def run(effect):
        with Job(app.box, "ask", key=effect.key) as job:
            return body(job)

    return RESUMABLE | {"call": run} | settings


def pass_time(app, seconds):
    """Move the deadlines of sleeps and waits closer, and make everything else that much older."""
    by = int(seconds * 1e6)
    app.sql(f"UPDATE outbox.job_waits SET until = until - {by} WHERE until <> {NEVER}")
    app.sql(f"UPDATE outbox.job_waits SET woken_at = woken_at - {by}")
    app.sql(f"UPDATE outbox.signals SET sent_at = sent_at - {by}")
    app.sql(f"UPDATE outbox.jobs SET touched_at = touched_at - {by}")
    app.sql(f"UPDATE outbox.standings SET changed_at = changed_at - {by}")


def is_parked_for(app, destination, key):
    wait, call = app.box.get("jobs", "k").status.wait, app.box.get(destination, key)
    return wait and call and wait.seq == call.seq


async def test_sleeping_jobs_hold_no_worker_and_leave_no_trace(app, caplog):
    runs = []

    def body(job):
        runs.append(job.key)
        for _ in range(2):
            with suppress(Exception):
                job.sleep("nap", "1d")

    app.enqueue_many("jobs", 3)
    jobs = relayed(app, body, concurrency=1, breaker_after=1)
    for seconds in (86000, 400, 86400):
        await app.drain(jobs=jobs)
        assert_untouched(app, "jobs", "2")
        pass_time(app, seconds)
    assert len(runs) == 6  # none after 86,000 s
    await app.drain(jobs=jobs)
    assert app.counts("jobs") == {"succeeded": 3}
    assert app.history("ask/nap", "2:1") == ["applied"]
    assert "keeps failing" not in caplog.text
    assert app.sql("SELECT count(*) FROM outbox.waits") == [(0,)]


@pytest.mark.parametrize("tenant", [None, "acme"])
async def test_a_sleep_adds_nothing_to_the_age_of_the_backlog(app, tenant):
    def age():
        return app.box.ledger.run(trends.oldest_pending(["jobs"])).get("jobs")

    yesterday = {"at": datetime.now(UTC) - timedelta(days=1), "tenant": tenant}
    app.enqueue("jobs", "alone", **yesterday)
    for line in ("woken", "cancelled", "approved"):
        app.enqueue("jobs", line, ordering_key=line, approval=line == "approved", **yesterday)
        app.enqueue("jobs", f"behind-{line}", ordering_key=line, **yesterday)
    await app.drain(jobs=relayed(app, lambda job: job.sleep("nap", "1d")))
    assert (age(), app.operations.status().oldest_due) == (None, {})

    app.operations.act(Action.CANCEL, "jobs", "cancelled", reason="not needed")
    app.operations.approvals.approve("jobs", "approved", reason="checked")
    pass_time(app, 86400)
    [woken] = app.box.ledger.run(waits.over(thorough=False)).items()
    app.box.ledger.run(waits.wake(*woken))
    charted = app.box.ledger.run(trends.past("jobs", 60))
    assert 0 <= age() < 3600
    assert app.operations.status().oldest_due["jobs"] < 3600
    assert all(charted.now - stay.due_at < 3600 for stay in charted.stays if not stay.closed_at)


async def test_an_effect_expires_while_its_job_waits(app):
    jobs = relayed(app, lambda job: job.wait_for("reply", timeout="forever"))
    app.enqueue("jobs", "k", expires="1d")
    await app.drain(jobs=jobs)
    app.sql("UPDATE outbox.effects SET expires_at = created_at WHERE key = 'k'")
    await app.drain(jobs=jobs)
    assert (app.state("jobs", "k"), app.history("jobs", "k")) == ("failed", ["withheld"])


async def test_signals_are_kept_in_order_and_count_only_once_committed(app):
    jobs = relayed(app, lambda job: [job.wait_for("reply", timeout="forever") for _ in range(3)])
    assert [send(app, {"n": 1}, key="event 1"), send(app, 0, key="event 1")] == [True, False]
    send(app, "other name", name="note")
    send(app, "other job", job_key="j")
    with app.engine.connect() as tx:
        tx.begin()
        app.box.signal(tx, "ask", "k", "reply", "rolled back")
    app.enqueue("jobs", "k")
    async with app.relay(jobs=jobs, lease="2s"):
        await eventually(lambda: app.box.get("jobs", "k").status.wait)
        send(app, None)
        send(app, None)
        await eventually(lambda: app.state("jobs", "k") == "succeeded")
    assert app.box.get("jobs", "k").result == [{"n": 1}, None, None]


async def test_a_signal_that_commits_while_the_job_parks_wakes_it(app):
    def body(job):
        try:
            return job.wait_for("reply", timeout="3d")
        except JobSuspended:  # the step has looked, and the job is not yet recorded as waiting
            send(app, "just in time")
            raise

    app.enqueue("jobs", "k")
    await app.drain(jobs=relayed(app, body))
    assert app.box.get("jobs", "k").result == "just in time"


async def test_a_swallowed_suspension_runs_no_more_steps_and_finishes_nothing(app):
    done = []

    def body(job):
        with suppress(BaseException):
            job.sleep("nap", "1d")
        with suppress(BaseException):
            job.step("act", done.append, 1)
        return "done"

    app.enqueue("jobs", "k")
    await app.drain(jobs=relayed(app, body))
    assert_untouched(app, "jobs", "k")
    assert not done and not app.sql("SELECT finished FROM outbox.jobs")[0][0]


async def test_a_timeout_is_replayed_and_a_late_signal_goes_to_the_next_wait(app):
    def body(job):
        with pytest.raises(WaitTimedOut):
            job.wait_for("reply", timeout="3d")
        return job.wait_for("reply", timeout=0)

    app.enqueue("jobs", "k")
    app.enqueue("jobs", "unanswered")
    await app.drain(jobs=relayed(app, body))
    pass_time(app, 3 * 86400)
    send(app, "late")
    await app.drain(jobs=relayed(app, body))
    assert app.box.get("jobs", "k").result == body(Job(app.box, "ask", key="k")) == "late"
    unanswered = app.box.get("jobs", "unanswered")
    assert unanswered.state == "failed" and "no signal 'reply'" in unanswered.error


async def test_a_wait_renews_the_retry_budget(app):
    failures = {"before", "after"}

    def fail_once(where):
        if where in failures:
            failures.remove(where)
            raise ConnectionError

    def body(job):
        fail_once("before")
        job.sleep("nap", "1d")
        fail_once("after")

    jobs = relayed(app, body, retry={"first_delay": "10ms", "max_attempts": 2})
    app.enqueue("jobs", "k")
    await app.drain(jobs=jobs)
    assert app.box.get("jobs", "k").status.retrying_since is None
    pass_time(app, 86400)
    await app.drain(jobs=jobs)
    assert (app.state("jobs", "k"), failures) == ("succeeded", set())


async def test_a_relayed_job_waits_for_approvals_in_the_same_way(app):
    done = []

    def body(job):
        with suppress(Exception):
            job.step("refund", done.append, "step", approval=True, repeatable=True)
        once(app.box, "mail", key="k", approval=True).call(done.append, "call")

    app.enqueue("jobs", "k")
    async with app.relay(jobs=relayed(app, body), lease="2s"):
        for before, (name, key) in enumerate([("ask/refund", "k:1"), ("mail", "k")]):
            await eventually(lambda name=name, key=key: is_parked_for(app, name, key))
            assert_untouched(app, "jobs", "k")
            assert len(done) == before and app.box.get(name, key).payload
            app.operations.approvals.approve(name, key, reason="fine")
        await eventually(lambda: app.state("jobs", "k") == "succeeded")
    assert done == ["step", "call"]


async def test_cancelling_the_step_wakes_its_job(app):
    jobs = relayed(app, lambda job: job.wait_for("reply", timeout="forever"))
    app.enqueue("jobs", "k")
    await app.drain(jobs=jobs)
    app.operations.act(Action.CANCEL, "ask/reply", "k:1", reason="nobody will answer")
    await app.drain(jobs=jobs)
    assert "EffectCancelled" in app.box.get("jobs", "k").error


@only_sqlite
async def test_a_function_that_may_not_run_twice_is_never_parked(app):
    def nested(job):
        job.step("outer", lambda: Job(app.box, "inner", key="k").sleep("nap", "1d"))

    app.enqueue("plain", "1")
    app.enqueue("nested", "2")
    plain = {"call": relayed(app, lambda job: job.sleep("nap", "1d"))["call"]}
    app.enqueue("asks", "3")
    asks = {"call": relayed(app, lambda job: job.step("pay", lambda: None, approval=True))["call"]}
    await app.drain(plain=plain, asks=asks, nested=relayed(app, nested))
    assert 'dedupes_for = "forever"' in app.box.get("asks", "3").error
    assert 'dedupes_for = "forever"' in app.box.get("plain", "1").error
    assert "not repeatable" in app.box.get("nested", "2").error
    assert app.sql("SELECT count(*) FROM outbox.job_waits") == [(0,)]


@only_sqlite
async def test_after_a_restore_the_job_waits_for_its_erased_signal_again(app):
    paid = []

    def body(job):
        reply = job.wait_for("reply", timeout="3d")
        job.step("pay", lambda: paid.append(reply), wait=0)
        return reply

    jobs = relayed(app, body)
    app.enqueue("jobs", "k")
    await app.drain(jobs=jobs)
    restore = backup(app)
    send(app, "erased", key="event 1")
    await app.drain(jobs=jobs)
    restore()
    restores.declare(app.box.ledger, "ann", "from the backup")
    # A relay for another destination may wake the job, which moves this, before any has caught up.
    app.sql("UPDATE outbox.effects SET due_at = due_at + 60000000 WHERE key = 'k'")
    await app.drain(jobs=jobs)
    assert app.history("jobs", "k") == ["restored"]
    assert app.state("jobs", "k") == "pending" and not app.operations.status().stalled_jobs
    with pytest.raises(ActionRefused, match="wait for a signal or an approval: 1"):
        restores.end(app.box.ledger, "ann", "too soon")
    assert send(app, "sent again", key="event 1")
    await app.drain(jobs=jobs)
    app.operations.act(Action.APPLIED, "ask/pay", "k:2", reason="in their records")
    restores.end(app.box.ledger, "ann", "caught up")
    await app.drain(jobs=jobs)
    assert (app.box.get("jobs", "k").result, paid) == ("sent again", ["erased"])


async def test_a_restore_ends_only_by_force_while_jobs_wait_for_people(app):
    def body(job):
        if job.key == "approval":
            job.step("pay", lambda: None, approval=True)
        elif job.key == "sleep":
            job.sleep("nap", "1d")
        job.wait_for("reply", timeout="3d")

    for key in ("approval", "sleep", "signal"):
        app.enqueue("jobs", key)
    await app.drain(jobs=relayed(app, body))
    restores.declare(app.box.ledger, "ann", "from the backup")
    with pytest.raises(ActionRefused, match="approval: 2"):
        restores.end(app.box.ledger, "ann", "too soon")
    assert restores.end(app.box.ledger, "ann", "none was erased", force=True) == []


def test_signals_are_encrypted_and_are_pruned_once_no_job_can_read_them(app):
    app.box = Outbox(app.engine, namespace="test", encryption_keys=["A" * 43 + "="])
    for key in ("finished", "finished", "unfinished", "never started"):
        send(app, "a private answer", job_key=key)
    with Job(app.box, "ask", key="finished") as job:
        assert job.wait_for("reply", timeout=0) == "a private answer"
    Job(app.box, "ask", key="unfinished").__enter__()
    planted.assert_absent(app, "a private answer")

    operations = Operations(app.box.ledger)
    operations.prune("1h")
    assert app.sql("SELECT count(*) FROM outbox.signals") == [(4,)]
    outlast(0.01)
    operations.prune(0)
    left = "SELECT count(*), (SELECT count(*) FROM outbox.job_waits) FROM outbox.signals"
    assert app.sql(left) == [(1, 0)]
    assert Job(app.box, "ask", key="unfinished").wait_for("reply", timeout=0) == "a private answer"
    app.box.close()


def test_outside_a_relay_the_job_blocks(app):
    def run():
        job = Job(app.box, "ask", key="k")
        job.sleep("nap", "50ms")
        return job.wait_for("reply", timeout="1m")

    with ThreadPoolExecutor() as threads:
        answer = threads.submit(run)
        wait_until(lambda: app.counts("ask/reply") == {"running": 1})
        outlast(0.05)
        assert not answer.done()
        send(app, [1])
        assert answer.result(30) == run() == [1]


async def test_async_jobs_wait_and_async_transactions_signal(app):
    box = AsyncOutbox(app.box.ledger)
    engine = create_async_engine(app.url_for("asyncpg", "aiosqlite"))

    async def run(effect):
        job = Job(box, "ask", key=effect.key)
        return await asyncio.gather(job.wait_for("reply", timeout="1d"), job.sleep("nap", "1h"))

    app.enqueue("jobs", "k")
    await app.drain(jobs=RESUMABLE | {"call": run})
    async with engine.begin() as tx:
        assert await box.signal(tx, "ask", "k", "reply", {"ok": True})
    await engine.dispose()
    pass_time(app, 3600)
    await app.drain(jobs=RESUMABLE | {"call": run})
    assert app.box.get("jobs", "k").result == [{"ok": True}, None]


@only_sqlite
def test_bad_arguments_write_nothing(app):
    for value, name in ((object(), "reply"), ("x" * 2**21, "reply"), (1, "a/b"), (1, "")):
        with pytest.raises(InvalidIntent):
            send(app, value, name)
    with pytest.raises(SettingsError, match="not a duration"):
        Job(app.box, "ask", key="k").sleep("nap", "soon")
    assert app.sql("SELECT (SELECT count(*) FROM outbox.signals), count(*) FROM outbox.places") == [
        (0, 0)
    ]
