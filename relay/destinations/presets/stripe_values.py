"""Encodes parameters as stripe-python does, and removes secrets from Stripe's answers."""

import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from outbox.model.effects import Effect, Found
from relay.destinations.http.bodies import fields_of

# A payload is stored as JSON, where a datetime is text. Only the parameter's name shows whether
# Stripe wants a time there, or whether it is text that must stay as it is.
_TIME_PARAMETER = re.compile(
    r"(\w+_)?(at|on|by|from|after|before|until|anchor|date|time|timestamp|start|end|created|expiry)"
)
_DATETIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?")
_DECIMAL_PARAMETER = re.compile(r"decimal|percent")
_WITH_EXPONENT = re.compile(r"-?\d(\.\d+)?[eE][+-]?\d\d?")
_USERS_OWN = ("metadata", "payload")  # their fields have names that the user chose

_SECRET_FIELD = re.compile(r"(?:\w+_)?(?:secret|password)|cvc|client_token")
# Secrets also turn up inside text: in URLs, and in the JSON of an error.
_SECRET_IN_TEXT = re.compile(
    rf'(\b(?:pi|seti|cs|src)_\w+?_secret_)[\w%]+|("(?:{_SECRET_FIELD.pattern})": ?")(?:[^"\\]|\\.)+'
)


def parameters_of(effect: Effect) -> dict[str, Any]:
    fields = {name: _decode(value) for name, value in fields_of(effect).items()}
    parameters: dict[str, Any] = _for_stripe(fields, "")
    return parameters


def _without_exponent(number: str) -> str:
    return format(Decimal(number), "f") if _WITH_EXPONENT.fullmatch(number) else number


_decode = msgspec.json.Decoder(float_hook=_without_exponent).decode


def _for_stripe(value: Any, name: str) -> Any:
    """Convert the parameter `name` to Stripe's form: Unix times, and decimals with no exponent.

    None is dropped from dicts and lists, since Stripe would read it as "erase this field".
    """
    match value:
        case dict():
            return {
                inner: _for_stripe(member, name if name in _USERS_OWN else inner)
                for inner, member in value.items()
                if member is not None
            }
        case list():
            return [_for_stripe(member, name) for member in value if member is not None]
        case str() if _DATETIME.fullmatch(value) and _TIME_PARAMETER.fullmatch(name):
            with suppress(ValueError, OverflowError):  # no such day: Stripe will say so
                return int(datetime.fromisoformat(value).timestamp())
        case str() if _DECIMAL_PARAMETER.search(name):
            return _without_exponent(value)
    return value


def without_secrets(value: Any) -> Any:
    match value:
        case str():
            return _SECRET_IN_TEXT.sub(r"\1\2***", value)
        case list():
            return [without_secrets(member) for member in value]
        case {"object": "apps.secret", "payload": str()}:
            return value | {"payload": "***"}
        case dict():
            return {
                name: "***" if _is_secret(name, member) else without_secrets(member)
                for name, member in value.items()
            }
        case Found():
            return Found(without_secrets(value.result))
    return value


def _is_secret(name: str, value: object) -> bool:
    return isinstance(value, str) and bool(value and _SECRET_FIELD.fullmatch(name))
