"""The state machine finds no fault in the product, and finds rules 1-7 or order when removed."""

import logging
import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.proof.machine import WEATHERS, Broken, Machine
from tests.proof.mutants import MUTANTS
from tests.proof.stage import staged
from tests.support.marks import only_sqlite

ROUNDS = int(os.environ.get("MODEL_ROUNDS", 1))
SEED = os.environ.get("MODEL_SEED", "1")
FOR_THE_MACHINE = [mutant for mutant in MUTANTS if mutant.function]
MUST_HAPPEN = {
    *("lost", "overdue", "withheld", "late_applied", "late_unknown", "late_given_back"),
    *("found", "absent", "too_early", "cant_tell"),
    *("cancelled", "abandoned", "resolved_applied", "resolved_not_applied", "approved"),
}


@pytest.fixture
def stage(empty_app, caplog):
    caplog.set_level(logging.ERROR, "outbox.cursors")
    with staged(empty_app) as stage:
        yield stage


def explore(stage, weather, round, *more_phases):
    """A few runs only: after its first ten, Hypothesis mostly makes near copies."""
    seen = Counter()

    @seed(f"{SEED} {weather} {round}")
    def new_machine():
        return Machine(stage, weather, seen)

    how = settings(
        max_examples=4,
        stateful_step_count=40,
        phases=[Phase.generate, *more_phases],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(new_machine, settings=how)
    return seen


@pytest.mark.timeout(400 * ROUNDS)  # shrinking a failure can take five minutes
def test_no_duplicate_no_silent_loss_and_no_disorder(stage):
    seen = Counter()
    for round in range(ROUNDS):
        for weather in WEATHERS:
            seen += explore(stage, weather, round, Phase.shrink)
    print(dict(seen))
    assert MUST_HAPPEN - seen.keys() == set()


@only_sqlite
@pytest.mark.parametrize("mutant", FOR_THE_MACHINE, ids=lambda m: f"rule {m.rule}: {m.name}")
def test_the_machine_fails_when(stage, mutant, monkeypatch):
    mutant.apply_in_memory(monkeypatch)
    with pytest.raises(Broken) as found:
        for round in range(30):
            explore(stage, mutant.weather, round)
    print(f"Found in round {round}: {found.value}")


def test_each_rule_has_a_mutant():
    assert {mutant.rule for mutant in FOR_THE_MACHINE} == {*range(1, 8), 11}
    assert {mutant.rule for mutant in MUTANTS} == set(range(1, 12))
