"""Encodes, decodes and compares cursors' positions, which can be any JSON values."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import msgspec

from outbox.common.redaction import describe_error, mask_url_passwords
from outbox.errors import InvalidIntent, SchemaMismatch
from outbox.model.keys import check_name, key_text
from outbox.model.payloads import encode_json
from outbox.store.cursors.rows import CursorName
from outbox.store.delivery.rows import to_json

MAX_POSITION_BYTES = 2**20
WHOLE = "."  # the path of a position that has no fields
EMPTY: tuple[Any, ...] = (None, [], {})


def address_of(name: str, partition: str | int) -> CursorName:
    """Check a cursor's name and partition, and return them as they are stored."""
    whole_number = isinstance(partition, int) and not isinstance(partition, bool)
    text = str(partition) if whole_number else partition
    part = "" if text == "" else key_text(text if isinstance(text, str) else (text,), "partition")
    return CursorName(check_name(name, "cursor name"), part)


def identity(text: str, what: str) -> str:
    """Check the text given as a cursor's `source` or `schema`, and return it as it is stored.

    A password in a URL is masked. `what` names the argument in errors.
    """
    if not isinstance(text, str) or not text.strip():
        raise InvalidIntent(
            f"The {what} is {text!r:.60}. Give text that changes whenever old positions lose their "
            'meaning, such as source=file_identity(path) and schema="contact-id/1".'
        )
    return key_text(without_password(text), what)


def without_password(source: str) -> str:
    """Return `source` with its password masked, if it is a URL that has one.

    Apply this to a stored source before comparing it, since earlier releases masked fewer URLs.
    """
    try:
        url = urlsplit(source)
        if url.password:
            return source.replace(f":{url.password}@", ":***@", 1)
        _ = url.port  # raises if a / in the password made its first part look like a port
    except ValueError:  # database drivers accept a [ or a / in the password
        return mask_url_passwords(source)
    return source


def encode(position: Any) -> str:
    return encode_json(position, "position", MAX_POSITION_BYTES)


def plain(position: Any) -> Any:
    """Return the position as plain JSON values, as it would be after storing and reading it."""
    return msgspec.json.decode(encode(position))


def brief(position: Any, limit: int = 60) -> str:
    text = to_json(position)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def decode(text: str, kind: Any) -> Any:
    """Parse a stored position into the type `kind`, or into plain JSON values if that is None.

    Raises SchemaMismatch if the type refuses the position, or would drop or change a field.
    """
    stored = msgspec.json.decode(text)
    if kind is None or stored is None:
        return stored
    try:
        if hasattr(kind, "model_validate_json"):
            value = kind.model_validate_json(text, strict=True)
        else:
            value = msgspec.json.decode(text, type=kind)
    except ValueError as error:
        problem = describe_error(error)
    else:
        altered = not_kept(stored, plain(value))
        if not altered:
            return value
        problem = f"it would drop or change {', '.join(altered)}"
    raise SchemaMismatch(
        f"The position {brief(stored)} can't be read as {getattr(kind, '__name__', kind)} "
        f"({problem}). Run code that understands it, or migrate the cursor."
    )


def not_kept(before: Any, after: Any) -> dict[str, Any]:
    """Return the non-empty fields of `before` that are missing or different in `after`."""
    kept = fields(after)
    return {
        path: value
        for path, value in fields(before).items()
        if value not in EMPTY and not same(value, kept.get(path))
    }


def fields(position: Any) -> dict[str, Any]:
    """Return each innermost value of a position by its path, such as "after.id" or "seen.0"."""
    return dict(_fields(position, ()))


def _fields(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list) and value:
        for name, member in value.items() if isinstance(value, dict) else enumerate(value):
            escaped = str(name).replace("\\", "\\\\").replace(".", "\\.")
            yield from _fields(member, (*path, escaped))
    else:
        yield ".".join(path) if path else WHOLE, value


def same(one: Any, other: Any) -> bool:
    """Return whether two JSON values are equal. Unlike in Python, true does not equal 1."""
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def precedes(one: Any, other: Any) -> bool | None:
    """Return whether the position `one` sorts before `other`, or None if they can't be compared.

    null sorts before every other position.
    """
    if one is None or other is None:
        return one is None and other is not None
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        one, other = list(one.values()), [other[name] for name in one]
    try:
        return bool(one < other)
    except TypeError:
        return None
