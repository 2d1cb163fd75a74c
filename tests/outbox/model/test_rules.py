"""The decision rules alone, with no database and no clock."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from outbox.config.parsing import Duration, Horizon
from outbox.config.policies import Retry
from outbox.model import rules
from outbox.model.rules import AttemptRecord, DecisionContext, ResendBlock
from outbox.model.states import FOREVER, NEW, Contract, Ending, Outcome, State, StopReason

T0 = 1_000_000.0
NOTHING = Contract("here", timeout=10)
DEDUPES = Contract("here", timeout=10, dedupes_for=3600)
LOOKUP = Contract("here", timeout=10, settle=60)
RETRY = Retry(first_delay=Duration(2), max_delay=Duration(8))


def report(status, ending, contract, at=T0, *, claim=None, retry=RETRY, context=None, **outcome):
    """An attempt that began at `at` reports a second later. `claim` names an earlier one."""
    number = claim or status.attempts + 1
    attempt = AttemptRecord(number, number, at, at + 15, contract)
    context = context or DecisionContext(at + 1, contract)
    return rules.after_report(status, attempt, Outcome(ending, **outcome), retry, context)


def lose(status, contract, at=T0, **context):
    number = status.attempts + 1
    attempt = AttemptRecord(number, number, at, at + 15, contract)
    return rules.after_lost_claim(status, attempt, DecisionContext(at + 16, **context))


@pytest.mark.parametrize(
    ("ending", "contract", "state", "in_doubt"),
    [
        (Ending.APPLIED, NOTHING, State.SUCCEEDED, False),
        (Ending.NOT_APPLIED, NOTHING, State.PENDING, False),
        (Ending.REJECTED, NOTHING, State.FAILED, False),
        (Ending.UNKNOWN, NOTHING, State.UNKNOWN, True),
        (Ending.UNKNOWN, LOOKUP, State.UNKNOWN, True),
        (Ending.UNKNOWN, DEDUPES, State.PENDING, True),
    ],
)
def test_a_first_attempt(ending, contract, state, in_doubt):
    after = report(NEW, ending, contract)
    assert (after.state, bool(after.doubts), after.attempts) == (state, in_doubt, 1)


def test_giving_back_is_no_attempt():
    assert report(NEW, Ending.GIVEN_BACK, NOTHING) == NEW


def test_delays_double_with_jitter_up_to_the_cap():
    for failures, longest in [(1, 2), (2, 4), (3, 8), (4, 8), (10_000, 8)]:
        delays = {RETRY.delay_after(failures) for _ in range(50)}
        assert longest / 2 <= min(delays) < max(delays) <= longest


def test_retry_after_outranks_max_delay():
    assert report(NEW, Ending.NOT_APPLIED, NOTHING, retry_after=500).due_at == T0 + 501


@pytest.mark.parametrize("retry", [Retry(max_attempts=2), Retry(give_up_after=Horizon(50))])
def test_a_spent_budget_fails_only_what_is_certain(retry):
    for first, state in [(Ending.NOT_APPLIED, State.FAILED), (Ending.UNKNOWN, State.UNKNOWN)]:
        status = report(NEW, first, DEDUPES, retry=retry)
        assert status.state is State.PENDING
        assert report(status, Ending.NOT_APPLIED, DEDUPES, T0 + 60, retry=retry).state is state


class TestDoubtIsSticky:
    doubted = report(NEW, Ending.UNKNOWN, DEDUPES)

    def test_not_applied_keeps_the_doubt_and_the_retries(self):
        after = report(self.doubted, Ending.NOT_APPLIED, DEDUPES, T0 + 5)
        assert (after.state, after.doubts) == (State.PENDING, self.doubted.doubts)

    def test_a_rejection_ends_in_unknown(self):
        assert report(self.doubted, Ending.REJECTED, DEDUPES, T0 + 5).state is State.UNKNOWN

    @pytest.mark.parametrize("final", [State.CANCELLED, State.FAILED])
    def test_a_cancel_or_an_expiry_is_remembered_until_absence_makes_it_final(self, final):
        context = DecisionContext(T0 + 5, DEDUPES, expires_at=T0 + 4 if final == "failed" else None)
        if final is State.CANCELLED:
            stopped = rules.after_cancel(self.doubted, context)
        else:
            stopped = report(self.doubted, Ending.GIVEN_BACK, DEDUPES, claim=9, context=context)
        assert stopped.state is State.UNKNOWN
        assert rules.after_absence(stopped, context).state is final
        assert rules.after_release(stopped, context).state is final

    def test_only_its_own_late_report_clears_an_attempts_doubt(self):
        both_lost = lose(lose(NEW, DEDUPES), DEDUPES, T0 + 30)
        one_left = report(both_lost, Ending.NOT_APPLIED, DEDUPES, claim=1)
        assert [doubt.claim for doubt in one_left.doubts] == [2]
        assert report(one_left, Ending.REJECTED, DEDUPES, claim=2).state is State.FAILED

    def test_a_late_unknown_takes_back_a_certain_state(self):
        cleared = rules.after_absence(lose(NEW, LOOKUP), DecisionContext(T0 + 100, LOOKUP))
        for certain in (
            rules.after_cancel(cleared, DecisionContext(T0 + 100, LOOKUP)),
            report(cleared, Ending.REJECTED, LOOKUP, T0 + 100),
        ):
            assert not certain.doubts
            assert report(certain, Ending.UNKNOWN, LOOKUP, claim=1).state is State.UNKNOWN

    def test_long_retrying_keeps_one_doubt(self):
        status = NEW
        for n in range(50):
            status = report(status, Ending.UNKNOWN, DEDUPES, T0 + n)
        assert [(doubt.began, doubt.ended) for doubt in status.doubts] == [(T0, T0 + 50)]


class TestResendingOnAPromiseToDedupe:
    def test_the_window_leaves_room_for_the_timeout_and_then_settle(self):
        for contract, margin in [(DEDUPES, 10), (replace(DEDUPES, settle=60), 70)]:
            doubted = report(NEW, Ending.UNKNOWN, contract)
            assert rules.start_by(doubted, contract, None) == T0 + 3600 - margin

    def test_the_window_starts_at_the_first_attempt_that_sent_anything(self):
        status = report(NEW, Ending.NOT_APPLIED, DEDUPES, T0, sent=False)
        status = report(status, Ending.NOT_APPLIED, DEDUPES, T0 + 100)
        status = report(status, Ending.UNKNOWN, DEDUPES, T0 + 200)
        assert rules.start_by(status, DEDUPES, None) == T0 + 100 + 3590

    def test_clearing_a_doubt_does_not_restart_the_window(self):
        cleared = rules.after_absence(lose(NEW, DEDUPES), DecisionContext(T0 + 3000, DEDUPES))
        assert rules.start_by(lose(cleared, DEDUPES, T0 + 3000), DEDUPES, None) == T0 + 3590

    def test_a_turn_outside_the_window_is_unknown_at_once(self):
        assert report(NEW, Ending.UNKNOWN, DEDUPES, retry_after=3600).state is State.UNKNOWN

    @pytest.mark.parametrize(
        ("stored", "current", "block"),
        [
            (NOTHING, DEDUPES, ResendBlock.NO_PROMISE),
            (DEDUPES, NOTHING, ResendBlock.NO_PROMISE),
            (DEDUPES, replace(DEDUPES, dedupes_for=60), ResendBlock.WINDOW_CLOSED),
            (replace(DEDUPES, dedupes_for=60), DEDUPES, ResendBlock.WINDOW_CLOSED),
            (DEDUPES, replace(DEDUPES, target="elsewhere"), ResendBlock.TARGET_CHANGED),
        ],
    )
    def test_both_contracts_must_allow_it(self, stored, current, block):
        doubted = report(NEW, Ending.UNKNOWN, stored)
        assert rules.resend_block(doubted, current, T0 + 100) is block
        assert rules.start_by(doubted, current, None) < T0 + 100

    def test_it_waits_for_a_lost_attempt_to_end_unless_repeats_are_harmless(self):
        harmless = replace(DEDUPES, dedupes_for=FOREVER)
        assert lose(NEW, DEDUPES).due_at == T0 + 25
        assert lose(NEW, harmless, ordered=True).due_at == T0 + 25
        assert lose(NEW, harmless).due_at == T0 + 16


class TestResendingOnAbsence:
    def test_the_lookup_must_begin_after_the_attempts_end_plus_settle(self):
        for status, settled in [
            (report(NEW, Ending.UNKNOWN, LOOKUP), 61),
            (lose(NEW, LOOKUP), 85),
        ]:
            assert rules.absence_block(status, LOOKUP, T0 + settled, True) is ResendBlock.TOO_EARLY
            assert rules.absence_block(status, LOOKUP, T0 + settled + 0.1, True) is None

    @pytest.mark.parametrize(
        ("stored", "current", "trusted", "block"),
        [
            (LOOKUP, LOOKUP, False, ResendBlock.UNTRUSTED),
            (NOTHING, LOOKUP, True, ResendBlock.NO_PROMISE),
            (LOOKUP, NOTHING, True, ResendBlock.NO_PROMISE),
            (replace(LOOKUP, settle=999), LOOKUP, True, ResendBlock.TOO_EARLY),
            (LOOKUP, replace(LOOKUP, target="elsewhere"), True, ResendBlock.TARGET_CHANGED),
        ],
    )
    def test_what_it_does_not_prove(self, stored, current, trusted, block):
        assert rules.absence_block(lose(NEW, stored), current, T0 + 500, trusted) is block


def test_a_second_success_reveals_a_duplicate():
    resent = report(lose(NEW, DEDUPES), Ending.APPLIED, DEDUPES, T0 + 30)
    assert not resent.duplicated
    assert not report(resent, Ending.APPLIED, DEDUPES, claim=2).duplicated
    assert report(resent, Ending.APPLIED, DEDUPES, claim=1).duplicated


@given(
    st.sampled_from([NOTHING, DEDUPES, LOOKUP]),
    st.lists(st.tuples(st.sampled_from([*Ending, "lost", "cancel"]), st.integers(1, 2000))),
)
def test_nothing_that_may_have_happened_is_called_certain_or_sent_unsafely(contract, steps):
    status, now, first_doubt = NEW, T0, None
    for step, pause in steps:
        now += pause
        if status.state is not State.PENDING or step is Ending.OVERDUE:
            break
        if step == "cancel":
            status = rules.after_cancel(status, DecisionContext(now, contract))
            assert status.stop is StopReason.CANCELLED and status.state is not State.PENDING
        elif now >= rules.start_by(status, contract, None):
            status = report(status, Ending.GIVEN_BACK, contract, now)
            assert status.state is State.UNKNOWN
        else:
            assert (
                first_doubt is None or now + contract.timeout < first_doubt + contract.dedupes_for
            )
            if step in ("lost", Ending.UNKNOWN):
                first_doubt = first_doubt or now
            lost = step == "lost"
            status = lose(status, contract, now) if lost else report(status, step, contract, now)
        assert not (first_doubt and status.state in (State.FAILED, State.CANCELLED))
