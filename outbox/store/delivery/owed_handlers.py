"""Records that an outcome handler must run, in the transaction that changes the effect's state.

The table `handlers` says which handlers exist, so a process needs no settings to do this.
"""

from collections.abc import Sequence

from outbox.db.sql import Program, Sql
from outbox.model.states import State

HANDLED_STATES = (State.SUCCEEDED, State.FAILED, State.UNKNOWN)

_ADD_RUNS = "INSERT INTO {handler_runs} (seq, state, destination, owed_at, due_at)"
_OWE = Sql(
    f"""{_ADD_RUNS} SELECT entered.seq, h.state, h.destination, :now, :now
    FROM {{handlers}} h JOIN {{entered}} ON entered.state = h.state
    WHERE h.destination = :destination""",
    entered="seq bigint, state text",
)


def owe(destination: str, entered: Sequence[tuple[int, State]], now: int) -> Program[None]:
    """Add a row to `handler_runs` for each effect whose new state has a handler.

    `entered` has (seq, new state) pairs. `now` is in microseconds.
    """
    if handled := [(seq, state) for seq, state in entered if state in HANDLED_STATES]:
        yield _OWE(destination=destination, entered=handled, now=now)


def owe_successes(seqs: str) -> str:
    """Return an INSERT that does what `owe` does, for effects that have just succeeded.

    `seqs` is a SELECT with the column `seq`, which is run only if `:destination` has the handler.
    As part of a WITH clause, this costs no round trip.
    """
    return f"""{_ADD_RUNS}
    SELECT done.seq, 'succeeded', :destination, (SELECT {{now}}), (SELECT {{now}})
    FROM ({seqs}) AS done WHERE EXISTS (
        SELECT 1 FROM {{handlers}} WHERE destination = :destination AND state = 'succeeded'
    )"""


def is_handled(seq: str = "s.seq") -> str:
    """Return an SQL condition: the effect has failed, and `on_failed` deals with that.

    Such a failure needs no operator. The query must have the effect's row in `standings` as `s`.
    The condition is true even if the handler has yet to run, since a stuck handler is reported
    separately. It is false for an effect with an ordering key, since the later effects of its key
    wait until somebody retries or cancels it.
    """
    return f"""(s.state = 'failed' AND (
        SELECT count(*) FROM {{handler_runs}} run {{probe: {{effects}} own; own.seq = run.seq}}
        WHERE run.seq = {seq} AND run.state = 'failed' AND run.owed_at >= s.changed_at
            AND run.skipped IS NULL AND own.ordering_key IS NULL
    ) > 0)"""
