"""Converts a wrapped call's result to JSON, and reads it back as the function's return type.

A replay either returns a value that equals the original, or raises ResultUnavailable.
"""

import inspect
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import suppress
from enum import Enum
from functools import lru_cache, partial
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import msgspec

from idempotency.serialization import result_shapes, sdk_objects
from outbox.common.redaction import describe_error, safe_detail
from outbox.errors import ResultPruned, ResultUnavailable
from outbox.model.effects import Effect
from outbox.model.json_values import TooLarge, Unencodable, ValueWalk
from outbox.model.results import MAX_RESULT_BYTES, stored_result
from outbox.store.delivery.rows import to_json

log = logging.getLogger("outbox.once")

# Marks a result that can't be replayed, and holds the reason. If only the annotation is at fault,
# `type` and `value` are stored too, so that a corrected annotation can read it.
NO_REPLAY = "$no_replay"
# Marks a result that is rebuilt from its shape, because its annotation would not restore it.
_SHAPE = "$shape"
_NOT_EQUAL = object()


class _Unstorable(Exception):
    """A result can't be stored as JSON. The message says why."""


def return_type(function: Callable[..., Any]) -> Any:
    """Return the function's annotated result type, or Any if it has none that can be evaluated."""
    function = inspect.unwrap(function)
    if not inspect.isroutine(function):
        return function if isinstance(function, type) else return_type(type(function).__call__)
    hint = getattr(function, "__annotations__", {}).get("return", Any)
    if not isinstance(hint, type):
        try:
            only_return = SimpleNamespace(__annotations__={"return": hint})
            hint = get_type_hints(only_return, getattr(function, "__globals__", {}))["return"]
        except Exception:  # names that exist only for type checkers, or only in a function
            return Any
    return get_args(hint)[-1] if get_origin(hint) in (Awaitable, Coroutine) else hint


def is_nothing(kind: Any) -> bool:
    return kind is None or kind is NoneType


def to_stored(value: Any, kind: Any, effect: Effect, limit: int = MAX_RESULT_BYTES) -> Any:
    """Return the JSON value, of at most `limit` bytes, to store for a call's result.

    `kind` is the function's return type. This never raises, since the call has succeeded. If the
    result can't be stored, this returns a note of the reason in its place. A replay then raises
    ResultUnavailable with that reason.
    """
    if _is_its_own_json(value) and (kind is Any or kind is type(value) or is_nothing(kind)):
        return value
    try:
        plain, text = _as_json(value, limit)
    except _Unstorable as problem:
        stored = {NO_REPLAY: str(problem)}
    else:
        kept = _round_trip(value, plain, text, lambda: _decode(text, kind, whole=False))
        if kept is not _NOT_EQUAL and not (kind is Any and _needs_its_class(value)):
            return kept
        shape = result_shapes.shape_of(value)
        rebuild = partial(_rebuild, msgspec.json.decode(text), shape, whole=False)
        kept_by_shape = _round_trip(value, plain, text, rebuild)
        if kept_by_shape is not _NOT_EQUAL:
            shaped = {_SHAPE: shape, "type": repr(kind), "value": kept_by_shape}
            if not stored_result(shaped, limit)[1]:
                return shaped
        if kept is not _NOT_EQUAL:
            return kept
        why = (
            f"Read as {_label(kind)}, its JSON would not equal the {type(value).__name__} that "
            "was returned. Annotate the function with its exact return type, or pass `returns`."
        )
        stored = {NO_REPLAY: why, "type": repr(kind), "value": plain}
        if stored_result(stored, limit)[1]:  # the explanation took it past the size limit
            stored = {NO_REPLAY: why}
    log.warning("%r succeeded, but can't be replayed. %s", effect, stored[NO_REPLAY])
    return stored


def found_to_stored(value: Any) -> Any:
    """Return the JSON value to store for a result that came from a lookup, not from the call."""
    try:
        return _as_json(value)[0]
    except _Unstorable as problem:
        return {NO_REPLAY: str(problem)}


def from_stored(effect: Effect, kind: Any) -> Any:
    """Read a succeeded effect's saved result as the type `kind`, or raise ResultUnavailable."""
    applied = f"The call {effect.destination} {effect.key!r} was applied, and is not made again"
    if not effect.key:
        raise why_pruned(effect)
    if is_nothing(kind):
        return None
    text = effect.result_json or "null"
    if text.startswith((f'{{"{NO_REPLAY}":', f'{{"{_SHAPE}":')):
        note = effect.result
        why = note.get(NO_REPLAY)
        if why is None:
            try:
                return _rebuild(note["value"], note[_SHAPE])
            except Exception as error:
                why = f"{_first_line(error)}. Annotate its return type."
        if note.get("type", repr(kind)) == repr(kind):
            raise ResultUnavailable(
                f"{applied}, but its result can't be replayed. {why} "
                "If nothing needs the result, pass returns=None.",
                effect,
            )
        text = to_json(note["value"])
    try:
        # A lookup or an operator may give the provider's whole record, with fields to spare.
        return _decode(text, kind, whole=effect.status.applied_by is not None)
    except Exception as error:  # validators are the application's own code
        problem = f"its saved result is no {_label(kind)} ({_first_line(error)})"
        if effect.result_json is None:
            problem = "it was settled without a result"
        raise ResultUnavailable(
            f"{applied}, but {problem}. Get the result from the provider, or widen the "
            "function's return type.",
            effect,
        ) from None


