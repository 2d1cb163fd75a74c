"""Claiming: taking due effects out of the queue under a lease. A batch is one row in `claims`."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate

from outbox.db.dialects import Capability
from outbox.db.sql import COMMIT, Layout, Program, Sql, has_stepped, micros, steady_time
from outbox.errors import DatabaseUnavailable
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.store.delivery import marks, ordering
from outbox.store.delivery.locking import LINES, begin_locked
from outbox.store.delivery.rate_limit import RateLimit
from outbox.store.delivery.rows import EFFECT_COLUMNS, member_columns, read_status, to_json

_LATE_COMMITS = 250_000  # µs to search back once the queue is empty, for rows that committed late


@dataclass(slots=True)
class ClaimRequest:
    """Which of a destination's two queues to claim from, and how much."""

    ordered: bool
    floor: int  # the due time to start at, which skips the index entries of deleted rows
    limit: int
    max_bytes: int
    spread: int = 1  # the least number of ordering keys to take effects from
    run: int = 1  # the most effects to take of one ordering key
    per_second: float | None = None
    floor_seq: int = 0  # the seq to start at, among the rows that are due at `floor`


@dataclass(slots=True)
class ClaimResult:
    effects: list[Effect]
    floor: int  # the `floor` for the next request
    more: bool  # whether more effects may be due
    wait: float = 0.0  # seconds until the rate limit allows more


# True if the destination is not paused and the database passes the claim's gate.
IS_OPEN = f"""NOT EXISTS (SELECT 1 FROM {{destinations}} WHERE name = :destination AND paused)
    AND {marks.GATE}"""
_MAY_CLAIM = Sql(f"SELECT {IS_OPEN}")
_DUE = """FROM {queue} WHERE destination = :destination AND ordered = false
    AND (due_at, seq) >= (:floor, :floor_seq) AND due_at <= (SELECT now FROM clock)
    ORDER BY due_at, seq LIMIT :limit"""
_BOTH_QUEUE_ENDS = Sql(
    " UNION ".join(
        f"""SELECT * FROM (
            SELECT due_at, seq, tried FROM {{queue}}
            WHERE destination = :destination AND ordered = :ordered AND due_at <= (SELECT {{now}})
            ORDER BY due_at {direction}, seq {direction} LIMIT 1000
        ) AS queue_end"""
        for direction in ("ASC", "DESC")
    )
)
_INSERT_CLAIM = """INSERT INTO {claims}
    (token, destination, holder, terms, claimed_at, lease_until, seqs, ordering_keys)"""

# This is one statement, so that a relay which freezes between statements holds no locks.
_TAKE_AT_ONCE = Sql(
    f"""WITH clock AS (SELECT {{now}} AS now, {{durably}} WHERE {IS_OPEN}),
    {{delivery.take_due_rows: {_DUE}}},
    claim AS (
        {_INSERT_CLAIM}
        SELECT :token, :destination, :holder, :terms, now, now + :lease, CAST(seqs AS text), NULL
        FROM clock, (SELECT {{delivery.seqs_as_json}} AS seqs FROM taken) AS batch
        WHERE seqs IS NOT NULL RETURNING claimed_at
    ), {marks.MARK_CLAIM}
    SELECT {EFFECT_COLUMNS}, CASE WHEN t.tried THEN (
            SELECT standing FROM {{standings}} WHERE destination = :destination AND seq = t.seq
        ) END, t.due_at, (SELECT now FROM clock)
    FROM (SELECT * FROM taken ORDER BY due_at, seq) AS t {{probe: {{effects}} e; e.seq = t.seq}}""",
    Capability.WRITABLE_CTES,
)
_DUE_ROWS = Sql(f"WITH clock AS (SELECT :now AS now) SELECT due_at, seq, size, tried {_DUE}")
_UNQUEUE = Sql("""DELETE FROM {queue} WHERE destination = :destination AND ordered = false
    AND (due_at, seq) >= (:floor, :floor_seq) AND (due_at, seq) <= (:due_at, :seq)""")
_CLAIM = Sql(f"""{_INSERT_CLAIM}
    VALUES (:token, :destination, :holder, :terms, :now, :lease_until, :seqs, :keys)""")
