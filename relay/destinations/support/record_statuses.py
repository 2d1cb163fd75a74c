"""Guesses from a field's name whether the field holds the status of a provider's record.

Nothing here decides whether a status means success or failure.
"""

import re
from functools import lru_cache

_STATUS_WORDS = frozenset(
    {"status", "statuscode", "state", "result", "outcome", "disposition", "event"}
    | {"statut", "état", "résultat", "estado", "resultado", "stato", "esito", "zustand", "ergebnis"}
)
_FLAG_WORDS = frozenset(
    {"success", "successful", "succeeded", "ok", "applied", "found", "accepted", "delivered"}
    | {"paid", "bounce", "bounced", "dropped", "rejected", "declined", "canceled", "cancelled"}
)
_LAST_WORDS = _FLAG_WORDS | {"delivery", "verdict", "response", "reason", "type"}
_ERROR_WORDS = frozenset(("error", "errors", "failure", "failed", "decline"))
_STATUS_SUFFIXES = ("status", "response code", "http code")
# A name that ends in one of these words, such as "Status date" or "event_id", holds no status.
_NON_STATUS_LAST_WORDS = frozenset(("id", "at", "on", "date", "time", "timestamp", "url", "utc"))
_UNNAMED = re.compile(r"\(column \d+\)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def is_plain_status(field: str) -> bool:
    """Whether the field is named just "status" or similar, and so describes the whole record."""
    return " ".join(_words(field)) in _STATUS_WORDS - {"state", "event"}


@lru_cache(maxsize=4096)
def may_be_status(field: str) -> bool:
    if _UNNAMED.fullmatch(field):  # a column with no heading may be anything
        return True
    words = _words(field.rpartition(".")[2]) or _words(field)
    if not words or words[-1] in _NON_STATUS_LAST_WORDS:
        return False
    return bool(
        _STATUS_WORDS.intersection(words)
        or _ERROR_WORDS.intersection(_words(field))
        or words[-1] in _LAST_WORDS
        or " ".join(words).endswith(_STATUS_SUFFIXES)
    )


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", _CAMEL_HUMP.sub(" ", text).lower())
