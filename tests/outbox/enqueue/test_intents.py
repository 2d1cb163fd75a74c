"""What `enqueue` takes and what it refuses. Refusals happen before any statement."""

import dataclasses
import enum
from collections import OrderedDict, namedtuple
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import MappingProxyType
from typing import Any
from uuid import UUID

import msgspec
import pydantic
import pytest

from outbox import Intent, InvalidIntent, InvalidKey, InvalidPayload, Outbox
from outbox.model.intents import MAX_OPTIONS_BYTES
from outbox.model.json_values import MAX_DEPTH
from outbox.model.keys import MAX_KEY_BYTES, key_text
from outbox.model.payloads import MAX_PAYLOAD_BYTES, encode_payload
from tests.support.intents import encode_intent
from tests.support.marks import only_sqlite

ID = UUID("0a0b0c0d-0000-4000-8000-000000000001")
NOON = datetime(2030, 1, 2, 12, tzinfo=UTC)
Colour = enum.Enum("Colour", {"RED": "red"})
Word = enum.Enum("Word", {"HI": "hi"}, type=str)
Number = enum.Enum("Number", {"ONE": 1}, type=int)


def subclass(kind):
    return type("Sub", (kind,), {"__str__": lambda self: "not the value"})


@dataclasses.dataclass
class Box:
    held: Any


class Record(msgspec.Struct):
    held: Any
    unset: Any = msgspec.UNSET


class Model(pydantic.BaseModel):
    held: Any
    order_id: int = pydantic.Field(7, alias="orderId")
    parent: Any = pydantic.Field(None, exclude=True)


class Sorted(pydantic.BaseModel):
    tags: set[str]

    @pydantic.field_serializer("tags")
    def _in_order(self, tags):
        return sorted(tags)


def nested(depth, width=1, wrap=lambda members: members):
    value = 0
    for _ in range(depth):
        value = wrap([value] * width)
    return value


def cycle():
    value = []
    value += [value, value]
    return value


