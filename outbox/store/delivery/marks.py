"""Marks: rows that let a running process notice that the database has lost its commits.

Each claim adds a mark in the same commit, and succeeds only if the process's latest marks are still
there. Only that process removes its recent marks, so a missing mark means a restore or a failover.
Marks are added and removed but never updated: while an old transaction is open, PostgreSQL keeps
every version of a row, so one that is updated with every claim would become ever slower to read.

The row with the token 0 is no mark, but a header with two facts about the table. Its `alive_until`
is when the table was created, and its `at` is the time before which marks have been pruned.
Emptying the table, as tests do, removes it.
"""

from typing import NamedTuple

import msgspec

from outbox.db.dialects import Capability
from outbox.db.sql import Program, Sql, micros
from outbox.model.claims import ClaimGate

LIVE_FOR = 15.0  # how long a process counts as live after a mark; many times its heartbeat
_KEEP_FOR = 7 * 86400.0
_PRUNE_EVERY = 86400.0


class DatabaseSnapshot(NamedTuple):
    """The database's identity, and which of a process's marks it has, read in one statement.

    Times are seconds on the database's clock.
    """

    epoch: int
    namespace: str
    accepted_site: str
    site: str
    has_standby: bool
    created_at: float | None  # when the table of marks was created; None once it is emptied
    pruned_before: float
    now: float
    found: set[int]  # the tokens of the expected marks that are present

    @property
    def is_pruning_due(self) -> bool:
        is_due = self.pruned_before < self.now - _KEEP_FOR - _PRUNE_EVERY
        return is_due and self.created_at is not None

    def should_have(self, marked_at: float) -> bool:
        """Whether a mark made at `marked_at` must still exist, unless commits were lost."""
        return self.created_at is not None and marked_at >= max(self.created_at, self.pruned_before)


class StoredMark(NamedTuple):
    """A row of `marks`. `witness` names the process that wrote it."""

    witness: str
    at: float
    alive_until: float
    moved_to: str | None  # set if the process is reporting that it found the database there
    vouches: bool  # with `moved_to`: the process is sure that none of its commits were lost


_IS_EXPECTED = "{recovery.token_in: :expected}"
# True if the database has the epoch, the site and the marks that a `ClaimGate` expects.
GATE = f"""(CAST(:epoch AS bigint) IS NULL
    OR EXISTS (SELECT 1 FROM {{installation}} WHERE epoch = :epoch AND {{recovery.site_accepted}})
    AND {{recovery.expected_count}} = (SELECT count(*) FROM {{marks}} WHERE {_IS_EXPECTED}))"""
_ADD = "INSERT INTO {marks} (token, witness, at, alive_until)"
_DELETE_SPENT = "DELETE FROM {marks} WHERE {recovery.token_in: :spent}"
# Writable CTEs for a statement whose CTE `claim` returns the new claim's `claimed_at`.
MARK_CLAIM = f"""marked AS (
        {_ADD} SELECT :token, :witness, claimed_at, claimed_at + {micros(LIVE_FOR)} FROM claim
        WHERE CAST(:witness AS text) <> ''
    ), unmarked AS ({_DELETE_SPENT} AND EXISTS (SELECT FROM claim))"""
# A server deletes the spent marks in the same statement, and returns a row to say so.
_MARK = Sql(
    f"{{recovery.add_mark: {_ADD} VALUES (:token, :witness, :now, :alive_until); {_DELETE_SPENT}}}"
)
_REMOVE_SPENT = Sql(_DELETE_SPENT)
_BEAT = Sql(
    f"""WITH clock AS (SELECT {{now}} AS now, {{durably}} WHERE {GATE}),
    unmarked AS ({_DELETE_SPENT} AND EXISTS (SELECT FROM clock))
    {_ADD} SELECT :token, :witness, now, now + :alive_for FROM clock RETURNING at""",
    Capability.WRITABLE_CTES,
)
_REPORT = Sql("""INSERT INTO {marks} (token, witness, at, alive_until, moved_to, vouches)
    VALUES (:token, :witness, {now}, 0, :site, :vouches)""")
