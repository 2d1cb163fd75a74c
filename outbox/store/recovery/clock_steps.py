"""Corrects stored times after a clock step, which is a jump of the database's clock.

A deadline that protects a call (a lease, an attempt's end, a retry's due time) moves with the
clock, so that it keeps the time that it had left. The start of a provider's dedupe window only ever
moves back, because a forward step may be real time that passed while a machine was paused.
`Doubt.began` and `claimed_at` stay as they are, because providers' records carry them. If a time
may have been stored either before or after the step, a deadline gets the later of its two possible
values, and a window's start the earlier.

To a process whose machine was paused, the database's clock seems to have stepped forward. So a
deadline moves forward by no more than the time since it was stored, and at worst a wait starts
over.

Correcting the times is called the repair, and is done in batches. Every process that has seen the
step works on the batches, and goes on only when all are done.
"""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from outbox.common.clock import clock
from outbox.db.sql import BEGIN, Program, Sql, micros
from outbox.model.states import CLOSED, Doubt, EffectStatus, State
from outbox.store.delivery import tenant_turns
from outbox.store.delivery.changes import begin_change
from outbox.store.delivery.locking import LINES, lock
from outbox.store.delivery.rows import read_claims, to_json

BATCH = 1000
_LOCK = "the clock"  # no destination's name has a space
_GRACE = 3_000_000  # µs for a holder to repeat a renewal that it made just after the step
# Seconds to wait for transactions that began before a step. A frozen process's ends within this
# time, since the server ends a transaction that idles for 10 s with a destination's lock.
_WRITER_PATIENCE = 11.0
# A repair goes through the effects in each of these states in turn. If the clock went back, it then
# has one more part, for the effects that are claimed.
_OPEN_STATES: tuple[str, ...] = (State.FAILED, State.PENDING, State.UNKNOWN)
_CLAIMED = "claimed"

_COLUMNS = """n, at, since, size, error, resume_after, (
    SELECT coalesce(max(b.at - b.size + b.error), 0) FROM {clock_steps} b
    WHERE b.size < 0 AND b.n < s.n)"""
_STATE = Sql("""SELECT {now}, coalesce(max(n), 0), count(resume_after) = 0
    FROM (SELECT n, resume_after FROM {clock_steps} ORDER BY n DESC LIMIT 1) AS latest""")
_AFTER = Sql(f"SELECT {_COLUMNS} FROM {{clock_steps}} s WHERE n > :n ORDER BY n")
_UNREPAIRED = Sql(f"SELECT {_COLUMNS} FROM {{clock_steps}} s WHERE resume_after IS NOT NULL")
_ADD = Sql("""INSERT INTO {clock_steps} (at, since, size, error, resume_after)
    VALUES (:at, :since, :size, :error, :start) RETURNING n""")
_TIME_WRITERS = Sql("{delivery.time_writers}")
_SAVE_PROGRESS = Sql("""UPDATE {clock_steps} SET resume_after = :new
    WHERE n = :n AND resume_after = :old RETURNING n""")

# These two statements move leases as `ClockStep.moved` moves a deadline. A claim whose
# `lease_until` is 0 was ended by a restore, and stays so.
_LEASES_FORWARD = Sql("""UPDATE {claims} SET lease_until = lease_until + CASE
        WHEN claimed_at > :rewound_from AND claimed_at BETWEEN CAST(:at AS bigint) - :by AND :at
        THEN :at - claimed_at ELSE :by END
    WHERE lease_until > 0
        AND (claimed_at NOT BETWEEN :since AND {now} OR claimed_at <= :before OR lease_until < :at)
""")
_LEASES_BACK = Sql("""UPDATE {claims}
    SET lease_until = CASE WHEN lease_until + :by < :grace THEN :grace ELSE lease_until + :by END
    WHERE lease_until > :grace AND claimed_at NOT BETWEEN :since AND {now}""")
_NEXT_OPEN = Sql("""SELECT destination, seq, changed_at FROM {standings}
    WHERE state <> 'succeeded' AND state = :state AND (destination, seq) > (:destination, :seq)
    ORDER BY destination, seq LIMIT :limit""")


