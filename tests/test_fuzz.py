"""Whatever is parsed gives a sound value or our own error, and never another exception."""

import json
import math
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from outbox import Intent, InvalidIntent, InvalidKey, Settings, SettingsError
from outbox.durations import parse_duration
from outbox.intents import encode_intent
from outbox.keys import MAX_KEY_BYTES, key_text
from outbox.parsing import parse_table
from relay.destinations import build_destinations
from relay.settings import RelaySettings
from tests.support.marks import only_sqlite
from tests.support.provider import Provider, Response
from tests.support.waiting import eventually

thorough = settings(max_examples=200, suppress_health_check=list(HealthCheck))
ODD = [
    "",
    " ",
    "\0",
    "\ud800",
    "${",
    "${NO_SUCH_VARIABLE}",
    "{",
    "{0}",
    "{a.b}",
    "%",
    "[",
    "²",
    "9" * 5000,
]
NEARLY = [
    "0s",
    "1e9d",
    "-1s",
    "forever",
    "0/s",
    "1/0s",
    ":0",
    "[::",
    "http://",
    "http://[",
    "a:b:c",
    ".:.",
]
words = st.sampled_from(ODD + NEARLY) | st.text(max_size=6)
scalars = words | st.booleans() | st.integers() | st.floats() | st.dates() | st.just(10**400)
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=3,
)
UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
CENTURY = timedelta(36500).total_seconds()


@given(st.dictionaries(st.sampled_from([*UNITS]), st.integers(0, 9999), min_size=1), st.booleans())
def test_a_duration_is_the_sum_of_its_terms(terms, spaced):
    text = (" " * spaced).join(f"{count}{unit}" for unit, count in terms.items())
    assert parse_duration(text) == pytest.approx(sum(n * UNITS[u] for u, n in terms.items()))


@thorough
@given(anything | st.text("019.-e dhms\n", max_size=8) | st.timedeltas())
@example(10**5000)
def test_anything_is_a_duration_in_range_or_refused(value):
    try:
        assert 0 <= parse_duration(value) <= CENTURY
    except ValueError as error:
        assert "is not a duration" in str(error)


@thorough
@given(anything | st.lists(scalars | st.none() | st.uuids(), max_size=3).map(tuple))
@example((10**5000,))
def test_anything_is_a_storable_key_or_refused(key):
    with suppress(InvalidKey):
        text = key_text(key)
        assert 0 < len(text.encode()) <= MAX_KEY_BYTES
        assert "\0" not in text
        assert key_text(text) == text


@thorough
@given(
    st.sampled_from(["ordering_key", "delay", "at", "expires", "headers", "params"]),
    anything | st.datetimes(timezones=st.just(UTC)),
)
def test_any_option_of_an_intent_is_storable_or_refused(name, value):
    with suppress(InvalidIntent):
        row = encode_intent("n", "d", Intent(1, "k", **{name: value}))
        times = row.due_in, row.due_at, row.expires_in, row.expires_at
        assert all(0 <= micros < 2**63 for micros in times if micros is not None)
        for part in json.loads(row.options or "{}").values():
            assert all(isinstance(text, str) for text in part.values())


VALID = {
    "database": "sqlite:///app.db",
    "namespace": "shop",
    "schema": "outbox",
    "imports": [],
    "relay": {"lease": "15s", "poll": "1s", "listen": "9464", "retention": "30d"},
    "destinations": {
        "http": {
            "type": "http",
            "url": "http://127.0.0.1:1/{id}",
            "method": "POST",
            "headers": {"A": "b"},
            "timeout": "1s",
            "concurrency": 1,
            "rate_limit": "1/s",
            "dedupes_for": "1h",
            "not_applied": [503],
            "lookup": {"url": "http://127.0.0.1:1/{id}", "settle": "1s"},
            "retry": {"first_delay": "1s", "max_delay": "1m", "max_attempts": 3},
        },
        "kafka": {"type": "kafka", "bootstrap_servers": "127.0.0.1:1", "topic": "t"},
    },
}


def paths(table):
    for name, value in table.items():
        yield (name,)
        if isinstance(value, dict):
            yield from ((name, *rest) for rest in paths(value))


def changed(table, path, value):
    name, *rest = path
    return table | {name: changed(table[name], rest, value) if rest else value}


def build(table):
    """All that a relay reads before it connects anywhere."""
    built = Settings(**table)
    relay = parse_table(RelaySettings, built.relay, "relay")
    return relay, [destination.terms for destination in build_destinations(built).values()]


def assert_sound_or_refused(path, value):
    if path != ("imports",):  # which would import whatever is drawn
        with suppress(SettingsError):
            relay, terms = build(changed(VALID, path, value))
            assert all(0 < n < math.inf for n in (relay.lease, *(t.timeout for t in terms)))


@thorough
@given(st.sampled_from([*paths(VALID)]), anything)
def test_any_value_of_any_setting_is_sound_or_refused(path, value):
    assert_sound_or_refused(path, value)


def test_every_odd_text_in_every_setting_is_sound_or_refused():
    assert len(build(VALID)[1]) == 2
    for path in paths(VALID):
        for value in ODD + NEARLY:
            assert_sound_or_refused(path, value)


FILE = b'database = "sqlite:///app.db"\nnamespace = "shop"\n[relay]\nlease = 15\n'


@thorough
@given(
    st.integers(0, len(FILE)),
    st.integers(0, 9),
    st.binary(max_size=3) | st.sampled_from([b"9" * 5000, b"[" * 5000, b"\\u0000"]),
)
@example(len(FILE) - 1, 0, b"9" * 5000)
@example(FILE.index(b"app"), 0, b"\\u0000")
def test_a_damaged_file_loads_or_is_refused(tmp_path, at, cut, put):
    (file := tmp_path / "outbox.toml").write_bytes(FILE[:at] + put + FILE[at + cut :])
    with suppress(SettingsError):
        assert Settings.load(file).database.startswith("sqlite")


@only_sqlite
async def test_any_retry_after_leaves_the_effect_due_within_six_hours(app):
    drawn = set()

    @given(
        st.text("0123456789 .,-+eE:TZ", max_size=24)
        | st.integers().map(str)
        | st.datetimes(datetime(1, 1, 2), timezones=st.just(UTC)).map(format_datetime)  # noqa: DTZ001
    )
    @example("9" * 400)
    def draw(value):
        drawn.add(value)

    draw()
    with app.engine.begin() as tx:
        app.box.enqueue_many(tx, "ship", [Intent(v, str(n)) for n, v in enumerate(sorted(drawn))])
    with Provider() as provider:
        provider.script = lambda request: Response(429, headers={"Retry-After": request.json})
        slow = {"first_delay": "1h", "max_delay": "1h"}
        async with app.relay(ship={"url": provider.url, "breaker_after": 1000, "retry": slow}):
            waiting = "SELECT count(*) FROM outbox.standings WHERE state = 'pending'"
            await eventually(lambda: app.sql(waiting) == [(len(drawn),)])
    for effect in app.operations.effects("ship", limit=1000):
        assert not effect.in_doubt
        assert 0 < effect.standing.due_at - time.time() <= 6 * 3600 + 1, effect.payload
