"""What operators see of jobs, from the CLI and the dashboard, and how they reset a step."""

from contextlib import nullcontext

import pytest

from idempotency import Job, once
from outbox import ActionRefused, AwaitingApproval, PayloadMismatch, Rejected
from outbox.operations import Action, attention
from tests.idempotency.jobs.test_waiting import pass_time, relayed, send
from tests.idempotency.support import Script
from tests.outbox.operations.conftest import cli
from tests.relay.dashboard.conftest import client, serve, sign_in
from tests.support.marks import only_sqlite

__all__ = ["cli", "client", "serve", "sign_in"]


def states(app):
    return {job.key: job.state for job in app.operations.jobs.list().jobs}


async def test_a_waiting_job_stalls_only_if_nothing_resumes_it(app):
    def ask(job):
        job.step("draft", str, repeatable=True)
        return job.wait_for("reply", timeout="3d")

    for key in ("answered", "k"):
        app.enqueue("jobs", key)
    await app.drain(jobs=relayed(app, ask))
    pass_time(app, 86400)
    assert set(states(app).values()) == {"waiting"}
    assert not (status := app.operations.status()).stalled_jobs and not status.unattended

    send(app, 1, job_key="answered")
    assert states(app) == {"answered": "idle", "k": "waiting"}
    pass_time(app, 3600)  # with no relay running
    assert {job.key for job in app.operations.status().stalled_jobs} == {"answered"}
    pass_time(app, 2 * 86400 - 3600)
    assert states(app)["k"] == "idle"
    pass_time(app, 3600)
    assert states(app)["k"] == "stalled"
    app.operations.finish_job("ask", "k")
    assert app.state("ask/reply", "k:2") == "cancelled"


async def test_cancelling_its_effect_ends_a_job_wherever_it_has_stopped(app):
    def run(effect):
        job = Job(app.box, "ask", key=effect.key.removesuffix(" again"))
        with nullcontext() if effect.key == "no block" else job:
            job.step("draft", str, repeatable=True)
            if effect.key == "failed":
                raise Rejected
            job.step("pay", lambda: None, approval=effect.key == "approval")
            job.wait_for("reply", timeout="forever")

    jobs = {"call": run, "dedupes_for": "forever"}
    keys = ["signal", "approval", "failed", "no block", "shared again"]
    app.enqueue("jobs", "shared")
    await app.drain(jobs=jobs)
    for key in keys:
        app.enqueue("jobs", key)
    await app.drain(jobs=jobs)
    pass_time(app, 86400)
    for key in keys:
        app.operations.act(Action.CANCEL, "jobs", key, reason="not needed")
    for _ in ("before a relay has seen it", "after"):
        assert states(app) == {"shared": "waiting"}
        assert app.operations.jobs.show("ask", "signal").state == "finished"
        assert attention(app.operations.status()) == []
        await app.drain(jobs=jobs)
    assert not list(app.operations.approvals.waiting())
    app.operations.prune(0)
    assert (
        app.sql("SELECT key FROM outbox.effects WHERE key NOT LIKE 'shared%' AND key <> ''") == []
    )


def test_a_job_that_awaits_an_approval_has_not_stalled(app):
    refund = once(app.box, "refund", key="r", approval=True)(lambda: None)
    with pytest.raises(AwaitingApproval):
        Job(app.box, "ask", key="own").step("refund", lambda: None, approval=True)
    with pytest.raises(AwaitingApproval), Job(app.box, "ask", key="inner") as job:
        job.step("refund", refund)
    pass_time(app, 86400)
    assert states(app) == {"own": "waiting", "inner": "waiting"}
    app.operations.approvals.approve("refund", "r", reason="fine")
    assert states(app)["inner"] == "idle"
    pass_time(app, 3600)
    assert states(app) == {"own": "waiting", "inner": "stalled"}


