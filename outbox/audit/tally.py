"""Keeps a provider's records in a temporary file, so that a large audit needs little memory."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import msgspec

Row: TypeAlias = tuple[str, str, str, int, str, bool]  # id, key, ref, digest, location, conclusive

_NAMES_KEPT = 10


class RecordsOfId(NamedTuple):
    """A summary of the records that a provider's listing has for one effect id."""

    id: str
    records: int
    conclusive: int  # how many of the records prove that the effect was applied
    key: str
    names: list[str]  # the refs or locations of the first few records


class Tally:
    """A temporary SQLite file that groups a provider's records by effect id."""

    def __init__(self) -> None:
        self._file = sqlite3.connect("")  # SQLite deletes it, also when the process is killed
        self._file.executescript("""
            PRAGMA journal_mode = OFF;
            PRAGMA temp_store = FILE;
            CREATE TABLE records (id, key, ref, digest, location, conclusive);
            CREATE TABLE listed (seq INTEGER PRIMARY KEY);
        """)

    def add(self, row: Row) -> None:
        self._file.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", row)

    def by_id(self, at_once: int) -> Iterator[list[RecordsOfId]]:
        """Yield the records grouped by effect id, `at_once` groups at a time.

        A record that was listed twice counts once. Two records are the same if they have the same
        `ref`, which is the provider's own id, and the same `digest` of their content. Records with
        no `ref` all count.
        """
        rows = self._file.execute("""
            SELECT id, key, coalesce(nullif(ref, ''), location), max(conclusive) FROM records
            GROUP BY id, ref, CASE ref WHEN '' THEN rowid ELSE digest END
            ORDER BY id, ref, CASE ref WHEN '' THEN rowid ELSE digest END
        """)
        each = (_summarize(id, group) for id, group in groupby(rows, itemgetter(0)))
        while batch := list(islice(each, at_once)):
            yield batch

    def mark_listed(self, seqs: Iterable[int]) -> None:
        """Remember that the provider's listing has the effects with these seqs."""
        self._file.executemany("INSERT OR IGNORE INTO listed VALUES (?)", zip(seqs))

    def unlisted(self, seqs: Sequence[int]) -> list[int]:
        """Return the seqs in `seqs` that have not been passed to `mark_listed`."""
        query = "SELECT value FROM json_each(?) WHERE value NOT IN listed"
        return [seq for (seq,) in self._file.execute(query, [msgspec.json.encode(seqs).decode()])]

    def close(self) -> None:
        self._file.close()


def _summarize(id: str, rows: Iterable[tuple[str, str, str, int]]) -> RecordsOfId:
    records, conclusive, key, names = 0, 0, "", list[str]()
    for _, its_key, name, is_conclusive in rows:
        records, conclusive, key = records + 1, conclusive + is_conclusive, key or its_key
        if name and len(names) < _NAMES_KEPT:
            names.append(name)
    return RecordsOfId(id, records, conclusive, key, names)
