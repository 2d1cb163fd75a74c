"""Declares outcome handlers, and claims and ends their runs. A run is one call for one effect.

A run is marked as ended in the handler's own transaction, so the mark and the handler's writes
commit together. A relay claims a run by moving its due time one lease ahead. That only saves relays
from doing the same work. What prevents a second commit is the lock on the run's row.
"""

import random
from collections.abc import Collection, Sequence
from typing import NamedTuple

from outbox.db.dialects import Capability
from outbox.db.keyring import keyring
from outbox.db.sql import Layout, Program, Sql, micros
from outbox.model.effects import Effect
from outbox.model.states import State
from outbox.store.delivery.reading import load_effects

STUCK_AFTER_FAILURES = 3


class HandlerName(NamedTuple):
    """What identifies an outcome handler: its destination, and the state that it reacts to."""

    destination: str
    state: State

    def __str__(self) -> str:
        return f"on_{self.state} of {self.destination}"

    @property
    def columns(self) -> dict[str, str]:
        return {"destination": self.destination, "state": self.state.value}


class ClaimedRun(NamedTuple):
    """A handler run that this relay has claimed, with the effect to call the handler for."""

    n: int
    lease_until: int  # in µs. If the row's `due_at` differs, another claim has taken the run.
    failures: int
    effect: Effect
    is_adopted: bool  # an audit added the effect, so it has no payload


_NAMES = "destination text, state text"
_NOW = "(SELECT {now})"  # as a subquery, the time can be used in an index search
_OF_NAME = "r.destination = names.destination AND r.state = names.state"
_IS_FIRST = """(SELECT count(*) FROM {handler_runs} earlier
    WHERE earlier.seq = r.seq AND earlier.n < r.n AND earlier.ended_at IS NULL) = 0"""

_DECLARED = Sql("SELECT state FROM {handlers} WHERE destination = :destination")
_DECLARE = Sql(
    """INSERT INTO {handlers} (destination, state, served_until)
    SELECT names.*, 0 FROM {names} WHERE true ON CONFLICT DO NOTHING""",
    names=_NAMES,
)
_SERVE = Sql(
    """INSERT INTO {handlers} (destination, state, served_until)
    SELECT names.*, {now} + :lease FROM {names} WHERE true ORDER BY 1, 2
    ON CONFLICT (destination, state) DO UPDATE SET served_until = excluded.served_until""",
    names=_NAMES,
)
_BRING_FORWARD = Sql(
    f"""UPDATE {{handler_runs}} SET due_at = {{now}} WHERE due_at IS NOT NULL AND n IN (
        SELECT r.n FROM {{names}}
        {{probe: {{handler_runs}} r; {_OF_NAME} AND r.due_at > {_NOW} + names.longest}}
    )""",
    names=f"{_NAMES}, longest bigint",
)
_WITH_DUE_RUNS = Sql(
    f"""SELECT destination, state FROM {{names}}
    WHERE (SELECT min(due_at) FROM {{handler_runs}} r WHERE {_OF_NAME} AND due_at IS NOT NULL)
        <= {_NOW}""",
    names=_NAMES,
)
_REMAINING = Sql(
    f"""SELECT 1 FROM {{names}}
    {{probe: {{handler_runs}} r; {_OF_NAME} AND r.due_at IS NOT NULL}}
    WHERE (r.failures < {STUCK_AFTER_FAILURES} OR r.due_at <= {_NOW}) AND {_IS_FIRST} LIMIT 1""",
    names=_NAMES,
)

_DUE = f"""SELECT n FROM {{handler_runs}} r
    WHERE destination = :destination AND state = :state AND due_at <= {_NOW} AND {_IS_FIRST}
    ORDER BY due_at LIMIT :limit"""
_LEASE = f"UPDATE {{handler_runs}} SET due_at = {_NOW} + :lease WHERE n"
_CLAIMED = "RETURNING n, due_at, failures, seq, owed_at"
_CLAIM = Sql(f"{_LEASE} IN ({_DUE}) {_CLAIMED}")
_CLAIM_UNLOCKED = Sql(
    f"{_LEASE} = ANY (ARRAY({_DUE} FOR UPDATE SKIP LOCKED)) {_CLAIMED}",
    Capability.CONCURRENT_WRITERS,
)

_ADOPTED = Sql(
    """SELECT e.seq FROM {wanted} {probe: {effects} e; e.seq = wanted.seq}
    WHERE length(e.fingerprint) = 0""",
    wanted="seq bigint",
)

_END_RUN = """UPDATE {handler_runs} SET due_at = NULL, ended_at = {now}
    WHERE n = :n AND due_at = :lease_until RETURNING 1"""
_END = Sql(_END_RUN)
# If the relay freezes or loses its network, the server ends the transaction and so frees its locks.
_END_WITH_LIMIT = Sql(
    f"{_END_RUN}, set_config('idle_in_transaction_session_timeout', :idle_limit, true)",
    Capability.SERVER,
)
# A row's xmax is the transaction that is changing it, which here is the handler's.
_DISCONNECT = Sql(
    """SELECT pg_terminate_backend(a.pid) FROM {handler_runs} r
    JOIN pg_stat_activity a ON a.backend_xid = r.xmax AND a.usename = session_user
    WHERE r.n = :n AND r.due_at = :lease_until""",
    Capability.SERVER,
)
_FAIL = Sql("""UPDATE {handler_runs}
    SET due_at = {now} + :delay, failures = failures + 1, error = :error
    WHERE n = :n AND seq = :seq AND due_at IS NOT NULL""")
