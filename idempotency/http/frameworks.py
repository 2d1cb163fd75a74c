"""Asks FastAPI, Starlette, Flask and Django whether a request reached a handler, or crashed in it.

Frameworks are looked up in `sys.modules`, so that none is imported unless the application uses it.
"""

import sys
from collections.abc import Mapping
from typing import Any

from idempotency.calls.attempts import CallerAttempt, note_error

_FLASK_ROUTED = "onceward.routed"


def listen() -> None:
    """Subscribe to Flask's and Django's signals, to hear of crashes and of how requests are routed.

    Calling this twice is harmless.
    """
    for module in ("flask.signals", "django.core.signals"):
        if signal := getattr(sys.modules.get(module), "got_request_exception", None):
            signal.connect(_on_exception)
    if signals := sys.modules.get("flask.signals"):
        signals.request_started.connect(_on_flask_request)


def crash_in(attempt: CallerAttempt) -> BaseException | None:
    """Return the exception that Flask or Django caught and turned into a 500, if there is one."""
    return next((error.cause for error in attempt.inner_errors if isinstance(error, _Crash)), None)


def found_a_handler(scope: Mapping[str, Any]) -> bool | None:
    """Return whether the request's path led to a handler, or None if the framework doesn't say.

    `scope` is the ASGI scope or the WSGI environ, after the application has run.
    """
    if _FLASK_ROUTED in scope:
        return bool(scope[_FLASK_ROUTED])
    if hasattr(scope.get("route"), "endpoint"):  # Starlette's; a mounted application has none
        return True
    if "router" in scope or "django.urls" not in sys.modules:
        return None
    settings = sys.modules["django.conf"].settings
    if not (settings.configured and hasattr(settings, "ROOT_URLCONF")):
        return None
    if "PATH_INFO" in scope:
        path = scope["PATH_INFO"].encode("latin-1").decode(errors="replace")
    else:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
    is_valid_path = sys.modules["django.urls"].is_valid_path
    if is_valid_path(path):
        return True
    # If the path is unknown even with a slash, the request may have had its own `urlconf`.
    return False if is_valid_path(f"{path}/") else None


class _Crash(Exception):
    def __init__(self, cause: BaseException | None) -> None:
        self.cause = cause or Exception("a handler raised")


def _on_exception(sender: object, **details: Any) -> None:
    note_error(_Crash(details.get("exception") or sys.exception()))


def _on_flask_request(sender: object, **_: Any) -> None:
    request = sys.modules["flask"].request
    request.environ[_FLASK_ROUTED] = request.url_rule is not None
