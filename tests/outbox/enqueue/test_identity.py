"""Ids and fingerprints against a fresh implementation of docs/reference/identity.md."""

import json
import re
from datetime import UTC
from decimal import Decimal
from hashlib import sha256
from pathlib import Path
from uuid import UUID

import psycopg
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from outbox import Intent
from outbox.model.intents import check_intents
from outbox.model.keys import key_text
from tests.support import manual
from tests.support.intents import encode_intent

DOCS = Path(__file__).parents[3] / "docs"
VECTORS = json.loads((DOCS / "vectors.json").read_text("utf-8"))["vectors"]


def recipe_id(namespace, destination, key):
    message = "\0".join(["onceward/id/1", namespace, destination, key]).encode()
    digest = bytearray(sha256(message).digest()[:16])
    digest[6] = digest[6] & 0x0F | 0x80
    digest[8] = digest[8] & 0x3F | 0x80
    return str(UUID(bytes=bytes(digest)))


def recipe_json(value):
    if isinstance(value, dict):
        names = sorted(value, key=str.encode)
        return "{" + ",".join(f"{recipe_json(n)}:{recipe_json(value[n])}" for n in names) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(recipe_json, value)) + "]"
    if isinstance(value, Decimal):
        return str(int(value)) if value == int(value) else f"{value.normalize():f}"
    return json.dumps(value, ensure_ascii=False)


def recipe_fingerprint(payload, is_json, ordering_key, params):
    if is_json:
        payload = recipe_json(json.loads(payload, parse_float=Decimal)).encode()
    routing, kind = recipe_json([ordering_key, params]), "json" if is_json else "bytes"
    return sha256(f"onceward/fingerprint/1\0{routing}\0{kind}\0".encode() + payload).hexdigest()


@pytest.mark.parametrize("vector", VECTORS, ids=range(len(VECTORS)))
def test_the_code_and_the_recipe_both_give_the_published_vectors(vector):
    is_json, where = "json" in vector, (vector["namespace"], vector["destination"])
    raw = vector["json"].encode() if is_json else bytes.fromhex(vector["bytes_hex"])
    routing = {name: vector[name] for name in ("ordering_key", "params")}
    key = tuple(vector["key"]) if isinstance(vector["key"], list) else vector["key"]
    row = encode_intent(*where, Intent(json.loads(raw) if is_json else raw, key, **routing))

    assert row.key == vector["key_text"]
    assert row.id == recipe_id(*where, row.key) == vector["id"]
    assert row.fingerprint.hex() == vector["fingerprint"]
    assert recipe_fingerprint(raw, is_json, **routing) == vector["fingerprint"]
    if is_json:
        assert recipe_json(json.loads(raw, parse_float=Decimal)) == vector["canonical"]


def test_postgresql_alone_can_derive_an_id(postgres):
    id_query = manual.code("identity", "sql")
    with psycopg.connect(postgres.url()) as connection:
        assert connection.execute(id_query).fetchone() == (UUID(VECTORS[0]["id"]),)


scalars = st.none() | st.booleans() | st.integers() | st.text()
scalars |= st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)
parts = st.text("a:\\1", min_size=1, max_size=4) | st.integers() | st.uuids() | st.dates()


def reversed_fields(value):
    if isinstance(value, dict):
        return {name: reversed_fields(value[name]) for name in reversed(value)}
    return list(map(reversed_fields, value)) if isinstance(value, list) else value


@given(values)
@example([2**64, -(2**63) - 1, 5e-324, 1.7976931348623157e308, {"a": 1, "a\0": 2, "": 3}])
@example([0.001, 0.0011, -0.0011, 1e-5, 999999999999999.9, 1e15, 1e16, 2.0, -0.0, 19.99])
@example({"b": 0.0011, "a": -999999999999999.9})
def test_any_json_value_is_sent_unchanged_and_fingerprinted_by_the_recipe(value):
    row = encode_intent("n", "d", Intent(value, "k"))
    assert json.dumps(json.loads(row.payload)) == json.dumps(value)
    assert row.fingerprint.hex() == recipe_fingerprint(json.dumps(value), True, None, {})
    reordered = encode_intent("n", "d", Intent(reversed_fields(value), "k"))
    assert reordered.fingerprint == row.fingerprint
    in_a_list = next(check_intents("n", "d", [Intent(value, "k")] * 20, "raise").each)
    assert in_a_list.row == row


@given(st.uuids() | st.dates() | st.datetimes(timezones=st.none() | st.just(UTC)))
def test_a_value_that_is_sent_as_text_has_that_texts_fingerprint(value):
    row = encode_intent("n", "d", Intent({"b": value, "a": 1}, "k"))
    assert row.fingerprint.hex() == recipe_fingerprint(row.payload.decode(), True, None, {})


@given(st.lists(parts, min_size=1, max_size=4))
def test_a_joined_key_splits_back_into_its_parts(key):
    text = key_text(tuple(key))
    split = [re.sub(r"\\(.)", r"\1", part) for part in re.findall(r"(?:\\.|[^:\\])+", text)]
    assert split == list(map(str, key))
    assert encode_intent("n", "d", Intent(1, text)).id == recipe_id("n", "d", text)


def test_content_is_payload_params_and_ordering_key_and_nothing_else():
    def mark(payload=2**63, **options):
        return encode_intent("n", "d", Intent(payload, "k", **options)).fingerprint

    assert mark() == mark(delay="1s", expires="1h", headers={"X-A": "a"}, params={})
    assert mark(params={"a": 1, "b": 2}) == mark(params={"b": "2", "a": "1"})
    others = [2**63 + 1, str(2**63), str(2**63).encode(), [2**63], 1, True]
    marks = [mark(), *map(mark, others), mark(ordering_key="a"), mark(params={"a": "a"})]
    assert len(set(marks)) == len(marks)
