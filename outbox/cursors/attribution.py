"""Decides the origin of each new effect: the cursor run that made it, and that run's step.

An effect belongs to the next advance in its transaction. If none follows, it belongs to the
previous advance in that transaction, or else to the innermost cursor whose `with` block is open.
`enqueue` writes its best guess, and a later advance corrects a wrong one.
"""

from collections.abc import Callable
from contextvars import ContextVar
from weakref import WeakKeyDictionary

from outbox.cursors.progress import RunProgress
from outbox.db.sql import Program
from outbox.ledger import Ledger
from outbox.model.intents import Receipt
from outbox.store.cursors import runs
from outbox.store.cursors.journal import Journal, journal_of
from outbox.store.cursors.runs import RunId, WrittenAdvance
from outbox.store.delivery.inserts import Origin

Enqueue = Callable[[Origin], Program[list[Receipt]]]

_NO_ORIGIN = Origin()
_NO_RUN = RunId(0, 0)
_open_in_process: WeakKeyDictionary[RunProgress, Ledger] = WeakKeyDictionary()
_open_here: ContextVar[tuple[RunProgress, ...]] = ContextVar("outbox_open_runs", default=())


def enter(progress: RunProgress, ledger: Ledger) -> None:
    """Note that a cursor's `with` block has begun, so that new effects are credited to its run."""
    _open_in_process[progress] = ledger
    _open_here.set((*(run for run in _open_here.get() if run in _open_in_process), progress))


def leave(progress: RunProgress) -> None:
    _open_in_process.pop(progress, None)


def current_origin(ledger: Ledger) -> Origin:
    """Return the run and step of the innermost open cursor, to record on a `once` call's effect.

    Both are empty if no cursor is open.
    """
    progress = _innermost(ledger)
    return progress.origin if progress else _NO_ORIGIN


def attributed(ledger: Ledger, tx: object, enqueue: Enqueue) -> Program[list[Receipt]]:
    """Return the program `enqueue(origin)`, where `origin` names the current cursor run and step.

    The caller runs the program in `tx`. With no cursor open in the process, `origin` is empty, and
    this adds no work.
    """
    if not _open_in_process:
        return enqueue(_NO_ORIGIN)
    return _enqueue(_innermost(ledger), tx, enqueue)


def adopt(progress: RunProgress, write: WrittenAdvance, journal: Journal) -> Program[None]:
    """After an advance, link the effects enqueued earlier in its transaction to its run and step.

    When they were enqueued, the run and step could only be guessed.
    """
    origin = Origin(progress.run.run, write.base)
    if misattributed := journal.note_advance(origin, write):
        yield from runs.adopt(misattributed, origin)


def _innermost(ledger: Ledger) -> RunProgress | None:
    here = ledger.database.url, ledger.layout
    for progress in reversed(_open_here.get()):
        its = _open_in_process.get(progress)
        if its is ledger or (its is not None and (its.database.url, its.layout) == here):
            return progress
    return None


def _enqueue(progress: RunProgress | None, tx: object, enqueue: Enqueue) -> Program[list[Receipt]]:
    journal = journal_of(tx)
    if not journal.watched:
        yield from _catch_up(progress, journal)
    if journal.last_advance and journal.last_advance[1].committed is not False:
        origin = journal.last_advance[0]
    else:
        origin = progress.origin if progress else _NO_ORIGIN
    receipts = yield from enqueue(origin)
    journal.note_effects(origin, receipts)
    return receipts


def _catch_up(progress: RunProgress | None, journal: Journal) -> Program[None]:
    """Ask the database whether the transaction of the cursor's last advance has ended.

    If it has, `journal` forgets that advance, and `progress` learns which steps have committed.
    This is needed on psycopg, which has no event that reports a commit.
    """
    unconfirmed = progress.unconfirmed if progress else None
    if unconfirmed or journal.last_advance:
        transaction, step = yield from runs.transaction_and_step(
            progress.run if progress else _NO_RUN
        )
        if journal.last_advance and journal.last_advance[1].transaction != transaction:
            journal.last_advance = None
        if progress and unconfirmed and step and unconfirmed.transaction != transaction:
            progress.confirm(step)
