"""Short forms of the outage scenarios. They check every figure but the times."""

import pytest

from benchmarks.outages import providers
from benchmarks.outages.suite import SCENARIOS, run
from tests.support.marks import only_postgresql


@only_postgresql
@pytest.mark.parametrize("scenario", [s for s in SCENARIOS if s is not providers.outage_503])
def test_trouble_heals_by_itself(app, scenario):
    figures = run(scenario, app, short=True)
    assert [str(figure) for figure in figures if not (figure.is_met or figure.is_time)] == []