_EFFECTS = Sql(
    f"SELECT {EFFECT_COLUMNS} FROM {{wanted}} {{probe: {{effects}} e; e.seq = wanted.seq}}",
    wanted="seq bigint",
)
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
    """Fill `claim` with due effects. If there are none, no claim is stored."""
    at_once = layout.supports(Capability.WRITABLE_CTES) and not request.ordered
    if at_once and request.per_second is None:
        return (yield from _take_at_once(claim, request, request.limit))
    now = yield from begin_locked(claim.destination, LINES)
    if not (yield from is_open(claim)):
        return ClaimResult([], request.floor, False)
    permits = yield from RateLimit.read(claim.destination, request.per_second, now)
    limit = permits.allow(request.limit)
    if not limit:
        return ClaimResult([], request.floor, True, (yield from permits.use(0)))
    if at_once:
        taken = yield from _take_at_once(claim, request, limit)
        taken.wait = yield from permits.use(len(taken.effects))
        return taken

    if request.ordered:
        start = request.floor, request.floor_seq
        sizes = {"max_bytes": request.max_bytes, "spread": request.spread, "run": request.run}
        choice = yield from ordering.choose(claim.destination, now, start, limit=limit, **sizes)
    else:
        choice = yield from _choose_unordered(claim.destination, request, limit, now)
    wait = yield from permits.use(len(choice.members))
    effects = (yield from _take_chosen(claim, choice, now)) if choice.members else []
    return ClaimResult(
        effects, choice.floor if choice.more else now - _LATE_COMMITS, choice.more, wait
    )


def untried_position(
    destination: str, ordered: bool, fraction: float
) -> Program[tuple[int, int] | None]:
    """Return the `due_at` and `seq` of a due, untried effect about `fraction` down the queue."""
    rows = yield _BOTH_QUEUE_ENDS(destination=destination, ordered=ordered)
    untried = sorted((due_at, seq) for due_at, seq, tried in rows if not tried)
    return untried[round(fraction * (len(untried) - 1))] if untried else None


def claim_columns(claim: Claim) -> dict[str, object]:
    """Return the SQL parameters that store a claim and check that no restore has happened."""
    named = {"token": claim.token, "destination": claim.destination, "holder": claim.holder}
    return named | {"terms": to_json(claim.contract)} | claim.gate._asdict()


def is_open(claim: Claim) -> Program[bool]:
    """Whether the claim may be made: its destination is not paused, and no commits are lost."""
    [(may_claim,)] = yield _MAY_CLAIM(destination=claim.destination, **claim.gate._asdict())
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
    rows = yield _TAKE_AT_ONCE(
        **claim_columns(claim),
        lease=micros(claim.lease),
        floor=request.floor,
        floor_seq=request.floor_seq,
        limit=limit,
        max_bytes=request.max_bytes,
    )
    if not rows:
        return ClaimResult([], request.floor, False)
    *_, last_due, now = rows[-1]
    if any(row[10] is not None for row in rows) and (yield from has_stepped(now)):
        raise DatabaseUnavailable("The database's clock stepped, so a retry may not be due yet.")
    effects = [Effect(*row[:10]) for row in rows]
    for effect, row in zip(effects, rows, strict=True):
        if row[10] is not None:
            effect.status = read_status(row[10])
    claim.fill(dict.fromkeys([row[0] for row in rows]), effects, now)
    more = len(rows) == limit or claim.mean_size * len(rows) >= request.max_bytes
    return ClaimResult(effects, last_due if more else now - _LATE_COMMITS, more)


def _take_chosen(claim: Claim, choice: ordering.ChosenEffects, now: int) -> Program[list[Effect]]:
    """Store and commit the claim, then load its effects."""
    yield from store(claim, choice.members, now)
    yield COMMIT()  # reading payloads takes the longest, and needs no lock
    by_seq = {row[0]: Effect(*row) for row in (yield _EFFECTS(wanted=[*choice.members]))}
    if choice.tried:
        for seq, stored in (yield _STATUSES(destination=claim.destination, wanted=choice.tried)):
            by_seq[seq].status = read_status(stored)
    effects = [by_seq[seq] for seq in choice.members]
    claim.fill(choice.members, effects, now)
    return effects


def _choose_unordered(
    destination: str, request: ClaimRequest, limit: int, now: int
) -> Program[ordering.ChosenEffects]:
    """Remove the first due rows from the unordered queue. This needs the `lines` lock."""
    start = {"destination": destination, "floor": request.floor, "floor_seq": request.floor_seq}
    due = yield _DUE_ROWS(**start, now=now, limit=limit)
    ahead = accumulate((size for _, _, size, _ in due), initial=0)
    rows = [row for row, size in zip(due, ahead, strict=False) if size < request.max_bytes]
    if not rows:
        return ordering.ChosenEffects({}, [], request.floor, False)
    due_at, seq, _, _ = rows[-1]
    yield _UNQUEUE(**start, due_at=due_at, seq=seq)
    members: dict[int, str | None] = {seq: None for _, seq, _, _ in rows}
    tried = [seq for _, seq, _, was_tried in rows if was_tried]
    return ordering.ChosenEffects(members, tried, due_at, len(due) == limit or len(rows) < len(due))
