"""Jobs that are stopped between steps: by their relay, by its timeout, or by SIGTERM."""

import asyncio
import signal
import threading

import pytest

from idempotency import Job, once, stop_on_sigterm
from outbox import AsyncOutbox
from outbox.model.states import FOREVER
from outbox.operations import Action
from relay.destinations import python_jobs
from tests.idempotency.support import outlast, resolve
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.waiting import eventually, wait_until

RESUMABLE = {"dedupes_for": "forever", "retry": {"max_attempts": 1}}


def assert_untouched(app, destination, key):
    effect = app.box.get(destination, key)
    assert (effect.state, effect.in_doubt, effect.attempts) == ("pending", False, 0)
    assert app.history(destination, key) == []


def is_stopping(relay):
    return relay._destinations["jobs"].jobs.stop_at < FOREVER


@only_postgresql
def test_sigterm_lets_the_running_step_finish_and_starts_no_other(app):
    app.write(
        "work.py",
        """
        import pathlib, time
        from idempotency import Job
        from outbox import Outbox

        def act(n):
            with open("done", "a") as done:
                done.write(str(n))
            while n == 3 and not pathlib.Path("go").exists():
                time.sleep(0.01)

        def run(effect):
            with Job(Outbox(), "eight", key=effect.key) as job:
                for n in range(1, 9):
                    job.step("act", act, n)

        def other(effect):
            job = Job(Outbox(), "other", key=effect.key)
            while True:
                job.step("idle", time.sleep, 0.05)
        """,
    )
    app.configure(jobs=RESUMABLE | {"call": "work:run"}, other=RESUMABLE | {"call": "work:other"})
    app.enqueue("jobs", "k")
    app.enqueue("other", "k")
    relay, done = app.spawn("relay"), app.folder / "done"
    wait_until(lambda: done.exists() and done.read_text() == "123")
    wait_until(lambda: app.state("other", "k") == "running")
    relay.terminate()
    wait_until(lambda: app.state("other", "k") == "pending", 10)  # the relay has seen the signal
    (app.folder / "go").touch()
    assert relay.wait(30) == 0
    assert (done.read_text(), app.counts("eight/act")) == ("123", {"succeeded": 3})
    assert_untouched(app, "jobs", "k")

    app.configure(jobs=RESUMABLE | {"call": "work:run"})
    app.cli("relay", "--drain")
    assert (done.read_text(), app.state("jobs", "k")) == ("12345678", "succeeded")


@pytest.mark.parametrize("contract", [RESUMABLE, {}], ids=["resumable", "no contract"])
@only_sqlite
async def test_the_timeout_is_for_each_step_and_not_for_the_whole_job(app, contract):
    done = []

    async def act(n):
        await asyncio.sleep(0.25)
        done.append(n)

    async def run(effect):
        job = Job(app.box, "long", key=effect.key)
        for n in range(8):
            await job.step("act", act, n)

    app.enqueue("jobs", "k")
    await app.drain(jobs=contract | {"call": run, "timeout": "1.8s"})
    assert (done, app.history("jobs", "k")) == ([*range(8)], ["applied"])


async def test_a_job_whose_step_passes_the_timeout_is_given_back_after_that_step(app):
    done, runs = [], []

    def act(n):
        wait_until(lambda: n or "overdue" in app.history("jobs", "k"))
        done.append(n)

    def run(effect):
        runs.append(effect.in_doubt)
        job = Job(app.box, "slow", key=effect.key)
        job.step("act", act, 0)
        job.step("act", act, 1)

    app.enqueue("jobs", "k")
    async with app.relay(jobs=RESUMABLE | {"call": run, "timeout": "200ms"}):
        await eventually(lambda: app.state("jobs", "k") == "succeeded")
    assert (done, runs) == ([0, 1], [False, False])


@only_sqlite
async def test_the_timeout_cancels_an_async_job_only_where_no_step_is_left_unknown(app):
    done = []

    async def act():
        await eventually(lambda: "overdue" in app.history("jobs", "k"))
        done.append("act")

    async def hang_once(where):
        if where not in done:
            done.append(where)
            await asyncio.Event().wait()

    async def run(effect):
        job = Job(app.box, "slow", key=effect.key)
        await job.step("act", act)
        await hang_once("between steps")
        await job.step("read", hang_once, "repeatable", repeatable=True)

    app.enqueue("jobs", "k")
    async with app.relay(jobs={"dedupes_for": "forever", "call": run, "timeout": "500ms"}):
        await eventually(lambda: app.state("jobs", "k") == "succeeded")
    assert done == ["act", "between steps", "repeatable"]
    assert app.history("slow/act", "k:1") == ["applied"]


@only_sqlite
async def test_a_stopping_relay_waits_for_a_step_that_has_passed_the_timeout(app):
    async def act():
        await eventually(lambda: is_stopping(relay))
        await asyncio.to_thread(outlast, 0.3)

    async def run(effect):
        job = Job(app.box, "slow", key=effect.key)
        await job.step("act", act)
        await job.step("act", act)

    app.enqueue("jobs", "k")
    async with (relay := app.relay(jobs=RESUMABLE | {"call": run, "timeout": "500ms"})):
        await eventually(lambda: app.counts("slow/act") and "overdue" in app.history("jobs", "k"))
    effect = app.box.get("jobs", "k")
    assert (effect.state, effect.in_doubt) == ("pending", False)
    assert app.counts("slow/act") == {"succeeded": 1}


