"""Helpers for a cursor's input: `source` values for files and tables, and a table reader."""

import asyncio
import hashlib
import logging
import os
import threading
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from outbox.common.durations import DurationLike
from outbox.config.parsing import seconds
from outbox.db.database import Source
from outbox.errors import SettingsError, SourceChanged
from outbox.store.cursors import source_tables
from outbox.store.cursors.source_tables import IdSequence, SourceTable

Page = list[dict[str, Any]]

_log = logging.getLogger("outbox.cursors")
_POLL = 0.02


def file_identity(path: str | os.PathLike[str], *, first_lines: int | None = None) -> str:
    """Return text that identifies a file, to pass as a cursor's `source`.

    It is a hash of the whole content. For a file that grows, give `first_lines`: the text is then
    made of the inode and a hash of that many lines.
    """
    with Path(path).open("rb") as file:
        if first_lines is None:
            return f"file@{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}"
        if first_lines < 1:
            raise SettingsError("first_lines is below 1. Count a header and at least one record.")
        digest = hashlib.sha256()
        for _ in range(first_lines):
            line = file.readline()
            if not line.endswith(b"\n"):
                raise SettingsError(
                    f"{path} has fewer than {first_lines} complete lines, so its identity would "
                    "change as it grows. Wait until they are written."
                )
            digest.update(line)
        return f"file/{os.fstat(file.fileno()).st_ino}@{digest.hexdigest()[:32]}"


def table_identity(database: Source, table: str) -> str:
    """Return text that identifies a PostgreSQL table, to pass as a cursor's `source`.

    The text changes when the table is recreated or copied, or restarts its ids.
    """
    source = source_tables.open_source(database)
    try:
        return source.run(source_tables.find_table(table)).identity
    finally:
        source.close()


class TableReader:
    """Reads a PostgreSQL table in the order of its serial or identity column, missing no row.

    A gap in the ids may be a row that is yet to commit. So the reader goes past a gap only after
    the transactions that were drawing ids when it saw the gap have ended. If it has no rows to
    return, it waits for them for up to `wait`.
    """

    def __init__(
        self, database: Source, table: str, *, column: str = "id", wait: DurationLike = "30s"
    ) -> None:
        self._database = source_tables.open_source(database)
        self._name, self._column, self._wait = table, column, seconds(wait, "wait")
        self._identity: str | None = None
        self._one_at_a_time = threading.Lock()
        self._final = -(2**63)  # no row up to this id is yet to commit
        self._awaited: tuple[int, set[str]] | None = None  # an id, and writers of lower ids

    def identity(self) -> str:
        """Return the text to pass as the cursor's `source`, as `table_identity` does.

        If the table is replaced after that, reading raises SourceChanged.
        """
        return self._table().identity

    def read(self, after: int, limit: int = 1000) -> Page:
        """Return rows after the id `after`. Stop before a missing id that may yet be committed."""
        if type(after) is not int or type(limit) is not int or limit < 1:
            raise SettingsError(
                f"after is {after!r:.40} and limit is {limit!r:.40}. Pass the last id that was "
                "read (start the cursor at 0), and a positive number of rows."
            )
        with self._one_at_a_time:
            return self._read(after, limit)

    def _read(self, after: int, limit: int) -> Page:
        table, deadline = self._table(), time.monotonic() + self._wait
        sequence = self._sequence(table, after)
        while True:
            with self._database.connect() as connection:
                rows = source_tables.page(connection, table, self._column, after, limit)
            ids = [row[self._column] for row in rows]
            safe = self._count_safe(ids, after, sequence)
            # With rows in hand, there is no need to wait for more.
            if safe == len(ids) or not self._wait_out_gaps(
                table, sequence, 0 if safe else deadline
            ):
                self._table()  # the rows must be from the table that was checked
                return rows[:safe]

    def pages(self, after: int, limit: int = 1000) -> Iterator[Page]:
        while page := self.read(after, limit):
            after = page[-1][self._column]
            yield page

    def close(self) -> None:
        self._database.close()

    def _count_safe(self, ids: list[int], after: int, sequence: IdSequence) -> int:
        """Return how many of `ids` come before the first gap that a late commit could fill."""
        for count, id in enumerate(ids):
            if id > max(self._final, after + 1, sequence.lowest):
                return count
            after = id
        return len(ids)

    def _wait_out_gaps(self, table: SourceTable, sequence: IdSequence, deadline: float) -> bool:
        """Wait for the open transactions that could add a row below the table's highest id to end.

        Returns True once they have, or False at `deadline`. The next call then goes on waiting for
        the same transactions.
        """
        if self._awaited:
            id = self._awaited[0]
        else:
            with self._database.connect() as connection:
                # Read before the writers: whoever draws an id later draws a higher one.
                id = source_tables.highest_id(connection, table, self._column, self._final)
        while True:
            writers = self._database.run(source_tables.writers(sequence))
            _, earlier = self._awaited = self._awaited or (id, set(writers))
            # PREPARE TRANSACTION may rename a transaction, so a prepared one could be any of them.
            if not any(prepared or name in earlier for name, prepared in writers.items()):
                self._final, self._awaited = max(self._final, id), None
                return True
            if time.monotonic() >= deadline:
                if deadline:
                    _log.warning("Rows of %s wait for an open transaction to end.", self._name)
                return False
            time.sleep(_POLL)

    def _table(self) -> SourceTable:
        table = self._database.run(source_tables.find_table(self._name))
        self._identity = self._identity or table.identity
        if table.identity != self._identity:
            raise SourceChanged(
                f"The table {self._name} was replaced, or restarted its ids, while it was being "
                "read. Say where to start in the new one with `outbox cursor change-source`."
            )
        return table

    def _sequence(self, table: SourceTable, after: int) -> IdSequence:
        sequence = self._database.run(source_tables.find_sequence(table, self._column))
        if sequence is None or not sequence.hands_out_in_order:
            raise SettingsError(
                f"{self._name} has no column {self._column!r} whose ids are drawn in order. Name a "
                "serial or identity column whose sequence rises, with CACHE 1 and NO CYCLE."
            )
        if sequence.on_replica:
            raise SettingsError(
                f"{self._database} is a replica, which can't see the transactions that are yet "
                "to commit. Read from the primary."
            )
        if sequence.last_value is not None and after > sequence.last_value:
            raise SourceChanged(
                f"{self._name} has drawn ids only up to {sequence.last_value}, so new rows would "
                f"land behind the position {after}. Was it restored? Use `outbox cursor rewind`."
            )
        return sequence


class AsyncTableReader:
    """`TableReader` for async code. Each call runs in a thread."""

    def __init__(
        self, database: Source, table: str, *, column: str = "id", wait: DurationLike = "30s"
    ) -> None:
        self._reader = TableReader(database, table, column=column, wait=wait)

    async def identity(self) -> str:
        return await asyncio.to_thread(self._reader.identity)

    async def read(self, after: int, limit: int = 1000) -> Page:
        return await asyncio.to_thread(self._reader.read, after, limit)

    async def pages(self, after: int, limit: int = 1000) -> AsyncIterator[Page]:
        pages = self._reader.pages(after, limit)
        while page := await asyncio.to_thread(lambda: next(pages, None)):
            yield page

    async def close(self) -> None:
        await asyncio.to_thread(self._reader.close)
