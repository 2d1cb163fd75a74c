"""Whatever is parsed gives a sound value or our own error, and never another exception."""

import json
import math
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from idempotency.http.protocol import KeyProtocol
from idempotency.http.replies import Recording, Reply
from outbox import Intent, InvalidIntent, InvalidKey, Settings, SettingsError
from outbox.common.durations import describe_duration, parse_duration
from outbox.config.parsing import parse_table
from outbox.model.filters import Filter, InvalidFilter
from outbox.model.keys import MAX_KEY_BYTES, key_text
from relay.destinations import build_destinations
from relay.destinations.base import Rate
from relay.engine.settings import RelaySettings
from tests.support.fuzzing import NEARLY, ODD, thorough, words
from tests.support.intents import encode_intent
from tests.support.marks import only_sqlite
from tests.support.provider import Provider, Response
from tests.support.waiting import eventually

scalars = words | st.booleans() | st.integers() | st.floats() | st.dates() | st.just(10**400)
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=3,
)
UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
CENTURY = timedelta(36500).total_seconds()


@given(st.dictionaries(st.sampled_from([*UNITS]), st.integers(0, 9999), min_size=1), st.booleans())
def test_a_duration_is_the_sum_of_its_terms(contract, spaced):
    text = (" " * spaced).join(f"{count}{unit}" for unit, count in contract.items())
    assert parse_duration(text) == pytest.approx(sum(n * UNITS[u] for u, n in contract.items()))


@thorough
@given(anything | st.text("019.-e dhms\n", max_size=8) | st.timedeltas())
@example(10**5000)
def test_anything_is_a_duration_in_range_or_refused(value):
    try:
        assert 0 <= parse_duration(value) <= CENTURY
    except ValueError as error:
        assert "is not a duration" in str(error)


@thorough
@given(st.floats(0.001, CENTURY))
def test_a_duration_in_a_message_can_be_typed_back(seconds):
    assert parse_duration(describe_duration(seconds)) == pytest.approx(seconds, rel=0.051)


@thorough
@given(anything | st.from_regex(r"\d{1,10} ?/ ?\d{0,20} ?(ms|[dhms])", fullmatch=True))
def test_anything_is_a_positive_rate_or_refused(value):
    try:
        assert 0 < Rate.parse(value) < math.inf
    except ValueError as error:
        assert "is not a rate" in str(error) or "is not a duration" in str(error)


@thorough
@given(
    st.lists(st.lists(st.text("a:\\", min_size=1, max_size=3), min_size=1, max_size=3), max_size=20)
)
def test_other_parts_make_another_key(keys):
    assert len({key_text(tuple(key)) for key in keys}) == len(set(map(tuple, keys)))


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
            "key_header": "Key",
            "key_field": "key",
            "proxy": "http://127.0.0.1:1",
            "health_url": "http://127.0.0.1:1",
            "tls": {"ca": "", "cert": "", "password": ""},
            "listing": {
                "url": "http://127.0.0.1:1?p=1",
                "paging": "page",
                "param": "p",
                "where": {"a": "b"},
            },
        },
        "kafka": {
            "type": "kafka",
            "bootstrap_servers": "127.0.0.1:1",
            "topic": "t",
            "lookup": {"settle": "1m"},
        },
        "github": {
            "type": "github-issues",
            "token": "t",
            "repository": "a/b",
            "base_url": "http://127.0.0.1:1",
        },
        "stripe": {
            "type": "stripe",
            "api_key": "sk_test_1",
            "path": "/v1/refunds",
            "base_url": "http://127.0.0.1:1",
        },
        "webhooks": {
            "type": "standard-webhooks",
            "url": "http://127.0.0.1:1",
            "secret": "whsec_" + "A" * 32,
        },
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
    one = {name: table for name, table in VALID["destinations"].items() if name in path[1:2]}
    if path != ("imports",):  # which would import whatever is drawn
        with suppress(SettingsError):
            relay, contract = build(changed(VALID | {"destinations": one}, path, value))
            assert all(0 < n < math.inf for n in (relay.lease, *(t.timeout for t in contract)))


