"""Stores a claim's first-attempt successes in batches, with one row for many effects.

A batch is a row in `successes`. An effect's status is either in a batch or in a row of its own in
`standings`, never in both. A batch of one is stored in `standings`, and so is an effect that
something happens to after its success.

`members` is NULL if a batch has every seq from `first_seq` to `last_seq`. Otherwise it is a JSON
list of each member's distance from `first_seq`, plus 1000. That gives every entry four digits, so
SQL can work out a member's index from where it occurs in the text. The member's result has the same
index in `results`.

Pruning gathers lone successes into batches too. Their times and claims differ, so the column
`outcomes` has each member's time and claim token, as fixed-width digits. The batch's own
`changed_at` is the latest of the times.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import msgspec

from outbox.db.sql import Layout, Program, Sql

# A batch's seqs are less than this apart, so an effect's batch is within a short index range.
SPAN = 2048
# Reading one effect's result reads its whole batch, so batches are kept small.
_MOST_MEMBERS = 256
_MOST_RESULT_CHARS = 8192
_PADDING = 1000
_PAGE = 16

_POSITION = f"{{position: b.members; CAST(x.seq - b.first_seq + {_PADDING} AS text)}}"
_INDEX = f"coalesce({_POSITION} / 5, x.seq - b.first_seq)"
_HOLDS_EFFECT = f"""b.destination = x.destination AND b.last_seq >= x.seq
    AND b.last_seq < x.seq + {SPAN} AND b.first_seq <= x.seq AND coalesce({_POSITION}, 1) > 0"""
_OWN_TIME = f"CAST(substr(b.outcomes, CAST({_INDEX} AS integer) * 35 + 1, 16) AS bigint)"
_OWN_CLAIM = f"CAST(substr(b.outcomes, CAST({_INDEX} AS integer) * 35 + 17, 19) AS bigint)"
_STATUS = f"""coalesce(t.state, CASE WHEN b.size > 0 THEN 'succeeded' END) AS state,
    t.standing, t.due_at, t.check_at,
    coalesce(t.changed_at, {_OWN_TIME}, b.changed_at) AS changed_at,
    coalesce(t.claim, {_OWN_CLAIM}, b.claim) AS claim,
    coalesce(t.claimed_at, b.claimed_at) AS claimed_at,
    coalesce(t.holder, b.holder) AS holder, b.last_seq AS batch,
    coalesce(t.result, nullif({{successes.result_at: b.results; {_INDEX}}}, '')) AS result"""
# Gives each effect `e` the columns of `standings` as `s`, wherever its status is stored. They are
# NULL before its first outcome. `s.batch` is the `last_seq` of its batch, if it is in one.
STATUS_JOIN = f"{{successes.status_join: {_STATUS}; {_HOLDS_EFFECT}}}"

BATCH_COLUMNS = """claim bigint, first_seq bigint, last_seq bigint, size integer, members text,
    results text"""
_SHARED = "changed_at, claim, claimed_at, holder"


def insert_batches(source: str) -> tuple[str, str]:
    """Return the two INSERTs that store batches: those of several effects, and those of one.

    `source` is a FROM clause that has `BATCH_COLUMNS`, `changed_at`, `claimed_at` and `holder`.
    """
    columns = f"{_SHARED}, first_seq, last_seq, size, members, results"
    return (
        f"""INSERT INTO {{successes}} (destination, {columns})
        SELECT :destination, {columns} FROM {source} WHERE size > 1""",
        f"""INSERT INTO {{standings}} (destination, {_SHARED}, seq, state, result)
        SELECT :destination, {_SHARED}, first_seq, 'succeeded', results FROM {source}
        WHERE size = 1""",
    )


_WANTED = f"{{wanted}} {{probe: {{effects}} e; e.seq = wanted.seq}} {STATUS_JOIN}"
_BATCHES_OF = Sql(
    f"""SELECT own.first_seq, own.last_seq, own.members, own.results
    FROM (SELECT DISTINCT s.batch FROM {_WANTED}) AS found
    {{probe: {{successes}} own; own.destination = :destination AND own.last_seq = found.batch}}""",
    wanted="seq bigint",
)
_COPY_TO_STANDINGS = Sql(
    f"""INSERT INTO {{standings}} (destination, seq, state, {_SHARED}, result)
    SELECT e.destination, e.seq, s.state, {_SHARED}, s.result FROM {_WANTED}""",
    wanted="seq bigint",
)
_ONE_BATCH = "destination = :destination AND last_seq = :last_seq"
_DELETE = Sql(f"DELETE FROM {{successes}} WHERE {_ONE_BATCH}")
_SET_RESULTS = Sql(f"UPDATE {{successes}} SET results = :results WHERE {_ONE_BATCH}")
_DELETE_LONE = Sql(
    """DELETE FROM {standings}
    WHERE destination = :destination AND seq IN (SELECT seq FROM {wanted})""",
    wanted="seq bigint",
)
_ADD_GATHERED = Sql(
    """INSERT INTO {successes} (first_seq, last_seq, size, members, changed_at, outcomes,
        destination, claim, claimed_at, holder)
    SELECT gathered.*, :destination, 0, 0, '' FROM {gathered}""",
    gathered="""first_seq bigint, last_seq bigint, size integer, members text, changed_at bigint,
        outcomes text""",
)
_NEWER = Sql(f"""SELECT first_seq, last_seq, members FROM {{successes}}
    WHERE destination = :destination AND last_seq > :last_seq ORDER BY last_seq LIMIT {_PAGE}""")
_OLDER = Sql(f"""SELECT first_seq, last_seq, members FROM {{successes}}
    WHERE destination = :destination AND last_seq < :last_seq AND first_seq < :before
    ORDER BY last_seq DESC LIMIT {_PAGE}""")


class Batch(NamedTuple):
    """Successes of one claim, to be stored as one row. The fields are `BATCH_COLUMNS`.

    In a batch of one, `results` is that effect's result.
    """

    claim: int
    first_seq: int
    last_seq: int
    size: int
    members: str | None
    results: str | None


def batches(layout: Layout, claim: int, applied: Mapping[int, str | None]) -> Iterator[Batch]:
    """Divide a claim's successes into batches. `applied` maps their seqs to their results."""
    pack = layout.dialect.macro("successes.pack")
    seqs = sorted(applied)
    results = [applied[seq] or "" for seq in seqs] if any(applied.values()) else []
    chars = list(accumulate(map(len, results), initial=0))
    start = 0
    while start < len(seqs):
        first = seqs[start]
        end = min(bisect_left(seqs, first + SPAN, start), start + _MOST_MEMBERS)
        if results:
            fitting = bisect_right(chars, chars[start] + _MOST_RESULT_CHARS, start) - 1
            end = max(start + 1, min(end, fitting))
        last, size, members = seqs[end - 1], end - start, None
        if last - first >= size:
            base = first - _PADDING
            members = msgspec.json.encode([seq - base for seq in seqs[start:end]]).decode()
        packed = applied[first]
        if size > 1 and results and chars[end] > chars[start]:
            packed = pack(results[start:end])
        yield Batch(claim, first, last, size, members, packed)
        start = end


