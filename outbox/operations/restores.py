"""Operator actions for a database that was restored, moved or copied.

These are `outbox restored` and `outbox detach`. What relays and callers do by themselves after a
restore is in `outbox.recovery`.
"""

from outbox.errors import ActionRefused, SettingsError
from outbox.ledger import Ledger
from outbox.model.keys import check_name
from outbox.operations.batching import by_destination
from outbox.recovery.restoring import find_halt, survey
from outbox.recovery.witness import DatabaseView
from outbox.store.delivery import sites
from outbox.store.idempotency import signals
from outbox.store.recovery import detaching, restores


def declare(ledger: Ledger, actor: str, reason: str) -> DatabaseView:
    """Record that this database was restored from a backup, as `outbox restored` does.

    This also records the database's site as the right one. So a halt ends, if sending was halted
    because the database looked like a copy.
    """
    ledger.run(restores.declare(actor, reason, ledger.run(survey(ledger.sqlite_file)).site))
    seen = ledger.run(survey(ledger.sqlite_file))
    return DatabaseView(seen.epoch, seen.namespace, seen.now, None, ledger.run(restores.history()))


def accept_lossless(ledger: Ledger, actor: str, reason: str) -> int:
    """Record an operator's word that the database's latest move or restore lost no commit.

    Effects that the restore had put in doubt are cleared of that doubt. Returns their number.
    """
    seen = ledger.run(survey(ledger.sqlite_file))
    has_moved = sites.classify(seen.accepted_site, seen.site) is not sites.Move.NONE
    if has_moved and ledger.run(restores.accept_move(actor, reason, seen.site, seen.epoch)):
        return 0
    latest = next(reversed(ledger.run(restores.history())), None)
    if latest is None or not (latest.is_open or latest.lossless):
        raise ActionRefused("No move or restore is open. Run this after the move, on its result.")
    ledger.run(restores.close(actor, reason, first=latest.n, lossless=True))
    _wait_for_held_calls(ledger)
    lifted, before = 0, -1
    # A relay may still be putting a batch in doubt, so repeat until a pass finds nothing.
    while lifted > before:
        before = lifted
        for destination, seqs in by_destination(ledger.run(restores.in_doubt()), restores.BATCH):
            lifted += ledger.run(restores.lift(destination, seqs, latest.n, actor, reason))
    if not any(restore.is_open for restore in ledger.run(restores.history())):
        _end_holds(ledger, actor, reason)
    return lifted


def end(ledger: Ledger, actor: str, reason: str, *, force: bool = False) -> list[str]:
    """Declare recovery from restores finished, as `outbox restored --done` does.

    Returns the destinations that were held, which now may send again. Without `force`, this raises
    ActionRefused while any job waits for a signal or an approval. If a restore erased that signal
    or approval, the job may already have made its next steps, and would make them again.
    """
    if halt := ledger.run(find_halt(ledger.sqlite_file)):
        raise ActionRefused(halt)
    is_open = any(restore.is_open for restore in ledger.run(restores.history()))
    if is_open and not force and (waiting := ledger.run(signals.count_waiting_jobs())):
        raise ActionRefused(
            f"Jobs that wait for a signal or an approval: {waiting:,}. If the restore erased one, "
            "its job may have made further steps, and would make them again once the restore is "
            "ended. See `outbox job list`, repeat what was erased, and settle the steps that are "
            "then held. When the rest are rightly waiting, add --force."
        )
    were_held = ledger.run(restores.held())
    # If an earlier run was interrupted, holds remain with no open restore. This run ends them.
    if not (ledger.run(restores.close(actor, reason)) or ledger.run(restores.holds())):
        raise ActionRefused("No restore is open, so nothing is held or looked up first.")
    _wait_for_held_calls(ledger)
    _end_holds(ledger, actor, reason)
    return were_held


def detach(ledger: Ledger, namespace: str, actor: str, reason: str, *, force: bool = False) -> int:
    """Give a copy of a database its own namespace, and close the effects that it inherited.

    Return how many effects were closed.
    """
    check_name(namespace, "namespace", SettingsError)
    seen, history = ledger.run(survey(ledger.sqlite_file)), ledger.run(restores.history())
    if namespace in (seen.namespace, *(restore.detached_from for restore in history)):
        raise ActionRefused(
            f"This database has or had the namespace {namespace!r}, so its effects would get the "
            "ids that the original's get. Choose a namespace that no other database uses."
        )
    if not (force or ledger.run(find_halt(ledger.sqlite_file))):
        raise ActionRefused(
            f"{ledger.database} does not look like a fresh copy, and detaching closes every "
            "unfinished effect for good. If you are sure that it is not the original, add --force."
        )
    ledger.run(detaching.begin(actor, reason))
    closed = after = 0
    while effects := ledger.run(detaching.unfinished(after)):
        after = effects[-1][1]
        for destination, seqs in by_destination(effects, restores.BATCH):
            closed += ledger.run(detaching.close(destination, seqs, actor, reason))
    ledger.run(detaching.finish(seen.site, seen.namespace, namespace, actor, reason))
    return closed


def _wait_for_held_calls(ledger: Ledger) -> None:
    """Wait for the transactions that are changing the effects of held destinations to end.

    A `once` call that began before `outbox restored --done` may still be recording that it is held.
    That must commit before `_end_holds` lists the held calls, or the call would stay held.
    """
    for destination in ledger.run(restores.holds()):
        ledger.run(restores.wait_for_changes(destination))


def _end_holds(ledger: Ledger, actor: str, reason: str) -> None:
    holds = ledger.run(restores.holds())
    for destination, seqs in by_destination(ledger.run(restores.in_doubt()), restores.BATCH):
        if destination in holds:
            ledger.run(restores.release(destination, seqs, actor, reason))
    for destination in holds:
        ledger.run(restores.set_hold(destination, None))
