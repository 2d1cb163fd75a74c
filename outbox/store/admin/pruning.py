"""Prunes effects that ended long ago: removes their content, history and results.

An effect's id, fingerprint and state stay, so that its key can't be used again.

Destinations that share a retention are called a scope. Each pass over a scope reads the ledger in
order of seq, from where the previous pass stopped. An effect that can't be pruned yet is noted in
the table `passed_over`, with a time (`open_at`) before which it had not ended. Later passes examine
it again once that time is older than the retention.
"""

from collections.abc import Sequence
from typing import NamedTuple

from outbox.db.sql import Layout, Program, Sql, micros, read_clock
from outbox.model import rules
from outbox.model.states import CLOSED, EffectStatus, State
from outbox.store.delivery import content, successes
from outbox.store.delivery.locking import begin_locked
from outbox.store.delivery.owed_handlers import is_handled
from outbox.store.delivery.rows import STATUS_JOIN, read_claims, read_status, to_json
from outbox.store.delivery.tallies import standings_where

# SQLite reuses the seqs of deleted rows, so start before any row that is newer than the saved one.
_READ_PROGRESS = Sql("""SELECT (
        SELECT seq FROM {effects} WHERE seq <= mark.seq AND created_at <= mark.created_at
        ORDER BY seq DESC LIMIT 1
    ) FROM {prune_mark} mark WHERE scope IN ('', :scope)""")
_SAVE_PROGRESS = Sql("""INSERT INTO {prune_mark} AS mark (scope, seq, created_at)
    VALUES (:scope, :seq, :at)
    ON CONFLICT (scope) DO UPDATE SET seq = :seq, created_at = :at WHERE mark.created_at <= :at""")
_ALL_COMMITTED_BEFORE = Sql("{admin.all_committed_before}")
_NEXT = Sql("""SELECT seq, destination, created_at,
        key <> '' AND (SELECT 1 FROM {passed_over} WHERE seq = e.seq) IS NULL
    FROM {effects} e WHERE seq > :after ORDER BY seq LIMIT :limit""")
_NEXT_PASSED_OVER = Sql("""
    SELECT p.open_at, p.seq, (SELECT destination FROM {effects} WHERE seq = p.seq)
    FROM {passed_over} p WHERE p.open_at < :cutoff AND (p.open_at, p.seq) > (:at, :seq)
    ORDER BY p.open_at, p.seq LIMIT :limit""")
# Finds old failed and abandoned effects that a pass without `failed_too` left alone. That pass
# noted them as still open, so their `open_at` can be later than the time when they ended.
_FAILURES = standings_where("counted_as IN ('failed', 'abandoned')")
_NEXT_SPARED = Sql(f"""SELECT s.destination, s.seq FROM {_FAILURES}
    {{probe: {{passed_over}} p; p.seq = s.seq}}
    WHERE s.changed_at < :cutoff AND p.open_at >= :cutoff AND s.seq > :after
    ORDER BY s.seq LIMIT :limit""")
