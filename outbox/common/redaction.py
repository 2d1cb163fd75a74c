"""Removes secrets and control characters from text that is stored, logged or printed."""

import json
import re
import reprlib
from collections.abc import Sequence
from urllib.parse import quote

MAX_DETAIL_CHARS = 2000
# Shorter values are not masked: masking a port or "true" would garble text and protect nothing.
_SHORTEST = 6
# Database drivers accept a slash in a password. After a colon and digits, it begins the path.
_URL_PASSWORD = re.compile(r"(://[^\s:/@\[]*:)(?:[^\s/]+|(?!\d*[/?#])[^\s@]{1,256})@")


class Secrets:
    """Remembers secret values, so that `mask` can replace them in any text before it is shown."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._stand_ins)

    def add(self, secret: str, stand_in: str = "***") -> None:
        """Have `mask` replace `secret` with `stand_in`, even if escaped for a URL or JSON."""
        forms: dict[str, str] = {}
        for part in map(str.strip, (secret, *secret.splitlines())):
            if len(part) >= _SHORTEST:
                in_json = json.dumps(part, ensure_ascii=False)[1:-1]
                in_url = quote(part, "", errors="surrogateescape")
                escaped = in_json, in_json.replace("/", "\\/"), in_url, in_url.replace("%20", "+")
                forms |= dict.fromkeys((part, *escaped), stand_in)
        # Longest first, since one secret can hold another.
        every = (forms | self._stand_ins).items()
        self._stand_ins = dict(sorted(every, key=lambda item: -len(item[0])))

    def mask(self, text: str) -> str:
        for secret, stand_in in self._stand_ins.items():
            if secret in text:
                text = text.replace(secret, stand_in)
        return text


def brief(value: object) -> str:
    """Return a shortened repr of a value, for an error message."""
    try:
        return reprlib.repr(value)
    except ValueError:
        return "a huge int"


def first_few(names: Sequence[str], most: int) -> str:
    """Join up to `most` names for a message, and count the rest: "a, b and 3 more"."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def mask_url_passwords(text: str) -> str:
    # The substitution is slow, and this runs for each line of history.
    return _URL_PASSWORD.sub(r"\1***@", text) if "://" in text else text


def safe_detail(text: str, limit: int = MAX_DETAIL_CHARS) -> str:
    """Return text that is safe to store or print: short, printable, with URL passwords masked."""
    text = mask_url_passwords(text[: 2 * limit])
    return printable(text if len(text) <= limit else text[:limit] + "…")


def printable(text: str) -> str:
    """Return the text with control characters escaped, so that a terminal does not act on them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def describe_error(error: BaseException) -> str:
    """Return "ClassName: message" for an exception, even if its `__str__` raises."""
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
