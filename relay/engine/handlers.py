"""Runs outcome handlers. Each run has one transaction, which also records that it ran."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from inspect import isawaitable, iscoroutine
from typing import TYPE_CHECKING, Any, cast

from outbox.common.clock import clock
from outbox.common.durations import describe_duration
from outbox.common.redaction import describe_error, safe_detail
from outbox.common.threads import in_own_thread, is_async
from outbox.config.handlers import handlers_in
from outbox.config.policies import Retry
from outbox.db.adapters import django
from outbox.db.dialects import Capability
from outbox.db.sql import Program
from outbox.errors import DatabaseUnavailable, OutboxError
from outbox.ledger import Ledger
from outbox.store.handlers import runs as handler_runs
from outbox.store.handlers.runs import STUCK_AFTER_FAILURES, ClaimedRun, HandlerName
from relay.destinations.base import Destination
from relay.engine.context import RelayContext
from relay.engine.settings import RelaySettings
from relay.logs import log

if TYPE_CHECKING:
    from outbox.db.adapters.sessions import HandlerTransactions

_BATCH = 100
_WORKERS_EACH, _WORKERS_IN_ALL = 4, 8  # each worker holds one connection
_FIRST_POLL = 0.005
_WORKER_TIME = 0.3  # seconds until a worker ends, so that another handler gets a turn
# SQLite's write lock does not go to whoever has waited longest, and a waiting connection tries
# every 0.1 s. So handlers leave the lock alone for that long after each second of work.
_SQLITE_WORK, _SQLITE_REST = 1.0, 0.11
# The defaults of `handler_timeout`. On SQLite every other writer waits for a handler.
_TIMEOUT, _SQLITE_TIMEOUT = 60.0, 5.0


@dataclass
class _Handler:
    """One outcome handler's function and settings, with the runs that this relay has claimed."""

    name: HandlerName
    function: Callable[..., Any]
    retry: Retry
    timeout: float
    claimed: deque[ClaimedRun] = field(default_factory=deque)  # shared by its workers
    hung: set[int] = field(default_factory=set)  # runs with a call that has never returned
    workers: int = 0
    last_turn: float = 0.0

    def runs(self) -> Iterator[ClaimedRun]:
        """Yield this handler's claimed runs to a worker, until none is left or 0.3 s have passed.

        The time limit gives other handlers a turn. Several threads may call this at once.
        """
        ends_at = clock() + _WORKER_TIME
        while clock() < ends_at:
            try:
                run = self.claimed.popleft()
            except IndexError:
                return
            # Each try of a run that hangs costs another thread, so tries stop once it is stuck.
            if run.n not in self.hung or run.failures < STUCK_AFTER_FAILURES:
                yield run


