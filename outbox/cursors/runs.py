"""`Cursor` and `AsyncCursor`: one run of a job, which opens a cursor, advances it and ends."""

import asyncio
import logging
import threading
import weakref
from contextlib import suppress
from typing import Any, Self, Unpack

from outbox.common.redaction import describe_error, safe_detail
from outbox.common.stopping import JobSuspended, note_progress, stop_point
from outbox.common.threads import run_coroutine
from outbox.cursors import attribution, positions, reconciling
from outbox.cursors.opening import (
    CursorOptions,
    RunPolicy,
    describe_unsettled,
    open_run,
    run_locking,
)
from outbox.cursors.progress import RunProgress
from outbox.db.adapters.transactions import AsyncTransaction, Transaction
from outbox.db.dialects import Capability
from outbox.db.sql import Program
from outbox.errors import DatabaseUnavailable, OutboxError, StaleRun
from outbox.ledger import Ledger
from outbox.model.claims import new_token
from outbox.store.cursors import effects, rows, runs
from outbox.store.cursors.effects import RunEffect
from outbox.store.cursors.journal import journal_of
from outbox.store.cursors.rows import Checkpoint, RunState
from outbox.store.delivery import confirming

_log = logging.getLogger("outbox.cursors")
_WAIT_FOR_SQLITE = 5.0
_FENCED = "a newer run or an operator took it over, or the database was restored"
_WENT_BACK = (
    "the database is not as this run left it, so it was restored or moved, lost a commit, or "
    "another process used this run"
)


class _Run:
    """The state and logic that `Cursor` and `AsyncCursor` share."""

    def __init__(
        self,
        ledger: Ledger,
        name: str,
        source: str,
        schema: str,
        start: Any,
        partition: str | int,
        **options: Unpack[CursorOptions],
    ) -> None:
        self._ledger, self._policy = ledger, RunPolicy.of(options)
        # Loaded now, so that a mistake shows at the first run and not at the first incident.
        self._lookups = reconciling.settings_for(ledger) if self._policy.reconciles else None
        self._address = positions.address_of(name, partition)
        self._position = self._encode(start)
        identity = positions.identity(source, "source"), positions.identity(schema, "schema")
        self._start = Checkpoint(*identity, positions.decode(self._position, None))
        self._token = new_token()
        self._progress: RunProgress | None = None
        self._read_at_step = 0  # the step of `_position`
        self._written_step = 0  # the highest step that an advance may have committed
        self._stale = ""  # the reason, once the run is known to be fenced
        self._closed = threading.Event()
        self.run_id = str(self._token)
        self.generation = 0
        self.unsettled: list[RunEffect] = []  # earlier runs' unknown and failed effects

    @property
    def position(self) -> Any:
        """The cursor's committed position. Reading it after an `advance` queries the database."""
        progress = self._opened()
        if self._stale or self._written_step > self._read_at_step:
            self._ledger.run(self._refresh(progress))
        return positions.decode(self._position, self._policy.position_type)

    def _refresh(self, progress: RunProgress) -> Program[None]:
        known_step = self._read_at_step
        stored = yield from rows.read(self._address)
        if stored is None or stored.run != self._token:
            self._stale = self._stale or _FENCED
        elif stored.step < known_step:
            self._stale = _WENT_BACK
        else:
            progress.confirm(stored.step)
            if progress.unconfirmed:
                progress.note_missing((yield from runs.server_identity()).server)
        # A position of another source or schema would be misread.
        opened_as = self._start.source, self._start.schema
        if stored and (positions.without_password(stored.source), stored.schema) == opened_as:
            self._position, self._read_at_step = stored.position, stored.step

    def _open(self) -> None:
        if self._progress:
            raise OutboxError("A cursor run can be opened once. Call box.cursor(...) again.")
        # Record what `box.confirm` has said, since no relay may be running to do that.
        while self._ledger.run(confirming.apply_all()):
            pass
        opening = open_run(self._address, self._start, self._token, self._policy)
        found, self.unsettled, self._progress = run_locking(self._ledger, self._address, opening)
        self._position, self._read_at_step = found.position, found.step
        self.generation = found.generation + 1
        args = weakref.ref(self), self._closed, self._policy.lease
        threading.Thread(
            target=_keep_renewing, args=args, name="outbox-cursor", daemon=True
        ).start()

    async def _reconcile(self) -> None:
        """With `on_unsettled="reconcile"`, look up the unknown effects that earlier runs left.

        If that raises, this run is closed.
        """
        if not (self._lookups and self.unsettled):
            return
        try:
            await reconciling.reconcile(self._lookups, self.unsettled, f"cursor {self._address}")
            left = effects.unsettled(self._opened().run.id)
            self.unsettled = await asyncio.to_thread(self._ledger.run, left)
        except BaseException as error:
            await asyncio.to_thread(self._close, error)
            raise

    def _enter(self) -> Self:
        if self.unsettled:
            _log.warning("%s", describe_unsettled(self._address, self.unsettled))
        attribution.enter(self._opened(), self._ledger)
        return self

    def _renew(self) -> bool:
        """Renew the run's lease. Return False if the run no longer owns the cursor."""
        try:
            if not self._ledger.run(runs.renew(self._token, self._policy.lease)):
                if not self._closed.is_set():
                    self._stale = self._stale or _FENCED
                return False
        except DatabaseUnavailable:
            pass
        except Exception as error:  # the next renewal tries again
            cause = safe_detail(describe_error(error))
            _log.error("The lease of the cursor %s could not be renewed: %s", self._address, cause)
        return True

    def _close(self, error: BaseException | None) -> None:
        self._closed.set()
        clean = error is None or (isinstance(error, SystemExit) and not error.code)
        clean = clean or isinstance(error, JobSuspended)
        state = RunState.FENCED if self._stale else RunState.FINISHED if clean else RunState.FAILED
        if self._ledger.layout.supports(Capability.CONCURRENT_WRITERS):
            self._end(state)
            return
        # The caller's own transaction may outlast the run, and SQLite has one writer.
        ending = threading.Thread(target=self._end, args=(state,), name="outbox-cursor")
        ending.start()
        write = self._opened().unconfirmed
        if write is None or write.committed is not None:
            ending.join(_WAIT_FOR_SQLITE)

    def _end(self, state: RunState) -> None:
        with suppress(DatabaseUnavailable):  # the lease then ends the run
            self._ledger.run(runs.end(self._token, state))

    def _advance(self, tx: object, position: str) -> Program[None]:
        progress = self._opened()
        if self._closed.is_set():
            raise StaleRun(
                f"This run of the cursor {self._address} has ended. The transaction is rolled "
                "back. Advance inside the `with` block."
            )
        if not self._stale:
            journal = journal_of(tx)
            write = yield from runs.append(progress.run, position, journal.token)
            if write and (yield from progress.accept(write)):
                self._written_step = max(self._written_step, write.step)
                yield from attribution.adopt(progress, write, journal)
                return
            self._stale = _WENT_BACK if write else _FENCED
        raise StaleRun(
            f"This run no longer owns the cursor {self._address}: {self._stale}. The transaction "
            "is rolled back. Stop, or open the cursor again."
        )

    def _is_fenced(self, error: Exception) -> bool:
        """Return whether `advance` failed with `error` because the cursor was taken over.

        At isolation levels above READ COMMITTED, a takeover shows as a serialization error. The
        application could catch that error at a savepoint and commit its other writes without the
        advance. So if this returns True, `advance` tries once more, which raises StaleRun and rolls
        the whole transaction back.
        """
        if isinstance(error, OutboxError):
            return False
        with suppress(DatabaseUnavailable):
            if not self._ledger.run(runs.owns(self._opened().run)):
                self._stale = _FENCED
        return bool(self._stale)

    def _encode(self, position: Any) -> str:
        text = positions.encode(position)
        if self._policy.position_type is not None:
            positions.decode(text, self._policy.position_type)
        return text

    def _opened(self) -> RunProgress:
        if self._progress is None:
            raise OutboxError(f"The cursor {self._address} is not open. Use it in a `with` block.")
        return self._progress


