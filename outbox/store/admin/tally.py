"""A provider's records in a temporary file, so that an audit's memory does not grow with them."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import msgspec

Row: TypeAlias = tuple[str, str, str, int, str, bool]  # id, key, ref, digest, place, conclusive

_NAMES_KEPT = 10


class RecordsOfId(NamedTuple):
    """All that a listing holds under one id."""

    id: str
    records: int
    conclusive: int  # how many of them prove that something was applied
    key: str
    names: list[str]  # of the first records


class Tally:
    def __init__(self) -> None:
        self._file = sqlite3.connect("")  # SQLite deletes it, also when the process is killed
        self._file.executescript("""
            PRAGMA journal_mode = OFF;
            PRAGMA temp_store = FILE;
            CREATE TABLE records (id, key, ref, digest, place, conclusive);
            CREATE TABLE listed (seq INTEGER PRIMARY KEY);
        """)

    def add(self, rows: Iterable[Row]) -> None:
        self._file.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", rows)

    def sightings(self, at_once: int) -> Iterator[list[RecordsOfId]]:
        """Rows that agree in id, ref and digest are the same record, listed again."""
        rows = self._file.execute("""
            SELECT id, key, CASE ref WHEN '' THEN place ELSE ref END, max(conclusive) FROM records
            GROUP BY id, ref, CASE ref WHEN '' THEN rowid ELSE digest END
            ORDER BY id, ref, CASE ref WHEN '' THEN rowid ELSE digest END
        """)
        each = (_sighting(id, group) for id, group in groupby(rows, itemgetter(0)))
        while batch := list(islice(each, at_once)):
            yield batch

    def mark_listed(self, seqs: Iterable[int]) -> None:
        self._file.executemany("INSERT OR IGNORE INTO listed VALUES (?)", zip(seqs))

    def unlisted(self, seqs: Sequence[int]) -> list[int]:
        query = "SELECT value FROM json_each(?) WHERE value NOT IN listed"
        return [seq for (seq,) in self._file.execute(query, [msgspec.json.encode(seqs).decode()])]

    def close(self) -> None:
        self._file.close()


def _sighting(id: str, rows: Iterable[tuple[str, str, str, int]]) -> RecordsOfId:
    records, conclusive, key, names = 0, 0, "", list[str]()
    for _, its_key, name, proves in rows:
        records, conclusive, key = records + 1, conclusive + proves, key or its_key
        if name and len(names) < _NAMES_KEPT:
            names.append(name)
    return RecordsOfId(id, records, conclusive, key, names)
