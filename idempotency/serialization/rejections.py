"""Stores the exception that rejected a call, and rebuilds it without importing any class."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from outbox.common.redaction import describe_error
from outbox.errors import Rejected
from outbox.model.effects import Effect
from outbox.model.results import stored_result

_SCALARS = (str, int, float, bool, type(None))


def to_stored(error: BaseException) -> str | None:
    """Return the error's classes, message and scalar attributes as JSON.

    Other attributes are left out, since an object such as a request may hold credentials.
    """
    fields = {n: v for n, v in vars(error).items() if type(v) in _SCALARS and n[0] != "_"}
    described = {
        "classes": [_name(kind) for kind in type(error).__mro__ if kind not in Exception.__mro__],
        "message": describe_error(error).partition(": ")[2],
        "args": error.args if all(type(arg) in _SCALARS for arg in error.args) else None,
        "fields": fields,
    }
    return stored_result(described)[0]


def from_stored(
    stored: str | None, effect: Effect, declared: Iterable[type[Exception]]
) -> Exception:
    """Rebuild the exception that `to_stored` saved, to raise it for a later caller.

    The result is always a `Rejected`. It also has the original class, if that is a loaded subclass
    of `Rejected` or of a class in `declared`.
    """
    if stored is None:
        return Rejected(effect.error or "The call was rejected.")
    described = msgspec.json.decode(stored)
    roots: list[type[Exception]] = [Rejected, *declared]
    known: dict[str, Any] = {_name(kind): kind for root in roots for kind in _family(root)}
    error = _blank(known[name] for name in described["classes"] if name in known)
    error.args = tuple(described["args"] or [described["message"]])
    for name, value in {**described["fields"], "_saved_message": described["message"]}.items():
        with suppress(AttributeError):  # the attribute has become a read-only property
            setattr(error, name, value)
    error.add_note(f"This is the saved rejection of {effect.destination} {effect.key!r}.")
    return error


def _blank(kinds: Iterable[Any]) -> Exception:
    """Return an empty exception of the first usable class in `kinds`, without calling __init__."""
    for kind in kinds:
        with suppress(TypeError):  # it is final, or its __new__ takes arguments
            replayed = _replayed(kind)
            return replayed.__new__(replayed)
    return Rejected()


class _Replayed:
    """A mixin that makes a rebuilt exception show its saved message, and pickle as `Rejected`."""

    _saved_message: str

    def __str__(self) -> str:
        return self._saved_message

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._saved_message!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Rejected, (self._saved_message,)


@lru_cache(maxsize=256)
def _replayed(kind: type[Exception]) -> type[Exception]:
    """Return a class for replays that is both a `kind` and a `Rejected`."""
    if issubclass(kind, Rejected) and kind.__str__ is Exception.__str__:
        return kind
    bases = (kind,) if issubclass(kind, Rejected) else (kind, Rejected)
    return type(kind.__name__, (_Replayed, *bases), {"__module__": kind.__module__})


def _family(kind: type[Exception]) -> Iterator[type[Exception]]:
    if not issubclass(kind, _Replayed):
        yield kind
        for child in kind.__subclasses__():
            yield from _family(child)


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"