# An unfinished job needs the results of its earlier steps, so those are kept. A failed step does
# not make its job unfinished if a later step has run, because the job handled the rejection.
_JOB_IS_UNFINISHED = """CASE WHEN e.by_caller THEN (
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
_HANDLER_IS_OWED = "(SELECT 1 FROM {handler_runs} WHERE seq = e.seq AND ended_at IS NULL LIMIT 1)"
_LOAD = Sql(
    f"""SELECT e.seq, e.by_caller, s.standing, s.claim, s.changed_at, s.batch IS NOT NULL,
        coalesce({_JOB_IS_UNFINISHED}, {_HANDLER_IS_OWED}), {is_handled("e.seq")}
    FROM {{wanted}} {{probe: {{effects}} e; e.seq = wanted.seq}} {STATUS_JOIN}
    WHERE e.key <> ''""",
    wanted="seq bigint",
)
_PRUNED = "seq IN (SELECT seq FROM {pruned})"
# Without the IN, SQLite would read all of the destination's status rows.
_EMPTY_STATUSES = Sql(
    """UPDATE {standings} AS s SET state = minimal.state, standing = minimal.standing,
        result = NULL, holder = NULL, claimed_at = NULL
    FROM {minimal}
    WHERE s.destination = :destination AND s.seq = minimal.seq
        AND s.seq IN (SELECT seq FROM {minimal})""",
    minimal="seq bigint, state text, standing text",
)
_DELETE_HISTORY = "DELETE FROM {events} WHERE seq", "DELETE FROM {handler_runs} WHERE seq"
_FORGET_PASSED_OVER = Sql(f"DELETE FROM {{passed_over}} WHERE {_PRUNED}", pruned="seq bigint")
_PASS_OVER = Sql(
    """INSERT INTO {passed_over} (seq, open_at) SELECT * FROM {later} WHERE true
    ON CONFLICT (seq) DO UPDATE SET open_at = excluded.open_at""",
    later="seq bigint, open_at bigint",
)


class PruneBounds(NamedTuple):
    """Where a pruning pass starts, and how old an effect must be. Times are in microseconds."""

    cutoff: int  # effects that settled before this are pruned
    start: int  # the seq up to which earlier passes have dealt with every effect
    committed_before: int  # no open transaction can still add an effect older than this


class PruneCandidate(NamedTuple):
    """An effect that a pruning pass has come to, with its creation time in microseconds."""

    seq: int
    destination: str
    created_at: int
    undecided: bool  # neither pruned nor passed over


def begin_pass(older_than: float, scope: str = "") -> Program[PruneBounds]:
    """Return the bounds of a pass that prunes what ended over `older_than` seconds ago.

    `scope` names the set of destinations whose saved progress the pass continues from.
    """
    cutoff = micros((yield from read_clock()) - older_than)
    [(committed_before,)] = yield _ALL_COMMITTED_BEFORE()
    start = max((seq or 0 for (seq,) in (yield _READ_PROGRESS(scope=scope))), default=0)
    return PruneBounds(cutoff, start, committed_before)


def next_effects(after: int, cutoff: int, limit: int) -> Program[list[PruneCandidate]]:
    """Read the effects after the seq `after`, up to the last one created before `cutoff`.

    Newer effects can be among them if the database's clock has stepped back.
    """
    seen = [PruneCandidate(*row) for row in (yield _NEXT(after=after, limit=limit))]
    while seen and seen[-1].created_at >= cutoff:
        seen.pop()
    return seen


def next_passed_over(
    after: tuple[int, int], cutoff: int, limit: int
) -> Program[Sequence[tuple[int, int, str | None]]]:
    """Read skipped effects from `passed_over` that may have ended before `cutoff`.

    Each row is (`open_at`, seq, destination), where `open_at` is a time before which the effect had
    not ended. The destination is None if the effect has been deleted. `after` is the first two
    values of the last row read.
    """
    return (yield _NEXT_PASSED_OVER(at=after[0], seq=after[1], cutoff=cutoff, limit=limit))


def next_spared(after: int, cutoff: int, limit: int) -> Program[Sequence[tuple[str, int]]]:
    """Read the (destination, seq) of failed and abandoned effects that ended before `cutoff`.

    A pass without `failed_too` skips such effects, and notes them in `passed_over` as if they had
    not ended yet. This finds those whose noted time is not before `cutoff`, which
    `next_passed_over` therefore misses.
    """
    return (yield _NEXT_SPARED(after=after, cutoff=cutoff, limit=limit))


def save_progress(to: PruneCandidate, scope: str) -> Program[None]:
    """Record that later passes over the scope can start after this effect."""
    yield _SAVE_PROGRESS(scope=scope, seq=to.seq, at=to.created_at)


def prune(
    layout: Layout,
    destination: str,
    seqs: Sequence[int],
    cutoff: int,
    failed_too: bool,
    dry_run: bool,
) -> Program[int]:
    """Prune the effects among `seqs` that ended before `cutoff`, and return how many.

    The others are noted in `passed_over`, for a later pass. Two kinds are pruned only with
    `failed_too`: abandoned effects, and failures that no `once` caller or `on_failed` has learned
    of.
    """
    now = 0 if dry_run else (yield from begin_locked(destination))
    in_claims = {seq for claim in (yield from read_claims(destination)) for seq in claim.members}
    closed, failed, minimal, lone, later = list[int](), list[int](), [], {}, {}
    for row in (yield _LOAD(wanted=seqs)):
        seq, by_caller, stored, claim, changed_at, is_batched, is_needed, handled = row
        status = rules.after_prune(read_status(stored, claim), bool(by_caller or handled))
        if seq in in_claims or is_needed or not _has_ended(status, failed_too):
            later[seq] = now
        elif changed_at >= cutoff:
            later[seq] = changed_at
        else:
            (closed if status.state in CLOSED else failed).append(seq)
            if is_batched:
                continue
            minimal.append((seq, status.state, stored and to_json(_final(status))))
            if not stored and not by_caller:  # `once` looks for its calls in `standings` only
                lone[seq] = changed_at, claim
    pruned = closed + failed
    if not dry_run:
        jobs = yield from content.remove(layout, destination, closed, failed)
        yield from content.apply(content.OF_JOBS, jobs, "uuid")
        yield from successes.gather(layout, destination, lone)
        yield _EMPTY_STATUSES(destination=destination, minimal=minimal)
        yield from content.apply(_DELETE_HISTORY, pruned)
        yield _FORGET_PASSED_OVER(pruned=[seq for seq in seqs if seq not in later])
        yield _PASS_OVER(later=list(later.items()))
    return len(pruned)


def _has_ended(status: EffectStatus, failed_too: bool) -> bool:
    """Whether the effect is in a state in which it may be pruned once it is old enough.

    An effect that was applied twice is never pruned, because its history is the proof of that.
    """
    if status.state in (State.FAILED, State.ABANDONED):
        return failed_too and not status.duplicated
    return status.state in CLOSED and not status.duplicated


def _final(status: EffectStatus) -> EffectStatus:
    """Return the part of a status that pruning keeps.

    The doubts stay, because they show that an abandoned effect may have been applied.
    """
    return EffectStatus(
        status.state,
        status.attempts,
        doubts=status.doubts,
        stop=status.stop,
        applied_by=status.applied_by,
    )
