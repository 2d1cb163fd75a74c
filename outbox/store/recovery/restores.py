"""The statements that record a restore, and put in doubt the effects that it may have affected.

Each restore starts a new epoch. Before a sender may claim in it, the sender must catch up: it puts
its destination's open effects in doubt, since the restore may have erased their attempts. Those
doubts get the contract that the sender has now.
"""

from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from outbox.db.sql import BEGIN, Program, Sql, micros
from outbox.model import rules
from outbox.model.claims import Claim, new_token
from outbox.model.states import CLOSED, NEW, Contract, EffectStatus
from outbox.store.cursors.changes import fence_all
from outbox.store.delivery import intake_floor
from outbox.store.delivery.changes import Change, LockedEffect, begin_change
from outbox.store.delivery.locking import begin_locked
from outbox.store.delivery.marks import LIVE_FOR
from outbox.store.delivery.outcomes import recover_entry
from outbox.store.delivery.rows import STATUS_JOIN
from outbox.store.delivery.withdrawing import with_followers, withdraw
from outbox.store.recovery.clock_steps import moved_back

BATCH = 1000
FIRST_EPOCH = 0  # of a database that was never restored
HELD_CALL = (
    "it is held, since it may repeat a call that a restore erased; "
    "`outbox restored --done` ends the hold"
)

IS_UNFINISHED = f"coalesce(s.state, '') NOT IN {tuple(map(str, sorted(CLOSED)))}"
_NEW_EPOCH = Sql("""UPDATE {installation} SET epoch = :epoch, site = coalesce(:site, site)
    WHERE epoch = coalesce(CAST(:ending AS bigint), epoch) RETURNING epoch, {durably}""")
_ACCEPT_SITE = Sql("UPDATE {installation} SET site = :site WHERE site = :replacing")
# Whatever was erased came after the last outcome that survived. An outcome from long after the last
# surviving mark does not count: a relay that lived through the restore may have recorded it since.
_SURVIVED_TO = f"""(SELECT coalesce(max(at), {{now}}) + {micros(LIVE_FOR)} FROM {{marks}}
    WHERE token <> 0 AND moved_to IS NULL)"""
_ADD = Sql(f"""
    INSERT INTO {{restores}}
        (at, erased_since, last_seq, is_open, lossless, actor, reason, detached_from)
    SELECT {{now}},
        coalesce(
            (SELECT max(at) FROM (
                SELECT max(changed_at) AS at FROM {{standings}} WHERE changed_at <= {_SURVIVED_TO}
                UNION ALL
                SELECT max(changed_at) FROM {{successes}} WHERE changed_at <= {_SURVIVED_TO}
            ) AS outcomes),
            (SELECT min(created_at) FROM {{effects}}), 0
        ),
        coalesce((SELECT max(seq) FROM {{effects}}), 0),
        :is_open, :lossless, :actor, :reason, :detached_from
""")
_FENCE_CLAIMS = Sql("UPDATE {claims} SET lease_until = 0, disturbed = true")
_RESTORES = Sql("""SELECT n, at, erased_since, last_seq, is_open, lossless, actor, reason,
    detached_from FROM {restores} ORDER BY n""")
_CLOSE = Sql("""
    UPDATE {restores} SET is_open = false, lossless = :lossless, closed_at = {now},
        closed_by = :actor, closed_because = :reason
    WHERE is_open AND n >= :first RETURNING n
""")
_CAUGHT_UP = Sql("SELECT restores_seen FROM {destinations} WHERE name = :destination")
_SET_CAUGHT_UP = Sql("""
    INSERT INTO {destinations} AS d (name, restores_seen) VALUES (:destination, :n)
    ON CONFLICT (name) DO UPDATE SET restores_seen = excluded.restores_seen
    WHERE d.restores_seen < excluded.restores_seen
""")
_UNFINISHED = Sql(f"""
    SELECT e.seq FROM {{effects}} e {STATUS_JOIN}
    WHERE e.destination = :destination AND e.seq > :after AND e.seq <= :last_seq
        AND {IS_UNFINISHED} ORDER BY e.seq LIMIT :limit
""")
_SET_HOLD = Sql("""INSERT INTO {destinations} (name, held_from) VALUES (:destination, :held_from)
    ON CONFLICT (name) DO UPDATE SET held_from = excluded.held_from""")
_HOLDS = Sql("SELECT name, held_from FROM {destinations} WHERE held_from IS NOT NULL ORDER BY name")
_HELD = Sql("""SELECT name FROM {destinations}
    WHERE held_from <= {now} AND EXISTS (SELECT 1 FROM {restores} WHERE is_open) ORDER BY name""")
_IN_DOUBT = Sql("SELECT destination, seq FROM {standings} WHERE check_at IS NOT NULL")


class Restore(NamedTuple):
    """A record that the database went back in time, or that it was moved or detached."""

    n: int
    at: float  # when it was recorded
    erased_since: float  # commits from this time on may be lost
    last_seq: int  # effects with a later seq were enqueued after it was recorded
    is_open: bool  # new effects may still be replays of erased ones
    lossless: bool
    actor: str
    reason: str
    detached_from: str | None  # set if this is no restore, but a copy that took its own namespace


