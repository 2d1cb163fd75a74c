"""Notes in memory the enqueues and cursor advances of a transaction, and how it ended.

A cursor needs this to link each effect to the right step, and to tell an advance that the
application rolled back from one that the database committed and then lost.
"""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, proxy

from outbox.db.adapters import django, psycopg, sqlalchemy
from outbox.model.claims import new_token
from outbox.model.intents import Receipt
from outbox.store.cursors.runs import WrittenAdvance
from outbox.store.delivery.inserts import Origin

_MOST_UNWATCHED_EFFECTS = 100_000


class Journal:
    """Remembers what one of the application's transactions has enqueued and advanced.

    The `on_` methods are called when the transaction or a savepoint in it begins or ends. psycopg
    does not report those events. There, `watched` is False and one journal serves all of a
    connection's transactions.
    """

    def __init__(self, watched: bool) -> None:
        self.watched = watched
        self.token = new_token()
        self.last_advance: tuple[Origin, WrittenAdvance] | None = None
        self._enqueued: deque[tuple[Origin, Sequence[Receipt]]] = deque()
        self._enqueued_count = 0
        self._writes: list[WrittenAdvance] = []
        self._savepoints: list[int] = []

    def note_effects(self, origin: Origin, receipts: Sequence[Receipt]) -> None:
        """Remember effects that were just enqueued, and the run and step stored on them."""
        while not self.watched and self._enqueued_count > _MOST_UNWATCHED_EFFECTS:
            self._enqueued_count -= len(self._enqueued.popleft()[1])
        self._enqueued.append((origin, tuple(receipts)))
        self._enqueued_count += len(receipts)

    def note_advance(self, origin: Origin, write: WrittenAdvance) -> list[str]:
        """Remember an advance, and return the ids of effects that name the wrong run or step.

        An enqueue has to guess which run and step its effects belong to. The advance that follows
        shows the right ones, `origin`, which the caller must store on the returned effects.
        """
        self.last_advance = origin, write
        if self.watched:
            self._writes.append(write)
        misattributed = [
            receipt.id_text
            for given, receipts in self._enqueued
            if given != origin
            for receipt in receipts
            if receipt.created
        ]
        self._enqueued.clear()
        self._enqueued_count = 0
        return misattributed

    def on_commit(self) -> None:
        for write in self._writes:
            write.committed = True

    def on_rollback(self, to: int = 0) -> None:
        """Mark this transaction's advances as rolled back, except for the first `to` of them."""
        while len(self._writes) > to:
            self._writes.pop().committed = False

    def on_savepoint(self) -> None:
        self._savepoints.append(len(self._writes))

    def on_release_savepoint(self) -> int:
        """Forget the latest savepoint, and return how many advances came before it."""
        return self._savepoints.pop() if self._savepoints else 0

    def on_rollback_savepoint(self) -> None:
        self.on_rollback(self.on_release_savepoint())


class _DjangoJournal(Journal):
    """The journal of a Django transaction.

    Django reports only commits, so a rollback is noticed at the connection's next use.
    """

    def __init__(self, connection: Any) -> None:
        super().__init__(watched=True)
        self._connection, self._on_end = proxy(connection), lambda: None
        self._hooks: list[Callable[[], None]] = []  # one for each of `_writes`
        django.on_commit(connection, self._on_end)

    def note_advance(self, origin: Origin, write: WrittenAdvance) -> list[str]:
        self._hooks.append(partial(setattr, write, "committed", True))
        django.on_commit(self._connection, self._hooks[-1])
        return super().note_advance(origin, write)

    def catch_up(self) -> bool:
        """Note which advances Django rolled back, and return whether the transaction is open."""
        while self._hooks and not django.awaits_commit(self._connection, self._hooks[-1]):
            self._hooks.pop()
            write = self._writes.pop()
            write.committed = bool(write.committed)
        return django.awaits_commit(self._connection, self._on_end)


_journals: WeakKeyDictionary[Any, Journal] = WeakKeyDictionary()


def journal_of(tx: Any) -> Journal:
    """Return the journal of the application's transaction `tx`, creating it if need be.

    This may block, so call it from inside a program, and not directly on an event loop.
    """
    if (connection := django.connection_of(tx)) is not None:
        last = _journals.get(connection)
        if not (isinstance(last, _DjangoJournal) and last.catch_up()):
            _journals[connection] = _DjangoJournal(connection)
        return _journals[connection]
    watched = not (psycopg.is_connection(tx) or psycopg.is_connection(tx, "AsyncConnection"))
    if watched:
        tx = sqlalchemy.follow_transaction(tx, _on_event)
    return _journals.get(tx) or _journals.setdefault(tx, Journal(watched))


def _on_event(transaction: object, name: str) -> None:
    """Pass an event of a SQLAlchemy transaction to its journal's method `on_<name>`."""
    if journal := _journals.get(transaction):
        getattr(journal, f"on_{name}")()
