"""The queue of effects that wait to be sent, which is the table `backlog`.

A row is a span: the effects with the seqs from `seq - earlier` to `seq`, which share the row's
other columns. `size` is the largest of their payloads. A claim that takes the front of a span only
lowers `earlier`, so the row keeps its primary key, and a change that waits for the row still finds
it.

A span never crosses a multiple of 1,024, which bounds the search for an effect's row. Effects that
have been tried, and payloads over 4 KB, have a row each.

The column `destination` holds a queue's name. See `tenant_queues.py` for those of tenants.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from outbox.db.sql import Program, Sql
from outbox.model.effects import Effect
from outbox.store.delivery.rows import CLAIMED_COLUMNS, claimed_effects
from outbox.store.delivery.spans import spans_of
from outbox.store.delivery.tenant_queues import QUEUE_OF_EFFECT, announce

INTAKE = 0  # the `due_at` of new ordered effects' rows, which therefore sort by seq alone


class Span(NamedTuple):
    """Consecutive effects that were taken from one queue row."""

    due_at: int
    first: int
    last: int
    tried: bool


def take_ctes(where: str, *, skip_locked: bool = True) -> str:
    """Return writable CTEs that take effects off the front of the queue rows matching `where`.

    They stop at :limit effects or :max_bytes of payloads. The last CTE, `taken`, has the columns of
    `Span`, in queue order. A row that was changed after the statement began is left in the queue.
    Without `skip_locked`, rows are not locked first, so the caller must keep other claims out.
    """
    return f"{{queue.take: {where}; {'FOR UPDATE SKIP LOCKED' if skip_locked else ''}}}"


# For a statement with `take_ctes`: whether it has reached a limit, the value for `claims.seqs`, and
# a FROM clause that has each span as `t` and its effects, in order, as `e`.
IS_FULL = "EXISTS (SELECT FROM full_at)"
TAKEN_SEQS = "{queue.taken_seqs}"
TAKEN_EFFECTS = "taken t {queue.effects_between: t.first; t.last}"

_FRONT = Sql("""SELECT due_at, seq, earlier, size, tried FROM {backlog}
    WHERE destination = :destination AND ordered = :ordered
        AND (due_at, seq) >= (:floor, :floor_seq) AND due_at <= :until
    ORDER BY due_at, seq LIMIT :limit""")
_FRONTS = Sql("{queue.fronts}", wanted="name text, floor bigint, length integer")
_KEYS = "destination text, ordered boolean, due_at bigint, seq bigint"
# The rows exist. An UPDATE with a join, planned while the table was tiny, could scan all of it.
_SHORTEN = Sql(
    """INSERT INTO {backlog} (destination, ordered, due_at, seq, earlier, size, tried)
    SELECT kept.*, 0, false FROM {kept} WHERE true
    ON CONFLICT (destination, ordered, due_at, seq) DO UPDATE SET earlier = excluded.earlier""",
    kept=f"{_KEYS}, earlier integer",
)
_DELETE = Sql("{queue.delete_rows}", keys=_KEYS)
_ADD = Sql(
    """INSERT INTO {backlog} (destination, due_at, seq, size, ordered, tried, ordering_key, earlier)
    SELECT * FROM {waiting}""",
    waiting="""destination text, due_at bigint, seq bigint, size integer, ordered boolean,
        tried boolean, key text, earlier integer""",
)
_PENDING_KEYS = f"""
    SELECT {QUEUE_OF_EFFECT} AS destination, e.ordering_key IS NOT NULL AS ordered,
        coalesce(p.due_at, e.due_at) AS due_at, e.seq
    FROM (
        SELECT wanted.seq, s.due_at FROM {{wanted}}
        {{left_probe: {{standings}} s; s.destination = :destination AND s.seq = wanted.seq}}
        WHERE coalesce(s.state, 'pending') = 'pending'
    ) AS p {{probe: {{effects}} e; e.seq = p.seq}} WHERE e.destination = :destination"""


def _lock_rows(keys: str, /, **given: str) -> Sql:
    """Build a statement that locks and returns the queue rows that hold certain effects.

    `keys` is a query for those effects' `destination`, `ordered`, `due_at` and `seq`.
    """
    row = "destination = k.destination AND ordered = k.ordered AND due_at = k.due_at"
    # The search itself must not lock: the next row may be another effect's, which a claim wants.
    return Sql(
        f"""SELECT q.destination, q.due_at, q.seq, q.size, q.ordered, q.tried, q.ordering_key,
            q.earlier FROM (
            SELECT DISTINCT k.destination, k.ordered, k.due_at, (
                SELECT CASE WHEN seq - earlier <= k.seq THEN seq END FROM {{backlog}} r
                WHERE {row} AND seq BETWEEN k.seq AND (k.seq | 1023) ORDER BY r.seq LIMIT 1
            ) AS seq FROM ({keys}) AS k
        ) AS k {{queue.locking_probe}}""",
        **given,
    )


_LOCK_GIVEN = _lock_rows("SELECT * FROM {keys}", keys=_KEYS)
_LOCK_PENDING = _lock_rows(_PENDING_KEYS, wanted="seq bigint")
_EFFECTS = Sql(
    f"SELECT {CLAIMED_COLUMNS} FROM {{spans}} {{queue.effects_between: spans.first; spans.last}}",
    spans="first bigint, last bigint",
)


def add(rows: Iterable[Sequence[Any]]) -> Program[None]:
    """Queue single effects, each given as (queue's name, due_at, seq, size, ordered, tried)."""
    waiting: list[Any] = [(*row, None, 0) for row in rows]
    if waiting:
        yield _ADD(waiting=waiting)
        yield from announce((row[0], row[1]) for row in waiting)


def delete(keys: Collection[Sequence[Any]]) -> Program[None]:
    """Delete whole rows. Each of `keys` is (queue's name, ordered, due_at, seq)."""
    if keys:
        yield _DELETE(keys=keys)


def shorten(kept: Collection[Sequence[Any]]) -> Program[None]:
    """Drop the lowest seqs from spans, by lowering `earlier` in their queue rows.

    Each of `kept` is (queue's name, ordered, due_at, seq, the row's new `earlier`).
    """
    if kept:
        yield _SHORTEN(kept=kept)


def fronts(
    wanted: Collection[tuple[str, int, int]], ordered: bool, until: int
) -> Program[dict[str, list[Any]]]:
    """Read the front rows of several queues, as far as they are due by `until`.

    Each of `wanted` is (queue's name, due time to start at, number of rows). A queue may yield more
    rows than that number. The result maps each name to its rows, and each row is (due_at, seq,
    earlier, size, tried, ordering key).
    """
    found: dict[str, list[Any]] = {}
    if wanted:
        longest = max(length for _, _, length in wanted)
        rows = yield _FRONTS(wanted=wanted, ordered=ordered, until=until, longest=longest)
        for name, *row in sorted(map(tuple, rows)):
            found.setdefault(name, []).append(row)
    return found


def pop(
    destination: str, ordered: bool, start: tuple[int, int], until: int, limit: int, max_bytes: int
) -> Program[tuple[list[Span], bool]]:
    """Remove up to `limit` effects that are due by `until` from the front of the queue.

    Returns their spans, and whether more may be due. `start` is the due time and seq to begin at.
    This locks no rows, so the caller must already have shut other claims out of this queue.
    """
    queue = {"destination": destination, "ordered": ordered}
    rows = yield _FRONT(**queue, floor=start[0], floor_seq=start[1], until=until, limit=limit)
    spans, emptied = [], []
    for due_at, seq, earlier, size, tried in rows:
        count = min(earlier + 1, limit, -(-max_bytes // max(size, 1)))
        spans.append(Span(due_at, seq - earlier, seq - earlier + count - 1, tried))
        if count > earlier:
            emptied.append((destination, ordered, due_at, seq))
        else:
            yield from shorten([(destination, ordered, due_at, seq, earlier - count)])
        limit, max_bytes = limit - count, max_bytes - count * size
        if limit <= 0 or max_bytes <= 0:
            break
    yield from delete(emptied)
    return spans, limit <= 0 or max_bytes <= 0


def remove(destination: str, keys: Collection[tuple[bool, int, int]]) -> Program[None]:
    """Take effects out of the queue. Each of `keys` is one effect's (ordered, due_at, seq).

    This waits for a claim that is taking from the same rows. The caller must hold the destination's
    `effects` and `lines` locks.
    """
    rows = yield _LOCK_GIVEN(keys=[(destination, *key) for key in keys])
    yield from _cut_out(rows, [seq for _, _, seq in keys])


def remove_pending(destination: str, seqs: Collection[int]) -> Program[None]:
    """Take the pending effects `seqs` out of the queue, except for those in the intake.

    Like `remove`, this waits for a claim on the same rows, and needs the destination's `effects`
    and `lines` locks.
    """
    rows = yield _LOCK_PENDING(destination=destination, wanted=list(seqs))
    yield from _cut_out(rows, seqs)


def split(destination: str, ordered: bool, due_at: int, seq: int) -> Program[None]:
    """Split the queue row that holds the effect `seq`, so that a claim can start at that effect.

    The caller must hold the destination's `effects` and `lines` locks.
    """
    key = destination, ordered, due_at, seq
    for _, _, last, *shared, earlier in (yield _LOCK_GIVEN(keys=[key])):
        if (first := last - earlier) < seq:
            yield from shorten([(destination, ordered, due_at, last, last - seq)])
            yield _ADD(waiting=[(destination, due_at, seq - 1, *shared, seq - 1 - first)])


def read_effects(destination: str, seqs: Iterable[int]) -> Program[list[Effect]]:
    """Return the effects with these seqs, in the order given and without their statuses."""
    return claimed_effects(destination, (yield _EFFECTS(spans=spans_of(seqs))))


def _cut_out(rows: Sequence[Any], seqs: Iterable[int]) -> Program[None]:
    """Take the effects `seqs` out of locked queue rows, by splitting the rows around them."""
    gaps, keys, pieces = sorted(seqs), [], []
    for name, due_at, last, size, ordered, tried, key, earlier in rows:
        first = last - earlier
        keys.append((name, ordered, due_at, last))
        for gap in (*gaps[bisect_left(gaps, first) : bisect_right(gaps, last)], last + 1):
            if gap > first:
                pieces.append((name, due_at, gap - 1, size, ordered, tried, key, gap - 1 - first))
            first = gap + 1
    yield from delete(keys)
    if pieces:
        yield _ADD(waiting=pieces)
