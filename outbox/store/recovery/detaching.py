"""The statements of `outbox detach`, which gives a copy of a database its own namespace."""

from collections.abc import Collection, Sequence

from outbox.db.sql import Program, Sql
from outbox.model import rules
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.model.keys import effect_id
from outbox.model.states import CLOSED
from outbox.store.delivery.changes import begin_change
from outbox.store.delivery.rows import STATUS_JOIN
from outbox.store.delivery.withdrawing import with_followers, withdraw
from outbox.store.recovery import restores
from outbox.store.recovery.restores import Restore

_DETACHING = "being detached"  # no database has this site, so nothing is sent meanwhile
_STRAY = (
    "its id is of the namespace from before `outbox detach`, which the original database still "
    "uses; restart the process that enqueued it, and enqueue it again"
)

_UNFINISHED = Sql(f"""SELECT e.destination, e.seq FROM {{effects}} e {STATUS_JOIN}
    WHERE e.seq > :after AND {restores.IS_UNFINISHED} ORDER BY e.seq LIMIT :limit""")
_RENAME = Sql("UPDATE {installation} SET namespace = :namespace")
_END_HOLDS = Sql("UPDATE {destinations} SET held_from = NULL WHERE held_from IS NOT NULL")
_FINISH_JOBS = Sql("UPDATE {jobs} SET finished = true WHERE NOT finished")
_CLEAR_MISMATCHES = Sql("UPDATE {places} SET mismatch = NULL WHERE mismatch IS NOT NULL")


def begin(actor: str, reason: str) -> Program[None]:
    """Start a detach by stopping all sending from the copy, until `finish` has run."""
    yield from restores.start_epoch(_DETACHING)
    yield from restores.fence(actor, reason)


def unfinished(after: int) -> Program[list[tuple[str, int]]]:
    """Return the destination and seq of the next batch of open effects after the seq `after`."""
    rows = yield _UNFINISHED(after=after, limit=restores.BATCH)
    return [(destination, seq) for destination, seq in rows]


def close(destination: str, seqs: Collection[int], actor: str, reason: str) -> Program[int]:
    """End the effects that a copy has inherited from the original database, and count them.

    Each is cancelled, or abandoned if it may have been applied.
    """
    change = yield from begin_change(destination, seqs)
    inherited = [entry for entry in change.entries.values() if entry.status.state not in CLOSED]
    for entry in inherited:
        before = entry.shown_state
        if was_claimed := entry.claim is not None:
            change.release(entry)
        status = rules.after_detach(entry.status, was_claimed, change.context(entry, None))
        change.apply(entry, status, "detached", actor, reason, before=before)
    yield from change.save()
    return len(inherited)


def finish(site: str, old: str, new: str, actor: str, reason: str) -> Program[None]:
    """Complete a detach: change the namespace from `old` to `new`, and allow sending again.

    `site` becomes the database's accepted site. Restores, holds and jobs that the copy inherited
    from the original database are ended.
    """
    yield from restores.start_epoch(site)
    yield _RENAME(namespace=new)
    yield from restores.close(actor, reason)
    yield from restores.record(actor, reason, detached_from=old)
    yield _END_HOLDS()
    yield _FINISH_JOBS()
    yield _CLEAR_MISMATCHES()


def strays(history: Sequence[Restore], effects: Sequence[Effect]) -> list[int]:
    """Return the seqs of effects whose ids were made with a namespace from before a detach."""
    former = {restore.detached_from for restore in history if restore.detached_from}
    return [
        effect.seq
        for namespace in former
        for effect in effects
        if effect.id_text == effect_id(namespace, effect.destination, effect.key)
    ]


def refuse(claim: Claim, seqs: Collection[int]) -> Program[set[int]]:
    """Fail the claimed effects `seqs`, whose ids use the namespace from before a detach.

    The claim's later effects with the same ordering key are given back. Returns the seqs of all
    effects that have left the claim.
    """
    leaving = with_followers(claim, seqs)
    change = yield from begin_change(claim.destination, leaving, [claim.token])
    for entry in withdraw(change, claim, leaving):
        if entry.seq in seqs:
            status = rules.after_refusal(entry.status, _STRAY, change.context(entry, None))
            change.apply(entry, status, "withheld", claim.holder, _STRAY)
    yield from change.save()
    return leaving
