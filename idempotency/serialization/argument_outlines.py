"""Computes an outline: the digest of a step's argument that has no JSON form, such as a set.

The digest covers all plain data inside the argument. Every opaque object inside it, such as a
client, counts as the same placeholder, so swapping one for another leaves the digest unchanged.
Outlines are part of stored fingerprints, so the way they are computed must never change.
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence, Set, ValuesView
from decimal import Decimal
from enum import Enum
from hashlib import sha256
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import msgspec

from outbox.errors import InvalidPayload
from outbox.model.json_values import MAX_DEPTH, is_model
from outbox.model.payloads import encode_payload

_OBJECT = b"object"


def outline(value: object, workspace: PurePath | None = None) -> str | None:
    """Return a hex digest of the data in `value`, or None for an opaque object such as a client.

    A path inside the folder `workspace` is taken relative to that folder, which differs between
    hosts.
    """
    digest = _Walk(workspace).digest(value, 0)
    return None if digest == _OBJECT else digest.hex()


class _Walk:
    def __init__(self, workspace: PurePath | None) -> None:
        self._workspace = workspace
        # Each value is kept beside its digest, so that Python does not reuse its id.
        self._seen: dict[int, tuple[bytes, object]] = {}

    def digest(self, value: Any, depth: int) -> bytes:
        if depth > MAX_DEPTH:
            return _OBJECT
        if id(value) not in self._seen:
            self._seen[id(value)] = _OBJECT, value  # ends the recursion if it contains itself
            self._seen[id(value)] = self._compute(value, depth + 1), value
        return self._seen[id(value)][0]

    def _compute(self, value: Any, depth: int) -> bytes:
        if (root := self._workspace) and isinstance(value, PurePath) and value.is_relative_to(root):
            return _hash(b"workspace", [_scalar(value.relative_to(root))])
        if isinstance(value, Enum):
            return self.digest(value.value, depth)
        if (fields := _fields(value)) is not None:
            return _hash(b"fields", sorted(self.digest(field, depth) for field in fields))
        if isinstance(value, str | bytes | bytearray | memoryview | range):
            return _scalar(value)
        if isinstance(value, Sequence | ValuesView):
            return _hash(b"list", [self.digest(member, depth) for member in value])
        if isinstance(value, Set):
            return _hash(b"set", sorted(self.digest(member, depth) for member in value))
        return _scalar(value)


def _fields(value: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value).items()
    if is_model(value):
        names = [*getattr(type(value), "model_fields", ())]
        names += getattr(value, "model_extra", None) or ()
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value) if field.compare]
    elif hasattr(type(value), "__attrs_attrs__"):
        names = [field.name for field in value.__attrs_attrs__ if field.eq]
    elif isinstance(value, SimpleNamespace):
        names = list(vars(value))
    else:
        return None
    # A client that is a dataclass keeps its changing state in private fields.
    return [(name, getattr(value, name, None)) for name in names if not name.startswith("_")]


def _scalar(value: Any) -> bytes:
    if isinstance(value, str):
        return _hash(b"text", [str.encode(value, errors="surrogatepass")])
    if isinstance(value, bytes | bytearray | memoryview):
        return _hash(b"bytes", [bytes(value)])
    if isinstance(value, PurePath):
        return _hash(b"path", [_scalar(value.as_posix())])
    if isinstance(value, range):
        return _hash(b"range", [repr(value).encode()])
    if isinstance(value, Decimal):
        if not value.is_finite() or abs(value.adjusted()) > 1000:
            return _hash(b"decimal", [str(value).encode()])
        return _hash(b"decimal", [b"%x/%x" % value.as_integer_ratio()])
    try:
        return _hash(b"json", [encode_payload([value])[1] or b""])
    except InvalidPayload:
        if isinstance(value, float):  # NaN or infinity
            return _hash(b"float", [float.__repr__(value).encode()])
        return _OBJECT


def _hash(kind: bytes, parts: Iterable[bytes]) -> bytes:
    return sha256(b"\0".join((kind, *parts))).digest()
