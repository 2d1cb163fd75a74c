"""The short chaos run: every kind of fault once. scripts/chaos makes the long one."""

import pytest

from benchmarks.chaos import storm
from benchmarks.chaos.faults import FAULTS
from benchmarks.chaos.verdict import Verdict, judge


@pytest.mark.timeout(400)
def test_every_kind_of_fault_leaves_no_duplicate_no_loss_and_no_disorder():
    result = storm.run(effects=6000, faults=30, seed=1)
    assert result.faults.keys() == {f"{part} {kind}" for part in FAULTS for kind in FAULTS[part]}
    assert {name: v for name, v in result.verdicts.items() if not v.is_clean} == {}
    for name in ("dedupes", "lookup", "kafka", "transactions"):
        assert result.verdicts[name].applied == 1000
    for event in ("unknown", "repeats dropped", "answers 408", "relays throttled"):
        assert result.events[event], event


def test_the_judge_counts_each_kind_of_wrong():
    verdict = judge(
        range(6), [1, 0, 1, 2, 9], held=[2, 3], line_of=lambda n: "k" if n < 2 else None
    )
    assert verdict == Verdict(
        6, applied=4, held=2, duplicated=1, lost=2, invented=1, out_of_order=1
    )
    assert not verdict.is_clean
