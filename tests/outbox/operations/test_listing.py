"""Filters, paging, and what `list` and `show` print."""

from datetime import UTC, date, datetime
from itertools import product

import pytest

from outbox.model.states import State
from outbox.operations import Filter, InvalidFilter, service
from outbox.store.admin import search


def test_every_combination_of_filters_agrees_with_reading_each_effect(app, mixed, monkeypatch):
    monkeypatch.setattr(search, "_MOST_PROBED", 1)
    effects = [app.box.get(*address) for address in mixed]
    assert {effect.state for effect in effects} == set(State)
    for destination, state, prefix, error in product(
        (None, "ship"), (None, *State), (None, "a:"), (None, "http 4", "LOST")
    ):
        expected = [
            e.seq
            for e in effects
            if destination in (None, e.destination)
            and state in (None, e.state)
            and e.key.startswith(prefix or "")
            and (error or "").lower() in (e.error or "").lower()
        ]
        which = Filter(destination, state, key_prefix=prefix, error=error)
        found, before = [], None
        while not found or before:
            found_now, before = app.operations.page(which, limit=2, before=before)
            found += [effect.seq for effect in found_now]
            if not found_now:
                break
        assert found == expected, which


def test_streaming_gives_each_effect_once(app, mixed, monkeypatch):
    monkeypatch.setattr(service, "_FOUND_AT_ONCE", 5)
    monkeypatch.setattr(service, "_BATCH", 2)
    assert [(e.destination, e.key) for e in app.operations.each()] == mixed
    assert [(e.destination, e.key) for e in app.operations.each(limit=7)] == mixed[:7]


@pytest.mark.parametrize(
    "given",
    ["2027-01-31", "2027-01-31 00:00:00 UTC", "2027-01-31T01:00+01:00", date(2027, 1, 31)],
)
def test_times_are_utc_unless_they_say_otherwise(given):
    assert Filter(since=given).since == datetime(2027, 1, 31, tzinfo=UTC)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"state": "done"}, "no state. Use pending"),
        ({"key_prefix": ""}, "is empty"),
        ({"error": "a\0"}, "NUL"),
        ({"run": str(2**63)}, "no run's id"),
        ({"id": "42"}, "a UUID"),
        ({"since": "31.01.2027"}, "not a time"),
        ({"since": "1h", "until": "2h"}, "Swap them"),
        ({"destination": ""}, "not a valid destination"),
    ],
)
def test_a_bad_filter_names_its_fix(parts, message):
    with pytest.raises(InvalidFilter, match=message):
        Filter(**parts)
