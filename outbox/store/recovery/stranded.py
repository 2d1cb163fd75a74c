"""Makes effects due again that were enqueued before the database's clock jumped back.

Their due times then lie in the future. `clock_steps.repair_some` does not do this work, because
lease renewals and outcomes wait for that repair, and a large backlog would take too long.
"""

from outbox.db.sql import COMMIT, Program, Sql
from outbox.store.delivery import ordering, tenant_queues
from outbox.store.delivery.locking import begin_locked

BATCH = 10_000
_QUEUES_AT_ONCE = 100  # each tenant has a queue, and the search passes all that come before it

# The latest time that the clock showed before it went back, or NULL once it has caught up.
_LATEST_STAMP = Sql("""SELECT max(at - size + error) FROM {clock_steps}
    WHERE size < 0 AND at - size + error > {now}""")


def _stranded(table: str, now: str) -> str:
    """Return SQL for the rows of `table`, as `w`, that a backward clock step left in the future.

    `table` is `backlog` or `lines`, and `now` is SQL for the time. Only effects that were due as
    soon as they were enqueued are included. A scheduled effect's row does not say whether it was
    given `delay`, which should move with the clock, or `at`, which should not.
    """
    return f"""{table} w {{probe: {{effects}} e; e.seq = w.seq}}
        WHERE NOT w.tried AND w.due_at > {now} AND w.due_at <= :latest
            AND w.due_at = e.due_at AND e.due_at <= e.created_at"""


# One index probe for each destination avoids a scan of the whole backlog. An ordered effect's
# queue row counts only if `lines` has it too, since a released effect leaves a spare row behind.
_STRANDED_IN_QUEUE = Sql(f"""WITH RECURSIVE queued (name) AS (
        SELECT min(destination) FROM {{backlog}} UNION ALL
        SELECT (SELECT min(destination) FROM {{backlog}} WHERE destination > name)
        FROM queued WHERE name IS NOT NULL
    )
    SELECT name FROM queued WHERE EXISTS (
        SELECT 1 FROM {_stranded("{backlog}", "(SELECT {now})")}
            AND w.destination = name AND w.ordered IN (false, true) AND (NOT w.ordered OR EXISTS (
                SELECT 1 FROM {{lines}} l WHERE l.destination = name AND l.due_at = w.due_at
                    AND l.ordering_key = w.ordering_key AND NOT l.tried
                    AND l.place IN (w.seq, w.seq + {ordering.FRONT})
            ))
    ) LIMIT :limit""")
_QUEUE_DUE_NOW = Sql(f"""UPDATE {{backlog}} SET due_at = :now
    WHERE destination = :destination AND ordered = false AND (due_at, seq) IN (
        SELECT due_at, seq FROM (
            SELECT w.due_at, w.seq, sum(earlier + 1) OVER (ROWS UNBOUNDED PRECEDING) - earlier AS n
            FROM {_stranded("{backlog}", ":now")}
                AND w.destination = :destination AND w.ordered = false LIMIT :limit
        ) AS counted WHERE n <= :limit
    ) RETURNING seq - earlier, seq""")
_LINES_DUE_NOW = Sql(f"""UPDATE {{lines}} SET due_at = :now
    WHERE destination = :destination AND (ordering_key, place) IN (
        SELECT w.ordering_key, w.place FROM {_stranded("{lines}", ":now")}
            AND w.destination = :destination LIMIT :limit
    ) RETURNING seq, ordering_key""")
_EFFECTS_DUE_NOW = Sql(
    "UPDATE {effects} SET due_at = :now WHERE seq IN (SELECT seq FROM {moved})", moved="seq bigint"
)


def find(limit: int = 1) -> Program[list[tuple[str, int]]]:
    """Find up to `limit` queues whose effects are stuck in the future because the clock went back.

    Such effects were due at once when they were enqueued. Returns each queue's name, with the
    latest time, in µs, at which they can have been enqueued.
    """
    [(latest,)] = yield _LATEST_STAMP()
    rows = (yield _STRANDED_IN_QUEUE(latest=latest, limit=limit)) if latest else ()
    return [(name, latest) for (name,) in rows]


def release_some() -> Program[bool]:
    """Make a batch of effects due that a backward jump of the clock has left in the future.

    Returns False if there were none. Call this regularly, since a transaction that enqueued before
    the jump can commit long after it.
    """
    found = yield from find(_QUEUES_AT_ONCE)
    room = BATCH
    for queue, latest in found:
        now = yield from begin_locked(tenant_queues.owner(queue)[0])
        where = {"destination": queue, "now": now, "latest": latest, "limit": room}
        unordered, ordered = (yield _QUEUE_DUE_NOW(**where)), (yield _LINES_DUE_NOW(**where))
        moved = [seq for first, last in unordered for seq in range(first, last + 1)]
        moved += [seq for seq, _ in ordered]
        yield _EFFECTS_DUE_NOW(now=now, moved=moved)
        yield from ordering.queue_heads({(queue, key) for _, key in ordered})
        yield from tenant_queues.announce([(queue, now)])
        yield COMMIT()
        if (room := room - len(moved)) <= 0:
            break
    return bool(found)