def _stop_if_asked() -> None:
    """After an advance, raise JobSuspended if the job is to stop.

    Stopping before the advance would let an application that catches the exception commit its other
    writes without the new position. This way, both commit or neither does.
    """
    stop_point()
    note_progress()


def _keep_renewing(run: "weakref.ref[_Run]", closed: threading.Event, lease: float) -> None:
    """Renew a cursor run's lease until the run is closed, fenced or garbage-collected."""
    while not closed.wait(lease / 3):
        if (held := run()) is None or not held._renew():
            return
        del held


class Cursor(_Run):
    """One run of a job over its input. Open it with `with`, read `position`, and call `advance`.

    Opening takes the cursor over, so that no earlier run can advance it any more.
    """

    def __enter__(self) -> Self:
        self._open()
        if self._lookups and self.unsettled:
            run_coroutine(self._reconcile)
        return self._enter()

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        attribution.leave(self._opened())
        self._close(error)

    def advance(self, tx: Transaction, position: Any) -> None:
        """Write the new `position` in `tx`, so that it is saved only if `tx` commits.

        If the cursor has been taken over, this raises StaleRun and rolls `tx` back.
        """
        text = self._encode(position)
        try:
            self._ledger.transactions.run(tx, self._advance(tx, text))
        except Exception as error:
            if self._is_fenced(error):
                self._ledger.transactions.run(tx, self._advance(tx, text))
            raise
        _stop_if_asked()


class AsyncCursor(_Run):
    """`Cursor` for `async with`."""

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(self._open)
        await self._reconcile()
        return self._enter()

    async def __aexit__(
        self, _kind: object, error: BaseException | None, _traceback: object
    ) -> None:
        attribution.leave(self._opened())
        await asyncio.to_thread(self._close, error)

    async def advance(self, tx: AsyncTransaction, position: Any) -> None:
        text = self._encode(position)
        try:
            await self._ledger.transactions.run_async(tx, self._advance(tx, text))
        except Exception as error:
            if await asyncio.to_thread(self._is_fenced, error):
                await self._ledger.transactions.run_async(tx, self._advance(tx, text))
            raise
        _stop_if_asked()

    async def read_position(self) -> Any:
        """Return `position`, without blocking the event loop while the database is queried."""
        return await asyncio.to_thread(lambda: self.position)
