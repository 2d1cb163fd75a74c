"""Deletes the middleware's stored HTTP requests after their `ttl`, so their keys can be reused.

A request that is in doubt is never deleted, because its repeat could then be applied twice.
"""

from collections.abc import Collection

from outbox.db.sql import Program, Sql, micros, skipped_since
from outbox.model.states import State
from outbox.store.delivery.changes import begin_change

BATCH = 500

# Only the oldest are looked at, so that a sweep that finds nothing is cheap.
_OLDEST = Sql("""SELECT seq FROM (
        SELECT seq, changed_at FROM {standings}
        WHERE destination = :destination AND state NOT IN ('unknown', 'abandoned')
        ORDER BY seq LIMIT :limit
    ) AS oldest WHERE changed_at < {now} - :ttl""")
# This flag keeps `outbox status` from reporting pending requests, which expire by themselves.
_MARK_EXPIRING = Sql("""INSERT INTO {destinations} (name, expires) SELECT :destination, true
    WHERE NOT EXISTS (SELECT 1 FROM {destinations} WHERE name = :destination AND expires)
    ON CONFLICT (name) DO UPDATE SET expires = true""")
_SETTLED_AT = "coalesce(s.changed_at, e.created_at)"
_EXPIRED = Sql(
    f"""SELECT e.seq FROM {{wanted}} JOIN {{effects}} e ON e.seq = wanted.seq
    LEFT JOIN {{standings}} s ON s.destination = e.destination AND s.seq = e.seq
    WHERE e.by_caller
        AND {_SETTLED_AT} + {skipped_since(_SETTLED_AT)} < {{now}} - :ttl""",
    wanted="seq bigint",
)
_DELETES = [
    Sql(
        f"DELETE FROM {{{table}}} WHERE {which} seq IN (SELECT seq FROM {{gone}})",
        gone="seq bigint",
    )
    for table, which in (
        ("standings", "destination = :destination AND"),
        ("events", ""),
        ("effects", ""),
    )
]


def sweep(destination: str, ttl: float) -> Program[int]:
    """Delete up to `BATCH` of the destination's oldest expired requests, and return how many."""
    yield _MARK_EXPIRING(destination=destination)
    rows = yield _OLDEST(destination=destination, ttl=micros(ttl), limit=BATCH)
    return (yield from forget(destination, [seq for (seq,) in rows], ttl)) if rows else 0


def forget(destination: str, seqs: Collection[int], ttl: float) -> Program[int]:
    """Delete the requests with these seqs if they have expired, and return how many were deleted.

    A request has expired if it last changed over `ttl` seconds ago, and is not running or in doubt.
    """
    change = yield from begin_change(destination, seqs)
    settled = [
        entry.seq
        for entry in change.entries.values()
        if entry.shown_state is not State.RUNNING and not entry.status.doubts
    ]
    gone = [seq for (seq,) in (yield _EXPIRED(wanted=settled, ttl=micros(ttl)))]
    for seq in gone:
        del change.entries[seq]
    yield from change.save()
    for delete in _DELETES:
        yield delete(destination=destination, gone=gone)
    return len(gone)
