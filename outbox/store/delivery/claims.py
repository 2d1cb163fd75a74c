"""Claiming: taking due effects out of the queue under a lease. A batch is one row in `claims`."""

import math
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate

import msgspec

from outbox.db.dialects import Capability
from outbox.db.sql import COMMIT, Layout, Program, Sql, has_stepped, micros, steady_time
from outbox.errors import DatabaseUnavailable
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.store.delivery import marks, queue
from outbox.store.delivery.evidence import HOLDS_CLAIMS
from outbox.store.delivery.locking import LINES, begin_locked
from outbox.store.delivery.rate_limit import RateLimit
from outbox.store.delivery.rows import (
    CLAIMED_COLUMNS,
    claimed_effects,
    member_columns,
    read_status,
    to_json,
)

_LATE_COMMITS = 250_000  # µs to search back once the queue is empty, for rows that committed late


@dataclass(slots=True)
class ClaimRequest:
    """What to claim: effects with an ordering key or without, from where, and how many."""

    ordered: bool
    floor: int  # the due time to start at, which skips the index entries of deleted rows
    limit: int
    max_bytes: int
    spread: int = 1  # take effects from at least this many ordering keys, if so many are due
    run: int = 1  # the most effects to take of one ordering key
    per_second: float | None = None
    floor_seq: int = 0  # the seq to start at, among the rows that are due at `floor`
    per_permit: int = 1  # the effects that one call sends, which `per_second` counts as one
    # The tokens of the relay's own claims whose ordering keys it may take more of.
    behind: Sequence[int] = ()
    patient: bool = False  # leave effects in the intake while other claims hold their keys

    def calls(self, effects: int) -> int:
        """Return how many calls to the provider it takes to send this many effects."""
        return math.ceil(effects / self.per_permit)


@dataclass(slots=True)
class ClaimResult:
    """The effects that a claim has taken, and what the relay needs to time its next claim."""

    effects: list[Effect]
    floor: int  # the `floor` for the next request
    more: bool  # whether more effects may be due
    wait: float = 0.0  # seconds until the rate limit allows more


# False if the destination is paused, if its queue may hold an effect that `box.confirm` has
# settled, or if the claim's gate shows that the database was restored.
IS_OPEN = f"""NOT EXISTS (SELECT 1 FROM {{destinations}} WHERE name = :destination AND paused)
    AND NOT {HOLDS_CLAIMS} AND {marks.GATE}"""
# The same, and false also if :tenant is paused.
IS_OPEN_FOR_TENANT = f"""{IS_OPEN} AND NOT EXISTS (SELECT 1 FROM {{destinations}}
    WHERE name = CAST(:destination AS text) || ' ' || CAST(:tenant AS text) AND paused)"""
_MAY_CLAIM = Sql(f"SELECT {IS_OPEN}")
_MAY_CLAIM_FOR_TENANT = Sql(f"SELECT {IS_OPEN_FOR_TENANT}")
_DUE = """destination = :destination AND ordered = false
    AND (due_at, seq) >= (:floor, :floor_seq) AND due_at <= (SELECT now FROM clock)"""
_BOTH_QUEUE_ENDS = Sql(
    " UNION ".join(
        f"""SELECT * FROM (
            SELECT due_at, seq, earlier, tried FROM {{backlog}}
            WHERE destination = :destination AND ordered = :ordered AND due_at <= (SELECT {{now}})
                AND (NOT ordered OR due_at > {queue.INTAKE})
            ORDER BY due_at {direction}, seq {direction} LIMIT 1000
        ) AS queue_end"""
        for direction in ("ASC", "DESC")
    )
)
# Callers append the last four values. The database refuses a claim with a lower `schema_version`,
# which stops a process of an older release.
INSERT_CLAIM = """INSERT INTO {claims} (schema_version, token, destination, holder, terms,
    claimed_at, lease_until, seqs, ordering_keys) SELECT 4, :token, :destination, :holder, :terms"""

