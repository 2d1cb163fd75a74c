"""Wakes effects that are kept out of the queue because their job or function has to wait.

Each such effect has a row in `waits` that names the wrapped call which it waits for. That call is
unknown, runs elsewhere, awaits approval, or is a step that sleeps or waits for a signal. Such a
step stays pending, and has its deadline in `job_waits`.
"""

from itertools import groupby

from outbox.db.sql import Program, Sql
from outbox.model import rules
from outbox.model.states import AWAITING_APPROVAL
from outbox.store.delivery.changes import begin_change
from outbox.store.delivery.rows import this_process

# True if the signal `g` can end the wait `jw`. One that was sent after the timeout can't, so that
# the job's path does not depend on how soon a relay got to it.
IS_FOR_WAIT = """g.job = jw.job AND g.name = jw.signal AND g.taken_by IS NULL
    AND g.value IS NOT NULL AND g.sent_at <= jw.until"""

_AWAITED_CALL = """{left_probe: {effects} e; e.seq = w.awaited}
    {left_probe: {standings} s; s.destination = e.destination AND s.seq = e.seq}"""
_CALL_HAS_CHANGED = f"""(w.until <= {{now}} OR w.awaited_state <> coalesce(
    (SELECT '{AWAITING_APPROVAL}' FROM {{approvals}} WHERE seq = w.awaited), s.state, 'pending'))"""
_ALL_CHANGED = (
    f"SELECT w.destination, w.seq FROM {{waits}} w {_AWAITED_CALL} WHERE {_CALL_HAS_CHANGED}"
)
# The effects that this leaves out sleep or wait for a signal. There can be very many.
_IS_NOT_ASLEEP = "(w.until IS NOT NULL OR w.awaited_state <> 'pending')"
_HAS_EXPIRED = "(SELECT expires_at FROM {effects} WHERE seq = w.seq) <= {now}"
_WAITING_EFFECT = "{probe: {waits} w; w.awaited = jw.step}"
_TIME_HAS_COME = f"""SELECT w.destination, w.seq FROM {{job_waits}} jw {_WAITING_EFFECT}
    WHERE NOT jw.has_ended AND jw.until <= (SELECT {{now}}) ORDER BY jw.until"""
_SIGNAL_HAS_COME = f"""SELECT w.destination, w.seq FROM {{signals}} g
    {{probe: {{job_waits}} jw; jw.job = g.job AND NOT jw.has_ended}} {_WAITING_EFFECT}
    WHERE {IS_FOR_WAIT}"""


def _first_of_each(*queries: str) -> Sql:
    """Return the union of up to 1,000 rows of each query. Limits make the planner use indexes."""
    limited = (f"SELECT * FROM ({query} LIMIT 1000) AS ended" for query in queries)
    return Sql(f"{' UNION '.join(limited)} ORDER BY 1")


_OVER = _first_of_each(f"{_ALL_CHANGED} AND {_IS_NOT_ASLEEP}", _TIME_HAS_COME, _SIGNAL_HAS_COME)
_ALL_OVER = _first_of_each(f"{_ALL_CHANGED} OR {_HAS_EXPIRED}", _TIME_HAS_COME, _SIGNAL_HAS_COME)
_STILL_OVER = Sql(
    f"""SELECT w.seq, w.awaited FROM {{wanted}} {{probe: {{waits}} w; w.seq = wanted.seq}}
    {_AWAITED_CALL} {{left_probe: {{job_waits}} jw; jw.step = w.awaited}}
    WHERE {_CALL_HAS_CHANGED} OR jw.until <= {{now}} OR {_HAS_EXPIRED}
        OR (SELECT 1 FROM {{signals}} g WHERE {IS_FOR_WAIT} LIMIT 1) IS NOT NULL""",
    wanted="seq bigint",
)
_END = Sql("DELETE FROM {waits} WHERE seq IN (SELECT seq FROM {ended})", ended="seq bigint")
_NOTE_WAKING = Sql(
    "UPDATE {job_waits} SET woken_at = {now} WHERE step IN (SELECT seq FROM {steps})",
    steps="seq bigint",
)


def over(*, thorough: bool) -> Program[dict[str, list[int]]]:
    """Return the seqs of a batch of effects that can stop waiting, by destination.

    A wait ends when the awaited call changes state, the deadline passes, or the signal comes. A
    `thorough` search also reads the rows of all jobs that sleep or wait for a signal, of which
    there can be very many. It finds the rare wait that is over because the waiting effect has
    expired or the step was cancelled.
    """
    rows = groupby((yield (_ALL_OVER if thorough else _OVER)()), lambda row: row[0])
    return {destination: [seq for _, seq in group] for destination, group in rows}


def wake(destination: str, seqs: list[int]) -> Program[None]:
    """Put the waiting effects `seqs` back in the queue.

    Each is checked again under the destination's lock, and left alone if it must go on waiting.
    """
    change = yield from begin_change(destination, seqs)
    ended = yield _STILL_OVER(wanted=seqs)
    yield _END(ended=[seq for seq, _ in ended])
    for seq, _ in ended:
        if entry := change.entries.get(seq):
            status = rules.after_wait(entry.status, change.context(entry, None))
            if status.state is entry.status.state:
                entry.status = status
            else:
                change.apply(entry, status, "withheld", this_process(), status.stop or "")
            change.restart_age(entry)
    yield _NOTE_WAKING(steps=[awaited for _, awaited in ended])
    yield from change.save()
