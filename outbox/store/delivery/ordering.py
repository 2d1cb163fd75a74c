"""The table `lines`, where effects wait while their ordering key is blocked.

An open effect with an ordering key is in one of three places: the intake (see `intake.py`), a
claim, or its key's line. A line is sorted by the column `place`, and its first effect is the head.
If the head is to be sent, the key has a row in `backlog` that is due no later than the head, so
that a relay finds the line. That row stays while a claim holds the key, so ending a claim needs no
lock. Extra rows in `backlog` are harmless: claims discard them.

A transaction that writes here must hold the destination's `lines` lock, and call `take_turn`. The
exception is the enqueue of a tenant's effect, whose line is in the tenant's own queue.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import msgspec

from outbox.db.sql import Program, Sql
from outbox.store.delivery.tenant_queues import announce

Line: TypeAlias = tuple[str, str]  # a queue's name, and an ordering key

# An effect's place is its seq, plus FRONT once it has been claimed. That keeps it ahead of an
# effect with a lower seq that commits later.
FRONT = -(2**62)
_MOST_POPPED = 20_000
_NEGLIGIBLE_AGE = 60_000_000  # µs

TAKE_TURN = """ON CONFLICT (destination) DO UPDATE SET n = turn.n + excluded.n"""
_TAKE_TURN = Sql(f"INSERT INTO {{turns}} AS turn VALUES (:destination, :count) {TAKE_TURN}")
_TAKEN_KEYS = Sql("""SELECT ordering_keys FROM {claims}
    WHERE destination = :destination AND ordering_keys IS NOT NULL""")
_DUE = """FROM {backlog} WHERE destination = :destination AND ordered = true
    AND (due_at, seq) >= (:floor, :floor_seq) AND due_at <= :now
    ORDER BY due_at, seq LIMIT :limit"""
# Each row has a key's earliest due time, the key, its number of rows, and its latest due time.
_POP_DUE_KEYS = Sql(f"{{ordering.pop_due_keys: {_DUE}}}")
# `{ordering.fronts}` is the first :length rows of each of the keys, and ends in a WHERE clause.
_LINES = "name text, key text"
_FRONTS = Sql(
    """SELECT l.destination, l.ordering_key, l.place, l.seq, l.due_at, l.size, l.tried
    FROM {ordering.fronts}""",
    keys=_LINES,
)
# Callers append the queue's name. The due time 0 would put the row in the intake.
INSERT_HEADS = """INSERT INTO {backlog}
    (due_at, seq, size, tried, ordering_key, ordered, earlier, destination)
    SELECT CASE WHEN l.due_at < 1 THEN 1 ELSE l.due_at END, l.seq, l.size, l.tried, l.ordering_key,
        true, 0"""
_QUEUE_HEADS = Sql(
    f"""{INSERT_HEADS}, l.destination FROM {{ordering.fronts}} AND l.due_at IS NOT NULL
    ON CONFLICT DO NOTHING RETURNING destination, due_at""",
    keys=_LINES,
)
_REMOVE = """{ordering.remove_from_lines: FROM {spans} {probe: {lines} l;
    l.destination = spans.name AND l.ordering_key = spans.key
    AND l.place BETWEEN spans.low AND spans.high}}"""
_SPANS = f"{_LINES}, low bigint, high bigint"
_REMOVE_FRONTS = Sql(_REMOVE, spans=_SPANS)
_LEAVE = Sql(f"{_REMOVE} RETURNING seq, place", spans=_SPANS)
INSERT_LINES = "INSERT INTO {lines} (ordering_key, place, seq, due_at, size, tried, destination)"
_JOIN = Sql(
    f"{INSERT_LINES} SELECT * FROM {{joining}}",
    joining="""key text, place bigint, seq bigint, due_at bigint, size integer, tried boolean,
        name text""",
)
_OVERDUE_LINES = Sql(
    """SELECT name, key FROM {keys} WHERE (
        SELECT 1 FROM {lines} l
        WHERE l.destination = keys.name AND l.ordering_key = keys.key AND l.due_at < :before LIMIT 1
    ) IS NOT NULL""",
    keys=_LINES,
)
_POSTPONE = Sql("""UPDATE {lines} SET due_at = :now
    WHERE destination = :name AND ordering_key = :key AND due_at < :before RETURNING seq""")


class Choice(NamedTuple):
    """Effects that were removed from where they waited, to be claimed in this transaction."""

    members: dict[int, str | None]  # seq to ordering key, each key's in order
    tried: list[int]  # the seqs of the effects that have a stored status
    head_due: int | None  # the earliest due time of the queue rows that were added for heads
    more: bool  # whether more effects may be due


def choose(
    destination: str,
    now: int,
    start: tuple[int, int],
    *,
    limit: int,
    max_bytes: int,
    spread: int,
    run: int,
) -> Program[Choice]:
    """Pick due effects whose ordering keys no claim holds, and delete their rows in `lines`.

    The caller must claim them in the same transaction. `start` is the (due_at, seq) at which to
    begin reading the queue. Within `limit` and `max_bytes`, it takes up to `run` effects of each
    key, from at least `spread` keys if that many are due.
    """
    members: dict[int, str | None] = {}
    tried: list[int] = []
    taken = yield from held_keys(destination)
    popped: set[str] = set()
    last_places: dict[str, int] = {}
    pop = min(spread, limit)
    floor, floor_seq = start
    while True:
        where = {"destination": destination, "floor": floor, "floor_seq": floor_seq, "now": now}
        rows = sorted((yield _POP_DUE_KEYS(**where, limit=pop)))
        floor, floor_seq = max((last_due for *_, last_due in rows), default=floor), 0
        more = sum(count for _, _, count, _ in rows) == pop
        new = [key for key in dict.fromkeys(row[1] for row in rows) if key not in popped]
        popped.update(new)
        room = limit - len(members)
        keys = [key for key in new if key not in taken][:room]
        length = min(run, room // max(len(keys), 1))
        rows_of = yield from fronts([(destination, key) for key in keys], length)
        for key in keys:
            for place, seq, due_at, size, was_tried in rows_of.get((destination, key), ()):
                if due_at is None or due_at > now or max_bytes <= 0:
                    break
                members[seq], last_places[key] = key, place
                max_bytes -= size
                if was_tried:
                    tried.append(seq)
        room = limit - len(members)
        if not more or max_bytes <= 0 or room * 4 < limit or pop >= _MOST_POPPED:
            break
        # Rows of keys that are taken or empty yield nothing, so pop more of them each round.
        pop = room if 2 * len(rows_of) >= pop else min(max(room, 4 * pop), _MOST_POPPED)
    if spans := [(destination, key, FRONT, place) for key, place in last_places.items()]:
        yield _REMOVE_FRONTS(spans=spans)
    head_due = yield from queue_heads((destination, key) for key in popped)
    return Choice(members, tried, head_due, more)


def held_keys(destination: str) -> Program[set[str]]:
    """Return the ordering keys that the destination's claims hold."""
    rows = yield _TAKEN_KEYS(destination=destination)
    return {key for (keys,) in rows for key in msgspec.json.decode(keys)}


