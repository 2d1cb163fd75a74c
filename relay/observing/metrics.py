"""Prometheus metrics. All are worked out when they are asked for; docs/monitoring.md lists them."""

import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from outbox.common.clock import clock
from outbox.cursors import Cursors
from outbox.errors import OutboxError
from outbox.ledger import Ledger
from outbox.model.states import CLOSED, State
from outbox.recovery import restoring
from outbox.store.admin import overview, trends
from outbox.store.idempotency import jobs, unattended
from relay.engine.dispatcher import Dispatcher
from relay.logs import log

_LONGEST_WAIT = 5.0  # half of Prometheus's default scrape timeout
# A reading is reused for this many times as long as it took, which bounds the database's load.
_REST_PER_WORK = 20
_LONGEST_REST = 15.0


class Metrics(Collector):
    def __init__(
        self, ledger: Ledger, destinations: Collection[str], dispatchers: Mapping[str, Dispatcher]
    ) -> None:
        self._ledger, self._destinations, self._dispatchers = ledger, destinations, dispatchers
        self._lock = threading.Lock()
        self._reader: threading.Thread | None = None
        self._reading: list[Metric] = []
        self._fresh_until = 0.0

    def describe(self) -> Iterable[Metric]:
        """Else a registry would query the database just to learn the names."""
        return ()

    def collect(self) -> Iterator[Metric]:
        yield from _of_relay(dict(self._dispatchers))
        reading = self._latest_reading()
        yield GaugeMetricFamily(
            "outbox_database_up", "Whether the ledger could be read.", bool(reading)
        )
        yield from reading

    def _latest_reading(self) -> list[Metric]:
        """Read in a thread, so that a silent database can't take the relay's own metrics along."""
        with self._lock:
            if not self._reader or (not self._reader.is_alive() and clock() > self._fresh_until):
                self._reader = threading.Thread(target=self._read, daemon=True)
                self._reader.start()
            reader = self._reader
        reader.join(_LONGEST_WAIT)
        return [] if reader.is_alive() else self._reading

    def _read(self) -> None:
        began, self._reading = clock(), []
        try:
            self._reading = list(_of_ledger(self._ledger, self._destinations))
        except OutboxError as error:
            log.warning("The ledger's metrics are missing. %s", error)
        else:
            self._fresh_until = clock() + min((clock() - began) * _REST_PER_WORK, _LONGEST_REST)


def _of_relay(dispatchers: Mapping[str, Dispatcher]) -> Iterator[Metric]:
    outcomes = CounterMetricFamily(
        "outbox_outcomes", "How this relay's attempts ended.", labels=["destination", "ending"]
    )
    for name, dispatcher in dispatchers.items():
        for ending, count in dispatcher.endings.items():
            outcomes.add_metric([name, ending.value], count)
    yield outcomes
    yield _per_destination(
        "outbox_breaker_open",
        "Whether this relay sends only probes.",
        {name: dispatcher.breaker.is_open for name, dispatcher in dispatchers.items()},
    )


def _of_ledger(ledger: Ledger, destinations: Collection[str]) -> Iterator[Metric]:
    # Not `Operations.status`, which reads the error of every unknown and failed effect.
    status = ledger.run(overview.status(destinations))
    names, rejected = status.destinations, ledger.run(unattended.rejected())
    effects = GaugeMetricFamily(
        "outbox_effects", "Effects that are not closed.", labels=["destination", "state"]
    )
    for name, counts in names.items():
        for state in State:
            if state not in CLOSED:
                told = rejected.get(name, 0) if state is State.FAILED else 0
                effects.add_metric([name, state.value], max(0, counts[state] - told))
    yield effects
    yield _per_destination(
        "outbox_unattended_calls",
        "Pending wrapped calls that no caller is coming back for.",
        {calls.destination: calls.count for calls in ledger.run(unattended.unattended())},
    )
    stuck = GaugeMetricFamily("outbox_stalled_jobs", "Jobs that need a person.", labels=["name"])
    for name, count in Counter(job.name for job in ledger.run(jobs.stalled())).items():
        stuck.add_metric([name], count)
    yield stuck
    ages = ledger.run(trends.oldest_pending(names))
    yield _per_destination(
        "outbox_oldest_pending_age_seconds",
        "How long ago the oldest pending effect first fell due.",
        {name: ages.get(name, 0.0) for name in names},
    )
    yield _per_destination(
        "outbox_oldest_due_age_seconds",
        "How long the oldest effect that could be sent now has waited for a relay.",
        {name: status.oldest_due.get(name, 0.0) for name in names},
    )
    yield _per_destination(
        "outbox_live_relays",
        "Live relays that serve the destination.",
        {name: sum(name in relay.breakers for relay in status.relays) for name in names},
    )
    yield _per_destination(
        "outbox_paused",
        "Whether an operator has paused the destination.",
        {name: name in status.paused for name in names},
    )
    halt, held = ledger.run(restoring.sending_blocks(ledger.sqlite_file))
    yield GaugeMetricFamily(
        "outbox_halted", "Whether nothing is sent, as the database is a copy or moved.", bool(halt)
    )
    yield _per_destination(
        "outbox_held",
        "Whether the destination or wrapped call is held after a restore.",
        {name: name in held for name in (*names, *held)},
    )
    stalled = GaugeMetricFamily(
        "outbox_cursor_stalled_partitions",
        "Partitions whose job seems to have stopped.",
        labels=["cursor"],
    )
    partitions: dict[str, int] = {}
    for cursor in Cursors(ledger).list():
        partitions[cursor.name] = partitions.get(cursor.name, 0) + bool(cursor.stalled)
    for name, count in partitions.items():
        stalled.add_metric([name], count)
    yield stalled


def _per_destination(name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(name, meaning, labels=["destination"])
    for destination, value in values.items():
        gauge.add_metric([destination], value)
    return gauge