class HandlerRunner:
    """Calls destinations' outcome handlers: plain functions in threads, async ones as tasks."""

    def __init__(
        self,
        ledger: Ledger,
        destinations: Mapping[str, Destination],
        settings: RelaySettings,
        mask: Callable[[str], str],
    ) -> None:
        self._ledger, self._settings, self._mask = ledger, settings, mask
        self._recording = threading.Lock()  # so that a burst of failures needs one connection
        self._is_sqlite = not ledger.layout.supports(Capability.CONCURRENT_WRITERS)
        timeout = settings.handler_timeout or (_SQLITE_TIMEOUT if self._is_sqlite else _TIMEOUT)
        self._handlers: dict[HandlerName, _Handler] = {}
        for destination, built in destinations.items():
            for state, function in handlers_in(built.settings).items():
                name = HandlerName(destination, state)
                self._handlers[name] = _Handler(name, function, built.settings.retry, timeout)
        self._workers: set[asyncio.Future[None]] = set()
        self._wake = asyncio.Event()
        self._pause = _FIRST_POLL
        self._rested_at = self._worked_at = 0.0
        if self._handlers:
            has_async = any(is_async(handler.function) for handler in self._handlers.values())
            kind = _kind_of_transaction(ledger, settings)
            self._transactions = kind(ledger.database, has_async=has_async)

    def __bool__(self) -> bool:
        return bool(self._handlers)

    def declare(self) -> Program[None]:
        """List the handlers in the `handlers` table. Run this before anything is sent.

        An effect's change of state owes a run only to handlers that are listed there.
        """
        longest = {name: float(handler.retry.max_delay) for name, handler in self._handlers.items()}
        return handler_runs.serve(longest, self._settings.lease)

    def work_remains(self) -> Program[bool]:
        """Whether a handler is running, or has a run that a draining relay must wait for."""
        return (yield from handler_runs.any_remain(self._handlers)) or bool(self._workers)

    async def keep_declared(self, context: RelayContext) -> None:
        """Declare the handlers again, so that `outbox status` knows that a relay runs them."""
        await context.database.run(self.declare())
        await asyncio.sleep(min(context.lease / 3, 5))

    async def start_due_runs(self, context: RelayContext) -> None:
        """Start workers for the handlers that have due runs.

        Then sleep until woken, or until the next poll for due runs.
        """
        self._wake.clear()
        self._pause = min(self._pause * 3, self._settings.poll)
        names = await context.database.run(handler_runs.with_due_runs(self._handlers))
        waiting = [h for h in self._handlers.values() if h.claimed or h.name in names]
        for handler in sorted(waiting, key=lambda h: h.last_turn):
            if room := self._room_for(handler):
                await self._start_workers(context, handler, room)
        with suppress(TimeoutError):
            async with asyncio.timeout(self._pause):
                await self._wake.wait()

    async def close(self, context: RelayContext) -> None:
        """Give back the runs that have not started, and wait up to one lease for the others."""
        unused: list[ClaimedRun] = []
        for handler in self._handlers.values():
            unused += handler.claimed.copy()
            handler.claimed.clear()
        if self._workers:
            await asyncio.wait(self._workers, timeout=context.lease)
        for worker in list(self._workers):
            worker.cancel()
        if unused:
            with suppress(DatabaseUnavailable):  # they are due again when their lease ends
                await context.database.run(handler_runs.give_back(unused))
        await self._transactions.close()

    def _room_for(self, handler: _Handler) -> int:
        """Return how many more workers may run the handler."""
        if self._is_sqlite:
            return 0 if self._workers else 1
        room = min(_WORKERS_EACH - handler.workers, _WORKERS_IN_ALL - len(self._workers))
        return max(room, 0)

    async def _start_workers(self, context: RelayContext, handler: _Handler, room: int) -> None:
        if self._is_sqlite and clock() > self._rested_at + _SQLITE_WORK:
            await asyncio.sleep(max(0.0, self._worked_at + _SQLITE_REST - clock()))
            self._rested_at = clock()
        handler.last_turn = clock()
        if not handler.claimed:
            claim = handler_runs.claim(context.layout, handler.name, _BATCH, context.lease)
            handler.claimed.extend(await context.database.run(claim))

        def on_done(worker: asyncio.Future[None]) -> None:
            self._workers.discard(worker)
            handler.workers -= 1
            self._pause, self._worked_at = _FIRST_POLL, clock()
            self._wake.set()
            context.poll_soon()  # for what the handlers have enqueued

        work = self._work_async if is_async(handler.function) else self._work_in_thread
        for _ in range(min(room, len(handler.claimed))):
            worker = asyncio.create_task(work(handler))
            handler.workers += 1
            self._workers.add(worker)
            worker.add_done_callback(on_done)

    async def _work_in_thread(self, handler: _Handler) -> None:
        """Work through a sync handler's claimed runs in a new thread, and watch its timeout.

        A thread can't be stopped. If a run takes too long, its transaction is ended and the thread
        is abandoned.
        """
        latest: deque[_RunAttempt] = deque(maxlen=1)
        thread = asyncio.wrap_future(in_own_thread(lambda: self._work(handler, latest)))
        try:
            while not (await asyncio.wait([thread], timeout=handler.timeout / 10))[0]:
                for attempt in list(latest):
                    if await asyncio.to_thread(self._give_up_if_late, attempt):
                        return
            thread.result()
        finally:
            thread.cancel()  # so that a late thread does not report to a loop that has closed

    def _work(self, handler: _Handler, latest: deque["_RunAttempt"]) -> None:
        """Call a sync handler for each claimed run.

        Each try is appended to `latest`, so that `_work_in_thread` can enforce its timeout.
        """
        try:
            for run in handler.runs():
                latest.append(attempt := _RunAttempt(self._ledger, handler, run))
                with attempt.catching(), self._transactions.begin(attempt.begin()) as tx:
                    if attempt.may_call:
                        attempt.call(tx)
                if attempt.was_given_up:
                    handler.hung.discard(run.n)
                    return
                if attempt.error:
                    self._record_failure(attempt, attempt.error)
        finally:
            self._transactions.leave_thread()

    async def _work_async(self, handler: _Handler) -> None:
        for run in handler.runs():
            attempt = _RunAttempt(self._ledger, handler, run)
            with attempt.catching():
                async with self._transactions.begin_async(attempt.begin()) as tx:
                    if attempt.may_call:
                        await attempt.call_async(tx)
            if attempt.error:
                await asyncio.to_thread(self._record_failure, attempt, attempt.error)

    def _give_up_if_late(self, attempt: "_RunAttempt") -> bool:
        """If a sync handler is past its timeout, end its transaction and record the failure.

        Returns whether it was past its timeout.
        """
        with attempt.lock:
            if attempt.tx is None or clock() < attempt.deadline:
                return False
            attempt.was_given_up = True
            attempt.handler.hung.add(attempt.run.n)
            if self._is_sqlite:
                self._transactions.abort(attempt.tx)
        if not self._is_sqlite:
            with suppress(DatabaseUnavailable):  # the server ends it once it has been idle too long
                self._ledger.run(handler_runs.disconnect(attempt.run))
        self._record_failure(attempt, attempt.timed_out())
        return True

    def _record_failure(self, attempt: "_RunAttempt", error: BaseException) -> None:
        """Log a handler's error, and schedule the run's next try.

        If the database is down, nothing is written, and the run is due again when its lease ends.
        """
        handler, run = attempt.handler, attempt.run
        detail = safe_detail(self._mask(describe_error(getattr(error, "orig", None) or error)))
        log.warning(
            "The handler %s failed for %r, and will be tried again: %s",
            *(handler.name, run.effect.key, detail),
            exc_info=attempt.error if attempt.may_call and not run.failures else None,
        )
        delay = handler.retry.delay_after(run.failures + 1)
        try:
            with self._recording:
                self._ledger.run(handler_runs.record_failure(run, detail, delay))
        except DatabaseUnavailable:
            handler.claimed.clear()  # they would all fail in the same way


