"""Makes a `once` call that is already stored await approval, when a retry of it needs approval."""

from outbox.db.sql import Program
from outbox.model import rules
from outbox.model.effects import Effect
from outbox.store.delivery.changes import begin_change
from outbox.store.delivery.rows import this_process

ASKED_AGAIN = "approval_asked"  # the kind of event that `ask_again` adds to the history


def ask_again(effect: Effect, why: str) -> Program[bool]:
    """Make a pending `once` call await approval. Returns False if it changed since it was read."""
    change = yield from begin_change(effect.destination, [effect.seq])
    entry = change.find(effect.seq, effect.id_text)
    is_unchanged = False
    if entry and (is_unchanged := entry.claim is None and entry.status == effect.status):
        change.apply(entry, rules.after_asking(entry.status), ASKED_AGAIN, this_process(), why)
    yield from change.save()
    return is_unchanged
