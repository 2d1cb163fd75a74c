"""The intake: the queue rows of ordered effects that no claim has looked at yet.

These rows have the due time `INTAKE`, so they sort by seq. A claim always starts at the lowest seq,
and not where the last claim stopped: a slow transaction can commit a low seq late, and effects
enqueued after that commit must not overtake it. `intake_floor.py` keeps that read cheap. The claim
takes the due effects whose ordering keys are free (in no claim and with no line), and moves the
others to `lines`.

The SQL here uses the parameter :behind, a JSON list of tokens of claims that this relay already
holds. It may take more effects of those claims' keys, since it keeps them in order in its memory.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from outbox.db.sql import Program, Sql
from outbox.store.delivery import approvals, intake_floor, ordering, queue
from outbox.store.delivery.queue import INTAKE

MOST_TAKEN = 10_000
_SAMPLE = 256

ROWS = f"""destination = :destination AND ordered = true AND due_at = {INTAKE}
    AND seq >= {intake_floor.of(":destination")}"""
_CLAIMS = "c.destination = :destination AND c.ordering_keys IS NOT NULL"
_NOT_FOLLOWED = "(disturbed OR NOT {recovery.token_in: :behind})"
_HELD_KEYS = f"SELECT listed.value FROM {{claims}} c, {{ordering.claimed_keys}} WHERE {_CLAIMS}"
_TAKEN_KEYS = f"{_HELD_KEYS} AND {_NOT_FOLLOWED}"
_DUE_HEADS = """FROM {backlog} WHERE destination = :destination AND ordered = true
    AND due_at >= :floor AND due_at <= (SELECT now FROM clock)"""


def first_place(key: str) -> str:
    """Return SQL for the lowest `place` in an ordering key's line, or NULL if it has no line.

    `key` is an SQL expression for the ordering key.
    """
    return f"""(SELECT min(place) FROM {{lines}} line
        WHERE line.destination = :destination AND line.ordering_key = {key})"""


def _first_effects(destination: str, count: int) -> str:
    """Return a query for the ordering keys and due times of the intake's first `count` effects."""
    return f"""SELECT e.ordering_key, e.due_at FROM (
        SELECT seq, earlier FROM {{backlog}}
        WHERE destination = {destination} AND ordered = true AND due_at = {INTAKE}
            AND seq >= {intake_floor.of(destination)}
        ORDER BY seq LIMIT {count}
    ) AS q {{queue.effects_between: q.seq - q.earlier; q.seq}} LIMIT {count}"""


def earliest_due(destination: str) -> str:
    """Return SQL for the earliest due time among the `_SAMPLE` lowest seqs in the intake.

    `destination` is SQL for the destination's name. Effects that wait behind an approval or a
    parked job are left out.
    """
    return f"""(SELECT min(due_at) FROM ({_first_effects(destination, _SAMPLE)}) AS front
        WHERE {approvals.is_not_held(destination)})"""


class Outlook(NamedTuple):
    """Where a destination has ordered effects that can be claimed now: in `lines` or the intake."""

    now: int
    turn: int  # the destination's number in `turns`
    head_due: int | None  # the earliest due time, up to now, of a key that has a line
    has_free_line: bool  # at least one of those due keys is held by no claim
    has_intake: bool
    # The intake is long, and claims hold the keys of over a tenth of its first effects. Waiting for
    # those claims is cheaper than moving a backlog to `lines`. This is false unless :patient is
    # true.
    is_crowded: bool


# The columns of `Outlook`, and the seq of the intake's first row, from a CTE named clock.
OUTLOOK = f"""SELECT now, turn, head_due, first_row, first_row IS NOT NULL AS has_intake,
    CASE WHEN head_due IS NULL THEN false
        ELSE EXISTS (SELECT 1 {_DUE_HEADS} AND ordering_key NOT IN ({_HELD_KEYS}))
    END AS has_free_line, CASE WHEN :patient AND first_row IS NOT NULL AND (head_due IS NOT NULL
        OR EXISTS (SELECT 1 FROM {{claims}} c WHERE {_CLAIMS} AND {_NOT_FOLLOWED})
    ) THEN (
        SELECT count(*) = {_SAMPLE} AND 10 * count(CASE WHEN ordering_key IN ({_TAKEN_KEYS})
            OR head_due IS NOT NULL AND {first_place("sample.ordering_key")} IS NOT NULL
                AND ordering_key IN ({_HELD_KEYS}) THEN 1 END) > {_SAMPLE}
        FROM ({_first_effects(":destination", _SAMPLE)}) AS sample
    ) ELSE false END AS is_crowded
    FROM (
        SELECT now, coalesce((SELECT n FROM {{turns}} WHERE destination = :destination), 0) AS turn,
            (SELECT min(due_at) {_DUE_HEADS}) AS head_due,
            (SELECT min(seq) FROM {{backlog}} WHERE {ROWS}) AS first_row
        FROM clock LIMIT 1
    ) AS seen"""
