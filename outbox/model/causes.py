"""Reduces an error to its cause: the part that all effects of one incident have in common."""

import re
from functools import lru_cache

from outbox.model.states import EffectStatus, State, StopReason

EXPIRED = "expired before delivery"
RESTORE = "a restore of the database"
UNSTATED = "no error recorded"
HEAD_CHARS = 200  # the cause is taken from this many characters at the start of the error
STATUS_PREFIXES = tuple(f"HTTP {digit}" for digit in "12345")
# These exceptions' names tell nothing about the cause, so the opening of the message counts too.
GENERIC_PREFIXES = ("Rejected: ", "NotApplied: ")

# The store reads errors as JSON text, so a cause must end wherever JSON would begin an escape.
_HEAD = re.compile(r'[^:"\\\x00-\x1f]*')
_STATUS_OR_EXCEPTION = re.compile(r"HTTP \d{3}|[A-Z]\w*")
_WORD = re.compile(r"[^\W\d_]+(['-][^\W\d_]+)*[,.;]?")
_MOST_WORDS = 10
_MOST_MESSAGE_WORDS = 3  # an application's message tends to go on with a name of its own


def cause_of(status: EffectStatus) -> str:
    """Return the short text under which a failed or unknown effect is grouped into an incident.

    The text names an expiry or a restore, or else sums up the latest error.
    """
    if status.state is State.FAILED and status.stop is StopReason.EXPIRED:
        return EXPIRED
    if any(doubt.restore for doubt in status.doubts):
        return RESTORE
    return cause_in(status.error[:HEAD_CHARS])


@lru_cache(1024)
def cause_in(error: str) -> str:
    """Shorten an error message to its HTTP status, its exception's name or its first words.

    Numbers and ids become #, so that errors of one kind give the same text.
    """
    for prefix in GENERIC_PREFIXES:
        if error.startswith(prefix):
            message = _HEAD.findall(error.removeprefix(prefix))[0]
            return (prefix + _opening(message, _MOST_MESSAGE_WORDS)).removesuffix(": ")
    head: str = _HEAD.findall(error[:8] if error.startswith(STATUS_PREFIXES) else error)[0]
    if _STATUS_OR_EXCEPTION.fullmatch(head):
        return head
    return _opening(head, _MOST_WORDS) or UNSTATED


def _opening(text: str, most_words: int) -> str:
    return " ".join(word if _WORD.fullmatch(word) else "#" for word in text.split()[:most_words])
