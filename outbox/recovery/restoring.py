"""What follows when the database goes back in time, for relays, callers and operators alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from outbox.common.batches import slices
from outbox.db.sql import Program
from outbox.errors import ActionRefused
from outbox.ledger import Ledger
from outbox.model.claims import ClaimGate
from outbox.model.states import FOREVER
from outbox.recovery.witness import DatabaseView, Halt
from outbox.store.admin import health
from outbox.store.delivery import marks, sites
from outbox.store.recovery import restores
from outbox.store.recovery.restores import Restore, Sender

_LONG_AGO = 1.0
_MOST_NAMES = 10


class RestoreState(NamedTuple):
    """What a performer that has caught up claims under."""

    epoch: int
    restore: Restore | None = None  # while it is open, new effects may be replays of erased ones
    held_from: float | None = None  # from when the contract can't catch such a replay

    def is_held(self, now: float) -> bool:
        return self.held_from is not None and now >= self.held_from


class SendingBlocks(NamedTuple):
    """What keeps effects from being sent, for operators."""

    halt: Halt | None
    held: list[str]

    def describe(self, destination: str | None = None) -> str:
        """Empty if nothing does."""
        names = [name for name in self.held if destination in (None, name)]
        return str(self.halt or (describe_hold(names) if names else ""))


def stoppage(ledger: Ledger) -> Program[SendingBlocks]:
    """A standby can't tell its site, and sends nothing anyway."""
    halt = None if (yield from health.is_standby()) else (yield from find_halt(ledger))
    return SendingBlocks(halt, (yield from restores.held()))


def restore_state(sender: Sender, epoch: int, history: Sequence[Restore]) -> RestoreState:
    contract, still_open = sender.contract, [restore for restore in history if restore.is_open]
    if not still_open or contract.dedupes_for == FOREVER:
        return RestoreState(epoch)
    restore = still_open[-1]._replace(erased_since=min(r.erased_since for r in still_open))
    if sender.has_lookup:
        return RestoreState(epoch, restore)
    if not contract.dedupes_for:
        return RestoreState(epoch, restore, _LONG_AGO)
    # The provider drops a replay only while it remembers the earliest effect that may be erased.
    margin = sender.lease + contract.timeout + (contract.settle or 0.0)
    window_closes = restore.erased_since + contract.dedupes_for - margin
    return RestoreState(epoch, restore, max(window_closes, _LONG_AGO))


def catch_up(sender: Sender, view: DatabaseView) -> Iterator[Program[None]]:
    """Run these in turn, to put in doubt what restores may have forgotten and to note a hold."""
    reached: defaultdict[Restore, int] = defaultdict(int)
    is_behind = any(not restore.lossless for restore in view.restores)

    def next_batch() -> Program[None]:
        nonlocal is_behind
        unseen = yield from restores.unseen(sender.destination)
        if is_behind := bool(unseen):
            first = unseen[0]
            reached[first] = yield from restores.doubt_some(sender, first, reached[first])

    while is_behind:
        yield next_batch()
    if any(restore.is_open for restore in view.restores):
        held_from = restore_state(sender, view.epoch, view.restores).held_from
        yield restores.set_hold(sender.destination, held_from)


def survey(ledger: Ledger) -> Program[marks.DatabaseSnapshot]:
    return marks.survey(ClaimGate(file_site=sites.file_site(ledger.sqlite_file)))


def find_halt(ledger: Ledger) -> Program[Halt | None]:
    """Why nothing is sent from this database, if that is so. It changes nothing."""
    seen = yield from survey(ledger)
    return Halt.after(sites.classify(seen.accepted_site, seen.site))


def describe_hold(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    listed = ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")
    return (
        f"Held after a restore: {listed}. New work there may repeat what the restore erased, and "
        "no contract would catch that. Let the jobs catch up, and settle what the provider already "
        "has with `outbox audit NAME --file EXPORT --apply --adopt`. Then `outbox restored --done "
        "--reason TEXT` ends the hold."
    )


def declare(ledger: Ledger, actor: str, reason: str) -> DatabaseView:
    """An operator says that this database went back in time, and takes the original's place."""
    ledger.run(restores.declare(actor, reason, ledger.run(survey(ledger)).site))
    seen = ledger.run(survey(ledger))
    return DatabaseView(seen.epoch, seen.namespace, seen.now, None, ledger.run(restores.history()))


def accept_lossless(ledger: Ledger, actor: str, reason: str) -> int:
    """An operator says that a move erased nothing. Returns how many effects lost their doubt."""
    seen = ledger.run(survey(ledger))
    has_moved = sites.classify(seen.accepted_site, seen.site) is not sites.Move.NONE
    if has_moved and ledger.run(restores.accept_move(actor, reason, seen.site, seen.epoch)):
        return 0
    latest = next(reversed(ledger.run(restores.history())), None)
    if latest is None or not (latest.is_open or latest.lossless):
        raise ActionRefused("No move or restore is open. Run this after the move, on its result.")
    ledger.run(restores.close(actor, reason, first=latest.n, lossless=True))
    _wait_for_held_calls(ledger)
    lifted, before = 0, -1
    # Again until nothing is found: a relay may have been in the middle of a batch.
    while lifted > before:
        before = lifted
        for destination, seqs in _batches_in_doubt(ledger):
            lifted += ledger.run(restores.lift(destination, seqs, latest.n, actor, reason))
    if not any(restore.is_open for restore in ledger.run(restores.history())):
        _release(ledger, actor, reason)
    return lifted


def end(ledger: Ledger, actor: str, reason: str) -> list[str]:
    """An operator says that no replay is left to catch. Returns the names that were held."""
    if why_not := ledger.run(find_halt(ledger)):
        raise ActionRefused(why_not)
    were_held = ledger.run(restores.held())
    # Holds outlast their restore only if this was interrupted, and then it carries on.
    if not (ledger.run(restores.close(actor, reason)) or ledger.run(restores.holds())):
        raise ActionRefused("No restore is open, so nothing is held or looked up first.")
    _wait_for_held_calls(ledger)
    _release(ledger, actor, reason)
    return were_held


def _wait_for_held_calls(ledger: Ledger) -> None:
    """A caller that saw the restore open may still be recording its call as held."""
    for destination in ledger.run(restores.holds()):
        ledger.run(restores.wait_for_changes(destination))


def _release(ledger: Ledger, actor: str, reason: str) -> None:
    holds = ledger.run(restores.holds())
    for destination, seqs in _batches_in_doubt(ledger):
        if destination in holds:
            ledger.run(restores.release(destination, seqs, actor, reason))
    for destination in holds:
        ledger.run(restores.set_hold(destination, None))


def _batches_in_doubt(ledger: Ledger) -> Iterator[tuple[str, list[int]]]:
    for destination, rows in groupby(ledger.run(restores.in_doubt()), lambda row: row[0]):
        for some in slices([seq for _, seq in rows], restores.BATCH):
            yield destination, list(some)
