"""Effects that stay out of the queue until a `once` call changes state.

For example, a job waits for a step whose outcome is unknown.
"""

from itertools import groupby

from outbox.db.sql import Program, Sql
from outbox.model import rules
from outbox.store.delivery.changes import begin_change

_OVER = """FROM {waits} w LEFT JOIN {effects} e ON e.seq = w.awaited
    LEFT JOIN {standings} s ON s.destination = e.destination AND s.seq = e.seq
    WHERE (coalesce(s.state, 'pending') <> w.awaited_state OR w.until <= {now})"""
_ALL_OVER = Sql(f"SELECT w.destination, w.seq {_OVER} ORDER BY w.destination LIMIT 1000")
_END = Sql(
    f"""DELETE FROM {{waits}} WHERE seq IN (
        SELECT w.seq {_OVER} AND w.seq IN (SELECT seq FROM {{wanted}})
    ) RETURNING seq""",
    wanted="seq bigint",
)


def over() -> Program[dict[str, list[int]]]:
    """Return the seqs of the effects that can stop waiting, by destination.

    A wait ends when the `once` call that it is for changes state, or when its time runs out.
    """
    rows = groupby((yield _ALL_OVER()), lambda row: row[0])
    return {destination: [seq for _, seq in group] for destination, group in rows}


def wake(destination: str, seqs: list[int]) -> Program[None]:
    """Queue those of the effects whose wait is still over once they are locked."""
    change = yield from begin_change(destination, seqs)
    for (seq,) in (yield _END(wanted=seqs)):
        if entry := change.entries.get(seq):
            entry.status = rules.after_wait(entry.status, change.context(entry, None))
    yield from change.save()