async def test_the_cli_lists_jobs_and_tells_a_deploy_when_they_are_done(app, cli):
    def run(effect):  # with no `with` block
        return Job(app.box, "ask", key=effect.key).wait_for("reply", timeout="forever")

    jobs = {"call": run, "dedupes_for": "forever"}
    handled = Job(app.box, "handled", key="k")
    with pytest.raises(Rejected):
        handled.step("charge", Script(Rejected()))
    handled.step("apologize", Script(None))
    app.enqueue("jobs", "k")
    await app.drain(jobs=jobs)
    send(app, 1, name="note")

    listed = cli("job list", "ask", "--exit-code", expect=3).out
    assert "waiting" in listed and "the signal reply" in listed
    assert "These are: ask." in cli("job list", "handled", "--exit-code").out
    assert cli("job list", "--json").json["under_way"] == {"ask": 1}
    story = cli("job show", "ask", "k", "--json").json
    assert [(s["name"], s["signal"], s["until"]) for s in story["steps"]] == [
        ("reply", "reply", None)
    ]
    assert [signal["name"] for signal in story["unread_signals"]] == ["note"]
    assert "waits for a signal" in cli("show", "jobs", "k").out
    assert "has not started" in cli("job show", "ask", "other", expect=1).err

    send(app, 1)
    await app.drain(jobs=jobs)
    assert "No job is under way" in cli("job list", "ask", "--exit-code").out
    assert "is finished" in cli("job show", "ask", "k").out


def test_a_reset_repeats_a_repeatable_step_and_never_another(app, cli):
    draft, mail = Script("bad", "good", "third"), Script("sent")

    def run(*, mails):
        with Job(app.box, "report", key="k") as job:
            text = job.step("draft", draft, repeatable=True)
            text = job.step("format", lambda words: words.upper(), text, repeatable=True)
            if mails:
                job.step("mail", mail, text)
            raise LookupError(text)

    with pytest.raises(LookupError, match="BAD"):
        run(mails=False)
    cli("job reset", "report", "k", "1", "--reason", "nonsense", "--by", "ann")
    event = app.operations.story("report/draft", "k:1").history[-1]
    assert (event.kind, event.actor, event.detail) == ("reopened", "ann", "nonsense")
    with pytest.raises(LookupError, match="GOOD"):
        run(mails=True)

    for number, problem in ((3, "could act twice"), (1, "--force"), (4, "no step 4")):
        with pytest.raises(ActionRefused, match=problem):
            app.operations.jobs.reset("report", "k", number, reason="again")
    app.operations.jobs.reset("report", "k", 1, reason="again", force=True)
    with pytest.raises(PayloadMismatch):
        run(mails=True)
    assert (draft.calls, mail.calls) == (3, 1)


async def test_a_wait_that_timed_out_starts_over_after_a_reset(app):
    jobs = relayed(app, lambda job: job.wait_for("reply", timeout="1d"))
    app.enqueue("jobs", "k")
    await app.drain(jobs=jobs)
    pass_time(app, 86400)
    await app.drain(jobs=jobs)
    app.operations.jobs.reset("ask", "k", 1, reason="they were on holiday")
    app.operations.act(Action.RETRY, "jobs", "k", reason="wait again")
    await app.drain(jobs=jobs)
    assert states(app) == {"k": "waiting"}
    send(app, "back")
    await app.drain(jobs=jobs)
    assert app.box.get("jobs", "k").result == "back"


@only_sqlite
def test_the_dashboard_leads_from_a_stalled_job_to_its_steps(app, client):
    job = Job(app.box, "report", key="<b>7</b>")
    job.step("draft", str, repeatable=True)
    with pytest.raises(OSError):
        job.step("mail", Script(OSError("no answer")))
    listed = client.get("/jobs")
    assert "stalled" in listed.text and "<b>" not in listed.source
    link = client.get("/").attribute(r'href="(/job\?[^"]+)"')
    assert "no answer" in client.get(link).text

    refused = client.post(link, action="reset", step="1", reason="nonsense")
    assert refused.status == 409 and "may have used its result" in refused.text
    assert client.post(link, action="reset", step="1", reason="why not", force="on").status == 200
    assert app.state("report/draft", "<b>7</b>:1") == "pending"
    assert client.get("/job?name=report&key=8").status == 404
