"""Exceptions that Flask and Django catch and answer with a 500, unseen by any middleware."""

import sys
from typing import Any

from idempotency.holding import Held, note_error


def listen() -> None:
    """Harmless to repeat. A framework that is not loaded is not in use."""
    for module in ("flask.signals", "django.core.signals"):
        if signal := getattr(sys.modules.get(module), "got_request_exception", None):
            signal.connect(_on_exception)


def crash_in(held: Held) -> BaseException | None:
    return next((error.cause for error in held.inner_errors if isinstance(error, _Crash)), None)


class _Crash(Exception):
    def __init__(self, cause: BaseException | None) -> None:
        self.cause = cause or Exception("a handler raised")


def _on_exception(sender: object, **details: Any) -> None:
    note_error(_Crash(details.get("exception") or sys.exception()))
