"""Effects that stay out of the queue because their function, usually a job, can't go on yet.

Each waits for a wrapped call: one that is unknown or running elsewhere, or a step that sleeps or
waits for a signal. Such a step stays pending meanwhile, and has its deadline in `job_waits`.
"""

from itertools import groupby

from outbox.db.sql import Program, Sql
from outbox.model import rules
from outbox.store.delivery.changes import begin_change

# True if the signal `g` can end the wait `jw`. One that was sent after the timeout can't, so that
# the job's path does not depend on how soon a relay got to it.
IS_FOR_WAIT = """g.job = jw.job AND g.name = jw.signal AND g.taken_by IS NULL
    AND g.value IS NOT NULL AND g.sent_at <= jw.until"""

_CALL_HAS_CHANGED = """SELECT w.destination, w.seq FROM {waits} w
    {left_probe: {effects} e; e.seq = w.awaited}
    {left_probe: {standings} s; s.destination = e.destination AND s.seq = e.seq}
    WHERE (coalesce(s.state, 'pending') <> w.awaited_state OR w.until <= {now})"""
# The effects that this leaves out sleep or wait for a signal. There can be very many.
_IS_NOT_ASLEEP = "(w.until IS NOT NULL OR w.awaited_state <> 'pending')"
_WAITING_EFFECT = "{probe: {waits} w; w.awaited = jw.step}"
_TIME_OR_SIGNAL_HAS_COME = f"""SELECT w.destination, w.seq FROM {{job_waits}} jw {_WAITING_EFFECT}
    WHERE NOT jw.has_ended AND jw.until <= (SELECT {{now}})
    UNION SELECT w.destination, w.seq FROM {{signals}} g
    {{probe: {{job_waits}} jw; jw.job = g.job AND NOT jw.has_ended}} {_WAITING_EFFECT}
    WHERE {IS_FOR_WAIT}"""
_FIRST = "ORDER BY 1 LIMIT 1000"
_OVER = Sql(f"{_CALL_HAS_CHANGED} AND {_IS_NOT_ASLEEP} UNION {_TIME_OR_SIGNAL_HAS_COME} {_FIRST}")
_ALL_OVER = Sql(f"{_CALL_HAS_CHANGED} UNION {_TIME_OR_SIGNAL_HAS_COME} {_FIRST}")
_END = Sql(
    f"""DELETE FROM {{waits}} WHERE seq IN (SELECT seq FROM {{wanted}}) AND seq IN (
        SELECT seq FROM ({_CALL_HAS_CHANGED} AND w.seq IN (SELECT seq FROM {{wanted}})
        UNION {_TIME_OR_SIGNAL_HAS_COME}) AS ended
    ) RETURNING seq, awaited""",
    wanted="seq bigint",
)
_NOTE_WAKING = Sql(
    "UPDATE {job_waits} SET woken_at = {now} WHERE step IN (SELECT seq FROM {steps})",
    steps="seq bigint",
)


def over(*, thorough: bool) -> Program[dict[str, list[int]]]:
    """Return the seqs of up to 1,000 effects that can stop waiting, by destination.

    A wait ends when its call changes state, when its time runs out, or when its signal has come.
    Only a `thorough` search reads every sleeping job. That finds the rare one whose sleep or wait
    was ended by something else, such as an operator who cancelled the step.
    """
    rows = groupby((yield (_ALL_OVER if thorough else _OVER)()), lambda row: row[0])
    return {destination: [seq for _, seq in group] for destination, group in rows}


def wake(destination: str, seqs: list[int]) -> Program[None]:
    """Queue those of the effects whose wait is still over once they are locked."""
    change = yield from begin_change(destination, seqs)
    ended = yield _END(wanted=seqs)
    for seq, _ in ended:
        if entry := change.entries.get(seq):
            entry.status = rules.after_wait(entry.status, change.context(entry, None))
    yield _NOTE_WAKING(steps=[awaited for _, awaited in ended])
    yield from change.save()
