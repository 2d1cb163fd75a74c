"""Stores the signals that are sent to jobs, and the deadlines of steps that sleep or wait.

Sending a signal only adds a row, in the application's transaction. Relays keep looking for waiting
jobs that have an unread signal (see `waits.py`), so a signal may come before or after its wait.
"""

from typing import NamedTuple

from outbox.db.keyring import keyring
from outbox.db.sql import Program, Sql, micros
from outbox.errors import JobErased
from outbox.model.signals import Signal
from outbox.model.states import AWAITING_APPROVAL, FOREVER
from outbox.store.delivery.content import job_is_erased
from outbox.store.delivery.waits import IS_FOR_WAIT

NEVER = 2**62  # the deadline in `job_waits.until` of a wait with no timeout

_IS_KEPT = "EXISTS (SELECT 1 FROM {{effects}} WHERE seq = {} AND key <> '')"
# A signal to an erased job is stored as an erased one: it has no value, and is never received.
_ADD = Sql(f"""INSERT INTO {{signals}} (id, job, name, subject, value, sent_at)
    SELECT :id, :job, :name, kept.subject, kept.value, {{now}} FROM (SELECT 1) AS one LEFT JOIN (
        SELECT CAST(:subject AS text) AS subject, CAST(:value AS text) AS value
    ) AS kept ON NOT {job_is_erased(":job")}
    WHERE true ON CONFLICT (id) DO NOTHING RETURNING 1""")
_BEGIN_WAIT = Sql("""INSERT INTO {job_waits} (step, job, signal, until, has_ended)
    VALUES (:step, :job, :signal, coalesce({now} + CAST(:length AS bigint), :never), false)
    ON CONFLICT (step) DO NOTHING""")
_READ_WAIT = Sql(f"""SELECT jw.until - {{now}},
        (SELECT n FROM {{signals}} WHERE taken_by = jw.step),
        (SELECT min(n) FROM {{signals}} g WHERE {IS_FOR_WAIT})
    FROM {{job_waits}} jw WHERE step = :step AND {_IS_KEPT.format("jw.step")}""")
_TAKE = Sql("UPDATE {signals} SET taken_by = :step WHERE n = :n AND taken_by IS NULL")
_VALUE = Sql("SELECT CAST(id AS text), value FROM {signals} WHERE n = :n")
_END_WAIT = Sql("UPDATE {job_waits} SET has_ended = true WHERE step = :step")
_FORGET_WAIT = Sql("DELETE FROM {job_waits} WHERE step = :step")
# No step has a negative seq, so the signal is given to no other, and the next pruning deletes it.
# It is emptied now, since erasing the step or its job would not find it any more.
_DISOWN = Sql(
    "UPDATE {signals} SET taken_by = -n, value = NULL, subject = NULL WHERE taken_by = :step"
)
_UNREAD = Sql("""SELECT name, sent_at FROM {signals}
    WHERE job = :job AND taken_by IS NULL AND value IS NOT NULL ORDER BY n""")

_PRUNE_TAKEN = Sql(f"""DELETE FROM {{signals}} AS g
    WHERE taken_by IS NOT NULL AND NOT {_IS_KEPT.format("g.taken_by")}""")
_PRUNE_UNREAD = Sql("""DELETE FROM {signals} AS g
    WHERE taken_by IS NULL AND sent_at < {now} - :age
    AND NOT EXISTS (SELECT 1 FROM {jobs} WHERE id = g.job AND NOT finished)
    AND NOT EXISTS (
        SELECT 1 FROM {places} p JOIN {effects} e ON e.id = p.effect
        WHERE p.job = g.job AND e.key <> ''
    )""")
_STILL_PENDING = """{{probe: {{effects}} e; e.seq = {}}}
    {{probe: {{standings}} s; s.destination = e.destination AND s.seq = e.seq}}
    WHERE s.state = 'pending'"""
_COUNT_WAITING = Sql(f"""SELECT (
        SELECT count(DISTINCT jw.job) FROM {{job_waits}} jw {_STILL_PENDING.format("jw.step")}
            AND jw.signal IS NOT NULL AND NOT jw.has_ended
    ) + (
        SELECT count(*) FROM {{waits}} w {_STILL_PENDING.format("w.seq")}
            AND w.awaited_state = '{AWAITING_APPROVAL}'
    )""")


class WaitStatus(NamedTuple):
    """The state of a step's sleep or wait. The wait is over when `seconds_left` is 0."""

    seconds_left: float
    value: str | None = None  # the JSON of the signal that the step has received


def add(signal: Signal) -> Program[bool]:
    """Store a signal in the application's transaction. Returns False if one with its id exists."""
    sealed = signal._replace(value=keyring().seal_text("signal", signal.id, signal.value))
    return bool((yield _ADD(**sealed._asdict())))


def begin_wait(step: int, job: str, signal: str | None, seconds: float) -> Program[None]:
    """Store the deadline, `seconds` from now, of the sleep or wait whose step has the seq `step`.

    If an earlier run of the job has stored a deadline, that one is kept.
    """
    length = None if seconds == FOREVER else micros(seconds)
    yield _BEGIN_WAIT(step=step, job=job, signal=signal, length=length, never=NEVER)


def check_wait(step: int) -> Program[WaitStatus]:
    """Return the state of the sleep or wait whose step has the seq `step`.

    If the step waits for a signal, it takes the oldest unread one of that name. The step keeps the
    signal that it took, so a crash before its result is saved loses nothing.
    """
    while True:
        if not (rows := (yield _READ_WAIT(step=step))):
            raise JobErased("The job's waiting step has been erased, so the job ends here.")
        [(left, taken, unread)] = rows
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


def forget_wait(step: int) -> Program[None]:
    """Delete a step's deadline and the signal that it took, so that its next run waits afresh."""
    yield _FORGET_WAIT(step=step)
    yield _DISOWN(step=step)


def unread(job: str) -> Program[list[tuple[str, float]]]:
    """Return the name and the time of each signal that no step of the job has received."""
    return [(name, sent_at / 1e6) for name, sent_at in (yield _UNREAD(job=job))]


def count_waiting_jobs() -> Program[int]:
    """Count the jobs that wait for a signal, and the relayed jobs that wait for an approval."""
    [(count,)] = yield _COUNT_WAITING()
    return int(count)


def prune(older_than: float) -> Program[None]:
    """Delete the signals of pruned steps, and old signals that no job will read.

    An unread signal is kept for as long as its job is unfinished or has any step left.
    """
    yield _PRUNE_TAKEN()
    yield _PRUNE_UNREAD(age=micros(older_than))
