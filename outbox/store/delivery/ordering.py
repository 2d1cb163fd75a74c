"""Ordering keys: effects that share a key are sent in order, by one claim at a time.

The table `lines` lists each key's open effects by rank (its column `place`). The first is the key's
head. A key is taken while a claim lists it. A key that is ready to send always has a queue row, due
no later than its head, so that a relay will find it. Extra rows are harmless: claims discard them.

These programs need the destination's `lines` lock. Only the holder of a key may `leave` without it.
"""

from collections.abc import Collection, Iterable
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec

from outbox.db.sql import Program, Sql

# An effect's rank is its seq, plus FRONT once it has been attempted. That keeps it ahead of an
# effect with a lower seq that commits later.
FRONT = -(2**62)
_MOST_POPPED = 20_000

_TAKEN_KEYS = Sql("""SELECT ordering_keys FROM {claims}
    WHERE destination = :destination AND ordering_keys IS NOT NULL""")
_DUE = """FROM {queue} WHERE destination = :destination AND ordered = true
    AND (due_at, seq) >= (:floor, :floor_seq) AND due_at <= :now
    ORDER BY due_at, seq LIMIT :limit"""
# Each row has a key's earliest due time, the key, its number of rows, and its latest due time.
_POP_DUE_KEYS = Sql(f"{{delivery.pop_due_keys: {_DUE}}}")
# `{delivery.fronts}` is the first :length rows of each of the keys, and ends in a WHERE clause.
_FRONTS = Sql(
    "SELECT l.ordering_key, l.place, l.seq, l.due_at, l.size, l.tried FROM {delivery.fronts}",
    keys="key text",
)
_QUEUE_HEADS = Sql(
    """INSERT INTO {queue} (due_at, seq, size, ordered, tried, destination, ordering_key)
    SELECT l.due_at, l.seq, l.size, true, l.tried, l.destination, l.ordering_key
    FROM {delivery.fronts} AND l.due_at IS NOT NULL
    ON CONFLICT DO NOTHING RETURNING due_at""",
    keys="key text",
)
# One range per key is quicker than one probe per effect, but a late commit may lie within it.
_LEAVE = Sql(
    """{delivery.remove_from_lines: FROM {spans} {probe: {lines} l; l.destination = :destination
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
    tried: list[int]  # the seqs of the effects that have a stored status
    floor: int  # no due row has an earlier due time, unless it commits late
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
    """Pick due effects to claim, from ordering keys that no other claim holds.

    The search begins at the queue's (due_at, seq) in `start`. It takes up to `run` effects of each
    key, from at least `spread` keys if that many are due.
    """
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
        rows_of = {key: list(group) for key, group in groupby(sorted(fronts), itemgetter(0))}
        for key in keys:
            if max_bytes <= 0:
                passed_over.append(key)
            for _, _, seq, due_at, size, was_tried in rows_of.get(key, ()):
                if due_at is None or due_at > now or max_bytes <= 0:
                    break
                members[seq] = key
                max_bytes -= size
                if was_tried:
                    tried.append(seq)
        room = limit - len(members)
        if not more or max_bytes <= 0 or room * 4 < limit or pop >= _MOST_POPPED:
            break
        # Rows of keys that are taken or empty yield nothing, so pop more of them each round.
        pop = room if 2 * len(rows_of) >= pop else min(max(room, 4 * pop), _MOST_POPPED)
    head_due = yield from queue_heads(destination, passed_over)
    return ChosenEffects(members, tried, min(floor, head_due or floor), more or bool(passed_over))


def leave(destination: str, ranks: Collection[tuple[str, int]]) -> Program[None]:
    """Remove effects from `lines`, each given as its ordering key and its rank."""
    spans = []
    for (key, _), group in groupby(sorted(ranks), lambda pair: (pair[0], pair[1] < 0)):
        of_key = [rank for _, rank in group]
        spans.append((key, of_key[0], of_key[-1]))
    if spans:
        gone = [rank - FRONT if rank < 0 else rank for _, rank in ranks]
        yield _LEAVE(destination=destination, spans=spans, gone=gone)


def join(destination: str, rows: Collection[tuple[object, ...]]) -> Program[None]:
    """Add effects to the table `lines`, where each waits behind others with its ordering key.

    Each row is (ordering key, rank, seq, due_at, size, whether it has a stored status).
    """
    if rows:
        yield _JOIN(destination=destination, joining=rows)


def queue_heads(destination: str, keys: Iterable[str]) -> Program[int | None]:
    """Add a queue row for the head of each key. Returns the earliest due time that was added."""
    keys = list(keys)
    rows = (yield _QUEUE_HEADS(destination=destination, keys=keys, length=1)) if keys else ()
    return min((due_at for (due_at,) in rows), default=None)
