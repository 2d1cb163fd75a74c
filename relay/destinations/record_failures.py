"""Signs that a provider's record stands for a call that was not applied."""

import re
from collections.abc import Callable
from functools import lru_cache

STATUS_NAMES = frozenset(("status", "state", "result", "outcome"))
_CODE_NAMES = ("status code", "response code", "http code")
_SUCCESS_NAMES = frozenset(("success", "successful", "succeeded", "ok", "applied", "found"))
_ERROR_NAMES = frozenset(("error", "errors", "failure", "failed", "decline"))
_BAD_STATUS = re.compile(
    r"\b(fail|declin|reject|refus|cancel|abort|incomplete|unsuccessful|invalid|error|denied"
    r"|unknown|missing|timeout|timed out|requires (payment method|confirmation)"
    r"|not (found|applied|received|sent))|^(http )?[45]\d\d\b|^false$"
)
_NO = frozenset(("false", "no", "n", "f", "0"))
_NO_ERROR = _NO | {"", "[]", "null", "none", "n/a", "na", "nan", "ok"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


@lru_cache(maxsize=4096)
def failure_test(field: str) -> Callable[[str], bool] | None:
    """For a field whose name says that it tells how the call ended: is a value a failure?"""
    name = _words(field)
    last = name.rpartition(" ")[2]
    if last in STATUS_NAMES or name.endswith(_CODE_NAMES):
        return _is_bad_status
    if name.removeprefix("is ") in _SUCCESS_NAMES:
        return lambda value: value.lower() in _NO
    if _ERROR_NAMES.intersection(name.split()):
        return lambda value: value.lower() not in _NO_ERROR and value != "-"
    return None


@lru_cache(maxsize=256)
def _is_bad_status(value: str) -> bool:
    return bool(_BAD_STATUS.search(_words(value)))


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text)).lower()
