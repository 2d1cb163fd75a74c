"""The rules make exactly the changes of state in the table, and the docs show that table."""

# ruff: noqa: RET503

from copy import copy
from pathlib import Path
from random import Random

import pytest
from msgspec.structs import replace

from outbox.config.policies import Retry
from outbox.model import rules, transitions
from outbox.model.states import (
    CLOSED,
    FOREVER,
    NEW,
    Contract,
    Ending,
    Outcome,
    State,
    StopReason,
    Wait,
)
from outbox.model.transitions import TRANSITIONS, Trigger
from tests.support.transitions import TRIGGER_OF_EVENT, unlisted_transitions

LEASE = 15
STEPS = 60
# The last two lives each reach a rare transition, from running to unknown. After a change to this
# file or to the rules, a run with range(40_000) finds such seeds again.
SEEDS = [*range(3000), 5893, 20071]
SEEDS += range(-300, 0)  # these lives begin by awaiting approval
CONTRACTS = [
    Contract("here", timeout=10),
    Contract("here", timeout=10, settle=20),
    Contract("here", timeout=10, dedupes_for=300),
    Contract("here", timeout=10, dedupes_for=300, settle=20),
    Contract("here", timeout=10, dedupes_for=FOREVER),
    Contract("elsewhere", timeout=10, dedupes_for=300, settle=20),
]


class SteadyRetry(Retry, frozen=True):
    def delay_after(self, failures):
        return 2.0  # no jitter, so that a seed always gives the same life


class Life:
    """One effect, with each rule applied under the conditions under which the store applies it.

    A step returns its trigger, or None if it is not possible now.
    """

    def __init__(self, seed):
        self.chance = chance = Random(seed)
        self.status, self.now, self.contract = NEW, 1000.0, chance.choice(CONTRACTS)
        self.needs_approval, self.is_approved = seed < 0, False
        if self.needs_approval:
            self.status = rules.after_asking(NEW)
        self.retry = SteadyRetry(max_attempts=chance.choice([None, 1, 3]))
        self.expires_at = chance.choice([None, None, 1020.0, 1100.0])
        self.ordered, self.by_caller = chance.random() < 0.3, chance.random() < 0.2
        self.holder = None  # the attempt whose claim holds the effect
        self.lost = []  # attempts that have lost their claim, and may still report
        self.claims = self.restores = 0

    @property
    def state(self):
        is_running = self.holder and self.status.state is State.PENDING
        return State.RUNNING if is_running else self.status.state

    @property
    def context(self):
        return rules.DecisionContext(
            self.now,
            self.contract,
            self.expires_at,
            self.ordered,
            bool(self.holder),
            self.by_caller,
        )

    def claim(self):
        is_due = self.by_caller or self.now >= (self.status.due_at or 0.0)
        is_held = self.status.wait or self.status.awaits_approval
        if self.state is State.PENDING and is_due and not is_held:
            assert self.is_approved or not self.needs_approval
            self.claims += 1
            number, until = self.status.attempts + 1, self.now + LEASE
            self.holder = rules.AttemptRecord(self.claims, number, self.now, until, self.contract)
            return Trigger.CLAIM

    def report(self):
        if attempt := self.holder:
            ending = self._report(attempt)
            if ending is not Ending.GIVEN_BACK or self.state is State.PENDING:
                return TRIGGER_OF_EVENT[ending]
            if self.before is not State.RUNNING:
                return Trigger.GIVE_BACK
            self.before = State.PENDING  # no attempt began, so the history leaves `running` out
            return Trigger.WITHHOLD

    def report_late(self):
        if self.lost:
            return TRIGGER_OF_EVENT[self._report(self.chance.choice(self.lost))]

    def _report(self, attempt):
        ending = self.chance.choice([*Ending, Ending.OVERDUE])
        if ending is not Ending.OVERDUE:
            self.holder = None if attempt is self.holder else self.holder
            self.lost = [other for other in self.lost if other is not attempt]
        waits = ending is Ending.UNKNOWN and self.chance.random() < 0.2
        outcome = Outcome(ending, wait=Wait(1, State.RUNNING) if waits else None)
        attempt = replace(attempt, lease_until=self.now + LEASE)
        self.status = rules.after_report(self.status, attempt, outcome, self.retry, self.context)
        return ending

    def lose_claim(self):
        if attempt := self.holder:
            self.holder = None
            self.lost = [*self.lost, attempt]
            self.status = rules.after_lost_claim(self.status, attempt, self.context)
            return Trigger.DOUBT

    def find(self):
        self.status = rules.after_found(self.status)
        return Trigger.FOUND

    def miss(self):
        may_ask = self._is_in_doubt() and not self.holder
        if may_ask and not rules.absence_block(self.status, self.contract, self.now, trusted=True):
            self.status = rules.after_absence(self.status, self.context)
            return Trigger.ABSENT

    def release(self):
        if self.state is State.FAILED and self.now < (self.expires_at or FOREVER):
            self.status = rules.after_release(self.status, self.context)
            return Trigger.RETRY
        if self._is_in_doubt() and not self.holder and not rules.call_lives(self.status, self.now):
            self.status = rules.after_release(self.status, self.context)
            return Trigger.ABSENT

    def cancel(self):
        if self.state not in CLOSED and self.status.stop is not StopReason.CANCELLED:
            self.status = rules.after_cancel(self.status, self.context)
            return Trigger.CANCEL

    def abandon(self):
        if self._is_in_doubt() and self.state is not State.RUNNING:
            self.status = rules.after_abandon(self.status)
            return Trigger.ABANDON

    def detach(self):
        if self.state not in CLOSED:
            was_claimed, self.holder = bool(self.holder), None
            self.status = rules.after_detach(self.status, was_claimed, self.context)
            return Trigger.DETACH

    def restore(self):
        self.restores += 1
        replay_since = self.chance.choice([None, 900.0])
        erased = rules.ErasedAttempts(self.restores, 1000.0, replay_since, self.now, self.contract)
        self.status = rules.after_restore(self.status, erased, self.context)
        return Trigger.RESTORE

    def lift(self):
        if numbers := [doubt.restore for doubt in self.status.doubts if doubt.restore]:
            self.status = rules.after_lossless(self.status, numbers[-1], self.context)
            return Trigger.LOSSLESS

    def wake(self):
        if self.status.wait:
            self.status = rules.after_wait(self.status, self.context)
            return Trigger.WITHHOLD

    def approve(self):
        if self.status.awaits_approval:
            self.status, self.is_approved = rules.after_approval(self.status), True

    def deny(self):
        if self.status.awaits_approval:
            self.status = rules.after_denial(self.status, "no", self.context)
            return Trigger.CANCEL

    def expire_undecided(self):
        self.status = rules.after_no_decision(self.status, self.context)
        return Trigger.WITHHOLD

    def deploy(self):
        self.contract = self.chance.choice(CONTRACTS)

    def reopen(self):
        if self.by_caller and self.state is State.SUCCEEDED and not self.holder:
            self.status = rules.after_reopen(self.status, self.now)
            return Trigger.REOPEN

    def prune(self):
        if self.by_caller and self.state is State.FAILED:
            self.status = rules.after_prune(self.status, self.by_caller)
            return Trigger.PRUNE

    def _is_in_doubt(self):
        return self.status.doubts and self.state not in CLOSED


