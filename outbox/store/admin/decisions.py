"""Reads the effects that await approval, and records their approval, denial or expiry."""

from itertools import groupby

from msgspec import Struct

from outbox.db.sql import BEGIN_READ, Program, Sql
from outbox.errors import ActionRefused
from outbox.model import rules
from outbox.model.effects import Effect
from outbox.model.states import Approval, State
from outbox.store.delivery.changes import Change, LockedEffect, begin_change
from outbox.store.delivery.reading import load_effects
from outbox.store.delivery.rows import this_process
from outbox.store.delivery.sealing import open_fingerprint

_FINGERPRINT_DIGITS = 32

_AWAITING = Sql("""SELECT a.seq, e.fingerprint
    FROM {approvals} a {probe: {effects} e; e.seq = a.seq}
    WHERE a.seq > :after AND a.destination = coalesce(CAST(:destination AS text), a.destination)
        AND (CAST(:tenant AS text) IS NULL OR e.tenant = :tenant)
    ORDER BY a.seq LIMIT :limit""")
_FINGERPRINT = Sql("SELECT fingerprint FROM {effects} WHERE seq = :seq")
_EXPIRED = Sql("""SELECT destination, seq FROM {approvals} WHERE expires_at <= (SELECT {now})
    ORDER BY expires_at LIMIT 1000""")


class ApprovalRequest(Struct, frozen=True):
    """An effect that awaits approval, with the fingerprint of the content that was read.

    A decision names that fingerprint, so that it can't apply to content that nobody saw.
    """

    effect: Effect
    fingerprint: str


def awaiting(
    destination: str | None, tenant: str | None, after: int, limit: int
) -> Program[list[ApprovalRequest]]:
    """Return up to `limit` effects that await approval, oldest first, with seqs above `after`."""
    yield BEGIN_READ()
    rows = dict((yield _AWAITING(destination=destination, tenant=tenant, after=after, limit=limit)))
    effects = yield from load_effects(destination, list(rows))
    return [ApprovalRequest(e, shown_fingerprint(e.id_text, rows[e.seq])) for e in effects]


def shown_fingerprint(id: str, stored: bytes) -> str:
    """Return an effect's stored fingerprint as the hex text that an approver sees and quotes."""
    return open_fingerprint(id, bytes(stored)).hex()[:_FINGERPRINT_DIGITS]


def approve(seen: ApprovalRequest, actor: str, reason: str) -> Program[None]:
    """Approve the effect, so that a relay may send it.

    Raises ActionRefused if the effect has expired, no longer awaits approval, or has other content
    than the person saw.
    """
    change, entry = yield from _lock_undecided(seen)
    if entry.expires_at is not None and entry.expires_at <= change.now:
        raise ActionRefused("The effect has expired, so it is never sent. Enqueue under a new key.")
    change.restart_age(entry)
    status = rules.after_approval(entry.status)
    change.apply(entry, status, "approved", actor, f"Fingerprint {seen.fingerprint}: {reason}")
    yield from change.save()


def deny(seen: ApprovalRequest, actor: str, reason: str) -> Program[None]:
    """Deny the effect its approval, which cancels it.

    Raises ActionRefused if the effect no longer awaits approval, or has other content than the
    person saw.
    """
    change, entry = yield from _lock_undecided(seen)
    status = rules.after_denial(entry.status, reason, change.context(entry, None))
    change.apply(entry, status, "denied", actor, f"Fingerprint {seen.fingerprint}: {reason}")
    yield from change.save()


def _lock_undecided(seen: ApprovalRequest) -> Program[tuple[Change, LockedEffect]]:
    """Lock the effect, and check that it still awaits approval with the content in `seen`."""
    effect = seen.effect
    change = yield from begin_change(effect.destination, [effect.seq])
    if (entry := change.find(effect.seq, effect.id_text)) is None:
        raise ActionRefused("A restore has erased the effect. Nothing changed.")
    if not entry.status.awaits_approval:
        raise ActionRefused(f"{_why_not_awaiting(entry)} Nothing changed.")
    [(stored,)] = yield _FINGERPRINT(seq=effect.seq)
    if shown_fingerprint(entry.id, stored) != seen.fingerprint:
        raise ActionRefused(
            "The effect's content does not have that fingerprint, so it may not be what you saw. "
            "Nothing changed. Read it again, and decide about what it has now."
        )
    return change, entry


def _why_not_awaiting(entry: LockedEffect) -> str:
    state = entry.shown_state
    match entry.status.approval:
        case Approval.GRANTED:
            return f"The effect has been approved already, and is {state}."
        case Approval.DENIED:
            return "The effect has been denied, which is final. Another try needs a new key."
        case Approval.AWAITED if state is State.UNKNOWN:
            return "The effect is unknown, so it may have been applied. Resolve that first."
    return f"The effect is {state}, and does not await approval."


def expired() -> Program[dict[str, list[int]]]:
    """Return the seqs of effects that have expired while they await approval, by destination."""
    rows = groupby(sorted(map(tuple, (yield _EXPIRED()))), lambda row: row[0])
    return {destination: [seq for _, seq in group] for destination, group in rows}


def expire(destination: str, seqs: list[int]) -> Program[None]:
    """Fail the effects among `seqs` that have expired while they awaited approval.

    Other effects expire when a relay claims them, but these are never claimed.
    """
    change = yield from begin_change(destination, seqs)
    for entry in change.entries.values():
        status = rules.after_no_decision(entry.status, change.context(entry, None))
        if status != entry.status:
            change.apply(entry, status, "withheld", this_process(), "expired awaiting approval")
    yield from change.save()