class _RunAttempt:
    """One try at calling an outcome handler for an effect, and the error that it ended with."""

    def __init__(self, ledger: Ledger, handler: _Handler, run: ClaimedRun) -> None:
        self._ledger, self.handler, self.run = ledger, handler, run
        self.may_call = self.was_given_up = False
        self.error: BaseException | None = None
        self.tx: Any = None  # set only while a plain function runs
        self.deadline = 0.0
        self.lock = threading.Lock()  # the call either returns or is given up, never both

    def begin(self) -> Program[None]:
        """Mark the run as ended, as the first statement of the handler's transaction.

        This sets `may_call`, which stays False if the run was skipped or another relay took it.
        """
        if self.run.is_adopted:
            raise OutboxError(
                "An audit adopted this effect, so it has no payload to give to the handler. "
                "Do the handler's work by hand, then skip the run"
            )
        ending = handler_runs.end(self._ledger.layout, self.run, self.handler.timeout)
        self.may_call = yield from ending

    def call(self, tx: Any) -> None:
        self.deadline, self.tx = clock() + self.handler.timeout, tx
        try:
            _refuse_awaitable(self.handler.function(tx, self.run.effect))
        finally:
            with self.lock:
                self.tx = None
        if self.was_given_up:
            raise self.timed_out()

    async def call_async(self, tx: Any) -> None:
        try:
            async with asyncio.timeout(self.handler.timeout) as limit:
                await self.handler.function(tx, self.run.effect)
        except TimeoutError as error:
            if limit.expired():
                raise self.timed_out() from error
            raise

    def timed_out(self) -> TimeoutError:
        return TimeoutError(
            f"The handler ran for longer than {describe_duration(self.handler.timeout)}. "
            "Enqueue its slow work, or raise `handler_timeout` in [relay]"
        )

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Store any error of the block in `error`, instead of letting it end the worker."""
        try:
            yield
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            self.error = error


def _kind_of_transaction(ledger: Ledger, settings: RelaySettings) -> "type[HandlerTransactions]":
    """Choose the handlers' transactions. The imports are here because each loads an ORM."""
    if chosen := settings.handler_transactions:
        return cast("type[HandlerTransactions]", chosen.value)
    if django.alias_of(ledger.database):
        from outbox.db.adapters.django_handlers import AtomicBlocks

        return AtomicBlocks
    from outbox.db.adapters.sessions import Sessions

    return Sessions


def _refuse_awaitable(result: object) -> None:
    if isawaitable(result):
        if iscoroutine(result):
            result.close()
        raise TypeError(
            "The handler is a plain function, but returned an awaitable, which nothing awaits. "
            "Write it as `async def`."
        )