def fronts(lines: Collection[Line], length: int) -> Program[dict[Line, list[Any]]]:
    """Read the first `length` effects that wait under each of these ordering keys.

    Each of `lines` is a queue's name and a key. An effect is (place, seq, due_at, size, tried).
    """
    found: dict[Line, list[Any]] = {}
    for name, key, *row in sorted((yield _FRONTS(keys=lines, length=length))) if lines else ():
        found.setdefault((name, key), []).append(row)
    return found


def remove(places: Collection[tuple[str, str, int]]) -> Program[None]:
    """Delete rows of `lines`, each given as (queue's name, ordering key, place)."""
    if places:
        yield _REMOVE_FRONTS(spans=[(*each, each[2]) for each in places])


def take_turn(destination: str, count: int = 1) -> Program[None]:
    """Raise the destination's counter in `turns`, to show that its ordered effects have changed.

    A one-statement claim that is waiting for the `lines` lock still sees the tables as they were
    before this change. The raised counter tells it that this view is stale, and it takes nothing.
    The counter rises by `count`, the number of effects being claimed, so it also tells relays how
    fast the backlog moves.
    """
    yield _TAKE_TURN(destination=destination, count=count)


def leave(lines: Mapping[int, Line]) -> Program[dict[int, int]]:
    """Remove effects from `lines`. `lines` maps their seqs to their lines.

    Returns, by seq, the `place` in its line of each effect that was there.
    """
    spans = [(*line, place, place) for seq, line in lines.items() for place in (seq, seq + FRONT)]
    return dict((yield _LEAVE(spans=spans))) if spans else {}


def join(rows: Collection[tuple[object, ...]]) -> Program[None]:
    """Add effects to `lines`.

    Each row is (ordering key, place, seq, due_at, size, whether it has a status, queue's name).
    """
    if rows:
        yield _JOIN(joining=rows)


def restart_ages(lines: Collection[Line], now: int) -> Program[list[int]]:
    """Move to `now` the due times in these lines that are over a minute old, and return the seqs.

    The backlog's age then omits the time spent behind an approval or a parked job. More recent due
    times are left, so that a job that wakes often does not rewrite a long line each time.
    """
    before, seqs = now - _NEGLIGIBLE_AGE, list[int]()
    for name, key in (yield _OVERDUE_LINES(keys=list(lines), before=before)) if lines else ():
        seqs += [seq for (seq,) in (yield _POSTPONE(name=name, key=key, now=now, before=before))]
    return seqs


def queue_heads(lines: Iterable[Line]) -> Program[int | None]:
    """Add a queue row for the first effect of each ordering key's line, so that relays find it.

    Returns the earliest due time among the rows added, or None if there were none.
    """
    keys = list(lines)
    rows = (yield _QUEUE_HEADS(keys=keys, length=1)) if keys else ()
    yield from announce(rows)
    return min((due_at for _, due_at in rows), default=None)
