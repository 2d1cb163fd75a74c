"""Claiming effects that have an ordering key: from `lines` if one is due, else from the intake."""

from dataclasses import dataclass, replace

import msgspec

from outbox.db.dialects import Capability
from outbox.db.sql import Layout, Program, Sql, micros
from outbox.model.claims import Claim
from outbox.store.delivery import claims, intake, marks, ordering, queue
from outbox.store.delivery.claims import ClaimRequest, ClaimResult
from outbox.store.delivery.intake import FREE, Outlook
from outbox.store.delivery.locking import LINES, begin_locked
from outbox.store.delivery.ordering import Choice
from outbox.store.delivery.rate_limit import RateLimit
from outbox.store.delivery.rows import CLAIMED_COLUMNS, claimed_effects, to_json

_LINED_UP_AT_ONCE = 2000
# The outlook has passed the index entries of deleted rows in the same snapshot. Once is enough.
_OUR_ROWS = f"""{intake.ROWS} AND seq >= (SELECT first_row FROM outlook)
    AND EXISTS (SELECT FROM our_turn)"""

# The usual claim is this one statement. It reads the database as it was before the lock was
# granted, so it takes nothing if the number in `turns` has changed since. The last row is a
# summary: the `Outlook`, whether it took its turn and reached a limit, and the new heads' due time.
_TAKE_AT_ONCE = Sql(
    f"""WITH clock AS MATERIALIZED (
        SELECT now FROM ({{delivery.lock: exclusive lines}}) AS locked (now) WHERE {claims.IS_OPEN}
    ), outlook AS MATERIALIZED ({intake.OUTLOOK}),
    our_turn AS (
        INSERT INTO {{turns}} AS turn SELECT :destination, CAST(:limit AS bigint) FROM outlook
        WHERE has_intake AND NOT has_free_line AND NOT is_crowded
        {ordering.TAKE_TURN} WHERE turn.n = (SELECT o.turn FROM outlook o) RETURNING n
    ), {queue.take_ctes(_OUR_ROWS, skip_locked=False)},
    {intake.SORTING},
    lined AS (
        {ordering.INSERT_LINES}
        SELECT ordering_key, seq, seq, due_at, size, tried, :destination FROM blocked
    ), heads AS (
        {ordering.INSERT_HEADS}, :destination
        FROM (SELECT DISTINCT ON (ordering_key) * FROM blocked ORDER BY ordering_key, seq) AS l
        WHERE l.due_at IS NOT NULL
            AND coalesce(l.seq < {intake.first_place("l.ordering_key")}, true)
        ON CONFLICT DO NOTHING RETURNING due_at
    ), claim AS (
        {claims.INSERT_CLAIM}, now, now + :lease,
            CASE WHEN EXISTS (SELECT FROM blocked)
                THEN CAST(array_to_json(ARRAY(SELECT seq {FREE})) AS text)
                ELSE {queue.TAKEN_SEQS} END,
            CAST(array_to_json(ARRAY(SELECT ordering_key {FREE})) AS text)
        FROM clock WHERE EXISTS (SELECT {FREE}) RETURNING claimed_at
    ), {marks.MARK_CLAIM}
    SELECT {CLAIMED_COLUMNS} {FREE}
    UNION ALL SELECT NULL, CAST(json_build_array(
        json_build_array({intake.OUTLOOK_COLUMNS}), EXISTS (SELECT FROM our_turn), {queue.IS_FULL},
        (SELECT min(due_at) FROM heads)
    ) AS text), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM outlook""",
    Capability.WRITABLE_CTES,
)
_read_summary = msgspec.json.Decoder(tuple[Outlook, bool, bool, int | None]).decode


@dataclass(slots=True)
class OrderedResult(ClaimResult):
    """The result of claiming ordered effects, with what the relay needs to time its next claim."""

    turn: int = 0  # this grows by about the number of effects that any relay claims
    is_blocked: bool = False  # due effects wait for a claim that holds their key
    has_delayed: bool = False  # an effect that is not due yet has left the intake