@pytest.mark.parametrize(
    ("payload", "sent"),
    [
        ({"b": 1, "a": [True, None, 1.0]}, '{"b":1,"a":[true,null,1.0]}'),
        ([2**64 - 1, -(2**63), 2**100], f"[{2**64 - 1},{-(2**63)},{2**100}]"),
        (Decimal("19.90"), '"19.90"'),
        ([ID, NOON, NOON.date()], f'["{ID}","2030-01-02T12:00:00Z","2030-01-02"]'),
        ({Word.HI: [Colour.RED, Word.HI, Number.ONE]}, '{"hi":["red","hi",1]}'),
        ([subclass(str)("a"), subclass(int)(1), subclass(float)(0.5)], '["a",1,0.5]'),
        ({subclass(str)("a"): 1}, '{"a":1}'),
        (subclass(datetime)(2030, 1, 2, 12, tzinfo=UTC), '"2030-01-02T12:00:00Z"'),
        (subclass(date)(2030, 1, 2), '"2030-01-02"'),
        ([OrderedDict(a=1), MappingProxyType({"a": 1})], '[{"a":1},{"a":1}]'),
        (namedtuple("Pair", "a b")(1, 2), "[1,2]"),
        ({"file": b"\0\xff"}, '{"file":"AP8="}'),
        (Box(Record(Box(1))), '{"held":{"held":{"held":1}}}'),
        (Box(Model(held=NOON)), '{"held":{"held":"2030-01-02T12:00:00Z","orderId":7}}'),
        (Model(held=1, parent=nested(60, 2)), '{"held":1,"orderId":7}'),
        (Sorted(tags={"b", "a"}), '{"tags":["a","b"]}'),
        (nested(MAX_DEPTH), "[" * MAX_DEPTH + "0" + "]" * MAX_DEPTH),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_payload_is_sent_as_its_json(payload, sent):
    wire, canonical = encode_payload(payload)
    assert wire.decode() == sent
    assert canonical == encode_payload(msgspec.json.decode(sent))[1]


UNFIT = {
    "nan": (lambda: float("nan"), "JSON has no nan"),
    "infinite decimal": (lambda: Decimal("Infinity"), "JSON has no Infinity"),
    "set": (lambda: {1, 2}, r"sorted\(\)"),
    "secret": (lambda: pydantic.SecretStr("hunter2"), "asterisks"),
    "object": (object, "object"),
    "class": (lambda: Box, "type"),
    "surrogate": (lambda: "\ud800", "surrogate"),
    "cycle": (cycle, "holds itself"),
    "deep": (lambda: nested(MAX_DEPTH + 1), "deeper than 100"),
    "very deep": (lambda: nested(5000), "deeper than 100"),
    "shared lists": (lambda: nested(60, 2), "16,777,216 bytes"),
    "shared text": (lambda: ["x" * 2**20] * 10**5, "16,777,216 bytes"),
    "shared numbers": (lambda: [10**4000] * 10**5, "16,777,216 bytes"),
}


@pytest.mark.parametrize("wrap", [list, Box, Record, lambda held: Model(held=held)])
@pytest.mark.parametrize("name", UNFIT)
def test_a_value_without_a_faithful_json_form_is_refused_wherever_it_sits(name, wrap):
    make, message = UNFIT[name]
    with pytest.raises(InvalidPayload, match=message):
        encode_payload(wrap([make()]))


@pytest.mark.parametrize("wrap", [Box, Record, lambda held: Model(held=held), lambda v: {"a": v}])
def test_objects_that_share_references_are_refused_without_being_expanded(wrap):
    with pytest.raises(InvalidPayload, match="16,777,216 bytes"):
        encode_payload(nested(40, 2, wrap))


def test_a_refusal_says_where():
    with pytest.raises(InvalidPayload, match=r"payload\['lines'\]\[1\]: the field name 7"):
        encode_payload({"lines": [{}, {7: 1}]})


@pytest.mark.parametrize(
    "make",
    [
        lambda size: b"x" * size,
        lambda size: "x" * (size - 2),
        lambda size: {"a": [["x" * (size - 21)], 1, {}, []]},
    ],
)
def test_the_payload_limit_is_exact(make):
    slack = MAX_PAYLOAD_BYTES - len(encode_payload(make(100))[0]) + 100
    assert len(encode_payload(make(slack))[0]) == MAX_PAYLOAD_BYTES
    with pytest.raises(InvalidPayload, match="pass a reference"):
        encode_payload(make(slack + 1))


def test_a_payload_at_the_limit_is_stored_whole(app):
    payload = bytes(range(256)) * (MAX_PAYLOAD_BYTES // 256)
    app.enqueue("mail", "é" * (MAX_KEY_BYTES // 2), payload, ordering_key="o" * MAX_KEY_BYTES)
    assert app.box.get("mail", "é" * (MAX_KEY_BYTES // 2)).body == payload


def test_parts_of_keys_and_params_are_written_by_value():
    parts = (Colour.RED, Word.HI, Number.ONE, subclass(int)(2), subclass(date)(2030, 1, 2), ID)
    texts = ["red", "hi", "1", "2", "2030-01-02", str(ID)]
    assert key_text(parts) == ":".join(texts)
    params = {f"p{n}": part for n, part in enumerate(parts)}
    options = encode_intent("n", "d", Intent(1, "k", params=params)).options
    assert list(msgspec.json.decode(options)["params"].values()) == texts


BAD_PARTS = [None, "", True, 1.0, NOON, b"a", ("a",), 10**5000, "a\0", "\ud800"]
BAD_KEYS = [None, "", (), 42, 10**5000, ["a"], "é" * 513, *[("order", part) for part in BAD_PARTS]]


@pytest.mark.parametrize("key", BAD_KEYS, ids=range(len(BAD_KEYS)))
def test_a_key_that_is_not_stable_or_storable_is_refused(key):
    with pytest.raises(InvalidKey, match="The key"):
        encode_intent("n", "d", Intent(1, key))
    if key is not None:
        with pytest.raises(InvalidKey, match="The ordering_key"):
            encode_intent("n", "d", Intent(1, "k", ordering_key=key))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"headers": {"X-A": "a\r\nX-B: b"}}, "CR or LF"),
        ({"headers": {"X-A": "a\n"}}, "CR or LF"),
        ({"headers": {"X-A\n": "a"}}, "not a header name"),
        ({"headers": {"X-A": 1}}, "not text"),
        ({"headers": {"Content-Length": "0"}}, "set by the relay"),
        ({"headers": {"AUTHORIZATION": "Bearer x"}}, "credential"),
        ({"headers": [("X-A", "a")]}, "Pass a dict"),
        ({"headers": {"X-A": "a" * MAX_OPTIONS_BYTES}}, "32,768 bytes"),
        *[({"params": {"p": p}}, "URL segment") for p in ("", ".", "..", "a/../b", "..\\a")],
        *[({"params": {"p": p}}, "Use text") for p in (None, True, 1.5, NOON, ["a"])],
        ({"params": {"id": "a"}}, "is taken"),
        ({"params": {1: "a"}}, "not text"),
        ({"delay": "1s", "at": NOON}, "Keep one"),
        *[({"delay": d}, "not a duration") for d in (-1, "soon", float("nan"), True, 1e30)],
        ({"at": NOON.replace(tzinfo=None)}, "time zone"),
        ({"expires": NOON.replace(tzinfo=None)}, "time zone"),
        ({"at": NOON.replace(year=9999)}, "year 9999"),
        ({"delay": "1h", "expires": "1h"}, "before it is due"),
        ({"at": NOON, "expires": NOON}, "before it is due"),
        ({"at": datetime.now(UTC) + timedelta(days=2), "expires": "1h"}, "before it is due"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(InvalidIntent, match=message):
        encode_intent("n", "d", Intent(1, "k", **options))


@only_sqlite
def test_bad_arguments_leave_the_transaction_usable(app):
    box: Outbox = app.box
    with app.engine.begin() as tx:
        for name in ("", "a b", "x" * 101, None):
            with pytest.raises(InvalidIntent, match="destination name"):
                box.enqueue(tx, name, 1, key="k")
        with pytest.raises(InvalidIntent, match='"raise" or "keep"'):
            box.enqueue(tx, "mail", 1, key="k", on_mismatch="ignore")
        with pytest.raises(InvalidIntent, match="Item 0 is a dict"):
            box.enqueue_many(tx, "mail", [{"key": "k"}])
        with pytest.raises(TypeError, match="orderingkey"):
            box.enqueue(tx, "mail", 1, key="k", orderingkey="a")
        assert box.enqueue(tx, "mail", 1, key="k").created
    assert app.counts("mail") == {"pending": 1}