@thorough
@given(st.sampled_from([*paths(VALID)]), anything)
def test_any_value_of_any_setting_is_sound_or_refused(path, value):
    assert_sound_or_refused(path, value)


def test_every_odd_text_in_every_setting_is_sound_or_refused():
    assert len(build(VALID)[1]) == 5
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
async def test_any_retry_after_is_obeyed_for_up_to_six_hours(app):
    drawn = set()

    @thorough
    @given(
        st.text("0123456789 .,-+eE:TZ", max_size=24)
        | (st.integers() | st.integers(3600, 6 * 3600)).map(str)
        | st.datetimes(datetime(1, 1, 2), timezones=st.just(UTC)).map(format_datetime)  # noqa: DTZ001
    )
    @example("9" * 400)
    def draw(value):
        drawn.add(value)

    draw()
    began = time.time()
    with app.engine.begin() as tx:
        app.box.enqueue_many(tx, "ship", [Intent(v, str(n)) for n, v in enumerate(sorted(drawn))])
    with Provider() as provider:
        provider.script = lambda request: Response(429, headers={"Retry-After": request.json})
        slow = {"first_delay": "1h", "max_delay": "1h"}
        async with app.relay(ship={"url": provider.url, "breaker_after": 10**6, "retry": slow}):
            waiting = "SELECT count(*) FROM outbox.standings WHERE state = 'pending'"
            await eventually(lambda: app.sql(waiting) == [(len(drawn),)])
    for effect in app.operations.effects("ship", limit=len(drawn)):
        assert not effect.in_doubt
        assert 0 < effect.status.due_at - time.time() <= 6 * 3600 + 1, effect.payload
        # libcurl can take eight digits, which are months, for a date.
        if effect.payload.isdecimal() and len(effect.payload) < 8:
            assert effect.status.due_at >= began + min(int(effect.payload), 6 * 3600)


@thorough
@given(
    name=st.sampled_from(
        ["destination", "state", "key_prefix", "error", "run", "id", "since", "until"]
    ),
    text=words | st.datetimes().map(str) | st.integers().map(str) | st.uuids().map(str),
)
@example(name="since", text="0001-01-01T00:00+14:00")
@example(name="until", text="9999-12-31T23:59-14:00")
@example(name="key_prefix", text="\U0010ffff")
@example(name="key_prefix", text="\ud7ff")
def test_any_text_is_a_filter_that_the_database_takes_or_refused(app, name, text):
    with suppress(InvalidFilter):
        assert app.operations.page(Filter(**{name: text})).effects == []


@pytest.fixture
def gate(app):
    return KeyProtocol(app.box, print, {})


PRINTABLE = st.characters(min_codepoint=0x20, max_codepoint=0x7E)
LATIN_1 = st.characters(max_codepoint=0xFF)


@only_sqlite
@thorough
@given(
    key=st.text(PRINTABLE, min_size=1, max_size=255) | st.text('\\", a', min_size=1, max_size=255)
)
def test_an_idempotency_key_in_quotes_reads_back(gate, key):
    assert gate.key_of("POST", json.dumps(key)) == key


@only_sqlite
@thorough
@given(header=st.text(LATIN_1) | st.text('\\", a\t', max_size=8) | st.sampled_from(ODD))
def test_any_idempotency_key_is_what_was_sent_or_refused(gate, header):
    key = gate.key_of("POST", header)
    if isinstance(key, Reply):
        assert (key.status, json.loads(key.body)["code"]) == (400, "key_invalid")
    else:
        assert header.strip(" \t") in (key, json.dumps(key))
        assert key.isascii() and key.isprintable()


@thorough
@given(st.lists(st.binary() | st.text().map(str.encode), max_size=3))
def test_any_reply_is_replayed_byte_for_byte(chunks):
    recording = Recording(2**20)
    recording.start(200, [])
    for chunk in chunks:
        recording.add(chunk)
    assert recording.stored().replay().body == b"".join(chunks)
