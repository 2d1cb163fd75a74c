"""Values as the bytes that are sent, and as fingerprints. Those are stored: never change them."""

import dataclasses
import math
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from hashlib import sha256
from typing import Any
from uuid import UUID

import msgspec

from outbox.errors import InvalidPayload

MAX_PAYLOAD_BYTES = 16 * 2**20
MAX_DEPTH = 100

_PLAIN_SCALARS = frozenset({str, int, bool, type(None)})
_SCALARS = (str, int, bytes, bytearray, date, time, timedelta, UUID)


class _Unencodable(Exception):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path: list[object] = []


def _to_builtin(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str.__str__(value)
    return int(value) if isinstance(value, int) else float(value)


def _canonical_number(text: str) -> msgspec.Raw:
    digits = format(Decimal(text), "f")
    if "." in digits:
        digits = digits.rstrip("0").rstrip(".")
    return msgspec.Raw("0" if digits == "-0" else digits)


_as_given = msgspec.json.Encoder(enc_hook=_to_builtin).encode
_in_key_order = msgspec.json.Encoder(order="sorted").encode
_with_canonical_numbers = msgspec.json.Decoder(float_hook=_canonical_number).decode


def encode_payload(payload: object) -> tuple[bytes, bytes | None]:
    """Return the bytes to send, and their canonical JSON (None for a payload of bytes)."""
    if isinstance(payload, bytes | bytearray | memoryview):
        return _within_limit(bytes(payload), "payload", MAX_PAYLOAD_BYTES), None
    wire, plain = _encode(payload, "payload", MAX_PAYLOAD_BYTES)
    return wire, _in_key_order(payload if plain else _with_canonical_numbers(wire))


def encode_json(value: object, what: str, limit: int) -> str:
    """JSON text for a result or a position, under the same rules as a payload."""
    return _encode(value, what, limit)[0].decode()


def fingerprint(
    wire: bytes, canonical: bytes | None, params: Mapping[str, str] | None, ordering_key: str | None
) -> bytes:
    """A digest that is equal for two intents exactly when their content is."""
    kind, content = (b"bytes", wire) if canonical is None else (b"json", canonical)
    routing = _in_key_order((ordering_key, params or {}))
    return sha256(b"\0".join((b"onceward/fingerprint/1", routing, kind, content))).digest()


def _encode(value: object, what: str, limit: int) -> tuple[bytes, bool]:
    try:
        plain = _check(value, 0)
        wire = _as_given(value)
    except _Unencodable as error:
        where = "".join(f"[{step!r:.40}]" for step in error.path[::-1][:8])
        raise InvalidPayload(f"Cannot encode {what}{where}: {error.problem}") from None
    except UnicodeEncodeError:
        raise InvalidPayload(
            f"Cannot encode the {what}: its text holds a lone surrogate. Repair the text first."
        ) from None
    except (TypeError, ValueError, OverflowError, msgspec.EncodeError) as error:
        raise InvalidPayload(f"Cannot encode the {what}: {error}. Use JSON values.") from None
    return _within_limit(wire, what, limit), plain


def _within_limit(wire: bytes, what: str, limit: int) -> bytes:
    if len(wire) > limit:
        raise InvalidPayload(
            f"The {what} has {len(wire):,} bytes; the limit is {limit:,}. "
            "Store the data elsewhere and pass a reference to it."
        )
    return wire


def _check(value: Any, depth: int) -> bool:
    """Refuse what JSON would change. True if sorting keys is enough to make it canonical."""
    kind = type(value)
    if kind is dict:
        members = value.items()
        for name in value:
            if not isinstance(name, str):
                raise _Unencodable(f"the field name {name!r:.40} is not text. Use str() on it.")
    elif kind is list or isinstance(value, list | tuple):
        members = enumerate(value)
    else:
        return kind in _PLAIN_SCALARS or _check_other(value, depth)
    if depth >= MAX_DEPTH:
        raise _Unencodable(f"it nests deeper than {MAX_DEPTH} levels, or holds itself. Flatten it.")
    plain = kind is not dict or all(type(name) is str for name in value)
    for name, member in members:
        if type(member) not in _PLAIN_SCALARS:
            try:
                plain &= _check(member, depth + 1)
            except _Unencodable as error:
                error.path.append(name)
                raise
    return plain


def _check_other(value: Any, depth: int) -> bool:
    if isinstance(value, float | Decimal):
        if not (value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)):
            raise _Unencodable(f"JSON has no {value}. Use None or text.")
    elif isinstance(value, Enum):
        _check(value.value, depth)
    elif isinstance(value, set | frozenset):
        raise _Unencodable("a set has another order on every run. Use sorted() on it.")
    elif isinstance(value, Mapping):
        _check(dict(value), depth)
    elif isinstance(value, msgspec.Struct):
        _check(msgspec.structs.asdict(value), depth)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        _check({f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, depth)
    elif hasattr(value, "model_dump") and not isinstance(value, type):
        _refuse_unstable(value.model_dump())
        _check(_to_builtin(value), depth)
    elif not isinstance(value, _SCALARS):
        raise _Unencodable(
            f"{type(value).__name__} has no JSON form. "
            "Use JSON values, a dataclass, a pydantic model or bytes."
        )
    return False


def _refuse_unstable(value: Any) -> None:
    """pydantic's JSON form hides sets and NaN, so look for them in its Python form."""
    if isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            _refuse_unstable(member)
    elif isinstance(value, set | frozenset | float):
        _check_other(value, 0)
