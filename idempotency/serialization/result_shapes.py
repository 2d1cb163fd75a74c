"""Records a result's shape (the types inside it), for results whose annotation doesn't give them.

A stored class name never causes an import. It can only select a class that is already loaded, and
only a data class or a subclass of str, int or float.
"""

import sys
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import cycle
from types import NoneType
from typing import Any, TypeAlias
from uuid import UUID

import msgspec

from idempotency.serialization import sdk_objects

# A type's name, or a container's name and its members' shapes. Equal members share one shape.
Shape: TypeAlias = "str | list[Any]"

_JSON = (NoneType, bool, int, float, str)
_SCALARS = {
    kind.__name__: kind
    for kind in (*_JSON, bytes, bytearray, Decimal, UUID, date, datetime, time, timedelta)
}
_STRIPE = "stripe"  # no class is named, since the SDK loads each only when it is first used
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def shape_of(value: Any) -> Shape:
    """Return the names of the types in a result, nested as the result is, for `rebuild` to use."""
    kind = type(value)
    if kind in _SCALARS.values():
        return kind.__name__
    if kind in _COLLECTIONS.values():
        return [kind.__name__, _shapes(value)]
    if sdk_objects.is_from_stripe(kind):
        return _STRIPE
    if isinstance(value, dict):
        return ["dict", _shapes(value.values()), _shapes(map(_plain_key, value))]
    name = f"{kind.__module__}:{kind.__qualname__}"
    if sdk_objects.scalar_base(kind) and not isinstance(value, Enum):
        return ["subclass", name]
    return name


def rebuild(plain: Any, shape: Shape, load: Callable[[Any, type], Any]) -> Any:
    """Rebuild a result from its JSON value `plain`, and the types that `shape` recorded.

    `load(value, cls)` is called to build each scalar or data class inside it.
    """
    if shape == _STRIPE:
        return sdk_objects.load_from_stripe(plain)
    if isinstance(shape, str):
        kind = _named(shape)
        return plain if kind in _JSON else load(plain, kind)
    name, shapes, *key_shapes = shape
    if name == "subclass":  # if the class is not loaded, the plain value is still equal
        kind = _loaded(shapes)
        return load(plain, kind) if sdk_objects.scalar_base(kind) else plain
    members = zip(plain.values() if name == "dict" else plain, cycle(shapes))
    rebuilt = [rebuild(member, its_shape, load) for member, its_shape in members]
    if name != "dict":
        return _COLLECTIONS[name](rebuilt)
    kinds = map(_named, cycle(key_shapes[0]))
    keys: list[Any] = [msgspec.convert(key, next(kinds), strict=False) for key in plain]
    return dict(zip(keys, rebuilt, strict=True))


def _shapes(members: Iterable[Any]) -> list[Shape]:
    shapes = [shape_of(member) for member in members]
    return shapes[:1] if all(shape == shapes[0] for shape in shapes) else shapes


def _plain_key(key: Any) -> Any:
    base = None if isinstance(key, Enum | bool) else sdk_objects.scalar_base(type(key))
    return base(key) if base else key


def _loaded(name: str) -> Any:
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found


def _named(name: str) -> type:
    if name in _SCALARS:
        return _SCALARS[name]
    found = _loaded(name)
    if isinstance(found, type) and (
        is_dataclass(found)
        or issubclass(found, Enum | msgspec.Struct)
        or (issubclass(found, tuple) and hasattr(found, "_fields"))
        or hasattr(found, "model_validate_json")
    ):
        return found
    raise LookupError(f"{name} is no data class that is loaded here")