def take(layout: Layout, claim: Claim, request: ClaimRequest) -> Program[OrderedResult]:
    """Claim due effects that have an ordering key, and fill in `claim`.

    If none is due, no claim is stored.

    Other claims may hold many of the keys at the front of the intake. With `request.patient`, those
    effects are left there until the claims end. Without it, they move to `lines`, so that this
    claim can reach the free keys behind them.
    """
    if layout.supports(Capability.WRITABLE_CTES) and request.per_second is None:
        result = yield from _take_at_once(claim, request)
        if result.effects or not result.more:
            return result
        request = replace(request, floor=min(request.floor, result.floor))
    now = yield from begin_locked(claim.destination, LINES)
    if not (yield from claims.is_open(claim)):
        return OrderedResult([], request.floor, False)
    outlook = yield from intake.look(claim.destination, now, **_outlook_parameters(request))
    permits = yield from RateLimit.read(claim.destination, request.per_second, now)
    limit = min(request.limit, permits.allow(request.calls(request.limit)) * request.per_permit)
    if not limit:
        return OrderedResult([], request.floor, True, (yield from permits.use(0)), outlook.turn)
    choice = yield from _choose(claim.destination, replace(request, limit=limit), outlook)
    result = _result(outlook, choice.head_due, choice.more)
    result.wait = yield from permits.use(request.calls(len(choice.members)))
    if choice.members:
        result.effects = yield from claims.take_chosen(claim, choice.members, choice.tried, now)
    return result


def line_up(destination: str) -> Program[None]:
    """Move the front of the intake to `lines`, so that a detour or probe can skip those effects."""
    now = yield from begin_locked(destination, LINES)
    yield from intake.line_up(destination, now, intake.MOST_TAKEN)
    yield from ordering.take_turn(destination)


def _outlook_parameters(request: ClaimRequest) -> dict[str, object]:
    # The floor is text, since psycopg would plan the claim again for each width of integer.
    floor = str(max(request.floor, 1))
    return {"floor": floor, "behind": to_json(request.behind), "patient": request.patient}


def _take_at_once(claim: Claim, request: ClaimRequest) -> Program[OrderedResult]:
    """Claim from the intake in a single statement, on a database that has writable CTEs."""
    rows = yield _TAKE_AT_ONCE(
        **claims.claim_columns(claim),
        **_outlook_parameters(request),
        lease=micros(claim.lease),
        limit=min(request.limit, intake.MOST_TAKEN),
        max_bytes=request.max_bytes,
        run=request.run,
    )
    if not rows:
        return OrderedResult([], request.floor, False)
    outlook, had_turn, is_full, head_due = _read_summary(rows[-1][1])
    was_outdated = outlook.has_intake and not outlook.is_crowded and not had_turn
    result = _result(outlook, head_due, is_full or was_outdated or outlook.has_free_line)
    if effects := claimed_effects(claim.destination, rows[:-1]):
        claim.fill({effect.seq: effect.ordering_key for effect in effects}, effects, outlook.now)
        result.effects = effects
    return result


def _result(outlook: Outlook, head_due: int | None, more: bool) -> OrderedResult:
    """Build the part of a claim's result that tells the relay when to claim again: no effects yet.

    `head_due` is the earliest due time of the queue rows that the claim has added, if any. `more`
    says that the claim left due effects behind.
    """
    now = outlook.now
    floor = min(outlook.head_due or now, head_due or now)
    result = OrderedResult([], floor, more, turn=outlook.turn)
    result.is_blocked = outlook.is_crowded or outlook.head_due is not None
    if head_due is not None:
        result.more |= head_due <= now
        result.has_delayed = head_due > now
    return result


def _choose(destination: str, request: ClaimRequest, outlook: Outlook) -> Program[Choice]:
    """Remove the effects to claim from `lines` or the intake. This needs the `lines` lock."""
    now, limit = outlook.now, min(request.limit, intake.MOST_TAKEN)
    sizes = {"limit": limit, "max_bytes": request.max_bytes, "run": request.run}
    choice = Choice({}, [], None, False)
    if outlook.has_free_line:
        start = max(request.floor, 1), request.floor_seq
        choice = yield from ordering.choose(destination, now, start, spread=request.spread, **sizes)
        choice = choice._replace(more=choice.more or outlook.has_intake)
    if not choice.members and outlook.has_intake and not outlook.is_crowded:
        choice = yield from intake.choose(destination, now, behind=to_json(request.behind), **sizes)
        if not choice.members and choice.more:
            lined = yield from intake.line_up(destination, now, _LINED_UP_AT_ONCE)
            due = filter(None, (choice.head_due, lined.head_due))
            choice = lined._replace(head_due=min(due, default=None))
    yield from ordering.take_turn(destination, len(choice.members) or 1)
    return choice
