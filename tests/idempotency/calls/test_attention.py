"""Which wrapped calls and jobs need a person, and which don't."""

import pytest

from idempotency import Job, ToolCall, once, tool
from outbox import (
    ABSENT,
    ActionRefused,
    EffectCancelled,
    NotApplied,
    OutcomeUnknown,
    PayloadMismatch,
    Rejected,
    ResultUnavailable,
)
from outbox.operations import Action, attention
from outbox.store.idempotency import unattended
from relay.observing.metrics import Metrics
from tests.idempotency.support import CLIENT, Script, lapse_leases, resolve
from tests.support.marks import only_sqlite


def problems(app):
    return attention(app.operations.status())


def gauge(app, name, /, **labels):
    samples = [s for metric in Metrics(app.box.ledger, (), {}).collect() for s in metric.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def prune_all(app):
    app.sql("UPDATE outbox.effects SET created_at = created_at - 7200000000")
    app.sql("UPDATE outbox.standings SET changed_at = changed_at - 7200000000")
    return app.operations.prune("1h", failed=True).effects


async def test_a_rejection_that_its_caller_got_needs_nobody_and_is_pruned(app):
    def refuse(effect):
        raise Rejected("no such parcel")

    script = Script(Rejected("card declined"))
    charge = once(app.box, "charge", key="order-1")
    with pytest.raises(Rejected):
        charge.call(script)
    assert (problems(app), app.state("charge", "order-1")) == ([], "failed")
    assert gauge(app, "outbox_effects", state="failed") == 0

    app.enqueue("ship", "parcel-1")
    await app.drain(ship={"call": refuse})
    assert [problem.partition(":")[0] for problem in problems(app)] == ["ship"]
    assert gauge(app, "outbox_effects", state="failed") == 1

    assert prune_all(app) == 2
    assert app.sql("SELECT * FROM outbox.rejections") == []
    with pytest.raises(ActionRefused):
        resolve(app, "charge", "order-1", Action.RETRY)
    with pytest.raises(Rejected, match="pruned"):
        charge.call(script)
    assert (script.calls, app.state("ship", "parcel-1")) == (1, "failed")


def test_a_rejected_step_matters_only_while_it_stops_its_job(app):
    job = Job(app.box, "signup", key="ann")
    with pytest.raises(Rejected):
        job.step("sms", Script(Rejected("no such number")))
    [problem] = problems(app)
    assert "its last step was rejected" in problem
    assert prune_all(app) == 0
    job.step("mail", Script("sent"))
    app.sql("UPDATE outbox.passed_over SET open_at = 0")
    assert (problems(app), prune_all(app)) == ([], 2)


def test_a_call_that_reconcile_released_for_a_dead_caller_needs_attention(app):
    program = """
        import os

        @once(Outbox(), "charge", key="a b", lookup=lambda e: ABSENT, settle=0, trust_absent=True)
        def charge():
            os.kill(os.getpid(), 9)

        if __name__ == "__main__":
            charge()
    """
    app.write("outbox.toml", f'database = "{app.url}"\nimports = ["shop"]\n')
    app.write("shop.py", CLIENT + program)
    assert app.spawn_python("shop.py").wait() == -9
    lapse_leases(app)
    app.cli("reconcile")
    said = " ".join(app.cli("status", expect=3).stdout.split())
    assert "1 pending, with no caller" in said and "`outbox cancel charge 'a b'`" in said
    assert gauge(app, "outbox_unattended_calls", destination="charge") == 1
    once(app.box, "charge", key="a b").call(lambda: None)
    assert problems(app) == []


def test_a_caller_that_saw_its_attempt_fail_has_time_to_come_back(app, monkeypatch):
    with pytest.raises(NotApplied):
        once(app.box, "sms", key="a").call(Script(NotApplied("busy")))
    with pytest.raises(TimeoutError):
        once(app.box, "charge", key="a", dedupes_for="24h").call(Script(TimeoutError()))
    with pytest.raises(NotApplied):
        once(app.box, "later", key="a").call(Script(NotApplied(retry_after="1h")))
    tool(app.box, "send_mail")(Script(NotApplied("busy")))(ToolCall("chat", 1))
    assert problems(app) == []
    monkeypatch.setattr(unattended, "RETURNS_WITHIN", -1)
    assert [problem.partition(":")[0] for problem in problems(app)] == ["charge", "sms"]


def test_a_request_that_was_turned_away_needs_nobody(app, monkeypatch):
    from werkzeug.test import Client
    from werkzeug.wrappers import Response

    from idempotency.wsgi import IdempotencyMiddleware

    busy = Script(NotApplied())
    shop = IdempotencyMiddleware(Response(status=429), app.box, caller=lambda environ: "ann")
    assert Client(shop).post(headers={"Idempotency-Key": "k"}, buffered=True).status_code == 429
    monkeypatch.setattr(unattended, "RETURNS_WITHIN", -1)
    assert (app.counts("requests"), problems(app)) == ({"pending": 1}, [])

    with pytest.raises(NotApplied):  # its key and its arguments look like a request's
        once(app.box, "pay", key=("a" * 32, 1)).call(lambda method: busy(), "card")
    assert [problem.partition(":")[0] for problem in problems(app)] == ["pay"]


@pytest.mark.parametrize(
    ("action", "cents", "error", "said"),
    [
        (Action.APPLIED, 5, ResultUnavailable, "can't be replayed"),
        (Action.APPLIED, 6, PayloadMismatch, "other arguments"),
        (Action.ABANDON, 5, OutcomeUnknown, "cancelled or abandoned"),
    ],
)
def test_a_job_that_can_never_resume_needs_attention(app, action, cents, error, said):
    script = Script(TimeoutError())

    def run(cents, returns=str):
        Job(app.box, "order", key="7").step("charge", script, cents, returns=returns)

    with pytest.raises(TimeoutError):
        run(5)
    resolve(app, "order/charge", "7:1", action)
    with pytest.raises(error):
        run(cents)
    [problem] = problems(app)
    assert "can't resume" in problem and said in problem
    assert gauge(app, "outbox_stalled_jobs", name="order") == 1
    if action is Action.APPLIED:
        run(5, returns=None)
    else:
        Job(app.box, "order", key="7").finish()
    assert (problems(app), script.calls) == ([], 1)


def test_an_operator_closes_a_stalled_job_with_the_command_that_status_names(app):
    def run(cents):
        Job(app.box, "order", key=("shop 1", 7)).step("charge", lambda cents: None, cents)

    run(5)
    with pytest.raises(PayloadMismatch):
        run(6)
    app.configure()
    assert "`outbox finish order 'shop 1:7'`" in " ".join(
        app.cli("status", expect=3).stdout.split()
    )
    assert "no stalled job" in app.cli("finish", "order", "shop 1:8", expect=1).stderr
    app.cli("finish", "order", "shop 1:7")
    assert problems(app) == []


@only_sqlite
def test_an_open_job_whose_step_was_cancelled_is_reported_at_once(app):
    def run():
        with Job(app.box, "order", key="7") as job:
            job.step("charge", Script(NotApplied()))

    with pytest.raises(NotApplied):
        run()
    resolve(app, "order/charge", "7:1", Action.CANCEL)
    assert "can't resume" in problems(app)[0]
    with pytest.raises(EffectCancelled):
        run()


def test_a_caller_waits_for_settle_only_if_it_passes_within_wait(app):
    script, asked = Script(TimeoutError(), "sent"), []

    def send(**options):
        def find(effect):
            asked.append(effect)
            return ABSENT

        options |= {"lookup": find, "settle": "3s", "trust_absent": True}
        return once(app.box, "mail", key="a", **options).call(script)

    with pytest.raises(TimeoutError):
        send()
    with pytest.raises(OutcomeUnknown, match="could still land"):
        send(wait=0)
    assert (send(), script.calls, len(asked)) == ("sent", 2, 3)


@only_sqlite
def test_a_repeatable_step_that_runs_again_leaves_its_job_clear(app):
    script = Script(object(), "fine")
    for _ in range(2):
        Job(app.box, "report", key="7").step("read", script, repeatable=True)
    assert (script.calls, problems(app)) == (2, [])
