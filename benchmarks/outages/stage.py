"""What every scenario has: an application, a provider with a ledger, and a real relay process."""

import subprocess
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from outbox import Intent
from tests.support.app import App
from tests.support.provider import Provider
from tests.support.waiting import wait_until


class Figure(NamedTuple):
    name: str
    value: float
    limit: float
    is_time: bool = False  # tests leave these out, since they may run on a busy machine

    @property
    def is_met(self) -> bool:
        return self.value <= self.limit

    def __str__(self) -> str:
        value = f"{self.value:.1f} s" if self.is_time else f"{self.value:,}"
        return f"{self.name} {value} (limit {self.limit:,})"


class Stage:
    def __init__(self, app: App, provider: Provider, *, short: bool) -> None:
        """`short` asks for a form of the scenario that takes only seconds."""
        self.app, self.provider, self.short = app, provider, short

    def configure(self, **destinations: dict[str, object]) -> None:
        """Only the short form changes defaults, and only those that make it wait."""
        settings = self.app.settings(lease="1s", **destinations)
        tables = {name: dict(table) for name, table in settings.destinations.items()}
        for name, table in tables.items():
            own_retry = destinations[name].get("retry", {})
            table["retry"] = {"first_delay": "100ms", **own_retry} if self.short else own_retry
        self.app.write_settings(tables, relay=settings.relay if self.short else {})

    def enqueue(self, kind: str, numbers: Iterable[int], destination: str = "ship") -> None:
        intents = [Intent({"kind": kind, "n": n}, (kind, n)) for n in numbers]
        with self.app.engine.begin() as tx:
            self.app.box.enqueue_many(tx, destination, intents)

    def start_relay(self, **options: object) -> subprocess.Popen[bytes]:
        with (self.app.folder / "relay.log").open("ab") as log:
            return self.app.spawn("relay", stderr=log, **options)

    def applied(self, kind: str) -> int:
        return sum(request.json["kind"] == kind for request in self.provider.ledger[:])

    def count(self, state: str, destination: str = "ship") -> int:
        return self.app.counts(destination).get(state, 0)


def seconds_until(name: str, condition: Callable[[], object], limit: float) -> Figure:
    """Raises if the condition stays false far beyond the limit."""
    began = time.monotonic()
    wait_until(condition, timeout=limit + 60)
    return Figure(name, time.monotonic() - began, limit, is_time=True)
