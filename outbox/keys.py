"""Business keys, and the effect ids derived from them. Ids are stored: never change them."""

import re
from datetime import date, datetime
from enum import Enum
from hashlib import sha256
from reprlib import repr as brief
from typing import TypeAlias
from uuid import UUID

from outbox.errors import InvalidIntent, InvalidKey

KeyPart: TypeAlias = str | int | UUID | date
Key: TypeAlias = str | tuple[KeyPart, ...]

MAX_KEY_BYTES = 1024
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:/-]{0,99}")
_VARIANT_DIGIT = dict(zip("0123456789abcdef", "89ab" * 4, strict=True))


def check_name(name: object, what: str) -> str:
    """Return the name of a destination, cursor or namespace, if it is a valid one."""
    if isinstance(name, str) and _NAME.fullmatch(name):
        return name
    raise InvalidIntent(
        f"{brief(name)} is not a valid {what}. Use 1 to 100 ASCII letters, digits and _ . : / -, "
        "starting with a letter, a digit or _."
    )


def key_text(key: Key, what: str = "key") -> str:
    """Return the one text form of a key."""
    if isinstance(key, tuple):
        text = ":".join([_part_text(part, what) for part in key])
    elif isinstance(key, str):
        text = str.__str__(key)  # the value, also of an enum member
    else:
        raise InvalidKey(
            f"The {what} {brief(key)} is neither text nor a tuple. Name the business operation, "
            'as in ("welcome", user.id).'
        )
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


def _part_text(part: object, what: str) -> str:
    if isinstance(part, str):
        if part:
            return part.replace("\\", "\\\\").replace(":", "\\:")
    elif isinstance(part, Enum):
        return _part_text(part.value, what)
    elif isinstance(part, int):
        if not isinstance(part, bool) and part.bit_length() <= MAX_KEY_BYTES:
            return str(part)
    elif isinstance(part, UUID | date) and not isinstance(part, datetime):
        return str(part)
    shown = "a huge int" if type(part) is int else brief(part)
    raise InvalidKey(
        f"The {what} has {shown} as a part. Parts are non-empty text, ints, UUIDs or dates, "
        "because these read the same on every run. Is an id not assigned yet?"
    )


def effect_id(namespace: str, destination: str, key: str) -> str:
    """The UUID (version 8) that providers see. `key` comes from `key_text`."""
    h = sha256(f"onceward/id/1\0{namespace}\0{destination}\0{key}".encode()).hexdigest()
    return f"{h[:8]}-{h[8:12]}-8{h[13:16]}-{_VARIANT_DIGIT[h[16]]}{h[17:20]}-{h[20:32]}"