class ClockStep(NamedTuple):
    """A recorded jump of the database's clock. Times are microseconds, on the clock after it."""

    n: int
    at: int  # when the step was noticed
    since: int  # the step happened between this time and `at`
    size: int  # negative if the clock went back
    error: int  # how far `size` can be off
    resume_after: str | None  # how far the repair has come, or None once it is complete
    rewound_from: int  # times up to this may be older than they look, after an earlier step back

    def may_be_before(self, stamp: float) -> bool:
        """Whether the time `stamp`, in µs, may have been read from the clock before this jump."""
        return stamp <= self.at - self.size + self.error

    def moved(self, deadline: float, stored_at: float, now: float) -> float:
        """Return `deadline`, which was stored at `stored_at`, corrected for this jump of the clock.

        If it is unclear whether it was stored before the jump, the later of the two possible
        deadlines is returned. Times are seconds.
        """
        may_be_after = (self.since - self.error) / 1e6 <= stored_at <= now
        moves = not may_be_after or (self.size > 0 and self.may_be_before(stored_at * 1e6))
        by = (self.size + self.error) / 1e6
        if self.rewound_from < stored_at * 1e6 <= self.at:
            by = min(by, self.at / 1e6 - stored_at)
        return deadline + by if moves else deadline

    def earlier(self, sent_at: float) -> float:
        """Return `sent_at` corrected for this backward jump of the clock. Times are seconds.

        The jump's margin of error is taken off too, so the result is never too late.
        """
        return sent_at + (self.size - self.error) / 1e6


def state() -> Program[tuple[int, int, bool]]:
    """Return the database's time in µs, and two facts about its clock's latest recorded jump.

    Those are the jump's number, or 0 if there is none, and whether all stored times have been
    corrected for it.
    """
    [(now, n, is_repaired)] = yield _STATE()
    return now, n, bool(is_repaired)


def begin() -> Program[None]:
    """Begin a transaction in which no other process can record a jump of the clock."""
    yield BEGIN()
    yield from lock(_LOCK, LINES)


def after(n: int) -> Program[list[ClockStep]]:
    """Return the recorded jumps of the clock whose number is above `n`, oldest first."""
    return [ClockStep(*row) for row in (yield _AFTER(n=n))]


def moved_back(stamp: float) -> Program[float]:
    """Correct the stored time `stamp`, in seconds, for every later backward jump of the clock."""
    for step in (yield from after(0)):
        if step.size < 0 and step.may_be_before(stamp * 1e6):
            stamp = step.earlier(stamp)
    return stamp


def add(at: int, since: int, size: int, error: int) -> Program[int]:
    """Record a jump of the clock, move the claims' leases with it, and return the jump's number.

    The clock jumped by `size`, give or take `error`, between `since` and `at`. All are
    microseconds. `repair_some` corrects the other stored times.
    """
    waited = yield from _wait_for_time_writers()
    start = to_json((_OPEN_STATES[0], "", 0))
    [(n,)] = yield _ADD(at=at, since=since, size=size, error=error, start=start)
    [step] = yield from after(n - 1)
    move = _LEASES_FORWARD if size > 0 else _LEASES_BACK
    grace = at + micros(waited) + _GRACE
    times = {"at": at, "since": since - error, "before": at - size + error, "grace": grace}
    yield move(by=size + error, rewound_from=step.rewound_from, **times)
    if size < 0:
        yield tenant_turns.REVISIT_ALL(step=n)
    return int(n)


def _wait_for_time_writers() -> Program[float]:
    """Wait for the transactions that are storing a lease or a status. Return the seconds waited.

    They may have read the clock before it jumped. If they committed after the stored times had been
    corrected, theirs would stay wrong.
    """
    began = clock()
    writers = {name for (name,) in (yield _TIME_WRITERS())}
    while writers and clock() < began + _WRITER_PATIENCE:
        writers &= {name for (name,) in (yield _TIME_WRITERS())}
    return clock() - began


def repair_some() -> Program[bool]:
    """Correct a batch of stored times for the clock's latest jump. Return False if none is left."""
    for row in (yield _UNREPAIRED()):
        step = ClockStep(*row)
        part, destination, seq = msgspec.json.decode(step.resume_after or "")
        if part == _CLAIMED:
            yield from _move_claimed(step, destination)
        else:
            yield from _move_statuses(step, part, destination, seq)
        return True
    return False


