"""Reading effects and their history."""

from collections.abc import Collection, Iterable
from datetime import datetime

from msgspec import Struct

from outbox import rules
from outbox.effects import Effect, moment
from outbox.states import CLOSED, NEW, Standing, State
from outbox.store.rows import (
    EFFECT_COLUMNS,
    STANDING_JOIN,
    StoredClaim,
    read_claims,
    read_standing,
)
from outbox.store.sql import BEGIN_READ, Program, Rows, Sql, read_clock

_SELECT = f"SELECT {EFFECT_COLUMNS}, s.standing, s.claim, s.result"
_BY_ID = Sql(f"{_SELECT} FROM {{effects}} e {STANDING_JOIN} WHERE e.id = :id")
_BY_SEQ = Sql(
    f"{_SELECT} FROM {{wanted}} JOIN {{effects}} e ON e.seq = wanted.seq {STANDING_JOIN}",
    wanted="seq bigint",
)
_STANDINGS = Sql(
    f"""SELECT e.seq, e.ordering_key, e.expires_at, s.standing, s.claim
    FROM {{wanted}} JOIN {{effects}} e ON e.seq = wanted.seq {STANDING_JOIN}""",
    wanted="seq bigint",
)
_OF_DESTINATION = "(CAST(:destination AS text) IS NULL OR destination = :destination)"
_NEWEST = Sql(f"SELECT seq FROM {{effects}} WHERE {_OF_DESTINATION} ORDER BY seq DESC LIMIT :limit")
_NEWEST_IN_STATE = Sql(f"""
    SELECT seq FROM {{standings}} WHERE state = :state AND {_OF_DESTINATION}
    UNION SELECT seq FROM {{queue}} WHERE :state = 'pending' AND NOT ordered AND {_OF_DESTINATION}
    UNION SELECT seq FROM {{lines}} WHERE :state = 'pending' AND NOT tried AND {_OF_DESTINATION}
    ORDER BY seq DESC LIMIT :limit
""")
_EVENTS = Sql("""
    SELECT at, kind, attempt, began_at, state_before, state_after, actor, detail
    FROM {events} WHERE seq = :seq ORDER BY n
""")
_FIRST_SUCCESS = Sql("""
    SELECT changed_at, 'applied', 1, claimed_at, 'running', 'succeeded', holder, ''
    FROM {standings} WHERE destination = :destination AND seq = :seq AND claim IS NOT NULL
""")
_DUE = Sql("SELECT due_at FROM {effects} WHERE seq = :seq")
_HEAD = Sql("""SELECT seq FROM {lines} WHERE destination = :destination AND ordering_key = :key
    ORDER BY place LIMIT 1""")


class Event(Struct, frozen=True):
    """One line of an effect's history."""

    at: datetime
    kind: str
    attempt: int
    began_at: datetime | None
    state_before: State
    state_after: State
    actor: str
    detail: str


class Story(Struct, frozen=True):
    """An effect with all that is needed to say why it is where it is."""

    effect: Effect
    history: list[Event]
    now: float
    due_at: float
    held_by: Effect | None  # the head of its line, if that is another effect


class Claimed(Struct, frozen=True):
    """An effect that a claim holds."""

    destination: str
    state: State
    counted_as: State | None  # what the standings or the lines say of it, if they have it
    overdue: bool  # its call has outlived the timeout


def _as_it_stands(
    standing: Standing, claim: StoredClaim | None, situation: rules.Situation
) -> tuple[State, Standing]:
    """Claims are not written into standings. A lapsed one counts before it is recovered."""
    if claim is not None and claim.lease_until < situation.now:
        standing = rules.after_lost_claim(standing, claim.attempt(standing), situation)
    elif claim is not None and standing.state is State.PENDING:
        return State.RUNNING, standing
    return standing.state, standing


def states_of(destination: str, seqs: Collection[int]) -> Program[dict[int, State]]:
    stored = yield _STANDINGS(wanted=list(seqs))
    standings = {row[0]: read_standing(*row[3:]) for row in stored}
    if all(standing.state in CLOSED for standing in standings.values()):
        return {seq: standing.state for seq, standing in standings.items()}
    holders, now = _holders((yield from read_claims(destination))), (yield from read_clock())
    return {
        seq: _as_it_stands(standings[seq], holders.get(seq), _situation(now, key, expires_at))[0]
        for seq, key, expires_at, _, _ in stored
    }


