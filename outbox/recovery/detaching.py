"""`outbox detach`: a copy of a database becomes an installation of its own."""

from collections import defaultdict

from outbox.errors import ActionRefused, SettingsError
from outbox.ledger import Ledger
from outbox.model.keys import check_name
from outbox.recovery import restoring
from outbox.store.recovery import detaching, restores


def detach(ledger: Ledger, namespace: str, actor: str, reason: str, *, force: bool = False) -> int:
    """Returns how many unfinished effects the copy had inherited, which are now closed."""
    check_name(namespace, "namespace", SettingsError)
    seen, history = ledger.run(restoring.survey(ledger)), ledger.run(restores.history())
    if namespace in (seen.namespace, *(restore.detached_from for restore in history)):
        raise ActionRefused(
            f"This database has or had the namespace {namespace!r}, so its effects would get the "
            "ids that the original's get. Choose a namespace that no other database uses."
        )
    if not (force or ledger.run(restoring.find_halt(ledger))):
        raise ActionRefused(
            f"{ledger.database} does not look like a fresh copy, and detaching closes every "
            "unfinished effect for good. If you are sure that it is not the original, add --force."
        )
    ledger.run(detaching.begin(actor, reason))
    closed = after = 0
    while batch := ledger.run(detaching.unfinished(after)):
        by_destination = defaultdict(list)
        for destination, seq in batch:
            by_destination[destination].append(seq)
        after = batch[-1][1]
        for destination, seqs in by_destination.items():
            closed += ledger.run(detaching.close(destination, seqs, actor, reason))
    ledger.run(detaching.finish(seen.site, seen.namespace, namespace, actor, reason))
    return closed
