"""A faster cursor, which runs the statements that psycopg has prepared by calling libpq directly.

The bookkeeping in psycopg's own cursors is a sixth of the Python time of a `once` call. psycopg
still decides which statements to prepare and when to forget them, so poolers and borrowed
connections are not affected.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.generators import execute
from psycopg.pq import ExecStatus

from outbox.db.sql import Rows

_FORMAT, _FAILED = PyFormat.AUTO, ExecStatus.FATAL_ERROR
_encoded = cache(str.encode)  # gives the same object each time, so that it is hashed only once


class QuickCursor:
    """A cursor for statements with $1 parameters, which skips psycopg's cursor for prepared ones.

    The connection must be in autocommit, and be used by one thread at a time.
    """

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection, self._cursor = connection, psycopg.RawCursor(connection)
        self._transformer = Transformer(connection)
        self._rows: Rows | None = None  # None if `_cursor` ran the latest statement

    @staticmethod
    def suits(connection: psycopg.Connection[Any]) -> bool:
        """Return whether a QuickCursor may be used on the connection.

        It may not if the application has set a cursor class of its own, such as one for tracing.
        """
        return connection.cursor_factory is psycopg.Cursor

    def execute(self, text: str, values: Sequence[Any]) -> None:
        self._rows = self._run_prepared(text, values)
        if self._rows is None:
            self._cursor.execute(text, values)

    def fetchall(self) -> Rows:
        return self._cursor.fetchall() if self._rows is None else self._rows

    def _run_prepared(self, text: str, values: Sequence[Any]) -> Rows | None:
        """Run the statement and return its rows, or return None if it is not prepared."""
        connection, transformer = self.connection, self._transformer
        names = connection._prepared._names
        # psycopg must see each ROLLBACK, DROP and ALTER, none of which can have parameters.
        if not (names and values):
            return None
        dumped = transformer.dump_sequence(values, [_FORMAT] * len(values))
        if (name := names.get((_encoded(text), transformer.types or ()))) is None:
            return None
        connection.pgconn.send_query_prepared(name, dumped, transformer.formats)
        results = connection.wait(execute(connection.pgconn))
        for result in results:  # if the server ends the session, an error can follow the rows
            if result.status == _FAILED:
                raise error_from_result(result, connection.info.encoding)
        transformer.set_pgresult(results[0])
        return transformer.load_rows(0, results[0].ntuples, tuple)
