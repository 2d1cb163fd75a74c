"""Which differences between two calls with one key are a mismatch."""

from collections import deque
from dataclasses import dataclass
from decimal import Decimal, Inexact, localcontext
from pathlib import Path
from types import SimpleNamespace

import attrs
import msgspec
import pydantic
import pytest

from idempotency import Job, once
from idempotency.serialization.arguments import content_of
from outbox import Intent, NotApplied, PayloadMismatch
from tests.idempotency.support import Script
from tests.support.marks import only_sqlite


@dataclass
class Line:
    price: object
    extra: object = None


class Order(pydantic.BaseModel):
    total: Decimal = pydantic.Field(alias="sum")
    link: pydantic.AnyUrl = pydantic.AnyUrl("https://example.com/")
    tags: set[str] | None = None


class Basket(msgspec.Struct, rename="camel"):
    unit_price: object


@attrs.define
class Fee:
    cents: int


def priced(price, rate="0.2"):
    return {"n": 1.0, "lines": [Line(Decimal(price)), Basket(Decimal(rate))], "o": Order(sum=price)}


def test_enqueue_takes_equal_decimals_for_a_repeat(app):
    first = app.enqueue("mail", "k", priced("19.90"), params={"to": "ann"})
    stored = app.sql("SELECT fingerprint, payload FROM outbox.effects")
    again = app.enqueue("mail", "k", priced("19.9", "2.000E-1"), params={"to": "ann"})
    assert (again.id, again.created) == (first.id, False)
    assert app.sql("SELECT fingerprint, payload FROM outbox.effects") == stored
    for price, to in [("19.91", "ann"), ("19.9", "bob")]:
        with pytest.raises(PayloadMismatch):
            app.enqueue("mail", "k", priced(price), params={"to": to})
    with app.engine.begin() as tx:
        intents = [Intent(Decimal(text), key="new") for text in ("100", "100.00", "1E+2")]
        receipts = app.box.enqueue_many(tx, "mail", intents)
    assert [receipt.created for receipt in receipts] == [True, False, False]


@only_sqlite
def test_text_that_looks_like_a_number_is_still_text(app):
    app.enqueue("mail", "k", {"version": "19.9", "price": Decimal("1.0")})
    with pytest.raises(PayloadMismatch):
        app.enqueue("mail", "k", {"version": "19.90", "price": Decimal("1.00")})
    call = once(app.box, "call", key="k")(lambda version: version)
    call("19.9")
    with pytest.raises(PayloadMismatch):
        call("19.90")


@only_sqlite
def test_equal_decimals_are_a_repeat_after_the_payload_was_pruned(app):
    app.enqueue("mail", "k", [Decimal("19.90"), Decimal("3")])
    app.sql("UPDATE outbox.effects SET payload = :empty", empty=b"")
    assert not app.enqueue("mail", "k", [Decimal("19.9"), Decimal("3.0")]).created
    with pytest.raises(PayloadMismatch):
        app.enqueue("mail", "k", [Decimal("19.9"), Decimal("3.1")])


def test_once_takes_equal_decimals_for_a_repeat(app):
    script = Script(NotApplied(), "paid")
    charge = once(app.box, "charge", key="k")(lambda amount, currency="EUR": script())
    with pytest.raises(NotApplied):
        charge(Decimal("19.9"))
    assert [charge(Decimal("19.90")), charge(Decimal("19.900")), script.calls] == ["paid"] * 2 + [2]
    with pytest.raises(PayloadMismatch):
        charge(Decimal("19.90"), "USD")


@only_sqlite
@pytest.mark.parametrize("repeatable", [False, True])
def test_a_step_takes_equal_decimals_for_a_repeat(app, repeatable):
    script = Script(NotApplied(), "paid")

    def charge(job, amount):
        return job.step("charge", script, Decimal(amount), repeatable=repeatable)

    job = Job(app.box, "bill", key="k")
    with pytest.raises(NotApplied):
        charge(job, "19.9")
    assert charge(job, "19.90") == charge(Job(app.box, "bill", key="k"), "19.900") == "paid"
    assert len(set(script.ids)) == 1


@only_sqlite
@pytest.mark.parametrize(
    ("first", "again"),
    [
        ("19.90 1 0.075 5.00 2 7.5", "19.9 1 0.075 5.00 2 7.5"),
        ("19.9 1 0.075 5 2 7.5", "19.90 1.0 0.0750 5.00 2.00 7.50"),
    ],
)
def test_many_decimals_are_a_repeat_although_the_first_were_not_stored(app, first, again):
    def total(texts):
        amounts = [Decimal(text) for text in texts.split()]
        return Job(app.box, "bill", key="k").step(
            "total", lambda _: texts, amounts, repeatable=True
        )

    with localcontext(traps=[Inexact]):  # as code that handles money often does
        assert total(first) == total(again) == first


@only_sqlite
def test_the_decimals_of_one_field_are_guessed_together(app):
    def lines(price, rate):
        return [{"price": Decimal(price), "rate": Decimal(rate)}] * 20

    app.enqueue("mail", "k", lines("19.90", "0.2000"))
    app.sql("UPDATE outbox.effects SET payload = :empty", empty=b"")
    assert not app.enqueue("mail", "k", lines("19.9", "0.2")).created


def holding_itself(cents):
    value = {"cents": cents}
    value["self"] = value
    return value


@only_sqlite
@pytest.mark.parametrize(
    "argument",
    [
        lambda cents: {"cents": cents, "tags": {"a"}},
        lambda cents: {"tags": {"a", "b", str(cents)}},
        lambda cents: [cents, object()],
        lambda cents: {cents: "a field name that is no text"},
        lambda cents: Line(cents, object()),
        lambda cents: Basket((Decimal(cents), float("nan"))),
        lambda cents: Order(sum=cents, tags={"a"}),
        lambda cents: f"\ud800{cents}",
        lambda cents: "x" * 2**24 + str(cents),
        holding_itself,
        Fee,
        lambda cents: SimpleNamespace(cents=cents),
        lambda cents: Path(f"invoices/{cents}.pdf"),
        lambda cents: deque([cents]),
        lambda cents: {"cents": cents}.values(),
        lambda cents: range(cents, 10**12),
    ],
)
def test_a_steps_argument_is_compared_although_part_of_it_is_no_json(app, argument):
    def charge(cents):
        return Job(app.box, "bill", key="k").step("charge", lambda order: cents, argument(cents))

    assert charge(5) == charge(5) == 5
    with pytest.raises(PayloadMismatch):
        charge(999)
    assert app.box.get("bill/charge", "k:1").payload == {}  # it may hold a client's credentials


@only_sqlite
def test_a_step_that_was_saved_without_such_an_argument_is_still_replayed(app):
    def charge(customer, result):
        job = Job(app.box, "bill", key="k")
        return job.step("charge", lambda customer, order: result, customer, {"tags": {"a"}})

    charge("ann", "first")
    released = content_of({"customer": "ann"}).fingerprint
    app.sql("UPDATE outbox.effects SET fingerprint = :released", released=released)
    assert charge("ann", "second") == "first"
    with pytest.raises(PayloadMismatch):
        charge("bob", "third")


@only_sqlite
def test_such_an_argument_differs_from_the_default(app):
    def charge(order=None):
        return "paid"

    Job(app.box, "bill", key="k").step("charge", charge)
    with pytest.raises(PayloadMismatch):
        Job(app.box, "bill", key="k").step("charge", charge, {"tags": {"a"}})
