"""The relay's Prometheus metrics. Their values are read when they are scraped."""

import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from outbox.common.clock import clock
from outbox.common.threads import in_own_thread
from outbox.cursors import Cursors
from outbox.errors import OutboxError
from outbox.ledger import Ledger
from outbox.model.states import CLOSED, State
from outbox.operations.stalled_jobs import find_stalled
from outbox.recovery import restoring
from outbox.store.admin import overview, trends
from outbox.store.delivery import approvals
from outbox.store.handlers import admin as handlers
from outbox.store.idempotency import unattended
from relay.engine.dispatcher import Dispatcher
from relay.logs import log

_READ_TIMEOUT = 5.0  # half of Prometheus's default scrape timeout
# The ledger's metrics are cached for this many times as long as they took to read, which bounds the
# load on the database.
_CACHE_FACTOR = 20
_MAX_CACHE_SECONDS = 15.0


class Metrics(Collector):
    """A Prometheus collector for one relay's own counters and for the state of the ledger."""

    def __init__(
        self, ledger: Ledger, destinations: Collection[str], dispatchers: Mapping[str, Dispatcher]
    ) -> None:
        self._ledger, self._destinations, self._dispatchers = ledger, destinations, dispatchers
        self._lock = threading.Lock()
        self._reading: Future[list[Metric]] | None = None
        self._fresh_until = 0.0

    def describe(self) -> Iterable[Metric]:
        """Return no metrics. Without this method, Prometheus would call `collect` to register us.

        That would query the database before the first scrape.
        """
        return ()

    def collect(self) -> Iterator[Metric]:
        yield from _relay_metrics(dict(self._dispatchers))
        reading = self._latest_reading()
        yield GaugeMetricFamily(
            "outbox_database_up", "Whether the ledger could be read.", bool(reading)
        )
        yield from reading

    def _latest_reading(self) -> list[Metric]:
        """Return the ledger's metrics, or an empty list if the database does not answer in time.

        They are read in a thread, so that a hung database does not hide the relay's own metrics.
        """
        with self._lock:
            if not self._reading or (self._reading.done() and clock() > self._fresh_until):
                self._reading = in_own_thread(self._read)
            reading = self._reading
        try:
            return reading.result(_READ_TIMEOUT)
        except TimeoutError:
            return []

    def _read(self) -> list[Metric]:
        began = clock()
        try:
            metrics = list(_ledger_metrics(self._ledger, self._destinations))
        except Exception as error:
            is_ours = isinstance(error, OutboxError)
            log.warning("The ledger's metrics are missing. %s", error, exc_info=not is_ours)
            return []
        self._fresh_until = clock() + min((clock() - began) * _CACHE_FACTOR, _MAX_CACHE_SECONDS)
        return metrics


def _relay_metrics(dispatchers: Mapping[str, Dispatcher]) -> Iterator[Metric]:
    outcomes = CounterMetricFamily(
        "outbox_outcomes", "How this relay's attempts ended.", labels=["destination", "ending"]
    )
    for name, dispatcher in dispatchers.items():
        for ending, count in dispatcher.endings.items():
            outcomes.add_metric([name, ending.value], count)
    yield outcomes
    yield _gauge(
        "outbox_breaker_open",
        "Whether this relay sends only probes.",
        {name: dispatcher.breaker.is_open for name, dispatcher in dispatchers.items()},
    )
    yield _gauge(
        "outbox_tenant_breakers_open",
        "Tenants to which this relay sends only probes.",
        {name: dispatcher.open_tenant_breakers for name, dispatcher in dispatchers.items()},
    )


def _ledger_metrics(ledger: Ledger, destinations: Collection[str]) -> Iterator[Metric]:
    # Not `Operations.status`, which reads the error of every unknown and failed effect.
    status = ledger.run(overview.status(destinations))
    names = status.destinations
    reported_failures = Counter(ledger.run(unattended.rejected()))
    reported_failures.update(ledger.run(handlers.handled_failures()))
    effects = GaugeMetricFamily(
        "outbox_effects", "Effects that are not closed.", labels=["destination", "state"]
    )
    for name, counts in names.items():
        for state in State:
            if state not in CLOSED:
                # A failure that a caller of `once` or `on_failed` was told of needs no operator.
                left = counts[state] - (reported_failures[name] if state is State.FAILED else 0)
                effects.add_metric([name, state.value], max(0, left))
    yield effects
    yield _gauge(
        "outbox_unattended_calls",
        "Pending wrapped calls that no caller is coming back for.",
        {calls.destination: calls.count for calls in ledger.run(unattended.unattended())},
    )
    stalled_jobs = Counter(job.name for job in ledger.run(find_stalled()))
    yield _gauge("outbox_stalled_jobs", "Jobs that need a person.", stalled_jobs, "name")
    yield from _handler_metrics(ledger)
    undecided = dict.fromkeys(names, 0) | ledger.run(approvals.counts())
    yield _gauge("outbox_awaiting_approval", "Effects that wait for a person.", undecided)
    ages = ledger.run(trends.oldest_pending(names))
    yield _gauge(
        "outbox_oldest_pending_age_seconds",
        "How long ago the oldest pending effect first fell due.",
        {name: ages.get(name, 0.0) for name in names},
    )
    yield _gauge(
        "outbox_oldest_due_age_seconds",
        "How long the oldest effect that could be sent now has waited for a relay.",
        {name: status.oldest_due.get(name, 0.0) for name in names},
    )
    yield _gauge(
        "outbox_live_relays",
        "Live relays that serve the destination.",
        {name: sum(name in relay.breakers for relay in status.relays) for name in names},
    )
    yield _gauge(
        "outbox_paused",
        "Whether an operator has paused the destination.",
        {name: name in status.paused for name in names},
    )
    halt, held = ledger.run(restoring.sending_blocks(ledger.sqlite_file))
    yield GaugeMetricFamily(
        "outbox_halted", "Whether nothing is sent, as the database is a copy or moved.", bool(halt)
    )
    yield _gauge(
        "outbox_held",
        "Whether the destination or wrapped call is held after a restore.",
        {name: name in held for name in (*names, *held)},
    )
    stalled: Counter[str] = Counter()
    for cursor in Cursors(ledger).list():
        stalled[cursor.name] += bool(cursor.stalled)
    meaning = "Partitions whose job seems to have stopped."
    yield _gauge("outbox_cursor_stalled_partitions", meaning, stalled, "cursor")


def _handler_metrics(ledger: Ledger) -> Iterator[Metric]:
    found = ledger.run(handlers.overview())
    for name, field, meaning in (
        ("owed", "owed", "Runs that an outcome handler is owed."),
        ("stuck", "stuck", "Owed runs that keep failing."),
        ("oldest_age_seconds", "oldest_seconds", "How long the oldest run has been owed."),
    ):
        labels = ["destination", "handler"]
        gauge = GaugeMetricFamily(f"outbox_handler_{name}", meaning, labels=labels)
        for each in found:
            gauge.add_metric([each.destination, each.handler], getattr(each, field))
        yield gauge


def _gauge(
    name: str, meaning: str, values: Mapping[str, float], label: str = "destination"
) -> Metric:
    gauge = GaugeMetricFamily(name, meaning, labels=[label])
    for label_value, value in values.items():
        gauge.add_metric([label_value], value)
    return gauge
