"""The charts' figures, against counting by hand."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outbox.store.admin import trends
from outbox.store.admin.trends import BacklogHistory, BacklogStay
from relay.dashboard.charts import charts, series
from tests.relay.dashboard.support import SHIP, leave
from tests.support.many import separate_successes

NOW, HOUR = 1_800_000_000, 3600


@st.composite
def stays(draw):
    closed_at = draw(st.none() | st.integers(NOW - HOUR, NOW))
    due_at = draw(st.integers(NOW - 2 * HOUR, NOW + 60))
    return BacklogStay(
        due_at, closed_at, bool(closed_at) and draw(st.booleans()), draw(st.integers(1, 9))
    )


@settings(deadline=None, max_examples=40)
@given(st.lists(stays(), max_size=12))
def test_each_point_is_the_peak_of_its_step(some):
    past = BacklogHistory(NOW, some, [], False)
    data = series(past, HOUR)

    def waiting(at):
        return [stay for stay in some if stay.due_at <= at < (stay.closed_at or math.inf)]

    for end, backlog, age in zip(data.times, data.backlog, data.age, strict=True):
        seconds = range(int(end) - 60, int(end) + 1)
        assert backlog == max(sum(stay.weight for stay in waiting(at)) for at in seconds)
        ages = [min(at + 1, end) - stay.due_at for at in seconds for stay in waiting(at)]
        assert age == max(ages, default=0)
    assert data.backlog_now == sum(stay.weight for stay in waiting(NOW))
    assert data.age_now == max((NOW - stay.due_at for stay in waiting(NOW)), default=0)
    assert sum(data.succeeded) == sum(stay.weight for stay in some if stay.succeeded)
    assert not any("-" in path for chart in charts(past, HOUR) for path in chart.paths.values())


def test_a_short_burst_shows_on_every_range_and_the_headline_is_of_now():
    burst = [BacklogStay(NOW - 50, NOW - 10, True, 1)] * 50 + [
        BacklogStay(NOW - 50, None, False, 1)
    ]
    for seconds in (900, HOUR, 7 * 24 * HOUR):
        past = BacklogHistory(NOW, burst, [], False)
        assert max(series(past, seconds).backlog) == 51
        assert charts(past, seconds)[0].headline == "1"


def test_one_sampled_effect_makes_no_peak_but_a_sampled_burst_does():
    steady = [BacklogStay(at, at + 0.01, True, 200) for at in range(NOW - HOUR, NOW)]
    assert set(series(BacklogHistory(NOW, steady, [], True), HOUR).backlog) == {2}
    burst = [BacklogStay(NOW - 600.5, NOW - 600.2, True, 200)] * 20
    assert max(series(BacklogHistory(NOW, steady + burst, [], True), HOUR).backlog) == 4000


async def test_a_sample_keeps_the_totals_and_the_oldest(app, monkeypatch):
    app.enqueue_many("ship", 600)
    await app.drain(ship=SHIP)
    app.enqueue_many("mail", 400, ordering_key=lambda n: f"line{n % 3}" if n % 2 else None)
    app.enqueue("mail", "scheduled", delay="1h")
    app.enqueue("mail", "withdrawn")
    app.operations.act("cancelled", "mail", "withdrawn", reason="not needed")
    app.sql("UPDATE outbox.effects SET due_at = due_at - 7200000000 WHERE key = '0'")
    separate_successes(app)
    app.sql("UPDATE outbox.standings SET changed_at = changed_at - 7200000000 WHERE seq % 2 = 0")
    monkeypatch.setattr(trends, "SAMPLE_SIZE", 50)

    past = app.box.ledger.run(trends.past(None, HOUR))
    data = series(past, HOUR)
    assert past.is_sampled and 80 < len(past.stays) < 120
    assert (data.backlog_now, sum(data.succeeded)) == (400, pytest.approx(300))
    assert 7200 <= data.age_now < 7320
    assert series(app.box.ledger.run(trends.past("ship", HOUR)), HOUR).backlog_now == 0


async def test_a_backlog_that_ended_badly_stays_on_the_chart(app):
    await leave(app, fine="a", never="bc", maybe="de")
    data = series(app.operations.ledger.run(trends.past("ship", 3600)), 3600)
    assert (max(data.backlog), data.backlog_now, sum(data.succeeded)) == (5, 0, 1)
