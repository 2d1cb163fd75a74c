"""Delivers committed effects, recovers lost claims and reconciles what is unknown."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from outbox.config.parsing import Duration, Table
    from outbox.config.policies import LookupSettings
    from outbox.model.states import Ending, Outcome
    from outbox.reconciler import Lookup
    from relay.destinations.attempts import Attempt
    from relay.destinations.base import BatchSettings, Destination, DestinationSettings
    from relay.destinations.batch import Batch
    from relay.destinations.http.auth import Request
    from relay.destinations.http.judging import Reply
    from relay.destinations.support.endpoints import Endpoint
    from relay.destinations.support.key_formats import id_of_key
    from relay.destinations.support.workers import AttemptExecutor
    from relay.runner import Relay

__all__ = [
    "Attempt",
    "AttemptExecutor",
    "Batch",
    "BatchSettings",
    "Destination",
    "DestinationSettings",
    "Duration",
    "Ending",
    "Endpoint",
    "Lookup",
    "LookupSettings",
    "Outcome",
    "Relay",
    "Reply",
    "Request",
    "Table",
    "id_of_key",
]

_MODULES = (
    "outbox.config.policies",
    "outbox.config.parsing",
    "outbox.model.states",
    "outbox.reconciler",
    "relay.destinations.support.endpoints",
    "relay.destinations.support.key_formats",
    "relay.destinations.attempts",
    "relay.destinations.batch",
    "relay.destinations.base",
    "relay.destinations.support.workers",
    "relay.runner",
    "relay.destinations.http.auth",
    "relay.destinations.http.judging",
)

if not TYPE_CHECKING:

    def __getattr__(name):
        """Import a public name on first use, so that the `outbox` command starts quickly."""
        for module in _MODULES if name in __all__ else ():
            if value := getattr(import_module(module), name, None):
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