class Sender(NamedTuple):
    """A relay's or caller's settings for one destination, as far as they matter after a restore."""

    destination: str
    contract: Contract
    lease: float
    has_lookup: bool


def history() -> Program[list[Restore]]:
    """Return every recorded restore, oldest first."""
    found = []
    for n, at, since, last_seq, is_open, lossless, *words in (yield _RESTORES()):
        # A hold begins a fixed time after `since`, and a step back of the clock must not delay it.
        since = (yield from moved_back(since / 1e6)) if is_open else since / 1e6
        found.append(Restore(n, at / 1e6, since, last_seq, bool(is_open), bool(lossless), *words))
    return found


def declare(
    actor: str, reason: str, site: str | None = None, ending: int | None = None
) -> Program[None]:
    """Record that the database has lost commits, and end every claim and cursor run.

    A given `site` becomes the database's accepted site. If the epoch `ending` is given and is over
    already, another process has declared the restore, and nothing happens.
    """
    if (yield from start_epoch(site, ending)):
        yield from record(actor, reason, is_open=True)
        yield from fence(actor, reason)


def accept_move(actor: str, reason: str, site: str, ending: int) -> Program[bool]:
    """Record a failover that lost nothing. Return False if another process has recorded it.

    `site` and `ending` are as for `start_epoch`.
    """
    if accepted := (yield from start_epoch(site, ending)):
        yield from record(actor, reason, lossless=True)
    return accepted


def accept_site(site: str, replacing: str = "") -> Program[None]:
    """Store `site` as the database's identity, if the stored one is still `replacing`.

    This records no restore, and is for new and emptied databases.
    """
    yield _ACCEPT_SITE(site=site, replacing=replacing)


def start_epoch(site: str | None, ending: int | None = None) -> Program[bool]:
    """Begin a transaction and change the epoch, which stops all claims until senders catch up.

    A given `site` becomes the database's accepted identity. If `ending` is given and is no longer
    the current epoch, nothing changes and the result is False.
    """
    yield BEGIN()
    has_started = bool((yield _NEW_EPOCH(epoch=new_token(), site=site, ending=ending)))
    if has_started:
        yield intake_floor.FORGET_ALL()
    return has_started


def record(
    actor: str,
    reason: str,
    *,
    is_open: bool = False,
    lossless: bool = False,
    detached_from: str | None = None,
) -> Program[None]:
    """Add a row to `restores`, with an estimate of the time from which commits may be lost.

    The keyword arguments are stored as the fields of `Restore` with the same names.
    """
    yield _ADD(
        actor=actor, reason=reason, is_open=is_open, lossless=lossless, detached_from=detached_from
    )


def fence(actor: str, reason: str) -> Program[None]:
    """End every claim's lease and every cursor run, so that their holders can't carry on."""
    yield _FENCE_CLAIMS()
    yield from fence_all(actor, reason)


def close(actor: str, reason: str, *, first: int = 0, lossless: bool = False) -> Program[bool]:
    """Mark the open restores from number `first` on as done. Return False if there are none.

    While a restore is open, new effects may be replays of erased ones. `lossless` records that the
    restores turned out to have lost nothing.
    """
    return bool((yield _CLOSE(first=first, lossless=lossless, actor=actor, reason=reason)))


def set_hold(destination: str, held_from: float | None) -> Program[None]:
    """Store the time from which a restore forbids sending to a destination, or None for never.

    This is only for showing to operators. Each sender works the time out for itself.
    """
    yield _SET_HOLD(destination=destination, held_from=held_from and micros(held_from))


def holds() -> Program[dict[str, float]]:
    """Return, by destination, the time from which a restore forbids sending, past or future."""
    return {name: held_from / 1e6 for name, held_from in (yield _HOLDS())}


def held() -> Program[list[str]]:
    """Return the destinations and `once` names to which a restore forbids sending now."""
    return [name for (name,) in (yield _HELD())]


def wait_for_changes(destination: str) -> Program[None]:
    """Wait until the changes that are under way for this destination have committed."""
    yield from begin_locked(destination)


def unseen(destination: str) -> Program[list[Restore]]:
    """Return the restores that no sender has yet caught up with for this destination.

    Catching up means putting its open effects in doubt. Restores that lost nothing are left out.
    """
    restores = [restore for restore in (yield from history()) if not restore.lossless]
    rows = (yield _CAUGHT_UP(destination=destination)) if restores else ()
    return [restore for restore in restores if restore.n > (rows[0][0] if rows else 0)]


