"""Emptying settled effects in place. Id, fingerprint and final state stay, so keys stay taken.

A pass walks the ledger once, from a stored mark. What it can't prune yet goes into `passed_over`,
with a time at which it had not settled, and is looked at again when that time is old enough.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from outbox.db.sql import Program, Sql, micros, read_clock
from outbox.model.states import EffectStatus, State
from outbox.store.delivery.locking import begin_locked
from outbox.store.delivery.rows import STATUS_JOIN, read_claims, read_status, to_json

# SQLite uses the numbers of deleted rows again, so the mark steps back past younger rows.
_MARK = Sql("""SELECT seq FROM {effects} WHERE seq <= (SELECT seq FROM {prune_mark})
    AND created_at <= (SELECT created_at FROM {prune_mark}) ORDER BY seq DESC LIMIT 1""")
_MOVE_MARK = Sql("UPDATE {prune_mark} SET seq = :seq, created_at = :at WHERE created_at <= :at")
# An open transaction may yet commit a lower seq. Another role's start is hidden from us.
_ALL_COMMITTED_BEFORE = Sql(
    postgresql="""SELECT CAST(1000000 * date_part('epoch', least(
        now(),
        (SELECT min(coalesce(xact_start, now() - interval '1 hour')) FROM pg_stat_activity
            WHERE datname = current_database() AND backend_xid IS NOT NULL),
        (SELECT min(prepared) - interval '1 hour' FROM pg_prepared_xacts)
    ) - interval '1 minute') AS bigint)""",
    sqlite="SELECT {now}",
)
_NEXT = Sql("""SELECT seq, destination, created_at,
        key <> '' AND (SELECT 1 FROM {passed_over} WHERE seq = e.seq) IS NULL
    FROM {effects} e WHERE seq > :after ORDER BY seq LIMIT :limit""")
_NEXT_PASSED_OVER = Sql("""
    SELECT p.open_at, p.seq, (SELECT destination FROM {effects} WHERE seq = p.seq)
    FROM {passed_over} p WHERE p.open_at < :cutoff AND (p.open_at, p.seq) > (:at, :seq)
    ORDER BY p.open_at, p.seq LIMIT :limit""")
# A job that goes on needs the results of its earlier steps. One that has gone past a rejected
# step has dealt with the rejection.
_JOB_GOES_ON = """CASE WHEN e.by_caller THEN (
    SELECT 1 FROM {places} own LEFT JOIN {jobs} j ON j.id = own.job
    WHERE own.effect = e.id AND own.is_step AND (NOT j.finished OR j.id IS NULL AND (
        SELECT count(*) FROM {places} p JOIN {effects} step ON step.id = p.effect
        LEFT JOIN {standings} t ON t.destination = step.destination AND t.seq = step.seq
        WHERE p.job = own.job AND coalesce(t.state, '') NOT IN ('succeeded', 'cancelled')
            AND NOT (coalesce(t.state, '') = 'failed' AND p.number < (
                SELECT max(number) FROM {places} WHERE job = own.job
            ))
    ) > 0)
) END"""
_LOAD = Sql(
    f"""SELECT e.seq, e.by_caller, s.standing, s.claim, s.changed_at, s.result IS NOT NULL,
        {_JOB_GOES_ON}
    FROM {{wanted}} CROSS JOIN {{effects}} e {STATUS_JOIN}
    WHERE e.seq = wanted.seq AND e.key <> ''""",
    wanted="seq bigint",
)
_GONE = "seq IN (SELECT seq FROM {gone})"
_EMPTY_EFFECTS = Sql(
    f"""UPDATE {{effects}} SET key = '', payload = :nothing, is_json = false, options = NULL,
        ordering_key = NULL, run = NULL, run_step = NULL WHERE {_GONE}""",
    gone="seq bigint",
)
# Without the IN, SQLite would read all of the destination's standings.
_EMPTY_STANDINGS = Sql(
    """UPDATE {standings} AS s SET state = bare.state, standing = bare.standing, result = NULL
    FROM {bare}
    WHERE s.destination = :destination AND s.seq = bare.seq
        AND s.seq IN (SELECT seq FROM {bare})""",
    bare="seq bigint, state text, standing text",
)
_DELETE_EVENTS = Sql(f"DELETE FROM {{events}} WHERE {_GONE}", gone="seq bigint")
_DONE_WITH = Sql(f"DELETE FROM {{passed_over}} WHERE {_GONE}", gone="seq bigint")
_PASS_OVER = Sql(
    """INSERT INTO {passed_over} (seq, open_at) SELECT * FROM {later} WHERE true
    ON CONFLICT (seq) DO UPDATE SET open_at = excluded.open_at""",
    later="seq bigint, open_at bigint",
)


class PruneBounds(NamedTuple):
    """Of one pass. Times are microseconds."""

    cutoff: int
    mark: int
    committed_before: int


class PruneCandidate(NamedTuple):
    seq: int
    destination: str
    created_at: int
    undecided: bool  # neither pruned nor passed over


def begin_pass(older_than: float) -> Program[PruneBounds]:
    cutoff = micros((yield from read_clock()) - older_than)
    [(committed_before,)] = yield _ALL_COMMITTED_BEFORE()
    mark = yield _MARK()
    return PruneBounds(cutoff, mark[0][0] if mark else 0, committed_before)


def next_effects(after: int, cutoff: int, limit: int) -> Program[list[PruneCandidate]]:
    """The next in the ledger, up to the last old one. A clock that stepped mixes young ones in."""
    seen = [PruneCandidate(*row) for row in (yield _NEXT(after=after, limit=limit))]
    while seen and seen[-1].created_at >= cutoff:
        seen.pop()
    return seen


def next_passed_over(
    after: tuple[int, int], cutoff: int, limit: int
) -> Program[Sequence[tuple[int, int, str | None]]]:
    """Time, seq and destination, which is None if the effect has been deleted."""
    return (yield _NEXT_PASSED_OVER(at=after[0], seq=after[1], cutoff=cutoff, limit=limit))


def move_mark(to: PruneCandidate) -> Program[None]:
    yield _MOVE_MARK(seq=to.seq, at=to.created_at)


def prune(destination: str, seqs: Sequence[int], cutoff: int, dry_run: bool) -> Program[int]:
    """Prune those that settled before `cutoff`, and pass over the others. Counts the first."""
    now = 0 if dry_run else (yield from begin_locked(destination))
    held = {seq for claim in (yield from read_claims(destination)) for seq in claim.members}
    gone, bare, later = [], [], {}
    for row in (yield _LOAD(wanted=seqs)):
        seq, by_caller, stored, claim, changed_at, has_result, job_goes_on = row
        status = read_status(stored, claim)
        if by_caller and status.state is State.FAILED:
            # The caller got this rejection. Closing it keeps `retry` and a restore from reopening
            # an effect that has no key left. Its `stop` still says that it was rejected.
            status = replace(status, state=State.CANCELLED)
        if seq in held or job_goes_on or not _is_settled(status):
            later[seq] = now
        elif changed_at >= cutoff:
            later[seq] = changed_at
        else:
            gone.append(seq)
            if stored or has_result:
                bare.append((seq, status.state, stored and to_json(_final(status))))
    if not dry_run:
        yield _EMPTY_EFFECTS(gone=gone, nothing=b"")
        yield _EMPTY_STANDINGS(destination=destination, bare=bare)
        yield _DELETE_EVENTS(gone=gone)
        yield _DONE_WITH(gone=[seq for seq in seqs if seq not in later])
        yield _PASS_OVER(later=list(later.items()))
    return len(gone)


def _is_settled(status: EffectStatus) -> bool:
    """An abandoned or a duplicated effect is an open question, and its history the evidence."""
    return status.state in (State.SUCCEEDED, State.CANCELLED) and not status.duplicated


def _final(status: EffectStatus) -> EffectStatus:
    return EffectStatus(
        status.state, status.attempts, stop=status.stop, applied_by=status.applied_by
    )
