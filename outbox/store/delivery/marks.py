"""Marks: rows by which a live process can tell that the database has lost its commits.

A claim adds a mark in its own commit, and succeeds only if the process's latest marks are still
there. Nothing but that process removes a recent mark, so pruning, expiry and give-backs raise no
alarm. Marks are added and removed, never updated, since an old snapshot would make a row that is
updated with every claim ever slower to read.

The row with the token 0 is a header. Its `alive_until` is when the table was created, and its `at`
is the time before which marks have been pruned. Emptying the table, as tests do, removes it.
"""

from typing import NamedTuple

import msgspec

from outbox.db.sql import DURABLY, Program, Sql, micros
from outbox.model.claims import ClaimGate
from outbox.store.delivery.sites import NEON_BRANCH, SITE_ON_POSTGRESQL

LIVE_FOR = 15.0  # how long a process counts as live after a mark; many times its heartbeat
_KEEP_FOR = 7 * 86400.0
_PRUNE_EVERY = 86400.0
# Neon's storage shows as a replica, but is never promoted.
_STANDBY = f"{NEON_BRANCH} IS NULL AND EXISTS (SELECT FROM pg_catalog.pg_stat_replication)"


class DatabaseSnapshot(NamedTuple):
    """The database as one statement saw it. Times are seconds on its clock."""

    epoch: int
    namespace: str
    accepted_site: str
    site: str
    has_standby: bool
    created_at: float | None  # of the table of marks; None once it has been emptied
    pruned_before: float
    now: float
    found: set[int]  # of the expected marks

    @property
    def is_pruning_due(self) -> bool:
        is_due = self.pruned_before < self.now - _KEEP_FOR - _PRUNE_EVERY
        return is_due and self.created_at is not None

    def should_have(self, marked_at: float) -> bool:
        """Whether nothing but a restore explains that a mark from that time is missing."""
        return self.created_at is not None and marked_at >= max(self.created_at, self.pruned_before)


class StoredMark(NamedTuple):
    witness: str
    at: float
    alive_until: float
    moved_to: str | None  # set if the process is reporting that it found the database there
    vouches: bool


def _among(name: str, postgresql: bool) -> str:
    if not postgresql:
        return f"token IN (SELECT value FROM json_each(:{name}))"
    # The subquery hides the list from the planner, which would otherwise plan each call anew.
    tokens = f"(SELECT translate(CAST(:{name} AS text), '[]', '{{}}'))"
    return f"token = ANY (CAST({tokens} AS bigint[]))"


def _passes(postgresql: bool) -> str:
    site = f"= {SITE_ON_POSTGRESQL}" if postgresql else "IN ('', :file_site)"
    expected = "CAST(CAST(:expected AS text) AS json)" if postgresql else ":expected"
    return f"""(CAST(:epoch AS bigint) IS NULL
        OR EXISTS (SELECT 1 FROM {{installation}} WHERE epoch = :epoch AND site {site})
        AND json_array_length({expected})
            = (SELECT count(*) FROM {{marks}} WHERE {_among("expected", postgresql)}))"""


def _survey(postgresql: bool) -> str:
    site = SITE_ON_POSTGRESQL if postgresql else ":file_site"
    tokens = "CAST(json_agg(token) AS text)" if postgresql else "json_group_array(token)"
    return f"""SELECT epoch, namespace, site, {site}, {_STANDBY if postgresql else "false"},
            header.alive_until, coalesce(header.at, 0), {{now}},
            (SELECT {tokens} FROM {{marks}} WHERE {_among("expected", postgresql)})
        FROM {{installation}} LEFT JOIN {{marks}} header ON header.token = 0"""


GATE_ON_POSTGRESQL, GATE_ON_SQLITE = _passes(postgresql=True), _passes(postgresql=False)
_ADD = "INSERT INTO {marks} (token, witness, at, alive_until)"
_IS_WITNESSED = "CAST(:witness AS text) <> ''"
_REMOVE_ON_POSTGRESQL = f"DELETE FROM {{marks}} WHERE {_among('spent', postgresql=True)}"
# For a statement whose CTE `claim` returns the new claim's `claimed_at`.
MARK_CLAIM = f"""marked AS (
        {_ADD} SELECT :token, :witness, claimed_at, claimed_at + {micros(LIVE_FOR)} FROM claim
        WHERE {_IS_WITNESSED}
    ), unmarked AS ({_REMOVE_ON_POSTGRESQL} AND EXISTS (SELECT FROM claim))"""
