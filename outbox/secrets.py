"""Keeps the secrets that settings carry out of tables, logs and output."""

import re
from urllib.parse import quote, quote_plus

import msgspec

MAX_DETAIL_CHARS = 2000
_SHORTEST = 6  # masking a port or "true" would garble text and protect nothing
_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)[^\s/]+@")

_stand_ins: dict[str, str] = {}


def remember(secret: str, stand_in: str = "***") -> None:
    """From now on, `redact` replaces this value, also where it is URL- or JSON-escaped."""
    global _stand_ins
    secret = secret.strip()
    if len(secret) < _SHORTEST or not secret.isprintable():
        for line in secret.splitlines() if "\n" in secret else ():
            remember(line, stand_in)
        return
    in_json = msgspec.json.encode(secret).decode()[1:-1]
    forms = {secret, in_json, in_json.replace("/", "\\/"), quote(secret, ""), quote_plus(secret)}
    known = dict.fromkeys(forms, stand_in) | _stand_ins
    # Longest first, since one secret can hold another. Replaced whole, as threads read it.
    _stand_ins = dict(sorted(known.items(), key=lambda item: -len(item[0])))


def redact(text: str) -> str:
    for secret, stand_in in _stand_ins.items():
        if secret in text:
            text = text.replace(secret, stand_in)
    return text


def redact_json(text: str) -> str:
    """Like `redact`, and still JSON if a secret stood as a number."""
    clean = redact(text)
    if clean != text:
        try:
            msgspec.json.decode(clean)
        except msgspec.DecodeError:
            return msgspec.json.encode(clean).decode()
    return clean


def safe_detail(text: str, limit: int = MAX_DETAIL_CHARS) -> str:
    """Outside text made fit to store or print: no secret, no control character, not long."""
    text = _URL_PASSWORD.sub(r"\1***@", redact(text)[: 2 * limit])
    return printable(text if len(text) <= limit else text[:limit] + "…")


def printable(text: str) -> str:
    """Text with control characters written out, so that a terminal only shows them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def describe_error(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
