"""Unknown and failed effects are grouped into incidents, and found again by their filters."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from idempotency import once
from outbox import Rejected
from outbox.model.causes import cause_in
from outbox.operations import Filter
from outbox.store.admin import search
from tests.outbox.operations.support import groups, matching_keys, stage, stage_each


def move_back(app, minutes):
    app.sql("UPDATE outbox.standings SET changed_at = changed_at - :by", by=minutes * 60 * 10**6)


def test_a_cause_that_returns_is_a_new_incident_and_old_ones_are_merged(app):
    for key in "abcde":
        stage_each(app, "unknown", "Operation timed out after # milliseconds", f"{key}1")
        move_back(app, 4)
        stage_each(app, "unknown", "Operation timed out after # milliseconds", f"{key}2")
        move_back(app, 60)
    assert [matching_keys(app, incident.filter) for incident in app.operations.incidents()] == [
        ["a1", "a2", "b1", "b2", "c1", "c2"],
        ["e1", "e2"],
        ["d1", "d2"],
    ]


@given(st.text())
def test_any_cause_can_be_typed_as_a_filter(error):
    cause = cause_in(error)
    assert cause.isprintable()
    assert Filter(cause=cause).cause == cause


def test_a_lapsed_claim_counts_before_and_after_it_is_recovered(app):
    relay, claim = stage(app, "running", "a", "b")
    assert groups(app) == []
    for step in (relay.lapse, relay.lose):
        step(claim)
        [incident] = app.operations.incidents()
        assert (incident.cause, incident.count) == ("the claim was lost with no outcome", 2)
        assert matching_keys(app, incident.filter) == ["a", "b"]


def test_a_rejection_that_its_caller_received_is_no_incident(app):
    def decline():
        raise Rejected("declined")

    with pytest.raises(Rejected):
        once(app.box, "charge", key="k").call(decline)
    assert groups(app) == []


def test_the_new_filters_combine_with_others_across_pages(app, monkeypatch):
    monkeypatch.setattr(search, "_MOST_PROBED", 2)
    for number in range(5):
        stage(app, "unknown", f"a{number}", error=f"HTTP 502 {'odd' if number % 2 else 'even'}")
        stage(app, "unknown", f"b{number}", error="HTTP 503 even")
    which = Filter(cause="HTTP 502", error="even", key_prefix="a", changed_since="1h")
    first = app.operations.page(which, limit=2)
    second = app.operations.page(which, limit=2, before=first.next)
    assert [effect.key for effect in first.effects + second.effects] == ["a4", "a2", "a0"]
    assert groups(app, Filter(error="even")) == [
        ("unknown", "HTTP 503", 5),
        ("unknown", "HTTP 502", 3),
    ]
