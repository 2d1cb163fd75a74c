"""The project's box, which is always on the database that Django is using."""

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


class _Current:
    """Holds the project's ledger, and replaces it when Django switches to a test database."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._ledger: Ledger | None = None
        self._place: object = None

    def ledger(self) -> Ledger:
        place = connections.settings[conf.alias()]["NAME"], test_databases.is_testing()
        if self._ledger is None or place != self._place:
            with self._lock:
                if self._ledger is None or place != self._place:
                    self._ledger, self._place = self._replace(self._ledger), place
        return self._ledger

    def expire(self) -> None:
        self._place = None

    def _replace(self, old: Ledger | None) -> Ledger:
        new = Ledger(settings := conf.load())
        if old and old.settings:
            old.close()
            lookups.move_declarations(old.settings, settings)
        return new


current = _Current()


class _FollowingLedger(Ledger):
    """A proxy that forwards everything to the ledger of the database that Django uses now.

    `once` keeps the ledger that it got at import, before any test database exists.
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
    """Write an intent in the open atomic block. `key` names the operation, which happens once."""
    return box.enqueue(connections[conf.alias()], destination, payload, key=key, **options)


def enqueue_many(
    destination: str, intents: Iterable[Intent], *, on_mismatch: OnMismatch = "raise"
) -> list[Receipt]:
    """Write all intents in the open atomic block, in order, or none of them."""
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
    """Write in the open atomic block a value for one `job.wait_for(name)` of the job."""
    connection = connections[conf.alias()]
    return box.signal(connection, job, job_key, name, value, key=key, subject=subject)
