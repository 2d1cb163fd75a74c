"""The project's `Outbox`, and functions that enqueue and signal in Django's open transaction."""

import threading
from collections.abc import Iterable
from typing import Any, Unpack

from django.db import connections

from idempotency.calls import lookups
from outbox.box import EnqueueOptions, Outbox
from outbox.ledger import Ledger
from outbox.model.intents import Intent, OnMismatch, Receipt
from outbox.model.keys import Key, Label
from relay.django import conf, test_databases


class _CurrentLedger:
    """Holds the project's ledger, and replaces it when Django switches to a test database."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._ledger: Ledger | None = None
        self._built_for: object = None  # the database's name, and whether tests were running

    def ledger(self) -> Ledger:
        database = connections.settings[conf.alias()]["NAME"], test_databases.is_testing()
        if self._ledger is None or database != self._built_for:
            with self._lock:
                if self._ledger is None or database != self._built_for:
                    self._ledger, self._built_for = self._replace(self._ledger), database
        return self._ledger

    def expire(self) -> None:
        """Make the next call of `ledger` build a new ledger, because the settings have changed."""
        self._built_for = None

    def _replace(self, old: Ledger | None) -> Ledger:
        new = Ledger(settings := conf.load())
        if old and old.settings:
            old.close()
            lookups.move_declarations(old.settings, settings)
        return new


current = _CurrentLedger()


class _FollowingLedger(Ledger):
    """A proxy that forwards everything to the ledger of the database that Django uses now.

    `once` keeps the ledger that it got at import, before any test database exists. Through this
    proxy, its calls still reach the test database.
    """

    def __init__(self) -> None:
        pass

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__"):
            return object.__getattribute__(self, name)
        return getattr(current.ledger(), name)


box = Outbox(_FollowingLedger())


def enqueue(
    destination: str, payload: Any, *, key: Key, **options: Unpack[EnqueueOptions]
) -> Receipt:
    """Enqueue an effect in the open atomic block. A repeat of `key` adds no second effect."""
    return box.enqueue(connections[conf.alias()], destination, payload, key=key, **options)


def enqueue_many(
    destination: str, intents: Iterable[Intent], *, on_mismatch: OnMismatch = "raise"
) -> list[Receipt]:
    """Enqueue all the intents in the open atomic block, in order, or none of them."""
    connection = connections[conf.alias()]
    return box.enqueue_many(connection, destination, intents, on_mismatch=on_mismatch)


def signal(
    job: str,
    job_key: Key,
    name: str,
    value: Any = None,
    *,
    key: Key | None = None,
    subject: Label | None = None,
) -> bool:
    """Send a job the value for one `job.wait_for(name)`, as part of the open atomic block."""
    connection = connections[conf.alias()]
    return box.signal(connection, job, job_key, name, value, key=key, subject=subject)
