"""Stores the signals that are sent to jobs, and the deadlines of steps that sleep or wait.

Sending a signal only adds a row, in the application's transaction. Relays keep looking for waiting
jobs that have an unread one (see `waits.py`), so it does not matter which of the two came first.
"""

from collections.abc import Collection
from typing import NamedTuple

from outbox.db.keyring import keyring
from outbox.db.sql import Program, Sql, micros
from outbox.model.signals import Signal
from outbox.model.states import FOREVER
from outbox.store.delivery.waits import IS_FOR_WAIT

NEVER = 2**62  # as `job_waits.until`

_ADD = Sql("""INSERT INTO {signals} (id, job, name, subject, value, sent_at)
    VALUES (:id, :job, :name, :subject, :value, {now}) ON CONFLICT (id) DO NOTHING RETURNING 1""")
_BEGIN_WAIT = Sql("""INSERT INTO {job_waits} (step, job, signal, until, has_ended)
    VALUES (:step, :job, :signal, coalesce({now} + CAST(:length AS bigint), :never), false)
    ON CONFLICT (step) DO NOTHING""")
_READ_WAIT = Sql(f"""SELECT jw.until - {{now}},
        (SELECT n FROM {{signals}} WHERE taken_by = jw.step),
        (SELECT min(n) FROM {{signals}} g WHERE {IS_FOR_WAIT})
    FROM {{job_waits}} jw WHERE step = :step""")
_TAKE = Sql("UPDATE {signals} SET taken_by = :step WHERE n = :n AND taken_by IS NULL")
_VALUE = Sql("SELECT CAST(id AS text), value FROM {signals} WHERE n = :n")
_END_WAIT = Sql("UPDATE {job_waits} SET has_ended = true WHERE step = :step")

_IS_KEPT = "EXISTS (SELECT 1 FROM {{effects}} WHERE seq = {} AND key <> '')"
_PRUNE_TAKEN = Sql(f"""DELETE FROM {{signals}} AS g
    WHERE taken_by IS NOT NULL AND NOT {_IS_KEPT.format("g.taken_by")}""")
_PRUNE_UNREAD = Sql("""DELETE FROM {signals} AS g
    WHERE taken_by IS NULL AND sent_at < {now} - :age
    AND NOT EXISTS (SELECT 1 FROM {jobs} WHERE id = g.job AND NOT finished)
    AND NOT EXISTS (
        SELECT 1 FROM {places} p JOIN {effects} e ON e.id = p.effect
        WHERE p.job = g.job AND e.key <> ''
    )""")
_PRUNE_WAITS = Sql(f"DELETE FROM {{job_waits}} AS jw WHERE NOT {_IS_KEPT.format('jw.step')}")
_ERASE = "UPDATE {signals} SET value = NULL, subject = NULL WHERE value IS NOT NULL AND"
_ERASE_OF_SUBJECT = Sql(f"{_ERASE} subject = :subject RETURNING 1")
_ERASE_OF_STEPS = Sql(
    f"""{_ERASE} (taken_by IN (SELECT seq FROM {{steps}}) OR taken_by IS NULL AND job IN (
        SELECT p.job FROM {{steps}} {{probe: {{effects}} e; e.seq = steps.seq}}
        {{probe: {{places}} p; p.effect = e.id}}
    )) RETURNING 1""",
    steps="seq bigint",
)


class WaitStatus(NamedTuple):
    """How a step's sleep or wait stands. It is over if it has a `value` or no `seconds_left`."""

    seconds_left: float
    value: str | None = None  # the JSON of the signal that the step has received


def add(signal: Signal) -> Program[bool]:
    """Store a signal in the application's transaction. Returns False if its id is taken."""
    sealed = signal._replace(value=keyring().seal_text("signal", signal.id, signal.value))
    return bool((yield _ADD(**sealed._asdict())))


def begin_wait(step: int, job: str, signal: str | None, seconds: float) -> Program[None]:
    """Record that the step with this seq waits for `seconds`, unless an earlier run did so."""
    length = None if seconds == FOREVER else micros(seconds)
    yield _BEGIN_WAIT(step=step, job=job, signal=signal, length=length, never=NEVER)


def check_wait(step: int) -> Program[WaitStatus]:
    """Give the waiting step the oldest unread signal that it waits for, if there is one.

    A step keeps the signal that it was given, so a crash before its result is saved loses nothing.
    """
    while True:
        [(left, taken, unread)] = yield _READ_WAIT(step=step)
        if taken is not None or unread is None:
            break
        yield _TAKE(step=step, n=unread)  # another step of the job may be quicker
    if taken is None and left > 0:
        return WaitStatus(left / 1e6)
    yield _END_WAIT(step=step)
    if taken is None:
        return WaitStatus(0.0)
    [(id, value)] = yield _VALUE(n=taken)
    return WaitStatus(0.0, keyring().open_text("signal", id, value) or "null")


def prune(older_than: float) -> Program[None]:
    """Delete the signals and deadlines of pruned steps, and old signals that no job will read.

    An unread signal is kept for as long as its job is unfinished or has any step left.
    """
    yield _PRUNE_TAKEN()
    yield _PRUNE_UNREAD(age=micros(older_than))
    yield _PRUNE_WAITS()


def erase(subject: str | None, steps: Collection[int]) -> Program[int]:
    """Remove the values of signals, and count them. An erased signal is never received.

    These are the signals about `subject`, those that the steps with these seqs received, and the
    unread signals of those steps' jobs.
    """
    of_subject = (yield _ERASE_OF_SUBJECT(subject=subject)) if subject else ()
    return len(of_subject) + len((yield _ERASE_OF_STEPS(steps=list(steps))) if steps else ())
