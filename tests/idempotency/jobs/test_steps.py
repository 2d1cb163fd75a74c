"""Which keywords are a step's options, and when a repeatable step runs again."""

from dataclasses import dataclass
from functools import partial

import pytest
import requests
from tenacity import Retrying

from idempotency import Job, once
from idempotency.calls.policy import OPTION_NAMES
from idempotency.jobs.files import keeper
from outbox import OutboxError, PayloadMismatch, ResultUnavailable, SettingsError
from tests.idempotency.support import Script
from tests.support.marks import only_sqlite

HUGE = "x" * 5 * 2**20  # too large for a `once` call, and for a step under a lowered limit


@pytest.fixture(autouse=True)
def _low_limit(monkeypatch):
    monkeypatch.setattr(keeper, "MAX_STEP_RESULT_BYTES", 2**20)


def new_job(app):
    return Job(app.box, "report", key="k")


@only_sqlite
def test_a_timeout_for_requests_is_not_swallowed(app, provider):
    with pytest.raises(SettingsError, match=r"with_options\(timeout="):
        new_job(app).step("post", requests.post, provider.url, timeout=5)
    assert provider.requests == []
    with pytest.raises(ValueError, match="timeout"):  # it reaches requests, which refuses it
        new_job(app).with_options(timeout=5).step("post", requests.post, provider.url, timeout=-1)


@only_sqlite
def test_every_option_name_can_be_given_to_the_function(app):
    def echo(**keywords):
        return keywords

    job, names = new_job(app), dict.fromkeys([*OPTION_NAMES, "repeatable"], 1)
    assert job.with_options(wait="1s").step("echo", echo, **names) == names
    assert job.step("echo", partial(echo, timeout=5), timeout="1m") == {"timeout": 5}
    assert job.step("echo", echo, repeatable=True, dedupes_for="1h") == {}
    assert job.step("echo", echo, lookup=print, settle="1s", returns=dict[str, int]) == {}
    assert job.step("echo", echo, retry=Retrying()) == {}
    for keyword in [{"wait": True}, {"retry": 3}]:
        with pytest.raises(SettingsError, match=r"functools\.partial"):
            job.step("echo", echo, **keyword)
    for name in OPTION_NAMES - {"dedupes_for", "trust_absent"}:
        with pytest.raises(SettingsError, match=name):
            job.step("echo", echo, **{name: "5s"})
    with pytest.raises(SettingsError, match="`repeatable` is an option"):
        job.step("echo", lambda repeatable=False: None, repeatable=True)
    assert app.counts("report/echo") == {"succeeded": 5}


@only_sqlite
def test_with_options_is_the_same_run_of_the_job(app):
    job, script = new_job(app), Script(OSError(), "again")
    with pytest.raises(OutboxError, match="started inside"):
        job.with_options().step("outer", lambda: job.step("inner", Script()))
    with pytest.raises(OSError):
        job.with_options(repeatable=True).step("read", script)
    assert job.step("read", script, repeatable=True) == "again"
    assert app.box.get("report/read", "k:2").result == "again"


@pytest.mark.parametrize("value", [HUGE, object()], ids=["too large", "no JSON"])
def test_a_repeatable_step_whose_result_was_not_kept_runs_again(app, value):
    read, deliver = Script(value, value, "small"), Script("sent")

    def run():
        with new_job(app) as job:
            return job.step("read", read, repeatable=True), job.step("deliver", deliver)

    assert [run() for _ in range(4)] == [(value, "sent")] * 2 + [("small", "sent")] * 2
    assert (read.calls, deliver.calls, app.operations.status().stalled_jobs) == (3, 1, [])
    assert app.counts("report/read") == {"succeeded": 1}
    assert app.history("report/read", "k:1") == [
        *["applied", "reopened"] * 2,
        "applied",
    ]


@dataclass
class Old:
    amount: int
    open_questions: list[str]


@dataclass
class New:
    amount: int


@only_sqlite
def test_a_repeatable_step_runs_again_for_a_new_type_and_no_other_step_does(app):
    def run(value, **options):
        return new_job(app).step("ask", lambda: value, returns=type(value), **options)

    run(Old(5, ["why?"]))
    with pytest.raises(ResultUnavailable, match="open_questions"):
        run(New(6))
    assert run(New(7), repeatable=True) == run(New(8), repeatable=True) == New(7)


def test_later_repeatable_steps_follow_a_new_value_but_no_effect_is_repeated(app):
    read, deliver = Script(HUGE, "new"), Script("sent")

    def run():
        job = new_job(app)
        text = job.step("read", read, repeatable=True)
        size = job.step("measure", lambda text: len(text), text, repeatable=True)
        job.step("deliver", deliver, size)

    run()
    with pytest.raises(PayloadMismatch, match="report/deliver"):
        run()
    assert (app.box.get("report/measure", "k:2").result, deliver.calls) == (3, 1)


@only_sqlite
def test_without_a_rerun_a_repeatable_steps_arguments_must_match(app):
    new_job(app).step("measure", lambda text: len(text), "a", repeatable=True)
    with pytest.raises(PayloadMismatch):
        new_job(app).step("measure", lambda text: len(text), "ab", repeatable=True)


@only_sqlite
def test_a_lost_result_inside_a_repeatable_step_is_not_made_again(app):
    script = Script(HUGE)
    charge = once(app.box, "charge", key="k")(script)
    new_job(app).step("pay", lambda: charge(), repeatable=True)
    with pytest.raises(ResultUnavailable, match="The call charge"):
        new_job(app).step("pay", lambda: charge(), repeatable=True)
    assert script.calls == 1
