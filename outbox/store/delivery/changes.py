"""The one path by which an effect's status changes: lock, load, apply the rules, save."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from outbox.common.redaction import safe_detail
from outbox.db.keyring import keyring
from outbox.db.sql import Program, Sql, micros
from outbox.model.claims import Claim
from outbox.model.erasure import without_content
from outbox.model.rules import AttemptRecord, DecisionContext, after_found, settled_at
from outbox.model.states import AWAITING_APPROVAL, CLOSED, NEW, Contract, EffectStatus, State
from outbox.store.delivery import approvals, content, evidence, ordering, queue, successes
from outbox.store.delivery.locking import begin_locked
from outbox.store.delivery.owed_handlers import owe
from outbox.store.delivery.queue import INTAKE
from outbox.store.delivery.rows import (
    CLAIM_COLUMNS,
    STATUS_JOIN,
    StoredClaim,
    member_columns,
    read_claims,
    read_status,
    to_json,
)
from outbox.store.delivery.sealing import open_status, seal_status
from outbox.store.delivery.tenant_queues import QUEUE_OF_EFFECT

# An effect that waits for a resend is looked up only if the resend does not settle it first.
_CHECK_PENDING_AFTER = 30.0

# Marks claims as disturbed, which tells their holders that another process has changed one of their
# effects. They then can't use `finish_successes`, which loads no statuses. This update also waits
# for a `finish_successes` that is already running.
_DISTURB = Sql(
    f"""UPDATE {{claims}} SET disturbed = true
    WHERE token IN (SELECT token FROM {{touched}}) RETURNING {CLAIM_COLUMNS}""",
    touched="token bigint",
)
_LOAD = Sql(
    f"""SELECT e.seq, e.ordering_key, e.by_caller, e.due_at, e.expires_at, length(e.payload),
        s.standing, s.claim, s.check_at, CAST(e.id AS text), e.created_at, e.key = '',
        {QUEUE_OF_EFFECT}
    FROM {{wanted}} {{probe: {{effects}} e; e.seq = wanted.seq}} {STATUS_JOIN}
    WHERE e.destination = :destination""",
    wanted="seq bigint",
)
SHRINK_CLAIMS = """UPDATE {claims} AS c SET seqs = rest.seqs, ordering_keys = rest.keys
    FROM {rest} WHERE c.token = rest.token"""
_SHRINK_CLAIMS = Sql(SHRINK_CLAIMS, rest="token bigint, seqs text, keys text")
_END_CLAIMS = Sql(
    "DELETE FROM {claims} WHERE token IN (SELECT token FROM {ended})", ended="token bigint"
)
SAVE_STATUSES = Sql(
    """INSERT INTO {standings} AS s
        (seq, state, due_at, check_at, standing, result, destination, changed_at)
    SELECT changed.*, :destination, :now FROM {changed} WHERE true
    ON CONFLICT (destination, seq) DO UPDATE SET
        changed_at = CASE WHEN s.state = excluded.state AND s.state <> 'pending'
            THEN s.changed_at ELSE excluded.changed_at END,
        state = excluded.state, due_at = excluded.due_at, check_at = excluded.check_at,
        standing = excluded.standing, result = coalesce(s.result, excluded.result)""",
    changed="seq bigint, state text, due_at bigint, check_at bigint, standing text, result text",
)
_SAVE_EVENTS = Sql(
    """INSERT INTO {events}
        (seq, began_at, claim, attempt, kind, state_before, state_after, actor, detail, at)
    SELECT happened.*, :now FROM {happened}""",
    happened="""seq bigint, began_at bigint, claim bigint, attempt integer, kind text,
        state_before text, state_after text, actor text, detail text""",
)
_SAVE_WAITS = Sql(
    """INSERT INTO {waits} (seq, awaited, awaited_state, until, destination)
    SELECT parked.*, :destination FROM {parked} WHERE true
    ON CONFLICT (seq) DO UPDATE SET awaited = excluded.awaited,
        awaited_state = excluded.awaited_state, until = excluded.until""",
    parked="seq bigint, awaited bigint, awaited_state text, until bigint",
)
_SAVE_FIRST_DUE = Sql(
    """UPDATE {effects} SET due_at = :now WHERE seq IN (SELECT seq FROM {resumed})""",
    resumed="seq bigint",
)


class NextDue(NamedTuple):
    """When the effects that a change has queued are first due, in µs, so that a relay can wake.

    `unordered` and `ordered` are for effects without and with an ordering key, and are None if the
    change queued no such effect.
    """

    now: int = 0
    unordered: int | None = None
    ordered: int | None = None


@dataclass(slots=True)
class LockedEffect:
    """An effect that a `Change` has locked and loaded.

    Assign `status` to change it. `Change.apply` does that and also adds an event to its history.
    """

    seq: int
    id: str
    ordering_key: str | None
    by_caller: bool
    created_at: float
    enqueued_due: int
    expires_at: float | None
    size: int
    pruned: bool
    queue: str  # the name of its destination's queue, or of its tenant's
    loaded: EffectStatus  # the status before the change
    status: EffectStatus
    check_at: int | None  # when a lookup was due before the change, in µs
    claim: StoredClaim | None
    result: str | None = None
    next_check: float | None = None  # set this to choose when the next lookup is due

    @property
    def has_status(self) -> bool:
        """Whether the effect has a row in `standings` once this change is saved.

        It has none if its status is still `NEW`, as when it was enqueued.
        """
        return self.loaded is not NEW or self.status != NEW

    @property
    def shown_state(self) -> State:
        """The state that users see: a pending effect is running while a claim holds it."""
        running = self.claim is not None and self.status.state is State.PENDING
        return State.RUNNING if running else self.status.state

    def is_in(self, claim: Claim) -> bool:
        """Whether `claim` is the claim that holds the effect now."""
        return self.claim is not None and self.claim.token == claim.token


@dataclass(slots=True)
class Change:
    """An open transaction's edits to some locked effects of one destination.

    `entries` has the effects by seq. Nothing is written until `save` is run.
    """

    destination: str
    now_micros: int
    entries: dict[int, LockedEffect]
    _events: list[tuple[object, ...]] = field(default_factory=list)
    _shrunk: dict[int, StoredClaim] = field(default_factory=dict)
    _released: set[int] = field(default_factory=set)
    _resumed: list[int] = field(default_factory=list)

    @property
    def now(self) -> float:
        return self.now_micros / 1e6

    def find(self, seq: int, id: str | None) -> LockedEffect | None:
        """Return the effect with this seq, unless a restore has given the seq to another id."""
        entry = self.entries.get(seq)
        return entry if entry is not None and id in (None, entry.id) else None

    def context(self, entry: LockedEffect, contract: Contract | None) -> DecisionContext:
        """Return what the rules need to know about the effect and the time, besides its status."""
        ordered, claimed = entry.ordering_key is not None, entry.claim is not None
        return DecisionContext(
            self.now, contract, entry.expires_at, ordered, claimed, entry.by_caller
        )

    def release(self, entry: LockedEffect) -> None:
        """Take the effect out of its claim."""
        assert entry.claim is not None
        del entry.claim.members[entry.seq]
        self._shrunk[entry.claim.token] = entry.claim
        self._released.add(entry.seq)
        entry.claim = None

    def restart_age(self, entry: LockedEffect) -> None:
        """Set the effect's first due time to now, so that the backlog's age counts from now.

        This is for an effect that has waited for a person or a job's sleep, and not for a relay.
        """
        if entry.enqueued_due < self.now_micros:
            entry.enqueued_due = self.now_micros
            self._resumed.append(entry.seq)

    def apply(
        self,
        entry: LockedEffect,
        status: EffectStatus,
        kind: str,
        actor: str,
        detail: str = "",
        *,
        before: State | None = None,
    ) -> None:
        """Set the effect's status, and add an event of this `kind` to its history.

        `detail` may be any text, since it goes through `safe_detail`. `before` is the state that
        the event shows the effect leaving, by default its `shown_state`.
        """
        self.log(entry, status, kind, actor, safe_detail(detail), before or entry.shown_state)

    def log(
        self,
        entry: LockedEffect,
        status: EffectStatus,
        kind: str,
        actor: str,
        detail: str,
        before: State,
        attempt: AttemptRecord | None = None,
    ) -> None:
        """Do what `apply` does, for a `detail` that has already been through `safe_detail`."""
        entry.status = status
        if entry.pruned and kind not in content.EVENTS_BY_PEOPLE:
            detail = ""
        about: tuple[int | None, int | None, int] = (None, None, status.attempts)
        if attempt is not None:
            about = (micros(attempt.began), attempt.claim, attempt.number)
        states = before, entry.shown_state
        detail = keyring().seal_text("detail", entry.id, detail)
        self._events.append((entry.seq, *about, kind, *states, safe_detail(actor), detail))

    def save(self) -> Program[NextDue]:
        """Write the statuses and events, and put every effect that waits back in the queue."""
        destination, now = self.destination, self.now_micros
        emptied = [entry for entry in self.entries.values() if entry.pruned]
        for entry in emptied:
            entry.status = without_content(entry.status, self.context(entry, None))
        rest = [(c.token, *member_columns(c.members)) for c in self._shrunk.values() if c.members]
        if rest:
            yield _SHRINK_CLAIMS(rest=rest)
        if ended := [claim.token for claim in self._shrunk.values() if not claim.members]:
            yield _END_CLAIMS(ended=ended)

        # An effect that stays in its claim may have changed. The status that the claim read is then
        # out of date, so mark the claim as disturbed even if it is the caller's own.
        held = [(e.claim.token, e) for e in self.entries.values() if e.claim]
        if outdated := {token for token, entry in held if entry.status != entry.loaded}:
            yield _DISTURB(touched=list(outdated))

        changed, waiting = [], []
        for entry in self.entries.values():
            status, key, seq = entry.status, entry.ordering_key, entry.seq
            due, tried = _due(entry), entry.has_status
            if status != entry.loaded or entry.next_check is not None:
                check_at, result = self._check_at(entry), None if entry.pruned else entry.result
                stored = to_json(seal_status(entry.id, status))
                result = keyring().seal_text("result", entry.id, result)
                changed.append((seq, status.state, due, check_at, stored, result))
            if due is not None and key is None and entry.claim is None and not entry.by_caller:
                waiting.append((entry.queue, due, seq, entry.size, False, tried))
        if changed:
            ended = [row[0] for row in changed if self.entries[row[0]].loaded.state in CLOSED]
            yield from successes.separate(destination, ended)
            yield SAVE_STATUSES(destination=destination, now=now, changed=changed)
        yield from approvals.update((e.seq, e.loaded, e.status) for e in self.entries.values())
        entered = [
            (entry.seq, entry.status.state)
            for entry in self.entries.values()
            if entry.status.state is not entry.loaded.state and not entry.pruned
        ]
        yield from owe(destination, entered, now)
        if parked := [
            (entry.seq, wait.seq, wait.state, wait.until and micros(wait.until))
            for entry in self.entries.values()
            if (wait := entry.status.wait) and wait != entry.loaded.wait
        ]:
            yield _SAVE_WAITS(destination=destination, parked=parked)
        if self._events:
            yield _SAVE_EVENTS(now=now, happened=self._events)
        yield from queue.add(waiting)
        unordered = min((row[1] for row in waiting if row[0] == destination), default=None)
        ordered = yield from self._save_order()
        if self._resumed:
            yield _SAVE_FIRST_DUE(now=now, resumed=self._resumed)
        if done := [e for e in emptied if e.status.state in CLOSED and not e.claim]:
            yield from content.unlink({e.seq: e.ordering_key for e in done})
        return NextDue(now, unordered, ordered)

    def _save_order(self) -> Program[int | None]:
        """Put the ordered effects that no claim holds into `lines`, or back into the intake.

        Returns the earliest due time that this adds to the queue, if any. An effect that has been
        claimed before joins its key's line. One that came from the intake returns there, since in a
        line it would overtake the earlier effects that are still in the intake.
        """
        destination = self.destination
        free = [(key, e) for e in self.entries.values() if (key := e.ordering_key) and not e.claim]
        if not free:
            return None
        yield from ordering.take_turn(destination)
        moved = [(key, e) for key, e in free if e.seq in self._released or e.status != e.loaded]
        waited = {
            entry.seq: (entry.queue, key)
            for key, entry in moved
            if entry.seq not in self._released and entry.loaded.state not in CLOSED
        }
        places = yield from ordering.leave(waited)
        if in_intake := waited.keys() - places.keys():
            yield from queue.remove(destination, [(True, INTAKE, seq) for seq in in_intake])
        joining, returning = [], []
        for key, entry in moved:
            if entry.status.state in CLOSED:
                continue
            if (seq := entry.seq) in in_intake:
                returning.append((destination, INTAKE, seq, entry.size, True, True))
            else:
                place = places.get(seq, seq + ordering.FRONT)
                row = key, place, seq, _due(entry), entry.size, entry.has_status
                joining.append((*row, entry.queue))
        yield from queue.add(returning)
        # The effects behind a sleep or an approval were no backlog, so their age starts as it ends.
        freed = {(e.queue, key) for key, e in moved if _rests(e.loaded) and not _rests(e.status)}
        self._resumed += yield from ordering.restart_ages(freed, self.now_micros)
        yield from ordering.join(joining)
        return (yield from ordering.queue_heads({(entry.queue, key) for key, entry in free}))

    def _check_at(self, entry: LockedEffect) -> int | None:
        """Return when the effect's next lookup is due, in µs, or None if it needs no lookup."""
        status = entry.status
        if not status.doubts or status.state in CLOSED or entry.pruned:
            return None
        if entry.next_check is not None:
            return micros(entry.next_check)
        if status.state is State.UNKNOWN:
            return self.now_micros
        return entry.check_at or micros(settled_at(status, None) + _CHECK_PENDING_AFTER)


