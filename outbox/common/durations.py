"""Parses and formats durations such as "1h30m"."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import TypeAlias

from outbox.common.redaction import brief

DurationLike: TypeAlias = str | float | timedelta

_UNITS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_TERM = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[dhms]) ?")
_TERMS = re.compile(f"(?:{_TERM.pattern}){{1,5}}")
_LONGEST = 100 * 365 * 86400.0


def parse_duration(value: object) -> float:
    """Return the seconds in "1h30m", a timedelta or a number, or raise ValueError."""
    seconds: float = -1
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    elif isinstance(value, str) and len(value) < 100 and _TERMS.fullmatch(value.strip()):
        seconds = sum(float(count) * _UNITS[unit] for count, unit in _TERM.findall(value))
    if not 0 <= seconds <= _LONGEST:
        raise ValueError(
            f"{brief(value)} is not a duration from 0 to 100 years. Write a number and a unit "
            '(ms, s, m, h, d), as in "30s" or "1h30m"'
        )
    return float(seconds)


def parse_retry_after(value: object) -> float:
    """Return the seconds in a duration or in a Retry-After header, or raise ValueError."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    if isinstance(value, str):
        with suppress(ValueError, OverflowError):
            value = parsedate_to_datetime(value)
    if isinstance(value, datetime):
        value = value.replace(tzinfo=value.tzinfo or UTC) - datetime.now(UTC)
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, int | float) and value < 0:  # a moment that has just passed
        value = 0
    return parse_duration(value)


def describe_duration(seconds: float) -> str:
    """Return a duration as short, rounded text for messages, such as "1.5h"."""
    for unit, size in _UNITS.items():
        if seconds >= size:
            return f"{round(seconds / size, 1):g}{unit}"
    return "0s"