_GIVE_BACK = Sql(
    """UPDATE {handler_runs} AS r SET due_at = {now} FROM {unused}
    WHERE r.n = unused.n AND r.due_at = unused.lease_until AND r.n IN (SELECT n FROM {unused})""",
    unused="n bigint, lease_until bigint",
)


def declare(destination: str, states: Collection[State]) -> Program[None]:
    """Record that the destination has outcome handlers for these states.

    From then on, an effect that enters one of the states gets a row in `handler_runs`. Nothing is
    written if all are declared already.
    """
    known = {state for (state,) in (yield _DECLARED(destination=destination))}
    if new := sorted(set(states) - known):
        yield _DECLARE(names=[(destination, state) for state in new])


def serve(longest_delays: dict[HandlerName, float], lease: float) -> Program[None]:
    """Declare the handlers, and record that a relay runs them for the next `lease` seconds.

    `longest_delays` has each handler's longest delay between tries, in seconds. A run that is due
    more than that delay plus `lease` from now is made due now, since the database's clock must have
    been set back.
    """
    yield _SERVE(names=list(longest_delays), lease=micros(lease))
    limits = [(*name, micros(delay + lease)) for name, delay in longest_delays.items()]
    yield _BRING_FORWARD(names=limits)


def with_due_runs(names: Collection[HandlerName]) -> Program[list[HandlerName]]:
    """Return the handlers among `names` that have a run due now."""
    rows = yield _WITH_DUE_RUNS(names=list(names))
    return [HandlerName(destination, State(state)) for destination, state in rows]


def any_remain(names: Collection[HandlerName]) -> Program[bool]:
    """Whether any of these handlers has a run left to do, so that a draining relay must go on.

    A run that keeps failing does not count while it waits for its next try.
    """
    return bool(names and (yield _REMAINING(names=list(names))))


def claim(layout: Layout, name: HandlerName, limit: int, lease: float) -> Program[list[ClaimedRun]]:
    """Claim up to `limit` of the handler's due runs, for `lease` seconds.

    A run is not claimed until all earlier runs for the same effect have ended.
    """
    statement = _CLAIM_UNLOCKED if layout.supports(Capability.CONCURRENT_WRITERS) else _CLAIM
    if not (rows := sorted((yield statement(**name.columns, limit=limit, lease=micros(lease))))):
        return []
    _, lease_until, _, _, owed_at = rows[0]
    if lease_until - owed_at > 2 * micros(lease):
        # These runs are old, so a relay may have died holding them. If one of them crashed that
        # relay, shuffling keeps it from blocking the others every time.
        random.shuffle(rows)
    # A run whose effect can't be decrypted here is due again when its lease ends.
    seqs = [row[3] for row in rows]
    loaded = yield from load_effects(name.destination, seqs, skip_unreadable=True)
    effects = {effect.seq: effect for effect in loaded}
    empty = [seq for seq, effect in effects.items() if not effect.body]
    adopted = {seq for (seq,) in (yield _ADOPTED(wanted=empty))} if empty else ()
    return [
        ClaimedRun(n, until, failures, effects[seq], seq in adopted)
        for n, until, failures, seq, _ in rows
        if seq in effects
    ]


def end(layout: Layout, run: ClaimedRun, timeout: float) -> Program[bool]:
    """Lock the run's row and mark the run as ended. Do this first in the handler's transaction.

    Returns False if an operator has skipped the run or another claim has taken it. The handler must
    not be called then. In case the relay freezes, PostgreSQL is told to end the transaction once it
    has been idle for a little longer than the handler's `timeout`.
    """
    if not layout.supports(Capability.SERVER):
        return bool((yield _END(n=run.n, lease_until=run.lease_until)))
    idle_limit = f"{timeout * 1.2 + 1:.0f}s"  # a live relay ends the transaction sooner
    return bool(
        (yield _END_WITH_LIMIT(n=run.n, lease_until=run.lease_until, idle_limit=idle_limit))
    )


def disconnect(run: ClaimedRun) -> Program[None]:
    """Have PostgreSQL close the connection on which the run's transaction is still open."""
    yield _DISCONNECT(n=run.n, lease_until=run.lease_until)


def record_failure(run: ClaimedRun, error: str, delay: float) -> Program[None]:
    """Make the run due again after `delay` seconds, unless its transaction committed after all."""
    error = keyring().seal_text("handler error", run.effect.id_text, error)
    yield _FAIL(n=run.n, seq=run.effect.seq, error=error, delay=micros(delay))


def give_back(runs: Sequence[ClaimedRun]) -> Program[None]:
    """Make claimed runs that were never started due again."""
    yield _GIVE_BACK(unused=[(run.n, run.lease_until) for run in runs])