_SINCE = Sql("""SELECT witness, at, alive_until, moved_to, vouches FROM {marks}
    WHERE token <> 0 AND at > :since ORDER BY at""")
_SURVEY = Sql(f"""SELECT epoch, namespace, site, {{recovery.current_site}},
        {{recovery.has_standby}}, header.alive_until, coalesce(header.at, 0), {{now}},
        (SELECT {{recovery.tokens_as_json}} FROM {{marks}} WHERE {_IS_EXPECTED})
    FROM {{installation}} LEFT JOIN {{marks}} header ON header.token = 0""")
_HAS_STANDBY = Sql("SELECT {recovery.has_standby}")
_ACCEPT_FIRST_SITE = Sql("UPDATE {installation} SET site = :file_site WHERE site = ''")
_NOTE_PRUNING = Sql("UPDATE {marks} SET at = :before WHERE token = 0 AND at < :before")
_PRUNE = Sql("DELETE FROM {marks} WHERE token <> 0 AND at < :before")


def survey(gate: ClaimGate) -> Program[DatabaseSnapshot]:
    """Read the database's identity, and which of the marks in `gate.expected` still exist."""
    [row] = yield _SURVEY(**gate._asdict())
    epoch, namespace, accepted, site, has_standby, created_at, pruned_before, now, found = row
    facts = epoch, namespace, accepted, site, bool(has_standby), created_at and created_at / 1e6
    return DatabaseSnapshot(
        *facts, pruned_before / 1e6, now / 1e6, set(msgspec.json.decode(found or "[]"))
    )


def has_standby() -> Program[bool]:
    """Whether a standby is replicating from the server now. This needs no special rights."""
    [(is_attached,)] = yield _HAS_STANDBY()
    return bool(is_attached)


def mark_claim(gate: ClaimGate, token: int, now: int) -> Program[None]:
    """In a claim's transaction, add its mark and delete the superseded marks in `gate.spent`."""
    if not gate.witness:
        return
    if (yield _MARK(**gate._asdict(), token=token, now=now, alive_until=now + micros(LIVE_FOR))):
        return
    yield _REMOVE_SPENT(spent=gate.spent)
    # A caller that uses a file has no heartbeat, so its first claim does the heartbeat's chores.
    if gate.expected == "[]":
        yield _ACCEPT_FIRST_SITE(file_site=gate.file_site)
        yield from prune(now / 1e6)


def beat(gate: ClaimGate, token: int, alive_for: float) -> Program[float | None]:
    """Add a mark without a claim, to show that this process is alive for `alive_for` seconds.

    Returns the mark's time, or None if `gate` shows a restore or a failover and nothing was added.
    """
    rows = yield _BEAT(**gate._asdict(), token=token, alive_for=micros(alive_for))
    return rows[0][0] / 1e6 if rows else None


def report_move(witness: str, token: int, site: str, vouches: bool) -> Program[None]:
    """Record that a process has noticed a failover to the server that `site` identifies.

    `vouches` is true if the process is sure that none of its own commits were lost.
    """
    yield _REPORT(witness=witness, token=token, site=site, vouches=vouches)


def since(moment: float) -> Program[list[StoredMark]]:
    """Return the marks made after `moment`, oldest first."""
    return [
        StoredMark(witness, at / 1e6, until / 1e6, moved_to, bool(vouches))
        for witness, at, until, moved_to, vouches in (yield _SINCE(since=micros(moment)))
    ]


def prune(now: float) -> Program[None]:
    """Delete marks that are over a week old.

    The cut-off time is first stored in the header row, so that a process whose mark is deleted here
    does not conclude that the database was restored.
    """
    yield _NOTE_PRUNING(before=micros(now - _KEEP_FOR))
    yield _PRUNE(before=micros(now - _KEEP_FOR))