# This is one statement, so that a relay which freezes between statements holds no locks. Its last
# row is a summary: the time, the tried effects' statuses as JSON, whether the claim is full, and
# the latest due time that it took.
_TAKE_AT_ONCE = Sql(
    f"""WITH clock AS (SELECT {{now}} AS now, {{durably}} WHERE {IS_OPEN}),
    {queue.take_ctes(_DUE)},
    claim AS (
        {INSERT_CLAIM}, now, now + :lease, {queue.TAKEN_SEQS}, NULL
        FROM clock WHERE EXISTS (SELECT FROM taken) RETURNING claimed_at
    ), {marks.MARK_CLAIM}
    SELECT {CLAIMED_COLUMNS} FROM {queue.TAKEN_EFFECTS}
    UNION ALL SELECT claimed_at, (
        SELECT CAST(json_object_agg(s.seq, s.standing) AS text)
        FROM (SELECT last FROM taken WHERE tried) AS t
        {{probe: {{standings}} s; s.destination = :destination AND s.seq = t.last}}
    ), NULL, NULL, NULL, {queue.IS_FULL}, NULL, NULL, NULL, (SELECT max(due_at) FROM taken)
    FROM claim""",
    Capability.WRITABLE_CTES,
)
_read_statuses = msgspec.json.Decoder(dict[int, str | None]).decode
_CLAIM = Sql(f"{INSERT_CLAIM}, :now, :lease_until, :seqs, :keys")
_STATUSES = Sql(
    """SELECT s.seq, s.standing FROM {wanted}
    {probe: {standings} s; s.destination = :destination AND s.seq = wanted.seq}""",
    wanted="seq bigint",
)
_RENEW = Sql(
    """UPDATE {claims} SET lease_until = {now} + :lease
    WHERE token IN (SELECT token FROM {held}) AND lease_until > 0
    RETURNING token, lease_until - :lease""",
    held="token bigint",
)


def take(layout: Layout, claim: Claim, request: ClaimRequest) -> Program[ClaimResult]:
    """Claim due effects that have no ordering key, and fill in `claim`.

    If none is due, no claim is stored.
    """
    assert not request.ordered
    at_once = layout.supports(Capability.WRITABLE_CTES)
    if at_once and request.per_second is None:
        return (yield from _take_at_once(claim, request, request.limit))
    now = yield from begin_locked(claim.destination, LINES)
    if not (yield from is_open(claim)):
        return ClaimResult([], request.floor, False)
    permits = yield from RateLimit.read(claim.destination, request.per_second, now)
    limit = min(request.limit, permits.allow(request.calls(request.limit)) * request.per_permit)
    if not limit:
        return ClaimResult([], request.floor, True, (yield from permits.use(0)))
    if at_once:
        taken = yield from _take_at_once(claim, request, limit)
        taken.wait = yield from permits.use(request.calls(len(taken.effects)))
        return taken

    start = request.floor, request.floor_seq
    spans, more = yield from queue.pop(
        claim.destination, False, start, now, limit, request.max_bytes
    )
    members = dict.fromkeys(seq for span in spans for seq in range(span.first, span.last + 1))
    tried = [span.last for span in spans if span.tried]
    wait = yield from permits.use(request.calls(len(members)))
    effects = (yield from take_chosen(claim, members, tried, now)) if members else []
    return ClaimResult(effects, spans[-1].due_at if more else now - _LATE_COMMITS, more, wait)


def untried_position(
    destination: str, ordered: bool, fraction: float
) -> Program[tuple[int, int] | None]:
    """Return the (`due_at`, `seq`) of a due effect that was never tried, or None if there is none.

    A relay starts a detour there, to get past failing effects at the front of the queue. `fraction`
    chooses the effect: 0 is the front of the queue, and 1 its end.
    """
    rows = yield _BOTH_QUEUE_ENDS(destination=destination, ordered=ordered)
    spans = sorted((due_at, seq, earlier) for due_at, seq, earlier, tried in rows if not tried)
    if not spans:
        return None
    ends = list(accumulate(earlier + 1 for _, _, earlier in spans))
    place = 1 + round(fraction * (ends[-1] - 1))
    due_at, last, earlier = spans[index := bisect_left(ends, place)]
    seq = last - (ends[index] - place)
    if seq > last - earlier:
        yield from begin_locked(destination)
        yield from queue.split(destination, ordered, due_at, seq)
    return due_at, seq


