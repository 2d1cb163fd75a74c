"""Faster statements for a job's steps: one reads many steps, one adds a step with its result."""

from typing import NamedTuple

from outbox.db.dialects import Capability
from outbox.db.keyring import keyring
from outbox.db.sql import BEGIN, Layout, Program, Sql
from outbox.model.claims import new_token
from outbox.store.delivery.inserts import Origin
from outbox.store.delivery.rows import this_process
from outbox.store.idempotency.calls import (
    ADD_NEW_EFFECT,
    READ_TAKEN_BY,
    SNAPSHOT_COLUMNS,
    TAKE_POSITION,
    CallSnapshot,
    NewCall,
    StepPosition,
    add_step,
    call_columns,
    read_snapshot,
)

# The highest number that the job `:id` has recorded, or 0.
LAST_NUMBER = "(SELECT coalesce(max(number), 0) FROM {places} WHERE job = :id)"
_WITH_STATUS = "{probe: {standings} s; s.destination = e.destination AND s.seq = e.seq}"
# `total` counts the bytes up to and including a step, so the last row may pass the limit.
_READ_AHEAD = Sql(f"""WITH sized AS (
        SELECT p.number, e.seq,
            coalesce({{steps.size: s.result}}, 0) + {{steps.size: e.payload}} AS size
        FROM (
            SELECT number, effect FROM {{places}} WHERE job = :id AND number >= :first
                AND number < :end AND mismatch IS NULL
        ) AS p {{probe: {{effects}} e; e.id = p.effect}} {_WITH_STATUS}
        WHERE s.state = 'succeeded' AND e.key <> ''
    ), summed AS (SELECT *, sum(size) OVER (ORDER BY number) AS total FROM sized)
    SELECT head.last, found.* FROM (SELECT {LAST_NUMBER} AS last) AS head LEFT JOIN (
        SELECT summed.number, summed.total >= :bytes, {{now}}, {SNAPSHOT_COLUMNS}
        FROM summed {{probe: {{effects}} e; e.seq = summed.seq}} {_WITH_STATUS}
        WHERE summed.total - summed.size < :bytes
    ) AS found ON true""")
_ADD_SUCCESS = """INSERT INTO {standings}
    (seq, state, changed_at, claimed_at, result, destination, claim, holder)
    SELECT seq, 'succeeded', now, now, :result, :destination, :token, :holder"""
_ADD_SUCCEEDED = Sql(
    f"WITH {add_step('true')} {_ADD_SUCCESS} FROM added RETURNING 1",
    Capability.WRITABLE_CTES,
)
_ADD_STATUS = Sql(f"""{_ADD_SUCCESS}
    FROM (SELECT CAST(:seq AS bigint) AS seq, CAST(:now AS bigint) AS now) AS added""")


class StepsAhead(NamedTuple):
    """The succeeded steps of a job that `read_ahead` has read."""

    succeeded: dict[int, CallSnapshot]  # by number
    last: int  # the highest number that the job has recorded, in any state
    is_full: bool  # the limit of bytes was reached, so later steps may have been left out


def read_ahead(first: StepPosition, count: int, max_bytes: int) -> Program[StepsAhead]:
    """Read the succeeded steps among the `count` steps of a job that start at position `first`.

    Reading stops at about `max_bytes` of arguments and results. Pruned steps are left out, and so
    are steps at which `jobs.set_mismatch` has recorded that the job is stuck.
    """
    end = first.number + count
    rows = yield _READ_AHEAD(id=first.job, first=first.number, end=end, bytes=max_bytes)
    succeeded = {row[1]: read_snapshot(row[3:]) for row in rows if row[1] is not None}
    return StepsAhead(succeeded, rows[0][0], any(row[2] for row in rows))


def add_succeeded(
    layout: Layout, call: NewCall, result: str | None, origin: Origin
) -> Program[bool]:
    """Store a step that has already run without a claim, together with its result, in one commit.

    Returns False, and stores no result, if the step's position is taken or its effect exists.
    """
    given = call_columns(call, origin) | {"token": new_token(), "holder": this_process()}
    given["result"] = keyring().seal_text("result", call.id, result)
    if layout.supports(Capability.WRITABLE_CTES):
        return bool((yield _ADD_SUCCEEDED(**given)))
    yield BEGIN()
    if (yield READ_TAKEN_BY(**given)) or not (yield TAKE_POSITION(**given)):
        return False
    for seq, now in (yield ADD_NEW_EFFECT(**given)):
        yield _ADD_STATUS(**given, seq=seq, now=now)
        return True
    return False
