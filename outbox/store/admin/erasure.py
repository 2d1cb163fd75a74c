"""Erases effects and jobs in any state, and keeps a record of each erasure."""

from collections.abc import Collection, Mapping
from datetime import datetime
from operator import ge
from typing import NamedTuple

import msgspec
from msgspec import Struct

from outbox.db.sql import BEGIN, Layout, Program, Sql, micros, read_clock
from outbox.model.effects import moment
from outbox.model.erasure import after_erasure, is_erasable
from outbox.model.states import State
from outbox.store.delivery import content
from outbox.store.delivery.changes import begin_change
from outbox.store.delivery.outcomes import recover_entry
from outbox.store.delivery.rows import to_json

ERASED = "erased"  # the kind of event that an erasure leaves in an effect's history
# An erasure with no progress for this many seconds counts as killed. One step can take minutes, as
# when it waits for a handler or rewrites a SQLite file.
SILENCE = 600.0

_BEGIN = Sql("""INSERT INTO {erasures} (began_at, progressed_at, actor, reason, filters, scope)
    VALUES ({now}, {now}, :actor, :reason, :filters, :scope) RETURNING n""")
_COUNT = Sql("UPDATE {erasures} SET effects = effects + :count WHERE n = :n RETURNING {durably}")
_PROGRESS = Sql("UPDATE {erasures} SET progressed_at = {now} WHERE n = :n")
_STOP = Sql("UPDATE {erasures} SET progressed_at = NULL WHERE n = :n")
_END = Sql("UPDATE {erasures} SET ended_at = {now}, scope = NULL WHERE n = :n")
_RECORD = "n, began_at, ended_at, effects, actor, reason, filters"
_RECORDS = Sql(f"SELECT {_RECORD} FROM {{erasures}} ORDER BY n")
_UNFINISHED = Sql(
    f"SELECT scope, progressed_at, {_RECORD} FROM {{erasures}} WHERE ended_at IS NULL ORDER BY n"
)

_GIVEN = "seq IN (SELECT seq FROM {given})"
_SKIP_HANDLER_RUNS = Sql(
    f"""UPDATE {{handler_runs}} SET due_at = NULL, ended_at = {{now}}, skipped = '{ERASED}'
    WHERE {_GIVEN} AND ended_at IS NULL RETURNING 1""",
    given="seq bigint",
)
_EMPTY_TEXTS = [
    Sql(text, given="seq bigint")
    for text in (
        f"""UPDATE {{handler_runs}} SET error = NULL,
            skipped = CASE WHEN skipped IS NOT NULL THEN '{ERASED}' END WHERE {_GIVEN}""",
        """UPDATE {events} SET detail = ''
        WHERE n IN (SELECT v.n FROM {given} {probe: {events} v; v.seq = given.seq})""",
        f"UPDATE {{effects}} SET subject = NULL WHERE {_GIVEN} AND subject IS NOT NULL",
        f"""UPDATE {{standings}} SET result = NULL, check_at = NULL
        WHERE destination = :destination AND {_GIVEN}""",
    )
]

_JOBS_OF_SUBJECT = Sql("SELECT CAST(id AS text) FROM {jobs} WHERE subject = :subject")
_RECEIVERS = Sql("SELECT taken_by FROM {signals} WHERE subject = :subject AND taken_by IS NOT NULL")
_JOBS_RUN_BY = Sql(
    "SELECT CAST(j.id AS text) FROM {given} {probe: {jobs} j; j.run_by = given.seq}",
    given="seq bigint",
)
_STEPS_RUN_BY = Sql(
    """SELECT e.seq FROM {given} {probe: {jobs} j; j.run_by = given.seq}
    {probe: {effects} runner; runner.seq = given.seq}
    {probe: {places} p; p.job = j.id} {probe: {effects} e; e.id = p.effect}
    WHERE e.tenant IS NULL OR e.tenant = runner.tenant ORDER BY e.seq DESC""",
    given="seq bigint",
)
# An erased job's row stays for ever, with the key ''. That row is what stops the job from storing
# new steps, if it is still running or is run again.
_ERASE_JOBS = Sql(
    """INSERT INTO {jobs} (id, name, key, touched_at, stalled_after, finished)
    SELECT id, '', '', {now}, 0, true FROM {ids} WHERE true
    ON CONFLICT (id) DO UPDATE SET key = '', subject = NULL, finished = true""",
    ids="id uuid",
)
_CLEAR_MISMATCHES = Sql(
    """UPDATE {places} SET mismatch = NULL
    WHERE job IN (SELECT id FROM {ids}) AND mismatch IS NOT NULL""",
    ids="id uuid",
)


class Erasure(Struct, frozen=True):
    """The record of one erasure."""

    n: int
    began_at: datetime
    ended_at: datetime | None  # None until it, or a rerun of it, has finished the work
    effects: int
    by: str
    reason: str
    filters: str  # without the values that may be personal


class Scope(Struct, frozen=True):
    """Says which effects an erasure is about, so that a rerun of it can be recognised.

    It is deleted from the erasure's record when the erasure is complete. Otherwise someone could
    guess the subject, and check the guess against `digest`.
    """

    digest: str  # of the filter without its upper time limits
    # Those limits, in seconds. A rerun of `--until 30d` has a later limit than the first run.
    limits: tuple[float, ...]

    def covers(self, other: "Scope") -> bool:
        return self.digest == other.digest and all(map(ge, self.limits, other.limits))


_read_scope = msgspec.json.Decoder(Scope).decode


