"""Reduces an error to its cause: the part that all effects of one incident have in common."""

import re
from functools import lru_cache

from outbox.states import Standing, State, Stop

EXPIRED = "expired before delivery"
RESTORE = "a restore of the database"
UNSTATED = "no error recorded"
HEAD_CHARS = 200  # the cause is taken from this many characters at the start of the error
STATUS_PREFIXES = tuple(f"HTTP {digit}" for digit in "12345")

# The store reads errors as JSON text, so a cause must end wherever JSON would begin an escape.
_HEAD = re.compile(r'[^:"\\\x00-\x1f]*')
_STATUS_OR_EXCEPTION = re.compile(r"HTTP \d{3}|[A-Z]\w*")
_WORD = re.compile(r"[^\W\d_]+(['-][^\W\d_]+)*[,.;]?")
_MOST_WORDS = 10


def cause_of(standing: Standing) -> str:
    """An expiry or a restore outranks the last error, which did not put the effect where it is."""
    if standing.state is State.FAILED and standing.stop is Stop.EXPIRED:
        return EXPIRED
    if any(doubt.restore for doubt in standing.doubts):
        return RESTORE
    return cause_in(standing.error[:HEAD_CHARS])


@lru_cache(1024)
def cause_in(error: str) -> str:
    """The HTTP status, the exception's name, or the opening words with # for numbers and ids."""
    head: str = _HEAD.findall(error[:8] if error.startswith(STATUS_PREFIXES) else error)[0]
    if _STATUS_OR_EXCEPTION.fullmatch(head):
        return head
    words = head.split()[:_MOST_WORDS]
    return " ".join(word if _WORD.fullmatch(word) else "#" for word in words) or UNSTATED
