"""The relay's logger, and its two formats: text for people and JSON for log collectors."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum

from outbox.common.tracing import PARENT_HEADER
from outbox.model.effects import Effect, moment

log = logging.getLogger("outbox.relay")

_FIELDS = ("destination", "key", "effect_id", "attempt", "ending", "trace_id")


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def attempt_fields(effect: Effect, ending: str) -> dict[str, object]:
    """Return the fields that identify an attempt, to pass as a log record's `extra`."""
    parent = effect.headers.get(PARENT_HEADER, "").split("-")
    trace_id = parent[1] if len(parent) > 1 else None
    values = effect.destination, effect.key, effect.id_text, effect.attempts, ending, trace_id
    return dict(zip(_FIELDS, values, strict=True))


class JsonFormatter(logging.Formatter):
    """Formats each log record as one line of JSON, in ASCII."""

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": moment(record.created).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        for name in _FIELDS:
            if (value := getattr(record, name, None)) is not None:
                entry[name] = value if isinstance(value, int) else str(value)
        if record.exc_info:
            entry["exception"] = record.exc_text or self.formatException(record.exc_info)
        return json.dumps(entry)


def masking_filter(mask: Callable[[str], str]) -> Callable[[logging.LogRecord], bool]:
    """Return a log filter that hides secrets, also in tracebacks and in other libraries' logs."""

    def apply(record: logging.LogRecord) -> bool:
        with suppress(TypeError, ValueError):  # the handler reports a bad format string
            record.msg, record.args = mask(record.getMessage()), None
        if record.exc_info:
            record.exc_text = mask(logging.Formatter().formatException(record.exc_info))
        return True

    return apply


def log_to_stderr(form: LogFormat) -> logging.Handler:
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(JsonFormatter() if form is LogFormat.JSON else text)
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    return handler