def claim_columns(claim: Claim) -> dict[str, object]:
    """Return the parameters for the SQL that stores `claim` and first checks for a restore."""
    named = {"token": claim.token, "destination": claim.destination, "holder": claim.holder}
    return named | {"terms": to_json(claim.contract)} | claim.gate._asdict()


def is_open(claim: Claim, tenant: str | None = None) -> Program[bool]:
    """Whether the claim may be made now.

    It may not if its destination or `tenant` is paused, if a confirmation must be applied first, or
    if the database has lost commits.
    """
    ask = _MAY_CLAIM if tenant is None else _MAY_CLAIM_FOR_TENANT
    [(may_claim,)] = yield ask(destination=claim.destination, tenant=tenant, **claim.gate._asdict())
    return bool(may_claim)


def store(claim: Claim, members: dict[int, str | None], now: int) -> Program[None]:
    """Insert the claim's row and its mark. `members` maps each seq to its ordering key."""
    seqs, keys = member_columns(members)
    lease_until = now + micros(claim.lease)
    yield _CLAIM(**claim_columns(claim), now=now, lease_until=lease_until, seqs=seqs, keys=keys)
    yield from marks.mark_claim(claim.gate, claim.token, now)


def renew(tokens: Collection[int], lease: float) -> Program[set[int]]:
    """Extend the leases of claims. Returns the tokens of those that are still valid."""
    while True:
        # Repairing a clock step moves every lease, even one that was renewed after the step. So
        # repair first: if the holder died before renewing again, its claim would last too long.
        yield from steady_time()
        rows = yield _RENEW(held=list(tokens), lease=micros(lease))
        if not rows or not (yield from has_stepped(rows[0][1])):
            return {token for token, _ in rows}


def _take_at_once(claim: Claim, request: ClaimRequest, limit: int) -> Program[ClaimResult]:
    """Do what `take` does in a single statement, on a database that has writable CTEs."""
    rows = yield _TAKE_AT_ONCE(
        **claim_columns(claim),
        lease=micros(claim.lease),
        # These are text, since psycopg would plan the claim again for each width of integer.
        floor=str(request.floor),
        floor_seq=str(request.floor_seq),
        limit=limit,
        max_bytes=request.max_bytes,
    )
    if not rows:
        return ClaimResult([], request.floor, False)
    now, statuses, *_, is_full, _, _, _, last_due = rows[-1]
    effects = claimed_effects(claim.destination, rows[:-1])
    if statuses is not None:
        if (yield from has_stepped(now)):
            raise DatabaseUnavailable(
                "The database's clock stepped, so a retry may not be due yet."
            )
        _set_statuses(effects, _read_statuses(statuses))
    claim.fill(dict.fromkeys([effect.seq for effect in effects]), effects, now)
    return ClaimResult(effects, last_due if is_full else now - _LATE_COMMITS, is_full)


def _set_statuses(effects: list[Effect], stored: dict[int, str | None]) -> None:
    for effect in effects:
        if effect.seq in stored:
            effect.status = read_status(stored[effect.seq])


def take_chosen(
    claim: Claim, members: dict[int, str | None], tried: list[int], now: int
) -> Program[list[Effect]]:
    """Store and commit `claim` for the effects in `members`, then load and return them.

    The caller has removed them from the queue, in the transaction that this commits. `members` maps
    seqs to ordering keys. `tried` has the seqs whose stored status must be loaded.
    """
    yield from store(claim, members, now)
    yield COMMIT()  # reading payloads takes the longest, and needs no lock
    effects = yield from queue.read_effects(claim.destination, members)
    if tried:
        stored = yield _STATUSES(destination=claim.destination, wanted=tried)
        _set_statuses(effects, dict(stored))
    claim.fill(members, effects, now)
    return effects
