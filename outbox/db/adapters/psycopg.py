"""Statements on an application's psycopg connection."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from typing import Any
from weakref import proxy

from outbox.db.sql import Layout, Rows, Sql, Step

# An offer to send `steps`, which are of one statement, without waiting between them. It is
# answered with one row for each step that was taken. A driver that can't do that takes none.
STREAM = Sql()


class _Unlocked:
    """A connection for the cursors of whoever holds its lock, which is not reentrant."""

    lock = nullcontext()

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)


class OwnCursor:
    """Kept between calls: to make one and teach it the parameters' types slows an enqueue by 10%.

    It does not keep its connection alive.
    """

    def __init__(self, connection: Any, layout: Layout, *, holds_lock: bool = False) -> None:
        import psycopg

        is_async = isinstance(connection, psycopg.AsyncConnection)
        kind: Any = psycopg.AsyncCursor if is_async else psycopg.Cursor
        view = _Unlocked(connection) if holds_lock else proxy(connection)
        self._open = partial(kind, view, row_factory=psycopg.rows.tuple_row)
        self.raw, self._layout = self._open(), layout
        # Client-side cursors are one way to keep prepared statements from a pooler.
        on_client = psycopg.ClientCursor | psycopg.AsyncClientCursor
        self._prepare = False if issubclass(connection.cursor_factory, on_client) else None
        # executemany prepares whenever the connection allows it.
        self._may_stream = self._prepare is None or connection.prepare_threshold is None

    def execute(self, sql: Sql, parameters: dict[str, Any]) -> Rows:
        if sql is not STREAM:
            self.raw.execute(*sql.bind(self._layout, "psycopg", parameters), prepare=self._prepare)
            return self.raw.fetchall() if sql.returns_rows else ()
        rows: list[Any] = []
        if many := self._as_many(parameters["steps"]):
            cursor = self._open()  # in the caller's pipeline, `raw` may have results to come
            cursor.executemany(*many, returning=True)
            while not rows or cursor.nextset():
                rows.append(cursor.fetchone())
        return rows

    async def execute_async(self, sql: Sql, parameters: dict[str, Any]) -> Rows:
        if sql is not STREAM:
            bound = sql.bind(self._layout, "psycopg", parameters)
            await self.raw.execute(*bound, prepare=self._prepare)
            return await self.raw.fetchall() if sql.returns_rows else ()
        rows: list[Any] = []
        if many := self._as_many(parameters["steps"]):
            cursor = self._open()
            await cursor.executemany(*many, returning=True)
            while not rows or cursor.nextset():
                rows.append(await cursor.fetchone())
        return rows

    def _as_many(self, steps: Iterator[Step]) -> tuple[str, Iterator[dict[str, Any]]] | None:
        if not self._may_stream or (first := next(steps, None)) is None:
            return None
        text, _ = first[0].bind(self._layout, "psycopg", first[1])
        return text, (parameters for _, parameters in chain([first], steps))