_ADD_CLAIMS_MARK = f"{_ADD} VALUES (:token, :witness, :now, :alive_until)"
_MARK = Sql(
    postgresql=f"WITH unmarked AS ({_REMOVE_ON_POSTGRESQL}) {_ADD_CLAIMS_MARK} RETURNING 1",
    sqlite=_ADD_CLAIMS_MARK,
)
_SQLITE_REMOVE = Sql(f"DELETE FROM {{marks}} WHERE {_among('spent', postgresql=False)}")
_BEAT = Sql(f"""WITH clock AS (SELECT {{now}} AS now, {DURABLY} WHERE {GATE_ON_POSTGRESQL}),
    unmarked AS ({_REMOVE_ON_POSTGRESQL} AND EXISTS (SELECT FROM clock))
    {_ADD} SELECT :token, :witness, now, now + :alive_for FROM clock RETURNING at""")
_REPORT = Sql("""INSERT INTO {marks} (token, witness, at, alive_until, moved_to, vouches)
    VALUES (:token, :witness, {now}, 0, :site, :vouches)""")
_SINCE = Sql("""SELECT witness, at, alive_until, moved_to, vouches FROM {marks}
    WHERE token <> 0 AND at > :since ORDER BY at""")
_SURVEY = Sql(postgresql=_survey(postgresql=True), sqlite=_survey(postgresql=False))
_HAS_STANDBY = Sql(postgresql=f"SELECT {_STANDBY}", sqlite="SELECT false")
_SQLITE_FIRST_SITE = Sql("UPDATE {installation} SET site = :file_site WHERE site = ''")
_NOTE_PRUNING = Sql("UPDATE {marks} SET at = :before WHERE token = 0 AND at < :before")
_PRUNE = Sql("DELETE FROM {marks} WHERE token <> 0 AND at < :before")


def survey(gate: ClaimGate) -> Program[DatabaseSnapshot]:
    [row] = yield _SURVEY(**gate._asdict())
    epoch, namespace, accepted, site, has_standby, created_at, pruned_before, now, found = row
    facts = epoch, namespace, accepted, site, bool(has_standby), created_at and created_at / 1e6
    return DatabaseSnapshot(
        *facts, pruned_before / 1e6, now / 1e6, set(msgspec.json.decode(found or "[]"))
    )


def has_standby() -> Program[bool]:
    """Any role may ask."""
    [(is_attached,)] = yield _HAS_STANDBY()
    return bool(is_attached)


def mark_claim(gate: ClaimGate, token: int, now: int) -> Program[None]:
    """Run this in the transaction that stores the claim."""
    if not gate.witness:
        return
    if (yield _MARK(**gate._asdict(), token=token, now=now, alive_until=now + micros(LIVE_FOR))):
        return  # on PostgreSQL, that has removed the spent ones too
    yield _SQLITE_REMOVE(spent=gate.spent)
    if gate.expected == "[]":  # a process's first claim: a caller on SQLite never looks by itself
        yield _SQLITE_FIRST_SITE(file_site=gate.file_site)
        yield from prune(now / 1e6)


def beat(gate: ClaimGate, token: int, alive_for: float) -> Program[float | None]:
    """Leave a mark with no claim, on PostgreSQL. Returns its time, or None if the gate is shut."""
    rows = yield _BEAT(**gate._asdict(), token=token, alive_for=micros(alive_for))
    return rows[0][0] / 1e6 if rows else None


def report_move(witness: str, token: int, site: str, vouches: bool) -> Program[None]:
    yield _REPORT(witness=witness, token=token, site=site, vouches=vouches)


def since(moment: float) -> Program[list[StoredMark]]:
    """Oldest first."""
    return [
        StoredMark(witness, at / 1e6, until / 1e6, moved_to, bool(vouches))
        for witness, at, until, moved_to, vouches in (yield _SINCE(since=micros(moment)))
    ]


def prune(now: float) -> Program[None]:
    """Remove what processes left long ago. The header goes first, to explain their absence."""
    yield _NOTE_PRUNING(before=micros(now - _KEEP_FOR))
    yield _PRUNE(before=micros(now - _KEEP_FOR))