def why_pruned(effect: Effect) -> ResultPruned:
    return ResultPruned(
        f"This call of {effect.destination} (id {effect.id_text}) was applied, and is not "
        "made again. Its result has been pruned or erased: get it from the provider.",
        effect,
    )


def _is_its_own_json(value: Any) -> bool:
    """Return whether `value` is None, a bool, a small int or a short ASCII string.

    Such a result comes back from JSON unchanged, so it can be stored with no further checks.
    """
    kind = type(value)
    if kind is str:
        return len(value) < 1000 and bool(value.isascii())
    return value is None or kind is bool or (kind is int and value.bit_length() < 64)


def _as_json(value: Any, limit: int = MAX_RESULT_BYTES) -> tuple[Any, str]:
    try:
        with suppress(Unencodable):  # a payload's rules are stricter; only the size counts here
            ValueWalk(limit).measure(value)  # before shared parts are copied below
        plain = _to_plain(value)
    except TooLarge:
        raise _Unstorable(f"It is over the limit of {limit:,} bytes.") from None
    except Exception as error:
        raise _Unstorable(safe_detail(f"It has no JSON form ({describe_error(error)}).")) from None
    text, problem = stored_result(plain, limit)
    if problem:
        raise _Unstorable(safe_detail(problem))
    if isinstance(plain, dict) and (NO_REPLAY in plain or _SHAPE in plain):
        raise _Unstorable(f"It has a field {NO_REPLAY} or {_SHAPE}, and those names are reserved.")
    return plain, text or "null"


def _needs_its_class(value: Any) -> bool:
    """Return whether `value` is a Stripe object, or of a subclass of str, int or float.

    Read back as plain JSON, such a value would be equal but lack its class's methods.
    """
    kind = type(value)
    return kind is not bool and bool(
        sdk_objects.scalar_base(kind) or sdk_objects.is_from_stripe(kind)
    )


def _round_trip(value: Any, plain: Any, text: str, read: Callable[[], Any]) -> Any:
    """Check that a result survives being stored, and return the JSON value to store for it.

    `plain` is the result `value` as JSON data, and `text` is the same as JSON text. `read()` parses
    that text as a replay would. If `read()` raises, or gives something that differs from `value`,
    this returns `_NOT_EQUAL`.
    """
    try:
        again = read()
        if not _is_equal(value, text, again):
            return _NOT_EQUAL
        # A class may leave its working state behind when it is read, and still be equal.
        # If that state were stored, every replay would be refused for losing it.
        kept = _to_plain(again)
        return kept if _lost_field(plain, kept) else plain
    except Exception:
        return _NOT_EQUAL


def _is_equal(value: Any, text: str, again: Any) -> bool:
    kind = type(value)
    if isinstance(value, Enum) and type(again) is not kind:
        return False  # it may equal its value, which has no `.name`
    if type(again) is kind and not any("__eq__" in vars(base) for base in kind.__mro__[:-1]):
        return _as_json(again, 4 * len(text) + MAX_RESULT_BYTES)[1] == text
    return bool(again == value)


def _rebuild(plain: Any, shape: result_shapes.Shape, *, whole: bool = True) -> Any:
    return result_shapes.rebuild(
        plain, shape, lambda part, kind: _decode(to_json(part), kind, whole=whole)
    )


def _decode(text: str, kind: Any, *, whole: bool = True) -> Any:
    """Parse JSON text into the type `kind`. With `whole`, raise if that type would lose a field."""
    problems: list[Exception] = []
    for read in _readers(kind):
        try:
            value = read(text)
            if not whole or kind is Any:
                return value
            # Parsers silently skip unknown fields, so check that the value still has every field.
            if not (lost := _lost_field(msgspec.json.decode(text), _to_plain(value))):
                return value
            problems.insert(0, ValueError(f"it would lose {lost}"))
        except (msgspec.ValidationError, ValueError) as problem:
            problems.append(problem)
    raise problems[0]


def _lost_field(stored: Any, kept: Any) -> str | None:
    if stored == kept:
        return None
    lost = Counter(_paths(stored)) - Counter(_paths(kept))
    return next(("".join(path).removeprefix(".") for path in lost), None)


def _paths(plain: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Yield the path to every value nested in JSON data, such as (".items", "[]", ".id").

    List items all get "[]" and no index, since a list that came from a set has no fixed order.
    """
    members: list[tuple[str, Any]] = []
    if isinstance(plain, dict):
        members = [(f".{name}", member) for name, member in plain.items()]
    elif isinstance(plain, list | tuple):
        members = [("[]", member) for member in plain]
    for step, member in members:
        yield (*path, step)
        yield from _paths(member, (*path, step))


@lru_cache(maxsize=1024)
def _readers(kind: Any) -> list[Callable[[str], Any]]:
    try:
        return [msgspec.json.Decoder(kind, dec_hook=sdk_objects.load).decode]
    except TypeError:
        if get_origin(kind) not in (Union, UnionType):
            return [sdk_objects.pydantic_reader(kind)]
    # msgspec can't tell two classes apart by their fields, so each is tried in turn.
    return [read for member in get_args(kind) for read in _readers(member)]


def _to_plain(value: Any) -> Any:
    return msgspec.to_builtins(value, str_keys=True, enc_hook=sdk_objects.dump)


def _label(kind: Any) -> str:
    if kind is Any:
        return "plain JSON"
    return kind.__name__ if isinstance(kind, type) else repr(kind)


def _first_line(error: Exception) -> str:
    return safe_detail(str(error).partition("\n")[0], 200)