@only_sqlite
async def test_a_job_with_no_contract_that_can_not_finish_is_stopped_between_steps(
    app, monkeypatch, caplog
):
    monkeypatch.setattr(python_jobs, "TIME_TO_FINISH", 0.0)
    done = []

    def act(n):
        done.append(n)
        wait_until(lambda: is_stopping(relay))

    def run(effect):
        with Job(app.box, "two", key=effect.key) as job:
            job.step("act", act, 1)
            job.step("act", act, 2)

    app.enqueue("jobs", "k", subject="ann")
    async with (relay := app.relay(jobs={"call": run})):
        await eventually(lambda: done)
    effect = app.box.get("jobs", "k")
    assert (effect.state, app.counts("two/act")) == ("unknown", {"succeeded": 1})
    assert 'dedupes_for = "forever"' in effect.error and 'dedupes_for = "forever"' in caplog.text
    assert app.box.get("two/act", "k:1").subject == "ann"
    resolve(app, "jobs", "k", Action.NOT_APPLIED)
    await app.drain(jobs={"call": run})
    assert (done, app.state("jobs", "k")) == ([1, 2], "succeeded")


@pytest.mark.parametrize("unsafe", ["destination", "step", "call"])
@only_sqlite
async def test_what_may_not_run_twice_is_not_stopped_halfway(app, unsafe):
    started, done = threading.Event(), []

    def work():
        started.set()
        wait_until(lambda: is_stopping(relay))
        Job(app.box, "inner", key="k").step("act", done.append, 1)

    def run(effect):
        if unsafe == "step":
            return Job(app.box, "outer", key="k").step("work", work)
        return once(app.box, "call", key="k").call(work) if unsafe == "call" else work()

    app.enqueue("jobs", "k")
    contract = {"dedupes_for": "24h"} if unsafe == "destination" else RESUMABLE
    async with (relay := app.relay(jobs=contract | {"call": run})):
        await eventually(started.is_set)
    assert (done, app.state("jobs", "k")) == ([1], "succeeded")


async def test_a_stop_ends_a_repeatable_step_at_its_cursors_advance(app):
    app.sql("CREATE TABLE pages (n integer)")
    reached = threading.Event()

    def run(effect):
        def copy():
            with job.cursor(source="crm", schema="page/1", start=0) as cursor:
                for page in range(cursor.position, 5):
                    if page == 2 and not reached.is_set():
                        reached.set()
                        wait_until(lambda: is_stopping(relay))
                    with app.engine.begin() as tx:
                        tx.exec_driver_sql(f"INSERT INTO pages VALUES ({page})")
                        cursor.advance(tx, page + 1)

        with Job(app.box, "import", key=effect.key) as job:
            job.step("copy", copy, repeatable=True)

    app.enqueue("jobs", "k")
    async with (relay := app.relay(jobs=RESUMABLE | {"call": run})):
        await eventually(reached.is_set)
    assert app.sql("SELECT n FROM pages ORDER BY n") == [(0,), (1,)]
    assert_untouched(app, "jobs", "k")
    assert_untouched(app, "import/copy", "k:1")
    assert not app.operations.status([]).stalled_cursors

    await app.drain(jobs=RESUMABLE | {"call": run})
    assert app.sql("SELECT n FROM pages ORDER BY n") == [(n,) for n in range(5)]


async def test_a_suspension_lets_the_steps_beside_it_finish(app):
    async def slow():
        await eventually(lambda: app.counts("fan/nap") == {"pending": 1})
        await asyncio.to_thread(outlast, 0.1)

    async def run(effect):
        job = Job(AsyncOutbox(app.box.ledger), "fan", key="k")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(job.step("slow", slow))
            tasks.create_task(job.sleep("nap", "1d"))

    app.enqueue("jobs", "k")
    await app.drain(jobs=RESUMABLE | {"call": run})
    assert app.counts("fan/slow") == {"succeeded": 1}
    assert_untouched(app, "jobs", "k")


def test_outside_a_relay_sigterm_stops_the_job_at_its_next_step(app):
    done, handled = [], []

    def act(n):
        if n == 1:
            signal.raise_signal(signal.SIGTERM)
        done.append(n)

    def run():
        with stop_on_sigterm(), Job(app.box, "script", key="k") as job:
            for n in range(4):
                job.step("act", act, n)

    previous = signal.signal(signal.SIGTERM, lambda *_: handled.append(list(done)))
    try:
        with pytest.raises(SystemExit, match="143"):
            run()
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert (handled, app.counts("script/act")) == ([[0, 1]], {"succeeded": 2})
    assert not app.sql("SELECT finished FROM outbox.jobs")[0][0]
    run()
    assert done == [0, 1, 2, 3]
