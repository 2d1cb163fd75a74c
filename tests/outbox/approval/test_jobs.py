"""Relayed jobs whose steps await approval, on an encrypted ledger."""

from dataclasses import replace

import pytest

from idempotency import Job, once
from outbox import ApprovalDenied, Outbox
from outbox.operations import Operations, attention
from relay import Relay
from tests.support.marks import only_sqlite

KEYS = ["A" * 43 + "="]


@only_sqlite
@pytest.mark.parametrize("is_wrapped", [False, True], ids=["a step", "a once call as a step"])
async def test_jobs_wait_with_no_alarm_and_go_on_after_the_decision(app, is_wrapped):
    box = Outbox(app.engine, namespace="test", encryption_keys=KEYS)
    operations, done = Operations(box.ledger), []

    def pay(order):
        done.append(f"paid {order}")

    def run(effect):
        with Job(box, "close", key=effect.key, stalled_after="1ms") as job:
            try:
                if is_wrapped:
                    job.step(
                        "pay", once(box, "pay", key=effect.key, approval=True)(pay), effect.key
                    )
                else:
                    job.step("pay", pay, effect.key, approval=True)
            except ApprovalDenied as denied:
                if effect.key != "caught":
                    raise
                job.step("tell", lambda reason: done.append(reason), denied.reason)

    jobs = {"call": run, "dedupes_for": "forever", "concurrency": 1, "retry": {"max_attempts": 1}}
    settings = replace(app.settings(jobs=jobs), encryption_keys=KEYS)
    for key in ("approved", "caught", "uncaught"):
        with app.engine.begin() as tx:
            box.enqueue(tx, "jobs", {}, key=key)
    await Relay(settings).run(drain=True)
    assert (done, attention(operations.status())) == ([], [])

    for request in operations.approvals.waiting():
        effect, approvals = request.effect, operations.approvals
        decide = approvals.approve if effect.payload["order"] == "approved" else approvals.deny
        decide(effect.destination, effect.key, fingerprint=request.fingerprint, reason="checked")
    await Relay(settings).run(drain=True)
    assert sorted(done) == ["checked", "paid approved"]
    states = [box.get("jobs", key).state for key in ("approved", "caught", "uncaught")]
    assert states == ["succeeded", "succeeded", "failed"]
    box.close()
