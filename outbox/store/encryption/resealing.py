"""Encrypts stored content under the first configured key, in batches, for `outbox encrypt`.

The application and relays can keep running meanwhile. No progress is stored, because a value's
first bytes show which key it is under.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from outbox.db.sql import BEGIN, Layout, Program, Sql
from outbox.errors import EncryptionError
from outbox.store.encryption.columns import Content, prefixes

_MOST_ROWS = 500
_MOST_BYTES = 4 * 2**20


class Batch(NamedTuple):
    """What `next_batch` found and did in one batch of rows."""

    last: Sequence[Any]  # the primary key to go on after
    found: int  # rows that were plain or under another key
    rewritten: int
    unreadable: Counter[str]  # rows by the id of the key that they could not be decrypted with


def next_batch(
    layout: Layout, content: Content, after: Sequence[Any] | None
) -> Program[Batch | None]:
    """Encrypt the next batch of rows that are plain or under an old key, or return None if done.

    The batch starts after the primary key `after`. Rows that another transaction has locked are
    skipped. So this never waits while it holds locks, and can't write back what an erasure has just
    removed.
    """
    given = prefixes(layout)
    position = {f"after{n}": value for n, value in enumerate(after or ())}
    if not (rows := (yield _find_stale(content, after is None)(**given, **position))):
        return None
    fitting = sum(total <= _MOST_BYTES for total in accumulate(row[-1] or 0 for row in rows))
    wanted = [tuple(row[:-1]) for row in rows[: max(fitting, 1)]]
    width, blob, changed, unreadable = len(wanted[0]), bytearray(), [], Counter[str]()
    yield BEGIN()
    for row in (yield _lock_stale(content)(**given, wanted=[(*key, 0) for key in wanted])):
        try:
            values = yield from content.reseal(layout, *row[width:])
        except EncryptionError as error:
            unreadable[error.key_id] += 1
            continue
        changed.append(cells := list(row[:width]))
        for value in values:
            if isinstance(value, bytes):  # JSON can't hold bytes, so they go in one blob
                cells += len(blob) + 1, len(value)
                blob += value
            else:
                cells.append(value)
    if changed:
        yield _update(content)(
            changed=changed, blob=bytes(blob) + b" "
        )  # an empty blob reads as NULL
    return Batch(wanted[-1], len(wanted), len(changed), unreadable)


def _names(columns: str) -> list[str]:
    """Return the names in a list of columns such as "destination text, seq bigint"."""
    return [column.split()[0] for column in columns.split(",")]


def _of_table(columns: str) -> str:
    return ", ".join(f"t.{name}" for name in _names(columns))


def _matches(content: Content, given: str) -> str:
    return " AND ".join(f"t.{name} = {given}.{name}" for name in _names(content.primary_key))


@cache
def _find_stale(content: Content, from_start: bool) -> Sql:
    key = _of_table(content.primary_key)
    after = ", ".join(f":after{n}" for n, _ in enumerate(_names(content.primary_key)))
    largest, kind = content.columns.split(",")[0].split()
    size = "0" if kind == "uuid" else f"length(t.{largest})"
    return Sql(f"""SELECT {key}, {size} FROM {{{content.table}}} t
        WHERE {"true" if from_start else f"({key}) > ({after})"} AND ({content.is_stale})
        ORDER BY {key} LIMIT {_MOST_ROWS}""")


@cache
def _lock_stale(content: Content) -> Sql:
    return Sql(
        f"""SELECT {_of_table(content.primary_key)}, {content.context}, {_of_table(content.columns)}
        FROM {{wanted}} CROSS JOIN {{{content.table}}} t
        WHERE {_matches(content, "wanted")} AND ({content.is_stale}) {{encryption.skip_locked}}""",
        wanted=f"{content.primary_key}, padding integer",  # a row of one value would be no list
    )


@cache
def _update(content: Content) -> Sql:
    given, settings = [content.primary_key], []
    for name, kind in map(str.split, content.columns.split(",")):
        if kind == "bytes":
            given.append(f"{name}_at integer, {name}_size integer")
            settings.append(f"{name} = substr(:blob, changed.{name}_at, changed.{name}_size)")
        else:
            given.append(f"{name} {kind}")
            settings.append(f"{name} = changed.{name}")
    return Sql(
        f"""UPDATE {{{content.table}}} AS t SET {", ".join(settings)} FROM {{changed}}
        WHERE {_matches(content, "changed")}""",
        changed=", ".join(given),
    )
