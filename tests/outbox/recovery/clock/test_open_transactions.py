"""A transaction reads the clock before a step, and commits after another process has seen it."""

import threading
from contextlib import closing, contextmanager
from itertools import count

import pytest

from outbox import Outbox
from outbox.common.generators import drive
from outbox.db.sql import BEGIN, steady_time
from outbox.model.claims import Claim
from outbox.model.states import Ending, Outcome
from outbox.store.delivery import claims, outcomes, tenant_turns
from outbox.store.delivery.tenant_claims import Share
from tests.outbox.recovery.clock.stepping import HOUR, look, take_of_tenants
from tests.support.claims import NO_DELAY, NOTHING, HandRelay


@contextmanager
def watched_by_another(app, server):
    """Yield a function that steps the clock, and gives another process time to correct for it."""
    with closing(Outbox(app.url)) as other:
        look(other)
        noticing = threading.Thread(target=look, args=[other])

        def step(size):
            server.step_clock(size)
            noticing.start()
            noticing.join(1.5)

        yield step
        noticing.join()


def run_across_a_step(app, server, size, program, statements):
    """Step the clock after so many statements, and go on slowly while another process sees it."""
    look(app.box)
    done = count(1)
    with watched_by_another(app, server) as step:

        def slowly(statement):
            rows = yield statement
            if next(done) == statements:
                step(size)
            return rows

        app.box.ledger.run(drive(program, slowly))
    return app.box.ledger.run(steady_time())


@pytest.mark.parametrize("frozen_before", ["admit_arrivals", "save"])
def test_a_claim_that_spans_a_step_back_puts_off_no_tenant(app, server, frozen_before, monkeypatch):
    go_on = getattr(tenant_turns, frozen_before)

    def step_meanwhile(*arguments):
        monkeypatch.undo()
        step(-HOUR)
        return go_on(*arguments)

    app.enqueue("ship", "first", tenant="acme")
    app.enqueue("ship", "second", tenant="acme")
    server.step_clock(2 * HOUR)  # so that both are due after the step back too
    with watched_by_another(app, server) as step:
        monkeypatch.setattr(tenant_turns, frozen_before, step_meanwhile)
        keys = take_of_tenants(app, Share(1))
    assert keys + take_of_tenants(app, Share(2)) == ["first", "second"]


@pytest.mark.parametrize("size", [HOUR, -HOUR])
def test_a_claim_that_commits_just_after_a_step_keeps_its_lease(app, server, size):
    def take():
        yield BEGIN()  # stands for a slow commit
        claim = Claim("ship", "by-hand", NOTHING, 60.0, asked_at=0.0)
        request = claims.ClaimRequest(False, 0, 10, 2**20)
        yield from claims.take(app.box.ledger.layout, claim, request)

    app.enqueue("ship", "a")
    now = run_across_a_step(app, server, size, take(), statements=2)
    [(lease_until,)] = app.sql("SELECT lease_until FROM outbox.claims")
    assert 50 < lease_until / 1e6 - now < 62


@pytest.mark.parametrize("size", [HOUR, -HOUR])
def test_an_outcome_that_commits_just_after_a_step_keeps_its_delay(app, server, size):
    app.enqueue("ship", "a")
    claim, _ = HandRelay(app, NOTHING).take()
    outcome = Outcome(Ending.NOT_APPLIED, retry_after=60)
    report = outcomes.AttemptOutcome(claim, app.box.get("ship", "a").seq, outcome)
    record = outcomes.record("ship", [report], NO_DELAY, NOTHING)
    # The second statement takes the destination's locks, and reads the clock.
    now = run_across_a_step(app, server, size, record, statements=2)
    assert 50 < app.box.get("ship", "a").status.due_at - now < 70
