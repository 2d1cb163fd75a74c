"""How a job numbers, saves and resumes its steps."""

import asyncio
from functools import partial

import pytest
from sqlalchemy import create_engine

from idempotency import Job, once
from outbox import (
    AsyncOutbox,
    Found,
    NotApplied,
    Outbox,
    OutboxError,
    OutcomeUnknown,
    PayloadMismatch,
    Rejected,
    ResultPruned,
    SettingsError,
    StepMismatch,
)
from outbox.store.idempotency import jobs
from tests.idempotency.support import CLIENT, Script, lapse_leases, outlast, prune, resolve
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.waiting import eventually, wait_until


def new_job(app, **options):
    return Job(app.box, "report", key=("document", 7), **options)


def stalled(app):
    return [job.sentence for job in app.operations.status().stalled_jobs]


def test_a_resumed_job_gets_the_saved_values_and_may_have_more_steps(app):
    script = Script("a", "b", "c", "d")

    def run(pages):
        job = new_job(app)
        recorded = job.now(), job.uuid(), job.random()
        return recorded, [job.step("page", script, n) for n in range(pages)]

    first, second = run(2), run(3)
    assert (first[1], second[1], first[0]) == (["a", "b"], ["a", "b", "c"], second[0])
    assert Job(app.box, "report", key=("document", 8)).uuid() != first[0][1]
    assert app.box.get("report/page", "document:7:6").result == "c"
    assert (len(set(script.ids)), stalled(app)) == (3, [])


def test_after_a_kill_only_a_repeatable_step_runs_again(app, provider):
    app.write(
        "job.py",
        CLIENT
        + """
        import os

        def work(name):
            post(f"{sys.argv[1]}/{name}")
            if name == sys.argv[3]:
                os.kill(os.getpid(), 9)

        job = Job(Outbox(sys.argv[2]), "report", key=("document", 7))
        job.step("extract", work, "extract", repeatable=True)
        job.step("deliver", work, "deliver")
        """,
    )
    for dies_in in ("extract", "deliver"):
        assert app.spawn_python("job.py", provider.url, app.url, dies_in).wait() == -9
        lapse_leases(app)
    assert stalled(app) == [
        "The job report 'document:7' has stalled: a step is unknown. "
        "See `outbox show report/deliver document:7:2`."
    ]

    def work(name):
        raise AssertionError

    def resume(**options):
        job = new_job(app)
        job.step("extract", work, "extract", repeatable=True)
        return job.step("deliver", work, "deliver", **options)

    with pytest.raises(OutcomeUnknown):
        resume()
    assert resume(lookup=lambda effect: Found(effect.payload)) == {"name": "deliver"}
    paths = [request.path for request in provider.ledger]
    assert paths == ["/things/extract", "/things/extract", "/things/deliver"]
    assert stalled(app) == []


@pytest.mark.parametrize("changed", ["ax", "ba", "b"])
def test_renaming_or_reordering_is_refused_and_the_job_is_kept(app, changed):
    script = Script(*"123")

    def run(names):
        job = new_job(app)
        return [job.step(name, script) for name in names]

    run("ab")
    with pytest.raises(StepMismatch, match="add new steps at the end"):
        run(changed)
    assert script.calls == 2
    assert "the code now runs" in stalled(app)[0]
    assert (run("abc"), stalled(app)) == (["1", "2", "3"], [])


@only_sqlite
def test_arguments_are_compared_but_clients_are_left_out(app):
    def send(client, text):
        return text

    assert new_job(app).step("send", send, object(), "one") == "one"
    assert app.box.get("report/send", "document:7:1").payload == {"text": "one"}
    assert new_job(app).step("send", partial(send, object()), text="one") == "one"
    with pytest.raises(PayloadMismatch):
        new_job(app).step("send", send, object(), "two")
    assert new_job(app, on_mismatch="keep").step("send", send, object(), "two") == "one"


@only_sqlite
def test_a_job_can_leave_a_secret_out_of_all_its_steps(app):
    job = new_job(app, exclude="token")
    assert job.step("count", lambda text: len(text), "abc") == 3
    job.step("send", lambda token, text: None, "sk_live_1", "abc")
    assert app.box.get("report/send", "document:7:2").payload == {"text": "abc"}


@only_sqlite
def test_a_step_that_is_called_again_after_an_error_is_the_same_effect(app):
    script, job = Script(NotApplied(), OSError(), "other"), new_job(app)
    for expected in (NotApplied, OSError, OutcomeUnknown):
        with pytest.raises(expected):
            job.step("mail", script, "ann")
    assert job.step("mail", script, "bob") == "other"
    resolve(app, "report/mail", "document:7:1", result="sent")
    job = new_job(app)
    assert [job.step("mail", script, name) for name in ("ann", "bob")] == ["sent", "other"]


@only_sqlite
def test_a_wrapped_function_keeps_its_own_contract_as_a_step(app):
    charge = once(app.box, "charge", key="k")(Script(OSError()))
    for expected in (OSError, OutcomeUnknown):
        with pytest.raises(expected):
            new_job(app).step("charge", charge)
    resolve(app, "charge", "k", result="paid")
    assert new_job(app).step("charge", charge) == "paid"


