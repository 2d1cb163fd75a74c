"""Where a job has got to, committed together with the effects that it made on the way."""

import asyncio
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Self

import msgspec

from outbox.errors import DatabaseUnavailable, OutboxError
from outbox.keys import check_name, key_text
from outbox.ledger import Ledger
from outbox.payloads import encode_json
from outbox.store import cursors
from outbox.store.enqueue import Origin
from outbox.store.rows import new_token
from outbox.store.sql import Program
from outbox.store.transactions import AsyncTransaction, Transaction

MAX_POSITION_BYTES = 2**20

_open_runs: ContextVar[tuple["_Run", ...]] = ContextVar("outbox_open_runs", default=())
_NO_ORIGIN = Origin()


def current_origin() -> Origin:
    """The innermost open cursor run, which new effects are attributed to."""
    runs = _open_runs.get()
    return Origin(runs[-1]._id.run, runs[-1]._written_step) if runs else _NO_ORIGIN


class _Run:
    def __init__(
        self, ledger: Ledger, name: str, source: str, schema: str, start: Any, partition: str | int
    ) -> None:
        part = "" if partition == "" else key_text((partition,), "partition")
        self._ledger = ledger
        self._id = cursors.RunId(check_name(name, "cursor name"), part, new_token())
        self._identity = key_text(source, "source"), key_text(schema, "schema")
        self._position = encode_json(start, "start", MAX_POSITION_BYTES)
        self._committed_step = self._written_step = 0
        self._is_open = False
        self.generation = 0

    @property
    def position(self) -> Any:
        """The committed position. After an `advance`, the database is asked whether it was."""
        if not self.generation:
            raise self._not_open()
        if self._written_step > self._committed_step:
            stored = self._ledger.run(cursors.read(self._id))
            if stored is not None:
                self._position, step, owner = stored
                if owner == self._id.run:
                    self._committed_step = max(self._committed_step, step)
        return msgspec.json.decode(self._position)

    def _open(self) -> None:
        if self.generation:
            raise OutboxError("A cursor run can be opened once. Call box.cursor(...) again.")
        opened = self._ledger.run(cursors.open_run(self._id, *self._identity, self._position))
        self._position, self.generation, self._committed_step = opened
        self._written_step, self._is_open = opened.step, True

    def _close(self) -> None:
        self._is_open = False
        with suppress(DatabaseUnavailable):  # only the run's end time is at stake
            self._ledger.run(cursors.end_run(self._id))

    def _advance(self, position: Any) -> Program[None]:
        if not self._is_open:
            raise self._not_open()
        text = encode_json(position, "position", MAX_POSITION_BYTES)
        steps = self._committed_step, self._written_step
        self._written_step = yield from cursors.advance(self._id, text, *steps)

    def _attribute_effects(self, on: bool) -> None:
        others = tuple(run for run in _open_runs.get() if run is not self)
        _open_runs.set((*others, self) if on else others)

    def _not_open(self) -> OutboxError:
        return OutboxError(f"The cursor {self._id.name!r} is not open. Use it in a `with` block.")


class Cursor(_Run):
    """One run of a job. Entering it fences every older run."""

    def __enter__(self) -> Self:
        self._open()
        self._attribute_effects(True)
        return self

    def __exit__(self, *_: object) -> None:
        self._attribute_effects(False)
        self._close()

    def advance(self, tx: Transaction, position: Any) -> None:
        """Move to `position` when `tx` commits. For a fenced run, raise StaleRun and doom `tx`."""
        self._ledger.transactions.run(tx, self._advance(position))


class AsyncCursor(_Run):
    """`Cursor` for `async with`."""

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(self._open)
        self._attribute_effects(True)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._attribute_effects(False)
        await asyncio.to_thread(self._close)

    async def advance(self, tx: AsyncTransaction, position: Any) -> None:
        await self._ledger.transactions.run_async(tx, self._advance(position))
