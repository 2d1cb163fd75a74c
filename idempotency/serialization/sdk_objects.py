"""Converts pydantic models and Stripe objects to and from JSON, which msgspec can't do alone."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from outbox.model.json_values import is_model, to_builtin
from outbox.store.delivery.rows import to_json


def dump(value: Any) -> Any:
    """Return a value that msgspec can't encode as plain data. This is msgspec's `enc_hook`."""
    if is_model(value):
        return value.model_dump(mode="json", by_alias=True, round_trip=True)
    if not is_from_stripe(type(value)):
        return to_builtin(value)
    fields = value.to_dict()
    if fields.get("has_more"):  # a replay would fetch the next page without the first's filters
        raise TypeError("a page of a longer Stripe list can't be replayed, so return its `data`")
    return fields


def load(kind: Any, plain: Any) -> Any:
    """Build a `kind` that msgspec can't decode from plain data. This is msgspec's `dec_hook`."""
    if kind is object:
        return plain
    if hasattr(kind, "model_validate_json"):
        return kind.model_validate_json(to_json(plain))
    if is_from_stripe(kind):
        if not isinstance(value := load_from_stripe(plain), kind):
            raise TypeError(f"it is a {type(value).__name__}")
        return value
    if (base := scalar_base(kind)) and (type(plain) is base or (base, type(plain)) == (float, int)):
        return kind(plain)
    raise TypeError(f"{getattr(kind, '__name__', kind)} can't be built from this JSON")


def scalar_base(kind: Any) -> type | None:
    """Return str, int or float if `kind` is a subclass of that type, and otherwise None."""
    bases = getattr(kind, "__mro__", ())[1:]
    return next((base for base in (str, int, float) if base in bases), None)


def is_from_stripe(kind: Any) -> bool:
    stripe = sys.modules.get("stripe")
    return getattr(stripe, "StripeObject", None) in getattr(kind, "__mro__", ())


def load_from_stripe(plain: Any) -> Any:
    """Build a Stripe object from JSON. The SDK picks its class by the `object` field."""
    mode = "V2" if str(plain.get("object")).startswith("v2.") else "V1"
    return import_module("stripe").convert_to_stripe_object(plain, api_mode=mode)


def pydantic_reader(kind: Any) -> Callable[[str], Any]:
    """Return pydantic's JSON parser for a type that msgspec refuses, such as a tagged union."""
    read: Callable[[str], Any] = import_module("pydantic").TypeAdapter(kind).validate_json
    return read