def members_of(first_seq: int, last_seq: int, members: str | None) -> Sequence[int]:
    """Return the seqs of the effects in a row of `successes`, in order."""
    if members is None:
        return range(first_seq, last_seq + 1)
    return [first_seq - _PADDING + entry for entry in msgspec.json.decode(members)]


def newest(destination: str, before: int, limit: int) -> Program[list[int]]:
    """Return the highest `limit` seqs below `before` of the destination's batched successes."""
    found: list[int] = []
    last_seq = before + SPAN
    while rows := (yield _OLDER(destination=destination, last_seq=last_seq, before=before)):
        found += [seq for row in rows for seq in members_of(*row) if seq < before]
        found.sort(reverse=True)
        last_seq = rows[-1][1]
        if len(rows) < _PAGE or (len(found) >= limit and found[limit - 1] >= last_seq):
            break
    return found[:limit]


def oldest(destination: str, after: int, limit: int) -> Program[list[int]]:
    """Return the lowest `limit` seqs above `after` of the destination's batched successes."""
    found: list[int] = []
    last_seq = after
    while rows := (yield _NEWER(destination=destination, last_seq=last_seq)):
        found += [seq for row in rows for seq in members_of(*row) if seq > after]
        found.sort()
        last_seq = rows[-1][1]
        if len(rows) < _PAGE or (len(found) >= limit and found[limit - 1] <= last_seq - SPAN):
            break
    return found[:limit]


def separate(destination: str, seqs: Collection[int]) -> Program[None]:
    """Give these succeeded effects rows of their own in `standings`, so that they can change.

    Every effect that shares a batch with one of them moves too, and the batch is deleted. The
    caller must hold the destination's `effects` lock.
    """
    found = (yield _BATCHES_OF(destination=destination, wanted=list(seqs))) if seqs else ()
    for first_seq, last_seq, members, _ in found:
        yield _COPY_TO_STANDINGS(wanted=list(members_of(first_seq, last_seq, members)))
        yield _DELETE(destination=destination, last_seq=last_seq)


def erase_results(layout: Layout, destination: str, seqs: Collection[int]) -> Program[None]:
    """Remove these effects' results from `successes`. This needs the `effects` lock."""
    dialect, erased = layout.dialect.module("statements.successes"), set(seqs)
    found = (yield _BATCHES_OF(destination=destination, wanted=list(seqs))) if seqs else ()
    for first_seq, last_seq, members, packed in found:
        if packed is not None:
            stored = zip(
                members_of(first_seq, last_seq, members), dialect.unpack(packed), strict=True
            )
            kept = ["" if seq in erased else result for seq, result in stored]
            results = dialect.pack(kept) if any(kept) else None
            yield _SET_RESULTS(destination=destination, last_seq=last_seq, results=results)


def gather(layout: Layout, destination: str, lone: Mapping[int, tuple[int, int]]) -> Program[None]:
    """Move pruned first-attempt successes from `standings` to `successes`, to save room.

    `lone` maps each seq to its (`changed_at`, claim token). This needs the `effects` lock.
    """
    gathered, moved = [], list[int]()
    for _, first_seq, last_seq, size, members, _ in batches(layout, 0, dict.fromkeys(lone)):
        if size > 1:
            seqs = members_of(first_seq, last_seq, members)
            outcomes = [lone[seq] for seq in seqs]
            digits = "".join(f"{at:016}{claim:019}" for at, claim in outcomes)
            gathered.append((first_seq, last_seq, size, members, max(outcomes)[0], digits))
            moved += seqs
    if moved:
        yield _DELETE_LONE(destination=destination, wanted=moved)
        yield _ADD_GATHERED(destination=destination, gathered=gathered)
