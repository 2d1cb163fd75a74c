"""The table `evidence`, which has the confirmations that are not yet part of a status.

`box.confirm` runs in the application's transaction, which may stay open for long. So it takes
neither of the destination's locks (see `locking.py`), and only adds a row here. Once that row is
committed, the next change to the effect begins by applying the confirmation, and no claim takes the
effect meanwhile.
"""

from collections.abc import Collection, Sequence
from itertools import groupby
from time import time_ns
from typing import NamedTuple

from outbox.db.keyring import keyring
from outbox.db.sql import Program, Sql
from outbox.model.claims import new_token

# True while a destination's queue may hold a confirmed effect. Its claims then wait until the
# evidence is applied. Evidence about a running first attempt, the usual kind, holds up nothing.
HOLDS_CLAIMS = """EXISTS (
    SELECT 1 FROM {evidence} told WHERE told.destination = :destination AND NOT told.by_caller
    AND (told.was_pending OR 'pending' = (
        SELECT state FROM {standings} WHERE destination = told.destination AND seq = told.seq
    ))
)"""

_ADD = Sql("""INSERT INTO {evidence}
    (seq, token, at, id, by_caller, was_pending, destination, actor, result)
    VALUES (:seq, :token, :at, :id, :by_caller, :was_pending, :destination, :actor,
        CASE WHEN (SELECT key FROM {effects} WHERE id = :id) = '' THEN NULL ELSE :result END)
    RETURNING {evidence.wake_relays}""")
_COLUMNS = "v.seq, CAST(v.id AS text), v.token, v.actor, v.result"
# An effect that is confirmed twice keeps the first result that was given.
_BEST_FIRST = "ORDER BY v.result IS NULL, v.at"
_BETWEEN = Sql(f"""SELECT {_COLUMNS} FROM {{evidence}} v
    WHERE destination = :destination AND seq BETWEEN :first AND :last {_BEST_FIRST}""")
_BY_ID = Sql(
    f"""SELECT {_COLUMNS} FROM {{ids}} {{probe: {{effects}} e; e.id = ids.id}}
    {{probe: {{evidence}} v; v.destination = e.destination AND v.seq = e.seq AND v.id = e.id}}
    WHERE EXISTS (SELECT 1 FROM {{evidence}}) {_BEST_FIRST}""",
    ids="id uuid",
)
_DELETE = Sql(
    """DELETE FROM {evidence} WHERE destination = :destination AND seq BETWEEN :first AND :last
    AND token IN (SELECT token FROM {taken})""",
    taken="token bigint",
)
_WAITING = Sql("SELECT destination, seq FROM {evidence} ORDER BY destination, seq LIMIT :limit")
_BATCH = 1000


class ConfirmedEffect(NamedTuple):
    """The effect that a confirmation is about."""

    seq: int
    id: str
    destination: str
    by_caller: bool
    was_pending: bool


class Evidence(NamedTuple):
    """One stored confirmation that the provider has applied the effect `seq`."""

    seq: int
    id: str
    token: int
    actor: str
    result: str | None  # as it is stored, so that moving it to the status needs no key


def add(effect: ConfirmedEffect, actor: str, result: str | None) -> Program[None]:
    result = keyring().seal_text("result", effect.id, result)
    yield _ADD(**effect._asdict(), token=new_token(), at=time_ns(), actor=actor, result=result)


def by_id(ids: Collection[str]) -> Program[dict[str, Evidence]]:
    """Return the stored confirmation of each of these effects that has one, by the effect's id."""
    return {row[1]: Evidence(*row) for row in reversed((yield _BY_ID(ids=list(ids))))}


def take(destination: str, seqs: Sequence[int]) -> Program[list[Evidence]]:
    """Delete and return the confirmations of the effects `seqs`, which must be sorted.

    The caller must hold the destination's `effects` and `lines` locks.
    """
    if not seqs:
        return []
    span = {"destination": destination, "first": seqs[0], "last": seqs[-1]}
    rows = yield _BETWEEN(**span)
    wanted = set(seqs) if rows else ()
    if taken := [Evidence(*row) for row in rows if row[0] in wanted]:
        yield _DELETE(**span, taken=[each.token for each in taken])
    return taken


def waiting() -> Program[tuple[dict[str, set[int]], bool]]:
    """Return up to one batch of effects with unapplied evidence, as seqs by destination.

    The second value says whether there may be more.
    """
    rows = yield _WAITING(limit=_BATCH)
    groups = groupby(rows, lambda row: row[0])
    return {name: {seq for _, seq in group} for name, group in groups}, len(rows) == _BATCH
