"""Starts a relay, runs its background loops, and stops it cleanly."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import AsyncExitStack, suppress
from functools import partial
from secrets import token_hex
from typing import Self

from outbox.common.clock import clock
from outbox.config.parsing import parse_table
from outbox.config.settings import Settings
from outbox.db.adapters import django_runs
from outbox.db.async_database import open_async
from outbox.db.sql import Program
from outbox.errors import DatabaseUnavailable, SettingsError
from outbox.ledger import Ledger
from outbox.operations.retention import PruningPass, Retention
from outbox.recovery.reconciler import recover_lost_claims
from outbox.store.admin import decisions, retentions
from outbox.store.admin.remaining_work import work_remains
from outbox.store.delivery import confirming, relays, waits
from outbox.store.delivery.rows import this_process
from outbox.store.encryption import ledger_keys
from outbox.store.idempotency import cancelled_jobs
from relay.destinations import build_destinations
from relay.destinations.masking import mask_of_all
from relay.destinations.python import PythonDestination
from relay.engine.context import RECONNECT, RelayContext
from relay.engine.dispatcher import Dispatcher
from relay.engine.handlers import HandlerRunner
from relay.engine.isolation import Isolation
from relay.engine.poller import Poller
from relay.engine.restores import RestoreWatcher
from relay.engine.settings import RelaySettings
from relay.logs import log
from relay.observing.monitor import Monitor

_MIN_DATABASE_TIMEOUT = 15.0
_LONGEST_PRUNING_INTERVAL = 3600.0
_READ_ALL_WAITS_EVERY = 60.0


class Relay:
    """Claims committed effects, sends them to their destinations, and records the outcomes.

    Use `await relay.run()`, or `async with relay:` to run it beside other work. Bad settings raise
    in the constructor, before anything is claimed. A relay can run only once.
    """

    def __init__(self, settings: Settings | None = None, *, only: Collection[str] = ()) -> None:
        settings = settings or Settings.load()
        self._settings = parse_table(RelaySettings, settings.relay, "relay")
        self._destinations = build_destinations(settings, only)
        if not self._destinations and not settings.imports:
            raise SettingsError("There is nothing to deliver to. Add a [destinations.NAME] table.")
        self._retention = Retention.of(
            self._settings.retention, settings.destinations, self._settings.prune_failed
        )
        self._ledger = Ledger(settings)
        mask = mask_of_all(settings, only)
        self._handlers = HandlerRunner(self._ledger, self._destinations, self._settings, mask)
        self._stop = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self.monitor = Monitor(self._ledger, self._destinations, self._stop)

    def stop(self) -> None:
        """Ask the relay to stop: it gives back unsent effects, and lets its calls finish."""
        self._stop.set()

    async def run(self, *, drain: bool = False) -> None:
        """Deliver until stopped or cancelled. With `drain`, return once no work is left."""
        task = await self._start(drain)
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            self.stop()
            await task
            raise

    async def __aenter__(self) -> Self:
        await self._start(drain=False)
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stop()
        if self._task:
            await self._task

    async def _start(self, drain: bool) -> asyncio.Task[None]:
        if self._task:
            raise RuntimeError("A Relay runs once. Create a new one.")
        await asyncio.to_thread(self._ledger.check)
        if self._ledger.keyring.is_on:
            await asyncio.to_thread(self._ledger.run, ledger_keys.add_own())
        await asyncio.gather(*[each.fetch_contract() for each in self._destinations.values()])
        recording = retentions.record(self._destinations, self._retention.by_destination)
        await asyncio.to_thread(self._ledger.run, recording)
        if self._handlers:
            await asyncio.to_thread(self._ledger.run, self._handlers.declare())
        self._task = asyncio.create_task(_RunningRelay(self).serve(drain))
        self._task.add_done_callback(_log_failure)
        return self._task


def _log_failure(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.error("The relay has stopped: %s", error)


class _RunningRelay:
    """A relay that has started: its dispatchers and background loops, which need an event loop."""

    def __init__(self, relay: Relay) -> None:
        self._stop, self._ledger, self._handlers = relay._stop, relay._ledger, relay._handlers
        lease, self._retention = relay._settings.lease, relay._retention
        django_runs.slots.limit = relay._settings.django_connections
        self._poller = Poller(relay._settings.poll)
        database = open_async(self._ledger.database, max(lease, _MIN_DATABASE_TIMEOUT))
        self._recover_from = self._read_all_waits_at = 0.0
        name = f"{this_process()}:{token_hex(2)}"
        isolation = Isolation(lambda: any(d.has_calls for d in self._dispatchers.values()))
        layout = self._ledger.layout
        self._context = RelayContext(name, database, layout, lease, self._poller.hurry, isolation)
        self._watcher = RestoreWatcher(self._ledger, self._context)
        self._dispatchers: dict[str, Dispatcher] = {
            name: Dispatcher(self._context, name, destination, self._watcher)
            for name, destination in relay._destinations.items()
        }
        self._monitor = relay.monitor
        self._monitor.start(self._context, self._dispatchers, relay._settings.listen)

    async def serve(self, drain: bool) -> None:
        """Run all the relay's loops until it is told to stop or one fails, then shut down."""
        context, dispatchers = self._context, self._dispatchers.values()
        poll = partial(self._poller.poll_and_wait, context, self._dispatchers)
        chores: list[Callable[[], Awaitable[object]]] = [poll, self._listen, self._heartbeat]
        chores += [self._recover, self._watcher.watch, self._apply_evidence]
        if handlers := self._handlers:
            chores += [partial(handlers.keep_declared, context)]
            chores += [partial(handlers.start_due_runs, context)]
        if shortest := self._retention.shortest:
            chores.append(partial(self._prune, min(shortest / 10, _LONGEST_PRUNING_INTERVAL)))
        if drain:
            chores.append(self._stop_if_drained)
        loops = [context.repeat(chore) for chore in chores]
        loops += [loop for dispatcher in dispatchers for loop in dispatcher.loops()]
        tasks = [asyncio.create_task(loop) for loop in loops]
        for task in tasks:
            task.add_done_callback(lambda _: self._stop.set())  # a loop ends only by raising
        served = ", ".join(self._dispatchers) or "lookups"
        log.info("Relay %s on %s serves %s.", context.name, self._ledger.database, served)

        async with AsyncExitStack() as cleanup:
            cleanup.callback(self._ledger.database.close)
            cleanup.push_async_callback(asyncio.to_thread, django_runs.slots.close_idle)
            cleanup.push_async_callback(context.database.close)
            cleanup.push_async_callback(self._monitor.close)
            cleanup.push_async_callback(self._sign_off)
            for dispatcher in dispatchers:
                cleanup.push_async_callback(dispatcher.destination.close)
            if handlers:
                cleanup.push_async_callback(handlers.close, context)
            cleanup.push_async_callback(self._cancel_tasks, tasks)
            await self._stop.wait()
            await self._finish_calls()

    async def _finish_calls(self) -> None:
        """Stop claiming, and wait until the calls in flight have ended and are recorded."""
        dispatchers = self._dispatchers.values()
        for dispatcher in dispatchers:
            dispatcher.stop_claiming()
        destinations = [dispatcher.destination for dispatcher in dispatchers]
        all_jobs = [each.jobs for each in destinations if isinstance(each, PythonDestination)]
        for jobs in all_jobs:
            jobs.stop()
        longest = max((each.settings.timeout for each in destinations), default=0.0)
        deadline = clock() + longest + max(self._context.lease, _MIN_DATABASE_TIMEOUT)
        # A dispatcher is idle once its calls are overdue. Wait for jobs' running steps even then.
        while not all(dispatcher.is_idle for dispatcher in dispatchers) or (
            clock() < deadline and any(jobs.under_way for jobs in all_jobs)
        ):
            if clock() > deadline:
                raise DatabaseUnavailable(
                    "Some outcomes could not be recorded before stopping, so their effects will "
                    "be in doubt. Check the database, then run `outbox reconcile`."
                )
            await asyncio.sleep(0.01)

    async def _cancel_tasks(self, tasks: list[asyncio.Task[None]]) -> None:
        await asyncio.gather(*(dispatcher.close() for dispatcher in self._dispatchers.values()))
        for task in tasks:
            task.cancel()
        for result in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(result, Exception):
                raise result

    async def _sign_off(self) -> None:
        with suppress(DatabaseUnavailable):
            await self._context.database.run(relays.sign_off(self._context.name))
            await self._context.database.run(self._ledger.witness.sign_off())

    async def _listen(self) -> None:
        await self._context.database.watch(partial(self._poller.on_commit, self._dispatchers))
        # `watch` returns only if the database gives no notifications. Polling covers for them.
        await asyncio.sleep(RECONNECT.max_delay * 30)

    async def _heartbeat(self) -> None:
        """Record that this relay is alive, with the state of its breakers, for `outbox status`."""
        context = self._context
        breakers = {
            name: "open" if dispatcher.breaker.is_open else "closed"
            for name, dispatcher in self._dispatchers.items()
        }
        await context.database.run(relays.beat(context.name, breakers, context.lease))
        await asyncio.sleep(min(context.lease / 3, 5))

    async def _recover(self) -> None:
        """Run `_end_waits`, put in doubt the effects whose claim has lapsed, and sleep briefly."""
        context = self._context
        try:
            await self._end_waits()
        except DatabaseUnavailable:
            # After an outage, give other relays time to record outcomes before their claims count
            # as lost.
            self._recover_from = clock() + min(context.lease, RECONNECT.max_delay + 1)
            raise
        if clock() > self._recover_from and (
            count := await recover_lost_claims(context.database, self._own_tokens)
        ):
            log.warning("%d effects are in doubt: their claims were lost.", count)
            self._poller.hurry()
        await asyncio.sleep(min(context.lease / 4, 1))

    async def _apply_evidence(self) -> None:
        """Wait until a poll finds new `box.confirm` calls, then settle the confirmed effects."""
        await self._poller.saw_evidence.wait()
        self._poller.saw_evidence.clear()
        await self._context.database.run(confirming.apply_all())
        self._poller.hurry()

    async def _end_waits(self, *, thorough: bool = False) -> None:
        """Requeue waiting effects whose wait is over, and expire unanswered approvals.

        An effect waits for a wrapped call to change state, for a time, or for a signal. A
        `thorough` pass, made at least once a minute, also reads every waiting job and ends
        cancelled jobs.
        """
        database = self._context.database
        if clock() >= self._read_all_waits_at:
            thorough, self._read_all_waits_at = True, clock() + _READ_ALL_WAITS_EVERY
        if thorough:
            await database.run(cancelled_jobs.end_some())
        for destination, seqs in (await database.run(waits.over(thorough=thorough))).items():
            await database.run(waits.wake(destination, seqs))
            self._poller.hurry()
        for destination, seqs in (await database.run(decisions.expired())).items():
            await database.run(decisions.expire(destination, seqs))

    async def _prune(self, interval: float) -> None:
        """Prune old effects, sleeping as long as each step took so that delivery comes first."""
        pruning = await asyncio.to_thread(PruningPass, self._ledger, self._retention)
        steps = iter(pruning)
        began = time.monotonic()
        while await asyncio.to_thread(next, steps, None):
            await asyncio.sleep(time.monotonic() - began)
            began = time.monotonic()
        if pruning.pruned.effects:
            log.info("Pruned %d effects.", pruning.pruned.effects)
        await asyncio.sleep(interval)

    def _own_tokens(self) -> set[int]:
        return {claim.token for d in self._dispatchers.values() for claim in d.recorder.claims}

    def _work_remains(self, sending: list[str], with_lookup: list[str]) -> Program[bool]:
        """Return whether any effect or any handler's run is left to do, for `--drain`.

        `sending` names the destinations that this relay may send to, and `with_lookup` those of
        them that have a lookup. Effects and runs are read in one snapshot, since finishing either
        can create the other.
        """
        if (yield from work_remains(sending, with_lookup)):
            return True
        return (yield from self._handlers.work_remains())

    async def _stop_if_drained(self) -> None:
        await asyncio.sleep(0.02)
        dispatchers = self._dispatchers
        if not (self._watcher.has_settled and all(d.is_idle for d in dispatchers.values())):
            return
        await self._end_waits(thorough=True)
        sending = [name for name, d in dispatchers.items() if d.guard.may_claim]
        with_lookup = [name for name in sending if dispatchers[name].destination.lookup]
        if await self._context.database.run(self._work_remains(sending, with_lookup)):
            await asyncio.sleep(0.05)
        elif all(dispatcher.is_idle for dispatcher in dispatchers.values()):
            self._stop.set()