def _save_progress(step: ClockStep, to: tuple[str, str, int] | None) -> Program[bool]:
    """Store how far the stored times have been corrected for this clock step.

    `to` has a state (or `_CLAIMED`), and the destination and seq to go on after. None means that
    the repair is complete. Returns False if another process has already done this batch.
    """
    return bool((yield _SAVE_PROGRESS(n=step.n, old=step.resume_after, new=to and to_json(to))))


def _end_part(step: ClockStep, part: str) -> Program[bool]:
    """Record that the effects in `part`, a state or `_CLAIMED`, are corrected for this clock step.

    The repair then goes on to the next part, if any. Returns False if another process was first.
    """
    parts = _OPEN_STATES if step.size > 0 else (*_OPEN_STATES, _CLAIMED)
    left = parts[parts.index(part) + 1 :]
    return _save_progress(step, (left[0], "", 0) if left else None)


def _move_statuses(step: ClockStep, state: str, destination: str, seq: int) -> Program[None]:
    """Correct the stored times of the next batch of effects in `state`, for a jump of the clock.

    The batch starts after the effect that `destination` and `seq` name.
    """
    rows = yield _NEXT_OPEN(state=state, destination=destination, seq=seq, limit=BATCH)
    if not rows:
        yield from _end_part(step, state)
        return
    destination = rows[0][0]
    changed_at = {seq: at / 1e6 for name, seq, at in rows if name == destination}
    change = yield from begin_change(destination, changed_at)
    if (yield from _save_progress(step, (state, destination, max(changed_at)))):
        for seq, entry in change.entries.items():
            entry.status = _moved(entry.status, step, changed_at[seq], change.now)
            was_due = change.now_micros < entry.enqueued_due <= micros(changed_at[seq])
            if was_due and entry.status.due_at is None:  # as for an effect that needs approval
                entry.status = replace(entry.status, due_at=change.now)
            entry.check_at = entry.check_at and entry.check_at + min(step.size, 0)
    yield from change.save()


def _moved(status: EffectStatus, step: ClockStep, changed_at: float, now: float) -> EffectStatus:
    """Return `status`, which was stored at `changed_at`, with its times corrected for the jump."""

    def moved(at: float | None) -> float | None:
        return at and step.moved(at, changed_at, now)

    def moved_doubt(doubt: Doubt) -> Doubt:
        is_reported = doubt.claim is None and not doubt.restore  # else `ended` is an estimate
        stored_at = doubt.ended if is_reported else min(doubt.began, doubt.ended)
        return replace(doubt, ended=step.moved(doubt.ended, stored_at, now))

    sent = [at for at in (status.first_sent_at, *(d.began for d in status.doubts)) if at]
    return replace(
        status,
        doubts=tuple(map(moved_doubt, status.doubts)),
        first_sent_at=step.earlier(min(sent)) if sent and step.size < 0 else status.first_sent_at,
        due_at=moved(status.due_at),
        retrying_since=moved(status.retrying_since),
        wait=status.wait and replace(status.wait, until=moved(status.wait.until)),
    )


def _move_claimed(step: ClockStep, done: str) -> Program[None]:
    """After the clock went back, move back `first_sent_at` of the effects that are claimed now.

    Otherwise their attempts would report a start that now lies in the future. Each call handles one
    destination: the first with claims whose name sorts after the name `done`.
    """
    claims = [c for c in (yield from read_claims(None)) if c.destination > done and c.members]
    if not claims:
        yield from _end_part(step, _CLAIMED)
        return
    destination = min(claim.destination for claim in claims)
    seqs = [seq for claim in claims if claim.destination == destination for seq in claim.members]
    change = yield from begin_change(destination, seqs)
    if (yield from _save_progress(step, (_CLAIMED, destination, 0))):
        for entry in change.entries.values():
            claim = entry.claim
            if claim is None or entry.status.state in CLOSED:
                continue
            if claim.contract.dedupes_for or claim.claimed_at > change.now:
                sent = step.earlier(claim.claimed_at)
                sent = min(sent, entry.status.first_sent_at or sent)
                entry.status = replace(entry.status, first_sent_at=sent, due_at=change.now)
    yield from change.save()
