"""Ordering keys.

Every open effect with an ordering key stands in that key's line. A key is taken while a claim
lists it. Queue rows of ordered effects only say which lines are worth a look: the head of every
free line that has a turn has one. All of this needs the destination's lock.
"""

from collections.abc import Collection, Iterable
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec

from outbox.store.sql import Program, Sql

# An effect that was attempted stays in front, even of a lower seq that commits later.
FRONT = -(2**62)

_TAKEN_KEYS = Sql("""SELECT ordering_keys FROM {claims}
    WHERE destination = :destination AND ordering_keys IS NOT NULL""")
_DUE_ROWS = Sql("""
    SELECT q.due_at, q.seq, (SELECT ordering_key FROM {effects} e WHERE e.seq = q.seq)
    FROM {queue} q
    WHERE destination = :destination AND ordered = true AND due_at BETWEEN :floor AND :now
    ORDER BY due_at, seq LIMIT :limit
""")
_FRONTS_ON_POSTGRESQL = """{keys} CROSS JOIN LATERAL (
    SELECT * FROM {lines} WHERE destination = :destination AND ordering_key = keys.key
    ORDER BY place LIMIT :length
) AS l WHERE true"""
_FRONTS_ON_SQLITE = """{keys} CROSS JOIN {lines} l
    WHERE l.destination = :destination AND l.ordering_key = keys.key AND l.place IN (
        SELECT place FROM {lines} WHERE destination = :destination AND ordering_key = keys.key
        ORDER BY place LIMIT :length
    )"""


def _over_fronts(text: str) -> Sql:
    return Sql(
        postgresql=text.replace("<fronts>", _FRONTS_ON_POSTGRESQL),
        sqlite=text.replace("<fronts>", _FRONTS_ON_SQLITE),
        keys="key text",
    )


_FRONTS = _over_fronts("SELECT l.ordering_key, l.place, l.seq, l.due_at, l.size FROM <fronts>")
_QUEUE_HEADS = _over_fronts("""
    INSERT INTO {queue} (due_at, seq, size, ordered, tried, destination)
    SELECT l.due_at, l.seq, l.size, true, l.tried, l.destination
    FROM <fronts> AND l.due_at IS NOT NULL
    ON CONFLICT DO NOTHING RETURNING due_at
""")
_LEAVE = Sql(
    postgresql="""DELETE FROM {lines} l USING {gone} WHERE l.destination = :destination
        AND l.ordering_key = gone.key AND l.place = gone.place""",
    sqlite="""DELETE FROM {lines} WHERE destination = :destination
        AND (ordering_key, place) IN (SELECT key, place FROM {gone})""",
    gone="key text, place bigint",
)
_JOIN = Sql(
    """INSERT INTO {lines} (ordering_key, place, seq, due_at, size, tried, destination)
    SELECT joining.*, :destination FROM {joining}""",
    joining="key text, place bigint, seq bigint, due_at bigint, size integer, tried boolean",
)


class Choice(NamedTuple):
    members: dict[int, str | None]  # the effects to claim, each key's in order
    spent_rows: set[tuple[int, int]]  # (due_at, seq) of the queue rows to delete
    floor: int | None  # the lowest due_at left among the rows that were looked at
    more: bool


def choose(
    destination: str, now: int, floor: int, *, limit: int, max_bytes: int, spread: int, run: int
) -> Program[Choice]:
    """Pick effects from the fronts of free lines: `spread` lines or more, `run` at most of each."""
    look_at = max(2 * limit, 256)
    due = yield _DUE_ROWS(destination=destination, floor=floor, now=now, limit=look_at)
    if not due:
        return Choice({}, set(), None, False)
    done_with: set[str] = set()
    for (keys,) in (yield _TAKEN_KEYS(destination=destination)):
        done_with.update(msgspec.json.decode(keys))
    free = list(dict.fromkeys(key for _, _, key in due if key not in done_with))

    members: dict[int, str | None] = {}
    spent: set[tuple[int, int]] = set()
    for keys in (free[:spread], free[spread:]):
        room = limit - len(members)
        keys = keys[:room]
        if not keys or max_bytes <= 0:
            break
        length = min(run, room // len(keys))
        fronts = sorted((yield _FRONTS(destination=destination, keys=keys, length=length)))
        line_of = {key: list(line) for key, line in groupby(fronts, itemgetter(0))}
        for key in keys:
            if max_bytes <= 0:
                break
            done_with.add(key)
            for _, _, seq, due_at, size in line_of.get(key, ()):
                if due_at is None or due_at > now or max_bytes <= 0:
                    break
                members[seq] = key
                spent.add((due_at, seq))
                max_bytes -= size

    spent.update((due_at, seq) for due_at, seq, key in due if key in done_with)
    left = next((due_at for due_at, _, key in due if key not in done_with), None)
    more = left is not None or len(due) == look_at
    return Choice(members, spent, due[-1][0] if left is None else left, more)


def leave(destination: str, places: Collection[tuple[str, int]]) -> Program[None]:
    if places:
        yield _LEAVE(destination=destination, gone=places)


def join(destination: str, rows: Collection[tuple[object, ...]]) -> Program[None]:
    if rows:
        yield _JOIN(destination=destination, joining=rows)


def queue_heads(destination: str, keys: Iterable[str]) -> Program[int | None]:
    """Give the heads of freed lines a queue row. Returns the earliest new turn."""
    keys = list(keys)
    rows = (yield _QUEUE_HEADS(destination=destination, keys=keys, length=1)) if keys else ()
    return min((due_at for (due_at,) in rows), default=None)
