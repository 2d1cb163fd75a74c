"""Recognises a repeated enqueue whose payload differs only in the trailing zeros of Decimals.

A Decimal is sent and hashed as text, so 19.9 and 19.90 have different fingerprints, and stored
fingerprints can't be changed. So after a mismatch, we rewrite the new payload's Decimals as the
first payload may have had them, and hash it again.
"""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Context, Decimal, Inexact, InvalidOperation
from itertools import combinations, islice, product
from typing import Any, NamedTuple

import msgspec

from outbox.model.json_values import is_model, to_builtin

_MOST_PLACES, _USUAL_PLACES = 18, 6
_MOST_GUESSES, _MOST_GUESSED_BYTES = 500, 2**20


class _DecimalField(NamedTuple):
    """Where a Decimal's text is in the decoded payload."""

    holder: Any
    name: str | int
    value: Decimal
    first: Any  # what the stored payload has in this field


def respellings(payload: object, wire: bytes, first: bytes) -> Iterator[Any]:
    """Yield versions of `payload` whose Decimals have other trailing zeros, as 19.90 for 19.9.

    `wire` is `payload` as JSON. `first` is the payload that is stored under the same key, whose way
    of writing the Decimals is copied. `first` is empty after pruning and for a repeatable step, and
    then the usual numbers of decimal places are tried.

    The same object is changed and yielded again, so use each version before asking for the next.
    """
    if isinstance(payload, bytes | bytearray | memoryview):
        return
    typed = msgspec.to_builtins([payload], builtin_types=[Decimal], enc_hook=_keeping_decimals)
    plain, stored = [msgspec.json.decode(wire)], None
    with suppress(msgspec.DecodeError, ValueError, RecursionError):  # it may be any bytes
        stored = msgspec.json.decode(first)
    found = list(_find(typed, plain, [stored]))
    if not found:
        return
    if all(_spells(each.first, each.value) for each in found):
        choices: Any = [[each.first for each in found]]
    elif stored:
        return
    else:
        more = min(_MOST_GUESSES, _MOST_GUESSED_BYTES // len(wire))
        choices = islice(_guesses(found), _MOST_PLACES + 1 + more)
    for texts in choices:
        for each, text in zip(found, texts, strict=True):
            each.holder[each.name] = text
        yield plain[0]


def _find(typed: Any, plain: Any, first: Any) -> Iterator[_DecimalField]:
    """Yield each Decimal in a payload, by walking three versions of it side by side.

    `typed` is the new payload with its Decimals intact, `plain` is its decoded JSON, in which they
    are strings, and `first` is the decoded JSON of the stored payload.
    """
    if not isinstance(plain, dict | list):
        return
    for name in plain if isinstance(plain, dict) else range(len(plain)):
        value, earlier = _member(typed, name), _member(first, name)
        if not isinstance(value, Decimal):
            yield from _find(value, plain[name], earlier)
        elif _spells(plain[name], value):
            yield _DecimalField(plain, name, value, earlier)


def _member(holder: Any, name: str | int) -> Any:
    try:
        return holder[name]
    except (LookupError, TypeError):
        return None


def _spells(text: object, value: Decimal) -> bool:
    """Return whether `text` is a string that stands for the number `value`."""
    try:
        return isinstance(text, str) and Decimal(text) == value
    except InvalidOperation:
        return False


def _guesses(found: list[_DecimalField]) -> Iterator[list[str]]:
    """Yield guesses at how the stored payload wrote its Decimals, with a text for each in `found`.

    The earliest guesses give every Decimal the same number of decimal places. Later guesses vary
    the places under one field name, then under two, and so on. Decimals with the same field name,
    such as every "price" in a list, vary together, since they usually come from one column.
    """
    for places in range(_MOST_PLACES + 1):
        yield [_with_places(each.value, places) for each in found]
    names = dict.fromkeys(each.name for each in found)
    for count in range(1, len(names) + 1):
        for changed in combinations(names, count):
            for choice in product(range(_USUAL_PLACES + 1), repeat=count):
                chosen = dict(zip(changed, choice, strict=True))
                yield [_with_places(each.value, chosen.get(each.name)) for each in found]


def _with_places(value: Decimal, places: int | None) -> str:
    """Return `value` as text with `places` decimal places, or more if it needs them.

    If `places` is None, the value keeps the places that it has.
    """
    if places is not None and value.is_finite():
        exact = Context(prec=100, traps=[Inexact, InvalidOperation])  # not the application's own
        with suppress(Inexact, InvalidOperation):
            exponent = min(-places, int(exact.normalize(value).as_tuple().exponent))
            return str(exact.quantize(value, Decimal(f"1E{exponent}")))
    return str(value)


def _keeping_decimals(value: Any) -> Any:
    if is_model(value):
        return value.model_dump(by_alias=True)
    with suppress(TypeError):
        return to_builtin(value)
    return None  # a type that only its model can write, such as a URL
