"""Defines `outbox`, with which a Django test asserts on effects, delivers them or fakes crashes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from outbox.common.durations import DurationLike
from outbox.config.handlers import HANDLER_SETTINGS
from outbox.config.settings import Settings
from relay.django import conf
from relay.django.boxes import box
from relay.testing import OutboxTester, SimulatedCrash

__all__ = ["DjangoTester", "SimulatedCrash", "outbox"]

_POLL = "20ms"  # a test that never commits sends no notifications
_NONE: Mapping[str, Any] = {}


class DjangoTester(OutboxTester):
    """An `OutboxTester` that knows the destinations in OUTBOX. All tests can share one instance."""

    def drain(
        self, destinations: Settings | Mapping[str, Any] = _NONE, *, timeout: DurationLike = "30s"
    ) -> None:
        """Deliver to the destinations in OUTBOX. `destinations` overrides them, name by name."""
        __tracebackhide__ = True
        super().drain(destinations, timeout=timeout)

    async def drain_async(
        self, destinations: Settings | Mapping[str, Any] = _NONE, *, timeout: DurationLike = "30s"
    ) -> None:
        await super().drain_async(destinations, timeout=timeout)

    def _settings(self, given: Settings | Mapping[str, Any]) -> Settings:
        project = conf.load()
        if not isinstance(given, Settings):
            tables = dict(project.destinations)
            for name, table in given.items():
                tables[name] = _calling(table, tables.get(name, {})) if callable(table) else table
            given = replace(project, destinations=tables, relay={**project.relay, "poll": _POLL})
        return replace(super()._settings(given), open_database=project.open_database)


def _calling(function: object, table: Mapping[str, Any]) -> dict[str, Any]:
    """Return a destination's settings `table`, changed so that it calls `function` instead.

    The destination keeps its outcome handlers. A Python destination keeps all its other settings
    too.
    """
    if table.get("type") != "python":
        table = {name: value for name, value in table.items() if name in HANDLER_SETTINGS}
    return {**table, "type": "python", "call": function}


outbox = DjangoTester(box)
