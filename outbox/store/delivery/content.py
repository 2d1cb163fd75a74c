"""Removes users' content from every table that has some. Erasure and pruning both do it here.

An effect whose content is gone has the empty key, and so has an erased job. To have a new table
emptied with them, add a statement to one of the lists below. A write that may come after an erasure
must check first, with `is_removed` or `job_is_erased`. A `Change` makes that check itself.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import cast

from outbox.db.sql import Layout, Program, Sql
from outbox.errors import JobErased
from outbox.model.keys import effect_id
from outbox.store.delivery import successes
from outbox.store.delivery.tenant_queues import QUEUE_OF_EFFECT

# Each statement ends with the column that says whose rows it is for. `apply` adds the values.
_EMPTY_SIGNALS = "UPDATE {signals} SET value = NULL, subject = NULL WHERE"
# These are run with the seqs of effects whose content is being removed.
OF_EFFECTS = [
    "DELETE FROM {rejections} WHERE seq",
    "DELETE FROM {revisions} WHERE seq",
    "DELETE FROM {job_waits} WHERE step",
    f"{_EMPTY_SIGNALS} taken_by",
]
# These are run with the seqs of such effects once they are also closed. The rows have no content,
# and the rules need them until then.
OF_CLOSED_EFFECTS = ["DELETE FROM {targets} WHERE seq"]
# These are run with the ids of jobs that are erased, or whose last step is pruned.
OF_JOBS = [f"{_EMPTY_SIGNALS} taken_by IS NULL AND job"]
# These are run with a subject, when everything about it is erased.
OF_SUBJECTS = [f"{_EMPTY_SIGNALS} subject"]
_OF_CURSORS = [
    f"DELETE FROM {{cursor_{rows}}} WHERE cursor_id" for rows in ("steps", "runs", "changes")
]

# The kinds of event whose text is an operator's reason. Any other text could quote the content, so
# it is not stored once that is gone.
EVENTS_BY_PEOPLE = {"erased", "cancelled", "abandoned", "resolved_applied", "resolved_not_applied"}

_GIVEN = "seq IN (SELECT seq FROM {given})"
_UNLINKED = "ordering_key = NULL, subject = NULL, run = NULL, run_step = NULL"
_EMPTIED = "key = '', payload = :nothing, is_json = false, options = NULL"
# Pruning keeps the subject beside an ordering key, or no erasure could find that key any more.
_EMPTY_OPEN = Sql(
    f"""UPDATE {{effects}} SET {_EMPTIED},
        subject = CASE WHEN ordering_key IS NOT NULL THEN subject END WHERE {_GIVEN}""",
    given="seq bigint",
)
_EMPTY_CLOSED = Sql(
    f"UPDATE {{effects}} SET {_EMPTIED}, {_UNLINKED} WHERE {_GIVEN}", given="seq bigint"
)
_UNLINK = Sql(
    f"""UPDATE {{effects}} SET {_UNLINKED}
    WHERE {_GIVEN} AND (ordering_key IS NOT NULL OR run IS NOT NULL)""",
    given="seq bigint",
)
_DELETE_SPARE_HEADS = Sql(
    f"""DELETE FROM {{backlog}} AS q WHERE ordered = true AND due_at > 0 AND destination IN (
            SELECT {QUEUE_OF_EFFECT} FROM {{given}} {{probe: {{effects}} e; e.seq = given.seq}}
        ) AND ordering_key IN (SELECT key FROM {{keys}}) AND NOT EXISTS (
            SELECT 1 FROM {{lines}}
            WHERE destination = q.destination AND ordering_key = q.ordering_key
        )""",
    given="seq bigint",
    keys="key text",
)
_STEPS = Sql(
    """SELECT e.key, CAST(p.job AS text) FROM {given} {probe: {effects} e; e.seq = given.seq}
    {probe: {places} p; p.effect = e.id} WHERE p.is_step""",
    given="seq bigint",
)
_DELETE_CURSORS = Sql(
    """DELETE FROM {cursors} WHERE name = :destination AND part IN (SELECT key FROM {keys})
    RETURNING id""",
    keys="key text",
)
# A subject that is NULL equals none, so then every step counts. An unfinished job that is not
# itself about the subject may have steps about other people to come.
_EMPTY_JOBS = Sql(
    """SELECT CAST(ids.id AS text) FROM {ids} WHERE (
        SELECT 1 FROM {places} p {probe: {effects} e; e.id = p.effect}
        WHERE p.job = ids.id AND e.key <> '' AND NOT coalesce(e.subject = :subject, false) LIMIT 1
    ) IS NULL AND (CAST(:subject AS text) IS NULL OR NOT EXISTS (
        SELECT 1 FROM {jobs} j
        WHERE j.id = ids.id AND NOT j.finished AND NOT coalesce(j.subject = :subject, false)
    ))""",
    ids="id uuid",
)
_KEY = Sql("SELECT key FROM {effects} WHERE id = :id {content.for_share}")
_NAMESPACE = Sql("SELECT namespace FROM {installation}")
_IS_STEP = Sql("SELECT 1 FROM {places} WHERE effect = :id AND is_step")
_SUBJECT = Sql("SELECT key = '', subject FROM {effects} WHERE id = :id")


def job_is_erased(job: str) -> str:
    """Return an SQL condition: the job whose id is the SQL expression `job` has been erased."""
    return f"EXISTS (SELECT 1 FROM {{jobs}} WHERE id = {job} AND key = '')"


def is_removed(id: str) -> Program[bool]:
    """Whether the effect's content has been pruned or erased.

    If it has not, no erasure can remove it until the caller's transaction ends.
    """
    return any(not key for (key,) in (yield _KEY(id=id)))


def subject_of(id: str) -> Program[str | None]:
    """Return the subject of the effect `id`, for which a relay is running a job.

    Raises JobErased if the effect has been erased.
    """
    for is_erased, subject in (yield _SUBJECT(id=id)):
        if is_erased:
            raise JobErased(f"The effect {id} has been erased, so its job makes no further step.")
        return cast(str | None, subject)
    return None


def is_removed_step(destination: str, key: str) -> Program[bool]:
    """Whether the effect with this destination and key is a job's step, and pruned or erased.

    If it is a step that still has content, no erasure can remove that until the caller's
    transaction ends.
    """
    if "/" not in destination:
        return False
    [(namespace,)] = yield _NAMESPACE()
    id = effect_id(namespace, destination, key)
    return bool((yield _IS_STEP(id=id))) and (yield from is_removed(id))


def remove(
    layout: Layout,
    destination: str,
    closed: Collection[int],
    still_open: Collection[int],
    subject: str | None = None,
) -> Program[list[str]]:
    """Remove the effects' keys, payloads and other content, except in `standings` and `events`.

    `closed` and `still_open` are the effects' seqs. Open effects keep their subject and their
    ordering key, since later effects must wait for them. The caller must hold the destination's
    `effects` and `lines` locks.

    Some of the effects may be steps of jobs. Returns the ids of those jobs in which no step has
    content left, not counting steps about `subject`.
    """
    seqs = [*closed, *still_open]
    steps = (yield _STEPS(given=seqs)) if "/" in destination else ()  # every step's name has a "/"
    # The effects come first: that waits for the writers which `is_removed` has let through.
    yield _EMPTY_CLOSED(given=list(closed), nothing=b"")
    if still_open:
        yield _EMPTY_OPEN(given=list(still_open), nothing=b"")
    yield from successes.erase_results(layout, destination, seqs)
    yield from apply(OF_EFFECTS, seqs)
    yield from apply(OF_CLOSED_EFFECTS, closed)
    if not steps:
        return []
    cursors = yield _DELETE_CURSORS(destination=destination, keys=[key for key, _ in steps])
    yield from apply(_OF_CURSORS, [id for (id,) in cursors])
    jobs = sorted({job for _, job in steps})
    return [id for (id,) in (yield _EMPTY_JOBS(ids=jobs, subject=subject))]


def unlink(closed: Mapping[int, str | None]) -> Program[None]:
    """Remove the ordering key, subject and cursor run from pruned or erased effects as they close.

    They had to keep those while they were open. `closed` maps their seqs to their ordering keys.
    The caller must hold the destination's `effects` and `lines` locks.
    """
    yield _UNLINK(given=list(closed))
    yield from apply(OF_CLOSED_EFFECTS, closed)
    if keys := sorted({key for key in closed.values() if key}):
        yield _DELETE_SPARE_HEADS(given=list(closed), keys=keys)


def apply(
    statements: Iterable[str], values: Collection[object], kind: str = "bigint"
) -> Program[None]:
    """Complete each of `statements` with `IN (values)`, and run it.

    Each must end with a column's name, as in `DELETE FROM {events} WHERE seq`. `kind` is the SQL
    type of the values.
    """
    for start in statements if values else ():
        yield _completed(start, kind)(given=list(values))


@cache
def _completed(start: str, kind: str) -> Sql:
    return Sql(f"{start} IN (SELECT item FROM {{given}})", given=f"item {kind}")
