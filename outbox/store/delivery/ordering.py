"""Ordering keys.

Every open effect with an ordering key stands in that key's line. A key is taken while a claim
lists it. Queue rows of ordered effects only say which lines are worth a look: every free line
whose head has a turn has one, due no later, and spare ones do no harm.
All of this needs the destination's `lines` lock, but for leaving a line whose key one holds.
"""

from collections.abc import Collection, Iterable
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec

from outbox.db.sql import Program, Sql

# An effect that was attempted stays in front, even of a lower seq that commits later.
FRONT = -(2**62)
_MOST_POPPED = 20_000

_TAKEN_KEYS = Sql("""SELECT ordering_keys FROM {claims}
    WHERE destination = :destination AND ordering_keys IS NOT NULL""")
_DUE = """FROM {queue} WHERE destination = :destination AND ordered = true
    AND (due_at, seq) >= (:floor, :floor_seq) AND due_at <= :now
    ORDER BY due_at, seq LIMIT :limit"""
# Each row has a key's earliest due time, the key, its number of rows, and its latest due time.
_POP_DUE_KEYS = Sql(f"{{ordering.pop_due_keys: {_DUE}}}")
# `{ordering.fronts}` is the first :length rows of each of the keys, and ends in a WHERE clause.
_FRONTS = Sql(
    "SELECT l.ordering_key, l.place, l.seq, l.due_at, l.size, l.tried FROM {ordering.fronts}",
    keys="key text",
)
_QUEUE_HEADS = Sql(
    """INSERT INTO {queue} (due_at, seq, size, ordered, tried, destination, ordering_key)
    SELECT l.due_at, l.seq, l.size, true, l.tried, l.destination, l.ordering_key
    FROM {ordering.fronts} AND l.due_at IS NOT NULL
    ON CONFLICT DO NOTHING RETURNING due_at""",
    keys="key text",
)
# One range per key is quicker than one probe per effect, but a late commit may lie within it.
_LEAVE = Sql(
    """{ordering.remove: FROM {spans} {probe: {lines} l; l.destination = :destination
        AND l.ordering_key = spans.key AND l.place BETWEEN spans.low AND spans.high}
    WHERE (l.seq IN (SELECT seq FROM {gone})) IS TRUE}""",
    spans="key text, low bigint, high bigint",
    gone="seq bigint",
)
_JOIN = Sql(
    """INSERT INTO {lines} (ordering_key, place, seq, due_at, size, tried, destination)
    SELECT joining.*, :destination FROM {joining}""",
    joining="key text, place bigint, seq bigint, due_at bigint, size integer, tried boolean",
)


class ChosenEffects(NamedTuple):
    """Effects whose queue rows are gone, to be claimed in this transaction."""

    members: dict[int, str | None]  # seq to ordering key, each key's in order
    tried: list[int]  # those that have a standing
    floor: int  # no row that is due lies below it, apart from late commits
    more: bool


def choose(
    destination: str,
    now: int,
    start: tuple[int, int],
    *,
    limit: int,
    max_bytes: int,
    spread: int,
    run: int,
) -> Program[ChosenEffects]:
    """Pick effects from the fronts of free lines: `spread` lines or more, `run` at most of each."""
    members: dict[int, str | None] = {}
    tried: list[int] = []
    seen: set[str] = set()
    for (keys,) in (yield _TAKEN_KEYS(destination=destination)):
        seen.update(msgspec.json.decode(keys))
    passed_over: list[str] = []
    pop = min(spread, limit)
    floor, floor_seq = start
    while True:
        rows = sorted(
            (
                yield _POP_DUE_KEYS(
                    destination=destination, floor=floor, floor_seq=floor_seq, now=now, limit=pop
                )
            )
        )
        floor, floor_seq = max((last_due for *_, last_due in rows), default=floor), 0
        more = sum(count for _, _, count, _ in rows) == pop
        free = list(dict.fromkeys(key for _, key, _, _ in rows if key not in seen))
        seen.update(free)
        room = limit - len(members)
        keys = free[:room]
        passed_over += free[room:]
        length = min(run, room // max(len(keys), 1))
        fronts = (yield _FRONTS(destination=destination, keys=keys, length=length)) if keys else ()
        line_of = {key: list(line) for key, line in groupby(sorted(fronts), itemgetter(0))}
        for key in keys:
            if max_bytes <= 0:
                passed_over.append(key)
            for _, _, seq, due_at, size, was_tried in line_of.get(key, ()):
                if due_at is None or due_at > now or max_bytes <= 0:
                    break
                members[seq] = key
                max_bytes -= size
                if was_tried:
                    tried.append(seq)
        room = limit - len(members)
        if not more or max_bytes <= 0 or room * 4 < limit or pop >= _MOST_POPPED:
            break
        # Rows of taken or empty lines lead nowhere, so get past them ever faster.
        pop = room if 2 * len(line_of) >= pop else min(max(room, 4 * pop), _MOST_POPPED)
    turn = yield from queue_heads(destination, passed_over)
    return ChosenEffects(members, tried, min(floor, turn or floor), more or bool(passed_over))


def leave(destination: str, places: Collection[tuple[str, int]]) -> Program[None]:
    spans = []
    for (key, _), group in groupby(sorted(places), lambda place: (place[0], place[1] < 0)):
        of_key = [place for _, place in group]
        spans.append((key, of_key[0], of_key[-1]))
    if spans:
        gone = [place - FRONT if place < 0 else place for _, place in places]
        yield _LEAVE(destination=destination, spans=spans, gone=gone)


def join(destination: str, rows: Collection[tuple[object, ...]]) -> Program[None]:
    if rows:
        yield _JOIN(destination=destination, joining=rows)


def queue_heads(destination: str, keys: Iterable[str]) -> Program[int | None]:
    """Give the heads of freed lines a queue row. Returns the earliest new turn."""
    keys = list(keys)
    rows = (yield _QUEUE_HEADS(destination=destination, keys=keys, length=1)) if keys else ()
    return min((due_at for (due_at,) in rows), default=None)
