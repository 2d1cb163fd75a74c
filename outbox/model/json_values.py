"""Checks that a Python value has a JSON form that is faithful, and the same on every run."""

import dataclasses
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import chain
from typing import Any
from uuid import UUID

import msgspec
from sqlalchemy.exc import SQLAlchemyError

from outbox.common.redaction import brief

MAX_DEPTH = 100
TOO_DEEP = f"it nests deeper than {MAX_DEPTH} levels, or holds itself. Flatten it."

_ARRAYS = (list, tuple)
_ALWAYS_FINE = frozenset({bool, type(None), UUID, date, datetime})
_WORD = 2**64
_FEW = 50  # how many containers a walk measures before it starts to remember their sizes
_WORTH_REMEMBERING = 32


class Unencodable(Exception):
    """A value has no stable JSON form. `path` leads to the part of it that is at fault."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path: list[object] = []  # from the inside out


class TooLarge(Exception):
    """A value's JSON would be over the size limit."""


def to_builtin(value: Any) -> Any:
    """Convert a value that msgspec can't encode, such as a pydantic model, to one that it can."""
    if is_model(value):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str.__str__(value)
    if _is_lazy_text(value):
        return str.__str__(str(value))
    if isinstance(value, datetime):
        return datetime.combine(value, value.timetz())
    if isinstance(value, date):
        return date(value.year, value.month, value.day)
    kind: Any
    for kind in (int, float, bytes, Decimal):
        if isinstance(value, kind):
            return kind(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


class ValueWalk(msgspec.Struct, gc=False):
    """Walks through a payload or result before it is encoded, to check its types and its size.

    `measure` raises Unencodable for a part with no stable JSON form, and TooLarge if the JSON would
    surely have over `limit` bytes. The size must be known before encoding, since a small structure
    of shared references can stand for more JSON than fits in memory.
    """

    limit: int
    plain: bool = True  # the value can be hashed by sorting its fields, with no other rewriting
    _walked: int = 0
    _sizes: dict[tuple[int, int], tuple[int, object]] = {}

    def measure(self, value: Any, depth: int = 0) -> int:
        """Check `value`, and return a low estimate of its JSON's size in bytes."""
        members: Iterable[tuple[Any, Any]]
        if type(value) is dict:
            members, size = value.items(), 1
            for name in value:
                if type(name) is not str:
                    self._check_field_name(name)
                size += len(name) + 4
        elif isinstance(value, _ARRAYS):
            members, size = enumerate(value), 1 + 2 * len(value)
        else:
            return self._measure_other(value, depth)
        if depth >= MAX_DEPTH:
            raise Unencodable(TOO_DEEP)
        for name, member in members:
            kind = type(member)
            if size > self.limit:
                break
            if kind is str:
                size += len(member)
            elif (kind is int and -_WORD < member < _WORD) or kind in _ALWAYS_FINE:
                pass
            elif kind is float and math.isfinite(member):
                self.plain = self.plain and _is_canonical(member)
            else:
                self._walked += 1
                measure = self.measure if self._walked < _FEW else self._measure_once
                try:
                    size += measure(member, depth + 1) - 1
                except Unencodable as error:
                    error.path.append(name)
                    raise
        if size > self.limit:
            raise TooLarge
        return size

    def _measure_once(self, value: object, depth: int) -> int:
        """Like `measure`, but reuse the size of a large object that is referred to again."""
        if known := self._sizes.get((id(value), depth)):
            return known[0]
        size = self.measure(value, depth)
        if size > _WORTH_REMEMBERING:
            self._sizes[id(value), depth] = size, value  # held, so that its id is not reused
        return size

    def _check_field_name(self, name: object) -> None:
        if not isinstance(name, str):
            raise Unencodable(f"the field name {brief(name)} is not text. Use str() on it.")
        self.plain = False

    def _measure_other(self, value: Any, depth: int) -> int:
        self.plain = False
        if isinstance(value, float | Decimal):
            _refuse_unstable(value)
            return 1 if isinstance(value, float) else len(str(value))
        if isinstance(value, Enum):
            return self.measure(value.value, depth)
        if isinstance(value, str | bytes | bytearray):
            return len(value) + 1
        if _is_lazy_text(value):
            return len(str(value)) + 1
        if isinstance(value, int):
            return value.bit_length() // 4 + 1
        if value is None or isinstance(value, date | time | timedelta | UUID):
            return 1
        return self.measure(self._fields(value), depth)

    def _fields(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, msgspec.Struct):
            fields = msgspec.structs.asdict(value)
            return {name: field for name, field in fields.items() if field is not msgspec.UNSET}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if is_model(value):
            if _dump_size(value, {}) > self.limit:
                raise TooLarge
            _refuse_unstable(value.model_dump())
            return to_builtin(value)
        _refuse_unstable(value)
        raise Unencodable(
            f"{type(value).__name__} has no JSON form. "
            "Use JSON values, a dataclass, a pydantic model or bytes."
        )


def survey(values: Sequence[Any], limit: int) -> bool | None:
    """Check many payloads together, which is quicker than a `ValueWalk` for each.

    Returns True if all are valid, and False if they are valid but a float must be rewritten for
    hashing. None means that each needs its own `ValueWalk`: something is not of a built-in type, is
    invalid, or makes the total larger than about `limit` bytes.
    """
    plain = True
    for _ in range(MAX_DEPTH):
        dicts, arrays = [], []
        for value in values:
            kind = type(value)
            if kind is str:
                limit -= len(value)
            elif kind is dict:
                dicts.append(value)
            elif (kind is int and -_WORD < value < _WORD) or kind in _ALWAYS_FINE:
                pass
            elif kind is list or kind is tuple:
                arrays.append(value)
            elif kind is float and math.isfinite(value):
                plain = plain and _is_canonical(value)
            else:
                return None
        limit -= 16 * sum(map(len, dicts + arrays))  # before shared references multiply them
        if limit < 0:
            return None
        if not (dicts or arrays):
            return plain
        for name in chain.from_iterable(dicts):
            if type(name) is not str:
                return None
            limit -= len(name)
        values = list(chain.from_iterable(chain(map(dict.values, dicts), arrays)))
    return None


def _is_canonical(number: float) -> bool:
    """Return whether a float's JSON needs no rewriting for the fingerprint, unlike 1e20 or 2.0."""
    return 0.001 < abs(number) < 1e15 and not number.is_integer()


def _is_lazy_text(value: object) -> bool:
    """Return whether `value` is one of Django's lazy strings, as from `gettext_lazy`."""
    lazy = getattr(sys.modules.get("django.utils.functional"), "Promise", ())
    return isinstance(value, lazy) and hasattr(value, "casefold")


def is_model(value: object) -> bool:
    """Return whether `value` is an instance of a pydantic model, without importing pydantic."""
    return hasattr(value, "model_dump") and not isinstance(value, type)


def _dump_size(value: Any, sizes: dict[int, int]) -> int:
    """Estimate the size in bytes of a pydantic model's JSON, without producing that JSON.

    `sizes` remembers each container by id. A cycle adds nothing here, and pydantic refuses it
    later.
    """
    members: Iterable[Any]
    if isinstance(value, dict | list | tuple):
        members = value.values() if isinstance(value, dict) else value
    elif is_model(value):
        declared = getattr(type(value), "model_fields", {})
        held = _columns(value, declared) if "_sa_instance_state" in vars(value) else vars(value)
        members = [v for n, v in held.items() if not (n in declared and declared[n].exclude)]
    elif isinstance(value, int):
        return value.bit_length() // 4 + 1
    else:
        return len(value) + 1 if isinstance(value, str | bytes) else 1
    if id(value) not in sizes:
        sizes[id(value)] = 0
        sizes[id(value)] = 1 + sum(_dump_size(member, sizes) for member in members)
    return sizes[id(value)]


def _columns(row: Any, names: Iterable[str]) -> dict[str, Any]:
    """Return the named fields of a SQLModel row, loading any that a commit has expired.

    Pydantic would silently leave expired fields out of the payload.
    """
    try:
        return {name: getattr(row, name) for name in names}
    except SQLAlchemyError:
        raise Unencodable(
            f"this {type(row).__name__} is expired, and can't be loaded here. Refresh it first."
        ) from None


def _refuse_unstable(value: Any) -> None:
    """Raise Unencodable if `value` holds a set, NaN, infinity or a pydantic secret.

    msgspec or pydantic would encode each of these wrongly, with no error.
    """
    if isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            _refuse_unstable(member)
    elif isinstance(value, set | frozenset):
        raise Unencodable("a set has another order on every run. Use sorted() on it.")
    elif isinstance(value, float | Decimal):
        if not (value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)):
            raise Unencodable(f"JSON has no {value}. Use None or text.")
    elif hasattr(value, "get_secret_value"):
        raise Unencodable(
            f"a {type(value).__name__} would be written as asterisks. Leave it out, or pass its "
            "plain value if that may be stored."
        )