USUAL_STEPS = [Life.claim, Life.report, Life.report_late, Life.lose_claim]
OTHER_STEPS = [Life.find, Life.miss, Life.restore, Life.lift, Life.wake, Life.deploy, Life.release]
OTHER_STEPS += [Life.cancel, Life.abandon, Life.detach, Life.reopen, Life.prune]
DECISIONS = [Life.approve, Life.deny, Life.expire_undecided, Life.restore, Life.release]


def random_transitions(seed):
    """Most steps that close the effect are undone again, so that the life gets to rare states."""
    life = Life(seed)
    chance = life.chance
    pauses = chance.choice([[0], [0, 0, 0, 1, 10], [0, 1, 30, 100]])
    kinds = [USUAL_STEPS, OTHER_STEPS, *[DECISIONS] * life.needs_approval]
    for _ in range(STEPS):
        life.now += chance.choice(pauses)
        changed = copy(life)
        changed.before = life.state
        trigger = chance.choice(chance.choice(kinds))(changed)
        if changed.state is not changed.before:
            yield changed.before, trigger, changed.state
        is_kept = changed.state not in CLOSED or chance.random() < 0.05
        if is_kept and trigger is not Trigger.PRUNE:
            life = changed


@pytest.fixture(scope="module")
def made():
    """Each transition that the rules made, with the seed of a life in which they made it."""
    return {each: seed for seed in SEEDS for each in random_transitions(seed)}


def test_the_rules_make_no_transition_that_the_table_lacks(made):
    assert {each: seed for each, seed in made.items() if each not in TRANSITIONS} == {}


def test_every_transition_of_the_table_happens(made):
    assert TRANSITIONS - made.keys() == set()


def test_a_history_is_checked_against_the_table():
    wrong = ("succeeded", "cancelled", "cancelled")
    history = [("running", "late_applied", "succeeded"), ("unknown", "cant_tell", "unknown"), wrong]
    assert unlisted_transitions(history) == [wrong]


def test_the_docs_show_the_current_diagram():
    page = Path(__file__).parents[3] / "docs/reference/guarantees.md"
    assert transitions.diagram() in page.read_text(), (
        f"Replace the diagram in {page} with the output of `python -m outbox.model.transitions`."
    )
