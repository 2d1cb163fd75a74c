"""The breaker and the budget for doubt, on a clock that the tests turn."""

import random

import pytest

from outbox.config.policies import Retry
from outbox.model.effects import Effect
from outbox.model.states import Contract, Doubt, EffectStatus, Ending, Outcome
from relay.engine.breaker import Breaker
from relay.engine.doubt_budget import DoubtBudget

BARE, DEDUPES = Contract("target", 10), Contract("target", 10, dedupes_for=86400)
UNKNOWN, REFUSED = Outcome(Ending.UNKNOWN), Outcome(Ending.NOT_APPLIED, sent=False)
NO_ROUTE = Outcome(Ending.REJECTED, no_route=True)


def effect(seq, **status):
    return Effect(
        seq, "", "ship", "", b"", True, None, None, 0, None, status=EffectStatus(**status)
    )


def opened(outcome, contract=BARE, guess=True, retry=None):
    breaker = Breaker(5, retry or Retry(), contract, guess)
    for seq in range(5):
        breaker.failed(effect(seq), outcome, 0.0, was_probe=False)
    return breaker


def probe_times(breaker, outcome, is_healthy, seconds):
    """When probes are sent, if each ends in `outcome`."""
    times = []
    while (now := breaker.next_check) < seconds:
        if breaker.may_probe(is_healthy(now), now):
            times.append(now)
            breaker.failed(effect(100 + len(times)), outcome, now, was_probe=True)
    return times


def test_a_rejection_shows_that_the_provider_is_up_unless_it_found_no_route():
    assert not opened(Outcome(Ending.REJECTED)).is_open
    breaker = opened(NO_ROUTE)
    breaker.failed(effect(9), Outcome(Ending.REJECTED, sent=False), 1.0, was_probe=True)
    assert breaker.is_open
    breaker.failed(effect(9), Outcome(Ending.REJECTED), 1.0, was_probe=True)
    assert not breaker.is_open


def test_effects_that_fail_as_before_do_not_open_it_but_a_new_kind_of_failure_does():
    breaker = Breaker(5, Retry(), DEDUPES, False)
    for seq in range(50):
        in_doubt = effect(seq, attempts=1, doubts=(Doubt(None, 0, 1, DEDUPES),))
        breaker.failed(in_doubt, UNKNOWN, 0.0, was_probe=False)
    assert not breaker.is_open
    for seq in range(5):
        breaker.failed(effect(seq, attempts=1), UNKNOWN, 0.0, was_probe=False)
    assert breaker.is_open


def test_bad_effects_that_a_lookup_has_cleared_of_doubt_do_not_open_it_again():
    breaker = Breaker(5, Retry(), Contract("target", 10, settle=2), False)
    for seq in range(50):
        breaker.failed(effect(seq, attempts=1), UNKNOWN, 0.0, was_probe=False)
    assert not breaker.is_open


def test_harmless_probes_get_through_a_long_run_of_bad_effects_in_half_a_minute():
    assert len(probe_times(opened(UNKNOWN, DEDUPES), UNKNOWN, lambda _: True, 30)) > 90


@pytest.mark.parametrize("outage", [60, 3600, 86400])
def test_a_declared_health_check_spares_every_effect_and_notices_recovery_at_once(outage):
    [first] = probe_times(
        opened(UNKNOWN, guess=False), UNKNOWN, lambda t: t > outage, outage + 2.1
    )[:1]
    assert outage < first <= outage + 2


def test_a_guessed_health_check_is_overruled_rarely_and_ignored_once_it_was_wrong():
    breaker = opened(UNKNOWN)
    assert len(probe_times(breaker, UNKNOWN, lambda _: False, 2 * 3600)) == 3
    breaker.succeeded()
    for seq in range(5):
        breaker.failed(effect(seq), UNKNOWN, 8000.0, was_probe=False)
    assert probe_times(breaker, UNKNOWN, lambda _: False, 8002)


@pytest.mark.parametrize("outage", [10, 150, 900])
def test_a_guessed_health_check_delays_little_where_the_contract_settles_doubt(outage):
    times = probe_times(opened(UNKNOWN, DEDUPES), UNKNOWN, lambda _: False, 3600)
    assert min(at for at in times if at > outage) < max(outage * 1.3, outage + 10)
    assert len(times) < 30


def test_a_guessed_health_check_spares_attempts_that_are_limited():
    breaker = opened(UNKNOWN, DEDUPES, retry=Retry(max_attempts=3))
    assert not probe_times(breaker, UNKNOWN, lambda _: False, 100)


@pytest.mark.parametrize("outcome", [UNKNOWN, NO_ROUTE])
def test_probes_that_leave_work_for_a_person_become_rare(outcome):
    assert len(probe_times(opened(outcome), outcome, lambda _: True, 3600)) <= 21


@pytest.mark.parametrize(("outcome", "contract"), [(REFUSED, BARE), (UNKNOWN, DEDUPES)])
def test_harmless_probes_stay_frequent(outcome, contract):
    assert probe_times(opened(outcome, contract), outcome, lambda _: True, 3600)[-1] >= 3595


def test_a_long_retry_after_is_believed_as_more_effects_get_it():
    throttled = Outcome(Ending.NOT_APPLIED, retry_after=3600)
    times = probe_times(opened(throttled), throttled, lambda _: True, 3600)
    assert times[:4] == [5, 15, 35, 75]
    assert len(times) == 9


def unknown_times(failure_rate, seconds, call=0.05):
    budget, chance, times, most = DoubtBudget(32), random.Random(1), [], []
    for tick in range(1, int(seconds / call)):
        now = tick * call
        most.append(budget.available(now))
        for _ in range(most[-1]):
            if chance.random() < failure_rate(now):
                budget.spend(now)
                times.append(now)
            else:
                budget.note_success(now)
    return times, most[-1]


@pytest.mark.parametrize("call", [0.01, 0.2, 2])
def test_a_flaky_provider_leaves_at_most_64_unknown_a_minute_and_then_gets_full_speed(call):
    times, in_flight = unknown_times(lambda now: (now < 300) / 3, 330, call)
    assert max(sum(start <= at < start + 60 for at in times) for start in times) <= 64
    assert in_flight == 32


def test_a_provider_that_rarely_fails_is_not_slowed():
    assert unknown_times(lambda _: 0.002, 300)[1] >= 28
