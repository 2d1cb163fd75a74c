"""Checks business keys, and derives effect ids from them.

Ids are stored and sent to providers, so the way they are derived must never change.
"""

import re
from datetime import date, datetime
from enum import Enum
from functools import lru_cache
from hashlib import sha256
from typing import TypeAlias
from uuid import UUID

from outbox.common.redaction import brief
from outbox.errors import InvalidIntent, InvalidKey

KeyPart: TypeAlias = str | int | UUID | date
Key: TypeAlias = str | tuple[KeyPart, ...]
Label: TypeAlias = Key | KeyPart  # a tenant or a subject

MAX_KEY_BYTES = 1024
_WORD = 2**64
_is_name = lru_cache(re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:/-]{0,99}").fullmatch)
_VARIANT_DIGIT = dict(zip("0123456789abcdef", "89ab" * 4, strict=True))


def check_name(name: object, what: str, error: type[Exception] = InvalidIntent) -> str:
    """Return `name` if it is valid for a destination, cursor or the like, or else raise `error`.

    `what` says in the message which kind of name it is.
    """
    if isinstance(name, str) and _is_name(name):
        return name
    raise error(
        f"{brief(name)} is not a valid {what}. Use 1 to 100 ASCII letters, digits and _ . : / -, "
        "starting with a letter, a digit or _."
    )


def key_text(key: Key, what: str = "key") -> str:
    """Return a key as the text that is stored, or raise InvalidKey."""
    if isinstance(key, tuple):
        parts = []
        for part in key:
            if type(part) is str and part.isalnum():
                parts.append(part)
            elif type(part) is int and -_WORD < part < _WORD:
                parts.append(str(part))
            else:
                parts.append(_escaped(part, what))
        text = ":".join(parts)
    elif isinstance(key, str):
        text = str.__str__(key)  # the value, also of an enum member
    else:
        raise InvalidKey(
            f"The {what} {brief(key)} is neither text nor a tuple. Name the business operation, "
            'as in ("welcome", user.id).'
        )
    if 0 < len(text) <= MAX_KEY_BYTES and text.isascii() and "\0" not in text:
        return text
    if not text:
        raise InvalidKey(f'The {what} is empty. Name the business operation, as in "order:42".')
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        size = 0
    if not size or "\0" in text:
        raise InvalidKey(
            f"The {what} {brief(text)} holds a NUL or a lone surrogate, which can't be stored. "
            "Remove it, or use a digest of the value."
        )
    if size > MAX_KEY_BYTES:
        raise InvalidKey(
            f"The {what} {brief(text)} has {size:,} bytes; the limit is {MAX_KEY_BYTES:,}. "
            "Use an id or a digest of the long part."
        )
    return text


def label_text(label: Label | None, what: str) -> str | None:
    """Return the text that is stored for a tenant or a subject, or raise InvalidKey.

    `label` may be anything that a key may be, or a single int, UUID or date.
    """
    if label is None:
        return None
    if label in ("", ()):
        raise InvalidKey(f"The {what} is empty. Pass its id, or None if there is no {what}.")
    return key_text(label if isinstance(label, str | tuple) else (label,), what)


def scalar_text(value: object) -> str | None:
    """Return a string, int, UUID, date or enum member as text, for use in a key or a param.

    Returns None for any other value, such as a float or a datetime, whose text could differ between
    runs.
    """
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        fits = not isinstance(value, bool) and value.bit_length() <= MAX_KEY_BYTES * 4
        return int.__repr__(value) if fits else None
    if isinstance(value, Enum):
        return scalar_text(value.value)
    if isinstance(value, date):
        return None if isinstance(value, datetime) else date.isoformat(value)
    return str(value) if isinstance(value, UUID) else None


def _escaped(part: object, what: str) -> str:
    if text := part if type(part) is str else scalar_text(part):
        return text.replace("\\", "\\\\").replace(":", "\\:")
    raise InvalidKey(
        f"The {what} has {brief(part)} as a part. Parts are non-empty text, ints, UUIDs or dates, "
        "because these read the same on every run. Is an id not assigned yet?"
    )


def effect_id(namespace: str, destination: str, key: str) -> str:
    """Return the effect's id, the UUID (version 8) that providers see. `key` is from `key_text`."""
    h = sha256(f"onceward/id/1\0{namespace}\0{destination}\0{key}".encode()).hexdigest()
    return f"{h[:8]}-{h[8:12]}-8{h[13:16]}-{_VARIANT_DIGIT[h[16]]}{h[17:20]}-{h[20:32]}"
