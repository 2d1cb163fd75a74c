"""After an erasure, no byte of a dump or of the SQLite file has the subject's text."""

import io
import sqlite3
from contextlib import suppress
from functools import partial

import pytest
from sqlalchemy import Engine, event

from idempotency import Job, once
from idempotency.wsgi import IdempotencyMiddleware
from outbox import (
    CantTell,
    EffectCancelled,
    Intent,
    JobErased,
    OutcomeUnknown,
    Rejected,
    ResultPruned,
)
from outbox.model.states import Ending
from outbox.operations import Action
from outbox.store.delivery import outcomes
from outbox.store.handlers import runs
from outbox.store.recovery import revisions
from tests.support.claims import DEDUPES, LOOKUP, NOTHING, HandRelay
from tests.support.planted import assert_absent, assert_present

JANE = "jane@planted.example"


class Planter:
    """Makes a text of its own for each place, so that a failure names the place."""

    def __init__(self):
        self.texts = [JANE]

    def __call__(self, place):
        self.texts.append(text := f"planted-{place}-")
        return text


def plant_in_relayed_effects(app, plant):
    def attempted(name, ending=None, contract=NOTHING, outcome=(), **options):
        key, payload = plant(f"{name}-key"), {"to": plant(f"{name}-payload")}
        app.enqueue(name, key, payload, subject=JANE, **options)
        relay = HandRelay(app, contract, name)
        if ending:
            claim, _ = relay.take(ordered="ordering_key" in options)
            relay.report(claim, key, ending, **dict(outcome))
        return relay, key

    run = app.box.ledger.run
    run(runs.declare("sent", ["succeeded"]))
    labels = {"headers": {"X": plant("header")}, "params": {"p": plant("param")}}
    _, key = attempted("sent", Ending.APPLIED, outcome={"result": plant("result")}, **labels)
    run(revisions.store(app.box.get("sent", key), plant("revision")))
    [owed] = run(
        runs.claim(app.box.ledger.layout, runs.HandlerName("sent", runs.State.SUCCEEDED), 1, 9)
    )
    run(runs.record_failure(owed, plant("handler-error"), 60))

    line = plant("ordering-key")
    attempted("failed", Ending.REJECTED, outcome={"detail": plant("rejection")}, ordering_key=line)
    app.enqueue(
        "failed",
        plant("follower"),
        b"\xff" + plant("bytes").encode(),
        subject=JANE,
        ordering_key=line,
    )
    HandRelay(app, NOTHING, "failed").take(ordered=True)  # moves the follower to its line
    attempted("retried", Ending.NOT_APPLIED, ordering_key=plant("line-of-a-retry"))
    attempted("resent", Ending.UNKNOWN, DEDUPES, {"detail": plant("timeout")})
    relay, key = attempted("unknown", Ending.UNKNOWN, LOOKUP, {"detail": plant("doubt")})
    relay.ask(key)(CantTell(plant("lookup-note")))
    _, key = attempted("abandoned", Ending.UNKNOWN)
    app.operations.act(Action.ABANDON, "abandoned", key, reason=plant("reason"))
    attempted("running")[0].take()
    attempted("pending", delay="1h")

    # Successes that share a row with another subject's.
    intents = [Intent({}, str(n), subject=[JANE, "bob"][n % 2]) for n in range(4)]
    with app.engine.begin() as tx:
        app.box.enqueue_many(tx, "batch", intents)
    claim, _ = HandRelay(app, NOTHING, "batch").take()
    results = [f'"{plant("batched")}"', '"result about bob"'] * 2
    applied = {claim: dict(zip(claim.members, results, strict=True))}
    run(outcomes.finish_successes(app.box.ledger.layout, "batch", applied))

    _, key = attempted("confirmed", Ending.UNKNOWN)
    effect = app.box.get("confirmed", key)
    with app.engine.begin() as tx:
        app.box.confirm(tx, effect.id, result=plant("evidence"))


def post(app, ran, caller, key, reply):
    def application(environ, start_response):
        ran.append("request")
        start_response("201 Created", [])
        return [reply.encode()]

    guarded = IdempotencyMiddleware(application, app.box, caller=lambda environ: caller)
    environ = {"REQUEST_METHOD": "POST", "PATH_INFO": f"/{key}/path", "wsgi.input": io.BytesIO()}
    statuses = []
    body = guarded(
        environ | {"HTTP_IDEMPOTENCY_KEY": key}, lambda status, *_: statuses.append(status)
    )
    list(body)
    getattr(body, "close", list)()
    return statuses[0]


@pytest.fixture
def no_secure_delete(app):
    """Leave deleted text in the file, as SQLite does unless it was built like Debian's."""

    def switch_off(connection, _):
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA secure_delete = OFF")

    app.engine.dispose()
    event.listen(Engine, "connect", switch_off)
    yield
    event.remove(Engine, "connect", switch_off)


def test_no_planted_text_is_left_and_no_repeat_runs(app, cli, no_secure_delete):
    plant, ran = Planter(), []

    def call(argument, outcome):
        ran.append(argument)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def wrapped(name, outcome):
        guard = once(app.box, name, key=plant(f"{name}-key"), subject=JANE)
        return partial(
            guard.call, lambda argument: call(argument, outcome), plant(f"{name}-argument")
        )

    def page_through(job):
        with job.cursor(source="pages", schema="1", start=0) as cursor, app.engine.begin() as tx:
            cursor.advance(tx, plant("position"))

    job_key, idle_key = plant("job-key"), plant("key-of-a-job-with-no-step")

    def run_job():
        with Job(app.box, "report", key=job_key, subject=JANE) as job:
            job.step("write", call, plant("step-argument"), plant("step-result"))
            job.step("pages", lambda: page_through(job))

    charge = wrapped("charge", plant("once-result"))
    decline = wrapped("decline", Rejected(plant("once-rejection")))
    crash = wrapped("crash", OSError(plant("once-error")))
    request = partial(post, app, ran, JANE, plant("request-key"), plant("saved-reply"))
    for each in (charge, decline, crash, run_job, request):
        with suppress(Rejected, OSError):
            each()
    Job(app.box, "idle", key=idle_key, subject=JANE).__enter__()
    plant_in_relayed_effects(app, plant)
    assert_present(app, *plant.texts)
    ran.clear()

    cli(f"erase --subject {JANE} --by {JANE} --yes --reason", f"Asked by {JANE.upper()}, ticket 7")
    assert_absent(app, *plant.texts, JANE.upper())
    assert app.box.get("batch", "1").result == "result about bob"

    repeats = {charge: ResultPruned, decline: EffectCancelled, crash: OutcomeUnknown}
    for repeat, error in (repeats | {run_job: ResultPruned}).items():
        with pytest.raises(error):
            repeat()
    with pytest.raises(JobErased), Job(app.box, "idle", key=idle_key, subject=JANE) as job:
        job.step("first", call, idle_key, None)
    assert request() == "410 Gone"
    payload = {"to": "planted-pending-payload-"}
    receipt = app.enqueue("pending", "planted-pending-key-", payload, subject=JANE)
    assert (receipt.created, receipt.state, ran) == (False, "cancelled", [])
    assert_absent(app, *plant.texts)
