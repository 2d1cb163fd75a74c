"""A replay gives what the first caller got, or says that it can't."""

import sys
from dataclasses import dataclass, make_dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from http import HTTPStatus
from typing import Any, NamedTuple, TypedDict
from uuid import UUID

import attrs
import msgspec
import pydantic
import pytest

from idempotency import once
from outbox import ResultUnavailable, State
from tests.idempotency.support import Script, resolve
from tests.support.marks import only_sqlite


@dataclass
class Charge:
    id: UUID
    amount: Decimal
    at: datetime


class Receipt(pydantic.BaseModel):
    number: int = pydantic.Field(alias="no")
    day: date = date(2027, 1, 1)
    tags: set[str] = set()


class Refund(pydantic.BaseModel):
    reason: str


class Login(pydantic.BaseModel):
    password: pydantic.SecretStr


class Colour(Enum):
    RED = 1


class Point(NamedTuple):
    x: int
    y: int


CHARGE = Charge(UUID(int=1), Decimal("19.90"), datetime(2027, 1, 2, tzinfo=UTC))
FAITHFUL = [
    (Charge, CHARGE),
    (list[Charge], [CHARGE]),
    (Charge | None, None),
    (Receipt, Receipt(no=1, tags={"a", "b"})),
    (dict[int, Receipt], {1: Receipt(no=1)}),
    (Receipt | Refund, Refund(reason="late")),
    (Decimal, Decimal("0.10")),
    (None, None),
    (bytes, b"\x00\xff"),
    (tuple[int, str], (2**63 + 1, "\0")),
    (set[int], {1, 2}),
    (Colour, Colour.RED),
    (Any, {"a": [1.5, None, True, "é"]}),
    (Any, False),
    (str, ""),
    (Any, CHARGE),
    (Any, (1, [2.5, (None, "x")], ())),
    (Any, [Receipt(no=1), Refund(reason="late"), Colour.RED, Point(1, 2)]),
    (Any, {1: {b"\xff"}, 2: frozenset([Decimal("0.10")]), UUID(int=1): {}}),
    (Any, HTTPStatus.OK),
    (Any, Point(1, 2)),
    (dict, {"at": CHARGE.at, "rows": [(n, "a") for n in range(3)]}),
    (int, "7"),
    (Charge, None),
]
UNFAITHFUL = [
    (Any, object()),
    (Any, make_dataclass("Local", ["n"])(1)),
    (Any, {"$shape": "int", "value": 1}),
    (float, float("nan")),
    (str, "x" * 5 * 2**20),
    (str, "\ud800"),
    (Login, Login(password="hunter22")),
    (Any, {"$no_replay": "a result that looks like our own note"}),
]


def test_a_replay_has_the_annotated_type(app):
    for number, (kind, value) in enumerate(FAITHFUL):
        script = Script(value)

        def call(script=script):
            return script()

        call.__annotations__["return"] = kind
        wrapped = once(app.box, "call", key=("k", number))(call)
        assert wrapped() is value
        again = wrapped()
        assert (again, type(again), script.calls) == (value, type(value), 1)


def test_a_result_that_would_come_back_changed_succeeds_and_is_not_replayed(app, caplog):
    for number, (kind, value) in enumerate(UNFAITHFUL):
        call = once(app.box, "call", key=("k", number), returns=kind)(Script(value))
        assert call() is value
        assert app.state("call", ("k", number)) is State.SUCCEEDED
        with pytest.raises(ResultUnavailable, match="was applied"):
            call()
    assert caplog.text.count("can't be replayed") == len(UNFAITHFUL)


@only_sqlite
def test_an_annotation_added_later_makes_the_result_available(app):
    def charge() -> "Charge":
        raise AssertionError

    local = make_dataclass("Local", ["id", "amount", "at"])
    once(app.box, "charge", key="k").call(lambda: local(**vars(CHARGE)))
    assert once(app.box, "charge", key="k").call(charge) == CHARGE
    assert once(app.box, "charge", key="k", returns=None).call(charge) is None


@only_sqlite
@pytest.mark.parametrize("result, words", [(None, "without a result"), ({"id": 1}, "no Charge")])
def test_an_operators_result_must_fit_the_type(app, result, words):
    charge = once(app.box, "charge", key="k", returns=Charge)(Script(OSError()))
    with pytest.raises(OSError):
        charge()
    resolve(app, "charge", "k", result=result)
    with pytest.raises(ResultUnavailable, match=words):
        charge()


@only_sqlite
@pytest.mark.parametrize("name", ["pathlib:Path", "this:Zen"])
def test_a_stored_name_imports_nothing_and_builds_only_data(app, name):
    call = once(app.box, "call", key="k")(lambda: CHARGE)
    call()
    app.sql(
        "UPDATE outbox.standings SET result = replace(result, :old, :new)",
        old=f"{__name__}:Charge",
        new=name,
    )
    with pytest.raises(ResultUnavailable, match="no data class"):
        call()
    assert "this" not in sys.modules


@only_sqlite
def test_a_rejection_that_cannot_be_subclassed_is_replayed_as_its_base(app):
    call = once(app.box, "call", key="k", rejected=ValueError)(lambda: Refund())
    for _ in range(2):
        with pytest.raises(ValueError, match="Field required"):
            call()


def versions_of(make):
    return make({"amount": int, "open_questions": list[str]}), make({"amount": int})


@only_sqlite
@pytest.mark.parametrize(
    "make",
    [
        lambda fields: make_dataclass("V", fields.items()),
        lambda fields: msgspec.defstruct("V", fields.items()),
        lambda fields: msgspec.defstruct("V", fields.items(), array_like=True),
        lambda fields: pydantic.create_model("V", **fields),
        lambda fields: TypedDict("V", fields),
        lambda fields: attrs.make_class("V", {n: attrs.field(type=t) for n, t in fields.items()}),
    ],
)
@pytest.mark.parametrize("nested", [False, True])
def test_a_read_that_would_lose_a_field_is_refused(app, make, nested):
    old, new = versions_of(make)
    value = old(amount=5, open_questions=["why?"])
    if nested:
        value, old, new = {"a": [value]}, dict[str, list[old]], dict[str, list[new]]

    def read_as(kind):
        return once(app.box, "call", key="k", returns=kind).call(lambda: value)

    read_as(old)
    with pytest.raises(ResultUnavailable, match=r"would lose .*(open_questions|\[\])"):
        read_as(new)
    assert read_as(old) == read_as(new | old) == value


@only_sqlite
def test_a_class_that_lost_a_field_is_refused_without_an_annotation_too(app, monkeypatch):
    call = once(app.box, "call", key="k")(lambda: CHARGE)
    call()
    monkeypatch.setitem(globals(), "Charge", make_dataclass("Charge", [("id", UUID)]))
    with pytest.raises(ResultUnavailable, match="would lose amount"):
        call()


@only_sqlite
def test_a_new_field_with_a_default_and_an_operators_extra_fields_are_no_loss(app):
    wider = make_dataclass("Wider", [("reason", str), ("note", str, "")])
    once(app.box, "call", key="k", returns=Refund).call(Script(Refund(reason="late")))
    assert once(app.box, "call", key="k", returns=wider).call(Script()) == wider("late")
    refund = once(app.box, "refund", key="k", returns=Refund)(Script(OSError()))
    with pytest.raises(OSError):
        refund()
    resolve(app, "refund", "k", result={"reason": "late", "livemode": False})
    assert refund() == Refund(reason="late")