@only_sqlite
def test_steps_that_could_be_misread_are_refused(app):
    job = new_job(app)
    with pytest.raises(OutboxError, match="started inside report/outer"):
        job.step("outer", lambda: job.step("inner", Script()))
    with pytest.raises(SettingsError, match="partial"):
        job.step("fetch", lambda timeout=1: timeout, timeout=5)
    assert job.step("fetch", partial(lambda timeout: timeout, timeout=5), timeout=9) == 5
    with pytest.raises(SettingsError, match="holds a /"):
        job.step("a/b", Script())
    with pytest.raises(OutboxError, match="No step"):
        job.cursor(source="s", schema="n/1")


def test_a_long_step_goes_on_from_its_cursor(app):
    done = []

    def run(fails_at):
        job = new_job(app)

        def copy():
            with job.cursor(source="pages", schema="page/1", start=0) as cursor:
                for page in range(cursor.position, 4):
                    if page == fails_at:
                        raise OSError
                    with app.engine.begin() as tx:
                        cursor.advance(tx, page + 1)
                    done.append(page)

        job.step("copy", copy, repeatable=True)

    with pytest.raises(OSError):
        run(fails_at=2)
    run(fails_at=None)
    assert done == [0, 1, 2, 3]


async def test_async_steps_are_numbered_as_they_are_called(app):
    box, made = AsyncOutbox(app.url), []

    async def fetch(n) -> tuple[int, int]:
        await eventually(lambda: len(made) >= 2 - n)  # so they finish in reverse order
        made.append(n)
        return n, n

    async def run():
        async with Job(box, "report", key="k") as job:
            pages = await asyncio.gather(*(job.step("fetch", fetch, n) for n in range(3)))
            return pages, await job.step("more", lambda: fetch(3), returns=tuple), await job.uuid()

    assert await run() == await run()
    assert made == [2, 1, 0, 3]


@only_sqlite
async def test_a_step_cancelled_before_it_starts_keeps_its_number(app):
    job = Job(AsyncOutbox(app.url), "report", key="k")
    task = asyncio.create_task(job.step("mail", Script()))
    task.cancel()
    await asyncio.wait([task])
    await job.step("mail", Script("sent"))
    assert Job(app.box, "report", key="k").step("mail", Script()) == "sent"


def test_an_open_job_stalls_when_nothing_runs_and_is_pruned_when_finished(app):
    def run(then):
        with new_job(app, stalled_after="50ms") as job:
            assert job.step("slow", lambda: outlast(0.1) or stalled(app)) == []
            then(job)

    with pytest.raises(ZeroDivisionError):
        run(lambda job: 1 / 0)
    assert "it is unfinished" in wait_until(lambda: stalled(app))[0]
    with pytest.raises(Rejected):
        run(lambda job: job.step("deliver", Script(Rejected("no such address"))))
    assert "its last step was rejected" in stalled(app)[0]
    new_job(app).finish()
    assert (stalled(app), app.box.ledger.run(jobs.prune())) == ([], 0)
    prune(app)
    assert app.box.ledger.run(jobs.prune()) == 1
    with pytest.raises(ResultPruned):
        new_job(app).step("slow", Script())


@only_sqlite
def test_an_operator_finds_a_stalled_job_and_sets_it_going(app):
    app.configure()
    with pytest.raises(OSError):
        new_job(app).step("deliver", Script(OSError()))
    assert "The job report 'document:7' has stalled" in app.cli("status", expect=3).stdout
    step = "report/deliver", "document:7:1"
    released = app.cli("resolve", *step, "--not-applied", "--force", "--reason", "no such mail")
    assert "next call" in released.stdout
    assert new_job(app).step("deliver", Script("sent")) == "sent"
    assert app.operations.status().stalled_jobs == []


@only_postgresql
def test_steps_run_on_the_applications_psycopg2_engine(app):
    box, script = Outbox(create_engine(app.url_for("psycopg2", ""))), Script(NotApplied(), "100%")
    with pytest.raises(NotApplied):
        Job(box, "report", key="k").step("deliver", script, "%s")
    for _ in range(2):
        with Job(box, "report", key="k") as job:
            assert job.step("deliver", script, "%s") == "100%"
    box.close()


class Customer:
    def __init__(self, *endings):
        self.script = Script(*endings)

    def greet(self):
        return self.script()


@only_sqlite
@pytest.mark.parametrize(
    "greet",
    [
        lambda job, customer: job.step("greet", Customer.greet, customer),
        lambda job, customer: job.step("greet", lambda whom: whom.greet(), customer),
        lambda job, customer: job.step("greet", customer.greet),
        lambda job, customer: job.step("greet", lambda: customer.greet()),
    ],
    ids=["self", "argument", "method", "closure"],
)
def test_another_object_does_not_take_the_place_of_a_step_that_raised(app, greet):
    job, ann, bob = new_job(app), Customer(NotApplied(), "ann"), Customer("bob")
    with pytest.raises(NotApplied):
        greet(job, ann)
    with pytest.raises(OutboxError, match="a retry or a new step"):
        greet(job, bob)
    assert [greet(job, ann), greet(job, bob)] == ["ann", "bob"]
    resumed = new_job(app)
    assert [greet(resumed, ann), greet(resumed, bob)] == ["ann", "bob"]


@only_sqlite
def test_a_retry_may_bring_a_new_client_that_is_excluded(app):
    job = new_job(app, exclude="client")
    with pytest.raises(NotApplied):
        job.step("greet", lambda client: client.greet(), Customer(NotApplied()))
    assert job.step("greet", lambda client: client.greet(), Customer("hi")) == "hi"
    assert app.box.get("report/greet", "document:7:1").result == "hi"
