"""Filters as they travel in addresses and forms."""

from dataclasses import fields
from datetime import datetime

from outbox.model.filters import Filter
from relay.dashboard.visits import PageRequest

_NAMES = [field.name for field in fields(Filter)]


def filter_fields(visit: PageRequest) -> dict[str, str]:
    """The filter's parts in the visit's address. A form sends its empty fields too."""
    return {name: visit.query[name] for name in _NAMES if visit.query.get(name)}


def fields_of(which: Filter) -> dict[str, str]:
    return {
        name: value.isoformat() if isinstance(value, datetime) else str(value)
        for name, value in vars(which).items()
        if value is not None
    }
