"""Reading effects in their current state, which depends on their stored status and on claims."""

from collections.abc import Collection
from datetime import datetime

from msgspec import Struct

from outbox.db.sql import BEGIN_READ, Program, Rows, Sql, read_clock
from outbox.errors import EncryptionError
from outbox.model import rules
from outbox.model.effects import Effect, StatusProperties, moment
from outbox.model.states import CLOSED, NEW, EffectStatus, State
from outbox.store.delivery.rows import (
    EFFECT_COLUMNS,
    STATUS_JOIN,
    StoredClaim,
    read_claims,
    read_status,
)
from outbox.store.delivery.sealing import open_effect, open_status, open_words, warn_of

_SELECT = f"SELECT {EFFECT_COLUMNS}, s.standing, s.claim, s.result, e.tenant, e.subject"
_BY_ID = Sql(f"{_SELECT} FROM {{effects}} e {STATUS_JOIN} WHERE e.id = :id")
_BY_SEQ = Sql(
    f"{_SELECT} FROM {{wanted}} {{probe: {{effects}} e; e.seq = wanted.seq}} {STATUS_JOIN}",
    wanted="seq bigint",
)
_STATUSES = Sql(
    f"""SELECT e.seq, e.ordering_key, e.expires_at, s.standing, s.claim,
        CASE WHEN s.standing IS NOT NULL THEN CAST(e.id AS text) END
    FROM {{wanted}} {{probe: {{effects}} e; e.seq = wanted.seq}} {STATUS_JOIN}""",
    wanted="seq bigint",
)
_SUMMARIES = Sql(
    f"""SELECT e.seq, CAST(e.id AS text), e.destination, e.key, e.ordering_key, e.run, e.created_at,
        s.changed_at, e.expires_at, s.standing, s.claim, e.tenant,
        CASE WHEN e.key = '' THEN (
            SELECT 1 FROM {{events}} v WHERE v.seq = e.seq AND v.kind = 'erased' LIMIT 1
        ) END
    FROM {{wanted}} {{probe: {{effects}} e; e.seq = wanted.seq}} {STATUS_JOIN}""",
    wanted="seq bigint",
)


class Summary(Struct, StatusProperties, frozen=True, gc=False):
    """An effect without its content, as lists show it."""

    seq: int
    id: str
    destination: str
    key: str
    state: State
    status: EffectStatus
    ordering_key: str | None
    run: str | None  # text, as JavaScript and spreadsheets would round the number
    created_at: datetime
    changed_at: datetime
    expires_at: datetime | None
    tenant: str | None = None
    erased: bool = False  # then `pruned` is true too; pruning deletes the history that says so

    @property
    def duplicated(self) -> bool:
        return self.status.duplicated


class ClaimedEffect(Struct, frozen=True):
    """The current state of an effect that a claim holds, which no table stores."""

    destination: str
    state: State
    counted_as: State | None  # the state under which `tallies` counts it, if it does
    overdue: bool  # its call has outlived the timeout, or the effect is settled without it
    error: str


def _current_status(
    status: EffectStatus, claim: StoredClaim | None, context: rules.DecisionContext
) -> tuple[State, EffectStatus]:
    """Combine a stored status with the claim on the effect. A lapsed claim counts as lost."""
    if claim is not None and claim.lease_until < context.now:
        status = rules.after_lost_claim(status, claim.attempt(status), context)
    elif claim is not None and status.state is State.PENDING:
        return State.RUNNING, status
    return status.state, status


def states_of(destination: str, seqs: Collection[int]) -> Program[dict[int, State]]:
    """Return the current state of each of these effects, by seq."""
    stored = yield _STATUSES(wanted=list(seqs))
    statuses = {row[0]: read_status(*row[3:5]) for row in stored}
    if all(status.state in CLOSED for status in statuses.values()):
        return {seq: status.state for seq, status in statuses.items()}
    holders, now = yield from _holders_now(destination)
    return {
        seq: _current_status(statuses[seq], holders.get(seq), _context(now, key, expires_at))[0]
        for seq, key, expires_at, *_ in stored
    }