def claimed(destination: str | None) -> Program[dict[int, Claimed]]:
    holders, now = _holders((yield from read_claims(destination))), (yield from read_clock())
    found = {}
    for seq, key, expires_at, *stored in (yield _STANDINGS(wanted=list(holders))):
        standing, claim = read_standing(*stored), holders[seq]
        state, _ = _as_it_stands(standing, claim, _situation(now, key, expires_at))
        counted_as = None if standing is NEW and key is None else standing.state
        overdue = any(doubt.claim == claim.token for doubt in standing.doubts)
        found[seq] = Claimed(claim.destination, state, counted_as, overdue)
    return found


def get(destination: str, id: str) -> Program[Effect | None]:
    effects = _effects((yield _BY_ID(id=id)), {}, 0.0)
    if effects and effects[0].state not in CLOSED:
        effects = yield from by_seq(destination, [effects[0].seq])
    return effects[0] if effects else None


def by_seq(destination: str, seqs: Collection[int]) -> Program[list[Effect]]:
    yield BEGIN_READ()
    return (yield from _by_seq(destination, seqs))


def newest(destination: str | None, state: State | None, limit: int) -> Program[list[Effect]]:
    yield BEGIN_READ()
    if state is None:
        seqs = {seq for (seq,) in (yield _NEWEST(destination=destination, limit=limit))}
    else:
        held = yield from claimed(destination)
        rows = yield _NEWEST_IN_STATE(
            destination=destination, state=state.value, limit=limit + len(held)
        )
        seqs = {seq for (seq,) in rows if seq not in held}
        seqs.update(seq for seq, effect in held.items() if effect.state is state)
    return (yield from _by_seq(destination, sorted(seqs, reverse=True)[:limit]))


def story(destination: str, id: str) -> Program[Story | None]:
    yield BEGIN_READ()
    found = yield _BY_ID(id=id)
    if not found:
        return None
    seq = found[0][0]
    [effect] = yield from _by_seq(destination, [seq])
    rows = [*(yield _FIRST_SUCCESS(destination=destination, seq=seq)), *(yield _EVENTS(seq=seq))]
    history = [
        Event(moment(at / 1e6), kind, n, began and moment(began / 1e6), State(a), State(b), *words)
        for at, kind, n, began, a, b, *words in rows
    ]
    [(enqueued_due,)] = yield _DUE(seq=seq)
    held_by = None
    if effect.ordering_key is not None and effect.state is State.PENDING:
        for (head,) in (yield _HEAD(destination=destination, key=effect.ordering_key)):
            if head != seq:
                [held_by] = yield from _by_seq(destination, [head])
    due_at = effect.standing.due_at or enqueued_due / 1e6
    return Story(effect, history, (yield from read_clock()), due_at, held_by)


def _by_seq(destination: str | None, seqs: Collection[int]) -> Program[list[Effect]]:
    holders, now = _holders((yield from read_claims(destination))), (yield from read_clock())
    found = {e.seq: e for e in _effects((yield _BY_SEQ(wanted=list(seqs))), holders, now)}
    return [found[seq] for seq in seqs if seq in found]


def _holders(claims: Iterable[StoredClaim]) -> dict[int, StoredClaim]:
    return {seq: claim for claim in claims for seq in claim.members}


def _situation(now: float, ordering_key: str | None, expires_at: int | None) -> rules.Situation:
    expiry = None if expires_at is None else expires_at / 1e6
    return rules.Situation(now, None, expiry, ordering_key is not None)


def _effects(rows: Rows, holders: dict[int, StoredClaim], now: float) -> list[Effect]:
    effects = []
    for seq, id, destination, key, body, is_json, line, options, created, expires, *stored in rows:
        standing = read_standing(stored[0], stored[1])
        state, standing = _as_it_stands(standing, holders.get(seq), _situation(now, line, expires))
        content = bytes(body), bool(is_json), line, options, created, expires
        effects.append(Effect(seq, id, destination, key, *content, state, standing, stored[2]))
    return effects