class ErasureRequest(NamedTuple):
    """Who is erasing and why, and the subject whose content is being erased, if there is one."""

    n: int  # the number that `begin` returned
    actor: str
    reason: str
    subject: str | None


class ErasedEffect(NamedTuple):
    """An effect's state before and after it was erased."""

    before: State
    after: State
    has_ordering_key: bool


def begin(actor: str, reason: str, filters: str, scope: Scope) -> Program[int]:
    """Record that an erasure starts, and return its number.

    `filters` describes the chosen effects for people, and `scope` identifies them for a rerun.
    """
    [(n,)] = yield _BEGIN(actor=actor, reason=reason, filters=filters, scope=to_json(scope))
    return int(n)


def note_progress(n: int) -> Program[None]:
    """Record that the erasure with the number `n` is still running."""
    yield _PROGRESS(n=n)


def note_stop(n: int) -> Program[None]:
    """Record that the erasure with the number `n` has stopped before its end."""
    yield _STOP(n=n)


def end(n: int, scope: Scope) -> Program[None]:
    """Mark as complete the erasure `n`, and earlier incomplete ones that its `scope` covers."""
    yield BEGIN()
    for stored, _, number, *_ in (yield _UNFINISHED()):
        if number <= n and scope.covers(_read_scope(stored)):
            yield _END(n=number)


def records() -> Program[list[Erasure]]:
    """Return the record of every erasure, oldest first."""
    return [_record(*row) for row in (yield _RECORDS())]


def interrupted() -> Program[list[Erasure]]:
    """Return the erasures that stopped before their end, unless a rerun has taken their place."""
    if not (rows := (yield _UNFINISHED())):
        return []
    silent_since = micros((yield from read_clock()) - SILENCE)
    scopes = [_read_scope(row[0]) for row in rows]
    return [
        _record(*record)
        for i, (_, progress, *record) in enumerate(rows)
        if (progress is None or progress < silent_since)
        and not any(later.covers(scopes[i]) for later in scopes[i + 1 :])
    ]


def _record(
    n: int, began: int, ended: int | None, effects: int, by: str, reason: str, filters: str
) -> Erasure:
    ended_at = None if ended is None else moment(ended / 1e6)
    return Erasure(n, moment(began / 1e6), ended_at, effects, by, reason, filters)


def skip_handler_runs(seqs: Collection[int]) -> Program[int]:
    """Mark the handler runs that these effects still owe as skipped, and return how many.

    This waits for any of those handlers that is running. `erase` would wait for them too, but while
    it holds the destination's locks. So call this first, and the wait blocks no other effect.
    """
    return len((yield _SKIP_HANDLER_RUNS(given=list(seqs))))


def erase(
    layout: Layout, destination: str, ids: Mapping[int, str], request: ErasureRequest
) -> Program[list[ErasedEffect]]:
    """Remove the content of effects and cancel the unfinished ones, in one transaction.

    `ids` maps each effect's seq to its id. Returns the effects that were not erased already.
    """
    change = yield from begin_change(destination, ids)
    erased = {}
    for seq, id in ids.items():
        if (entry := change.find(seq, id)) and is_erasable(entry.pruned, entry.status):
            entry.pruned = True
            recover_entry(change, entry)
            before, status = entry.shown_state, entry.status
            status = after_erasure(status, change.context(entry, None))
            change.apply(entry, status, ERASED, request.actor, request.reason)
            erased[seq] = ErasedEffect(before, entry.shown_state, entry.ordering_key is not None)
    jobs = yield from content.remove(layout, destination, (), erased, request.subject)
    yield from _erase_jobs(jobs)
    yield from skip_handler_runs(erased)
    for statement in _EMPTY_TEXTS:
        yield statement(destination=destination, given=list(erased))
    yield from change.save()
    yield _COUNT(n=request.n, count=len(erased))
    return list(erased.values())


def receivers_of_signals(subject: str) -> Program[list[int]]:
    """Return the seqs of the job steps that took a signal about `subject` as their result."""
    return [seq for (seq,) in (yield _RECEIVERS(subject=subject))]


def steps_run_by(seqs: Collection[int]) -> Program[list[int]]:
    """Return the seqs of the steps of the jobs that relays ran for the effects `seqs`.

    A step is left out if it names a tenant, and the job's effect does not name the same one.
    """
    return [seq for (seq,) in (yield _STEPS_RUN_BY(given=list(seqs)))]


def erase_jobs_run_by(seqs: Collection[int]) -> Program[None]:
    """Erase the jobs that relays ran for the effects `seqs`. The jobs' steps are not erased."""
    if ids := [id for (id,) in (yield _JOBS_RUN_BY(given=list(seqs)))]:
        yield BEGIN()
        yield from _erase_jobs(ids)


def erase_all_but_effects(subject: str) -> Program[None]:
    """Erase the jobs and signals that are about the subject, but no effects or steps."""
    yield BEGIN()
    yield from _erase_jobs([id for (id,) in (yield _JOBS_OF_SUBJECT(subject=subject))])
    yield from content.apply(content.OF_SUBJECTS, [subject], "text")


def _erase_jobs(ids: Collection[str]) -> Program[None]:
    """Remove the jobs' keys and other content, so that the jobs can make no further steps."""
    if ids:
        yield _ERASE_JOBS(ids=sorted(ids))
        yield _CLEAR_MISMATCHES(ids=list(ids))
        yield from content.apply(content.OF_JOBS, ids, "uuid")