def begin_change(
    destination: str, seqs: Collection[int], own_claims: Collection[int] = ()
) -> Program[Change]:
    """Lock and load effects, and take them out of the queue. Always end with `Change.save`.

    `own_claims` has the tokens of claims that the caller holds, which are not flagged as disturbed.
    """
    now = yield from begin_locked(destination)
    wanted = sorted(seqs)
    claims = (yield from read_claims(destination)) if own_claims else []
    claimed = {seq for claim in claims for seq in claim.members}
    if exposed := [seq for seq in wanted if seq not in claimed]:
        # An unordered claim takes no lock, so remove the queue rows before reading the claims.
        yield from queue.remove_pending(destination, exposed)
        claims = yield from read_claims(destination)
    claims = [claim for claim in claims if not claim.members.keys().isdisjoint(wanted)]
    if touched := [claim.token for claim in claims if claim.token not in own_claims]:
        claims = [claim for claim in claims if claim.token in own_claims]
        claims += map(StoredClaim.from_row, (yield _DISTURB(touched=touched)))
    holders = {seq: claim for claim in claims for seq in claim.members}

    entries = {}
    for row in (yield _LOAD(destination=destination, wanted=wanted)):
        seq, key, by_caller, due_at, expires_at, size, stored, first_claim, check_at, *rest = row
        id, created_at, is_pruned, name = rest
        status = open_status(id, read_status(stored, first_claim), to_save=True)
        expiry = None if expires_at is None else expires_at / 1e6
        enqueued = seq, id, key, by_caller, created_at / 1e6, due_at, expiry, size, bool(is_pruned)
        entries[seq] = LockedEffect(*enqueued, name, status, status, check_at, holders.get(seq))
    change = Change(destination, now, entries)
    for told in (yield from evidence.take(destination, wanted)):  # from `box.confirm`
        if (entry := change.find(told.seq, told.id)) and entry.status.state is not State.SUCCEEDED:
            entry.result = told.result
            change.apply(entry, after_found(entry.status), "confirmed", told.actor)
    return change


def _rests(status: EffectStatus) -> bool:
    """Whether the effect waits as planned: for a person, or for its job's sleep or signal."""
    job_waits = status.wait is not None and status.wait.state in (State.PENDING, AWAITING_APPROVAL)
    return status.awaits_approval or (job_waits and status.state is State.PENDING)


def _due(entry: LockedEffect) -> int | None:
    """Return when the effect is to be sent, in µs, or None if it is not to be queued."""
    if entry.status.state is not State.PENDING or entry.status.wait or entry.status.awaits_approval:
        return None
    return entry.enqueued_due if entry.status.due_at is None else micros(entry.status.due_at)