def doubt_some(sender: Sender, restore: Restore, after: int) -> Program[int]:
    """Put in doubt a batch of effects whose attempts the restore may have erased.

    The batch has the destination's open effects after the seq `after`. Returns the `after` for the
    next call, or `restore.last_seq` after the final batch. That batch also records that the
    destination has caught up with the restore.
    """
    destination = sender.destination
    rows = yield _UNFINISHED(
        destination=destination, after=after, last_seq=restore.last_seq, limit=BATCH
    )
    change = yield from begin_change(destination, [seq for (seq,) in rows])
    # Another relay may have finished this, or an operator may have lifted it.
    is_unseen = restore.n in [other.n for other in (yield from unseen(destination))]
    for entry in change.entries.values() if is_unseen else ():
        recover_entry(change, entry)
        # An effect with no delay was due at once, even if this server's clock is behind.
        never_due = entry.enqueued_due / 1e6 > max(restore.at + sender.lease, entry.created_at)
        if not never_due or entry.status != NEW:  # an approval or a job's wait moves the due time
            _doubt(change, entry, sender, restore, "restored")
    yield from change.save()
    if is_unseen and len(rows) == BATCH:
        return int(rows[-1][0])
    yield _SET_CAUGHT_UP(destination=destination, n=restore.n)
    return restore.last_seq


def divert_replays(sender: Sender, restore: Restore, claim: Claim) -> Program[set[int]]:
    """After a restore, take a claim's never-tried effects out of it and put them in doubt.

    Each may repeat an effect that was sent and then erased, so it must be looked up first. Later
    effects with the same ordering key are given back. Returns all seqs that left the claim.
    """
    change = yield from begin_change(sender.destination, claim.members, [claim.token])
    safe = {seq for seq, e in change.entries.items() if e.is_in(claim) and not e.status.is_untried}
    diverted = with_followers(claim, claim.members.keys() - safe)
    for entry in withdraw(change, claim, diverted):
        if entry.status.is_untried:
            _doubt(change, entry, sender, restore, "maybe_replayed")
    yield from change.save()
    return diverted


def hold_call(sender: Sender, restore: Restore, claim: Claim) -> Program[bool]:
    """Stop a claimed `once` call that may repeat one that a restore erased, and put it in doubt.

    Return True if the call must not be made.
    """
    change = yield from begin_change(sender.destination, claim.members, [claim.token])
    is_open = any(other.is_open for other in (yield from history()))
    is_held = False
    for entry in change.entries.values():
        if not entry.is_in(claim):
            is_held = True  # the claim was lost meanwhile
        elif is_open and _may_be_replay(entry, restore):
            is_held = True
            change.release(entry)
            entry.status = replace(entry.status, error=HELD_CALL)
            _doubt(change, entry, sender, restore, "held")
    yield from change.save()
    return is_held


def _may_be_replay(entry: LockedEffect, restore: Restore) -> bool:
    """Return whether the effect may repeat one that was sent and that the restore erased.

    That is so if it was created after the restore, unless an operator has allowed it to be sent.
    """
    first_sent_at = entry.status.first_sent_at  # a release dates this back to `erased_since`
    was_released = first_sent_at is not None and first_sent_at <= restore.erased_since
    return entry.seq > restore.last_seq and not was_released


def in_doubt() -> Program[list[tuple[str, int]]]:
    """Return the destination and seq of every open effect that is in doubt."""
    return sorted(map(tuple, (yield _IN_DOUBT())))


def lift(destination: str, seqs: Collection[int], n: int, actor: str, reason: str) -> Program[int]:
    """Remove the doubt that restore `n` put on these effects, as it turns out to have lost nothing.

    Returns how many had that doubt.
    """
    change = yield from begin_change(destination, seqs)
    doubted = [e for e in change.entries.values() if any(d.restore == n for d in e.status.doubts)]
    for entry in doubted:
        context = change.context(entry, None)
        status = rules.after_lossless(_without_hold_error(entry.status), n, context)
        change.apply(entry, status, "lossless", actor, reason)
    yield from change.save()
    return len(doubted)


def release(destination: str, seqs: Collection[int], actor: str, reason: str) -> Program[None]:
    """Allow `once` calls that `hold_call` stopped after a restore, and remove their doubt.

    Any other effects in `seqs` are left alone.
    """
    change = yield from begin_change(destination, seqs)
    for entry in [e for e in change.entries.values() if e.status.error == HELD_CALL]:
        status, context = _without_hold_error(entry.status), change.context(entry, None)
        for n in {doubt.restore for doubt in status.doubts if doubt.replay}:
            status = rules.after_lossless(status, n, context)
        change.apply(entry, status, "released", actor, reason)
    yield from change.save()


def _without_hold_error(status: EffectStatus) -> EffectStatus:
    return replace(status, error="") if status.error == HELD_CALL else status


def _doubt(
    change: Change, entry: LockedEffect, sender: Sender, restore: Restore, kind: str
) -> None:
    """Put the effect in doubt, because the restore may have erased an attempt to send it.

    If that changes its status, an event of this `kind` is added to its history.
    """
    # Only an effect newer than the last surviving outcome can be the replay of an erased one.
    is_new = entry.seq > restore.last_seq
    may_be_replay = is_new or (sender.has_lookup and entry.created_at >= restore.erased_since)
    erased = rules.ErasedAttempts(
        restore.n,
        since=None if is_new else entry.created_at,
        replay_since=restore.erased_since if may_be_replay else None,
        lease_until=restore.at + sender.lease,
        contract=sender.contract,
    )
    status = rules.after_restore(entry.status, erased, change.context(entry, sender.contract))
    if status != entry.status:
        change.apply(entry, status, kind, restore.actor, restore.reason)
