"""Makes a succeeded, repeatable step of a job run again, when its saved result is of no use."""

from outbox.db.keyring import keyring
from outbox.db.sql import Program, Sql
from outbox.model import rules
from outbox.model.effects import Effect
from outbox.store.delivery.changes import begin_change
from outbox.store.delivery.rows import this_process
from outbox.store.idempotency.calls import StepPosition

_SUCCESS = "destination = :destination AND seq = :seq AND state = 'succeeded'"
_RESULT = Sql(f"SELECT result FROM {{standings}} WHERE {_SUCCESS}")
_DROP_RESULT = Sql(f"UPDATE {{standings}} SET result = NULL WHERE {_SUCCESS}")
_EARLIER_RERUN = Sql("""SELECT 1 FROM {places} p JOIN {effects} e ON e.id = p.effect
    JOIN {events} happened ON happened.seq = e.seq
    WHERE p.job = :job AND p.number < :number AND happened.kind = 'reopened' LIMIT 1""")


def reopen(effect: Effect, why: str, actor: str | None = None) -> Program[bool]:
    """Make a succeeded step pending again and delete its result. `why` goes in its history.

    Returns False, and changes nothing, if the stored step no longer has the result in `effect`.
    """
    destination, seq, is_reopened = effect.destination, effect.seq, False
    change = yield from begin_change(destination, [seq])
    entry = change.find(seq, effect.id_text)
    if entry is not None and not entry.pruned:
        # Another run of the job may have replaced the result since we read it.
        rows = yield _RESULT(destination=destination, seq=seq)
        if rows and keyring().open_text("result", entry.id, rows[0][0]) == effect.result_json:
            yield _DROP_RESULT(destination=destination, seq=seq)
            pending = rules.after_reopen(entry.status, change.now)
            change.apply(entry, pending, "reopened", actor or this_process(), why)
            is_reopened = True
    yield from change.save()
    return is_reopened


def follows_a_rerun(position: StepPosition) -> Program[bool]:
    """Return whether an earlier step of the job was reopened, and so may have a new result."""
    return bool((yield _EARLIER_RERUN(job=position.job, number=position.number)))
