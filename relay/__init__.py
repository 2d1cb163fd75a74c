"""Delivers committed effects, recovers lost claims and reconciles what is unknown."""

from outbox.contracts import LookupSettings
from outbox.parsing import Duration, Table
from outbox.reconciler import Lookup
from outbox.states import Ending, Outcome
from relay.attempts import Attempt
from relay.destinations.base import Destination, DestinationSettings
from relay.runner import Relay

__all__ = [
    "Attempt",
    "Destination",
    "DestinationSettings",
    "Duration",
    "Ending",
    "Lookup",
    "LookupSettings",
    "Outcome",
    "Relay",
    "Table",
]
