"""The charts' figures, against counting by hand."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outbox.store import trends
from outbox.store.trends import Life, Past
from relay.dashboard.charts import charts, series
from tests.dashboard.support import SHIP

NOW, HOUR = 1_800_000_000, 3600


@st.composite
def lives(draw):
    closed_at = draw(st.none() | st.integers(NOW - HOUR, NOW))
    due_at = draw(st.integers(NOW - 2 * HOUR, NOW + 60))
    return Life(due_at, closed_at, bool(closed_at) and draw(st.booleans()), draw(st.integers(1, 9)))


@given(st.lists(lives(), max_size=12))
def test_each_point_counts_what_was_waiting_then(some):
    past = Past(NOW, some, [], False)
    data = series(past, HOUR)
    for at, backlog, age in zip(data.times, data.backlog, data.age, strict=True):
        waiting = [life for life in some if life.due_at <= at < (life.closed_at or math.inf)]
        assert backlog == sum(life.weight for life in waiting)
        assert age == max((at - life.due_at for life in waiting), default=0)
    assert sum(data.succeeded) == sum(life.weight for life in some if life.succeeded)
    assert not any("-" in path for chart in charts(past, HOUR) for path in chart.paths.values())


async def test_a_sample_keeps_the_totals_and_the_oldest(app, monkeypatch):
    app.enqueue_many("ship", 600)
    await app.drain(ship=SHIP)
    app.enqueue_many("mail", 400, ordering_key=lambda n: f"line{n % 3}" if n % 2 else None)
    app.enqueue("mail", "scheduled", delay="1h")
    app.enqueue("mail", "withdrawn")
    app.operations.act("cancelled", "mail", "withdrawn", reason="not needed")
    app.sql("UPDATE outbox.effects SET due_at = due_at - 7200000000 WHERE key = '0'")
    app.sql("UPDATE outbox.standings SET changed_at = changed_at - 7200000000 WHERE seq % 2 = 0")
    monkeypatch.setattr(trends, "SAMPLE_SIZE", 50)

    past = app.box.ledger.run(trends.past(None, HOUR))
    data = series(past, HOUR)
    assert past.is_sampled and 80 < len(past.lives) < 120
    assert (data.backlog[-1], sum(data.succeeded)) == (400, pytest.approx(300))
    assert 7200 <= data.age[-1] < 7320
    assert series(app.box.ledger.run(trends.past("ship", HOUR)), HOUR).backlog[-1] == 0