def claimed(destination: str | None) -> Program[dict[int, ClaimedEffect]]:
    """Return the effects that claims hold, by seq, for one destination or for all."""
    holders, now = yield from _holders_now(destination)
    found = {}
    for seq, key, expires_at, *stored, id in (yield _STATUSES(wanted=list(holders))):
        status, claim = read_status(*stored), holders[seq]
        state, shown = _current_status(status, claim, _context(now, key, expires_at))
        counted_as = None if status is NEW else status.state
        overdue = status.state in CLOSED or any(d.claim == claim.token for d in status.doubts)
        error = open_words("error", id, shown.error)
        found[seq] = ClaimedEffect(claim.destination, state, counted_as, overdue, error)
    return found


def get(destination: str, id: str) -> Program[Effect | None]:
    """Read the effect with this id in its current state, or return None if there is none."""
    effects = _stored_effects((yield _BY_ID(id=id)), {}, 0.0)
    if effects and effects[0].state in CLOSED:
        return open_effect(effects[0])
    if effects:
        effects = yield from by_seq(destination, [effects[0].seq])
    return effects[0] if effects else None


def by_seq(
    destination: str | None, seqs: Collection[int], *, skip_unreadable: bool = False
) -> Program[list[Effect]]:
    """Load the effects in the order of `seqs`, in a new read-only transaction.

    One that can't be decrypted raises EncryptionError, or with `skip_unreadable` is left out.
    """
    yield BEGIN_READ()
    return (yield from load_effects(destination, seqs, skip_unreadable=skip_unreadable))


def summaries(destination: str | None, seqs: Collection[int]) -> Program[list[Summary]]:
    """Read the effects without their payloads and results, in the order of `seqs`."""
    holders, now = yield from _holders_now(destination)
    found = {}
    for *row, tenant, erased in (yield _SUMMARIES(wanted=list(seqs))):
        seq, id, name, key, ordering_key, run, created, changed, expires, stored, first_claim = row
        status, claim = open_status(id, read_status(stored, first_claim)), holders.get(seq)
        state, status = _current_status(status, claim, _context(now, ordering_key, expires))
        changed = max((changed or created) / 1e6, claim.claimed_at if claim else 0.0)
        expiry = None if expires is None else moment(expires / 1e6)
        times = moment(created / 1e6), moment(changed), expiry
        run = None if run is None else str(run)
        found[seq] = Summary(
            seq, id, name, key, state, status, ordering_key, run, *times, tenant, bool(erased)
        )
    return [found[seq] for seq in seqs if seq in found]


def load_effects(
    destination: str | None, seqs: Collection[int], *, skip_unreadable: bool = False
) -> Program[list[Effect]]:
    """Load the effects in the order of `seqs`, within the caller's transaction.

    One that can't be decrypted raises EncryptionError, or with `skip_unreadable` is left out.
    """
    holders, now = yield from _holders_now(destination)
    found = {}
    for effect in _stored_effects((yield _BY_SEQ(wanted=list(seqs))), holders, now):
        try:
            found[effect.seq] = open_effect(effect)
        except EncryptionError as error:
            if not skip_unreadable:
                raise
            warn_of(error)
    return [found[seq] for seq in seqs if seq in found]


def _holders_now(destination: str | None) -> Program[tuple[dict[int, StoredClaim], float]]:
    """Return the claim that holds each claimed seq, and the database's time."""
    claims = yield from read_claims(destination)
    return {seq: claim for claim in claims for seq in claim.members}, (yield from read_clock())


def _context(now: float, ordering_key: str | None, expires_at: int | None) -> rules.DecisionContext:
    expiry = None if expires_at is None else expires_at / 1e6
    return rules.DecisionContext(now, None, expiry, ordering_key is not None)


def _stored_effects(rows: Rows, holders: dict[int, StoredClaim], now: float) -> list[Effect]:
    """Build effects from their rows, in their current state but not yet decrypted."""
    effects = []
    for row in rows:
        seq, id, destination, key, body, is_json, ordering_key, options, created, expires = row[:10]
        stored, first_claim, result, *labels = row[10:]
        status = read_status(stored, first_claim)
        state, status = _current_status(
            status, holders.get(seq), _context(now, ordering_key, expires)
        )
        content = bytes(body), bool(is_json), ordering_key, options, created, expires
        effects.append(Effect(seq, id, destination, key, *content, state, status, result, *labels))
    return effects
