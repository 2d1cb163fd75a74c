"""`approval=` on `once` and on the steps of jobs."""

import pytest

from idempotency import Job, once
from outbox import (
    ActionRefused,
    ApprovalDenied,
    AwaitingApproval,
    InvalidIntent,
    NotApplied,
    PayloadMismatch,
)
from outbox.operations import attention


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(app, paid):
    def call(key, amount, **options):
        def pay(amount):
            if amount == 0:
                raise NotApplied
            paid.append(amount)
            return amount

        return once(app.box, "refund", key=key, **options).call(pay, amount)

    return call


def test_a_call_runs_once_after_its_approval_and_never_after_a_denial(app, approvals, refund, paid):
    large = {"approval": lambda amount: amount > 100}
    assert refund("small", 5, **large) == 5
    for options in (large, large, {}):
        for key in ("yes", "no"):
            with pytest.raises(AwaitingApproval, match=f"outbox approve refund {key}"):
                refund(key, 500, **options)
    with pytest.raises(PayloadMismatch):
        refund("yes", 900, **large)
    with pytest.raises(InvalidIntent, match="True or False"):
        refund("sloppy", 500, approval=lambda amount: None)
    assert attention(app.operations.status()) == []
    assert [request.effect.payload for request in approvals.waiting()] == [{"amount": 500}] * 2

    approvals.approve("refund", "yes", reason="fine")
    approvals.deny("refund", "no", reason="too much")
    assert refund("yes", 500, **large) == refund("yes", 500) == 500
    with pytest.raises(ApprovalDenied) as denied:
        refund("no", 500)
    assert denied.value.reason == "too much"
    assert paid == [5, 500]


def test_other_arguments_need_an_approval_of_their_own(app, approvals, refund, paid):
    with pytest.raises(AwaitingApproval):
        refund("swapped", 1, approval=True)
    [first] = approvals.waiting()
    approvals.approve("refund", "swapped", reason="fine")
    with pytest.raises(NotApplied):
        refund("raised", 0)

    with pytest.raises(AwaitingApproval):
        refund("swapped", 900, on_mismatch="keep")
    with pytest.raises(AwaitingApproval):
        refund("raised", 800, on_mismatch="keep", approval=True)
    for fingerprint in (None, first.fingerprint):
        with pytest.raises(ActionRefused, match="fingerprint"):
            approvals.approve("refund", "swapped", fingerprint=fingerprint, reason="fine")
    assert paid == []

    second, third = approvals.waiting()
    assert (second.effect.payload, third.effect.payload) == ({"amount": 900}, {"amount": 800})
    approvals.approve("refund", "swapped", fingerprint=second.fingerprint, reason="fine")
    assert refund("swapped", 900) == 900
    history = ["approved", "approval_asked", "approved", "applied"]
    assert app.history("refund", "swapped") == history


def test_a_job_goes_on_from_the_step_that_waited(app, approvals, paid):
    def run():
        with Job(app.box, "close", key="j", stalled_after="1ms") as job:
            job.step("note", lambda: paid.append("note"))
            job.step("pay", lambda amount: paid.append(amount), 500, approval=True)

    for _ in range(2):
        with pytest.raises(AwaitingApproval):
            run()
    [request] = approvals.waiting()
    approvals.approve("close/pay", request.effect.key, reason="fine")
    run()
    assert paid == ["note", 500]