OUTLOOK_COLUMNS = ", ".join(Outlook._fields)
_LINED = "(SELECT {}(ordering_key) FROM {{lines}} WHERE destination = :destination)"
_HAS_RUNS = ":run < CAST(:limit AS bigint)"
# CTEs that sort the spans in `taken`. `arrived` has their effects in order, and `blocked` those
# that can't be claimed: their key is taken or has a line, or they are past :run of their key. An
# effect that is not due, or was changed while in the intake, blocks all of its key's.
# The LIMIT cuts nothing off. It tells the planner that the effects fit in a hash table.
SORTING = f"""arrived AS MATERIALIZED (
        SELECT e.seq, t.tried, e.due_at, e.ordering_key, e.id, e.key, e.payload,
            e.is_json, e.options, e.created_at, e.expires_at, e.subject
        FROM {queue.TAKEN_EFFECTS} LIMIT {MOST_TAKEN}
    ), blocked_keys AS MATERIALIZED (
        SELECT ordering_key FROM arrived WHERE tried OR due_at > (SELECT now FROM clock)
        UNION ALL SELECT ordering_key FROM (
            SELECT DISTINCT ordering_key FROM arrived WHERE {_LINED.format("min")} IS NOT NULL
                AND ordering_key BETWEEN {_LINED.format("min")} AND {_LINED.format("max")}
        ) AS k WHERE {first_place("k.ordering_key")} IS NOT NULL
        UNION ALL {_TAKEN_KEYS} AND EXISTS (SELECT 1 FROM taken)
    ), blocked AS MATERIALIZED (
        SELECT ordering_key, seq, length(payload) AS size, tried, CASE WHEN tried THEN (
            SELECT due_at FROM {{standings}} s WHERE s.destination = :destination AND s.seq = e.seq
        ) ELSE due_at END AS due_at
        FROM arrived e WHERE ({_HAS_RUNS} OR EXISTS (SELECT 1 FROM blocked_keys)) AND (
            ordering_key IN (SELECT ordering_key FROM blocked_keys) OR {_HAS_RUNS} AND seq IN (
                SELECT seq FROM (
                    SELECT seq, row_number() OVER (PARTITION BY ordering_key ORDER BY seq) AS n
                    FROM arrived
                ) AS numbered WHERE n > :run
            )
        )
    )"""
FREE = """FROM arrived e
    WHERE NOT EXISTS (SELECT 1 FROM blocked) OR e.seq NOT IN (SELECT seq FROM blocked)"""

_CLOCK = "WITH clock AS (SELECT CAST(:now AS bigint) AS now)"
_OUTLOOK = Sql(f"{_CLOCK} SELECT {OUTLOOK_COLUMNS} FROM ({OUTLOOK}) AS outlook")
_SORT = Sql(
    f"""{_CLOCK}, taken AS (SELECT * FROM {{spans}}), {SORTING}
    SELECT ordering_key, seq, due_at, size, tried FROM blocked
    UNION ALL SELECT ordering_key, seq, NULL, NULL, NULL {FREE}""",
    spans="first bigint, last bigint, tried boolean",
)
_FIRST_OF_KEY = Sql(f"""SELECT e.seq FROM (
        SELECT seq, earlier FROM {{backlog}} WHERE {ROWS} AND seq <= (CAST(:seq AS bigint) | 1023)
        ORDER BY seq LIMIT {2**62}
    ) AS q {{queue.effects_between: q.seq - q.earlier; q.seq}}
    WHERE e.ordering_key = :key LIMIT 1""")
_HEAD = Sql(f"SELECT {first_place(':key')}")


def look(destination: str, now: int, **parameters: Any) -> Program[Outlook]:
    """Read where a destination has ordered effects that could be claimed now.

    `parameters` are `floor`, `behind` and `patient`, from the `ClaimRequest`.
    """
    [row] = yield _OUTLOOK(destination=destination, now=now, **parameters)
    return Outlook(*row)


def choose(
    destination: str, now: int, *, limit: int, max_bytes: int, run: int, behind: str
) -> Program[ordering.Choice]:
    """Remove up to `limit` effects from the intake's front, and return those that can be claimed.

    The others move to `lines`. `run` is the most effects to claim of one key. `behind` is a JSON
    list of claim tokens whose keys count as free. This needs the `lines` lock.
    """
    start = INTAKE, (yield from intake_floor.read(destination))
    spans, more = yield from queue.pop(destination, True, start, INTAKE, limit, max_bytes)
    given = {"destination": destination, "now": now, "spans": [span[1:] for span in spans]}
    rows = (yield _SORT(**given, limit=limit, run=run, behind=behind)) if spans else ()
    blocked = [
        (key, seq, seq, due, size, bool(was), destination)
        for key, seq, due, size, was in rows
        if size is not None
    ]
    yield from ordering.join(blocked)
    head_due = yield from ordering.queue_heads({(destination, row[0]) for row in blocked})
    members = dict(sorted((seq, key) for key, seq, _, size, _ in rows if size is None))
    return ordering.Choice(members, [], head_due, more)


def line_up(destination: str, now: int, count: int) -> Program[ordering.Choice]:
    """Move the intake's first `count` effects to `lines`, and claim none of them.

    This lets a later claim skip them. A claim must take the intake in order, but can pick any key
    in `lines`.
    """
    return choose(destination, now, limit=count, max_bytes=2**62, run=0, behind="[]")


def head_of(destination: str, key: str, seq: int, claimed: Collection[int]) -> Program[int]:
    """Return the seq of the first open effect that has the ordering key `key`.

    `seq` is any one of the key's open effects, and `claimed` has the seqs of those that claims
    hold. `destination` may be the name of a tenant's queue.
    """
    [(place,)] = yield _HEAD(destination=destination, key=key)
    places = [each + ordering.FRONT for each in claimed] + ([] if place is None else [place])
    if places:
        return min(places) % -ordering.FRONT
    rows = yield _FIRST_OF_KEY(destination=destination, key=key, seq=seq)
    return int(rows[0][0]) if rows else seq
