"""Test helpers that deliver an application's effects, and simulate a crash after a call."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from idempotency.calls.attempts import CallerAttempt
from outbox import Effect, Settings
from outbox.common.durations import DurationLike, parse_duration
from outbox.common.threads import run_coroutine
from outbox.model.keys import Key, key_text
from outbox.model.states import Ending, Outcome
from outbox.operations.handlers import Handlers, describe_problem
from outbox.testing import Enqueued
from relay.destinations.attempts import Attempt
from relay.destinations.support.workers import Workers
from relay.engine.held_keys import HeldKeys
from relay.runner import Relay

__all__ = ["OutboxTester", "SimulatedCrash"]

_LOST = Outcome(Ending.UNKNOWN, "a simulated crash lost the outcome")


class SimulatedCrash(BaseException):
    """Raised to the caller of a wrapped call inside `crash_after_applied`, to imitate a crash.

    Like a real crash, it gets past `except Exception`.
    """


class OutboxTester(Enqueued):
    """Lets a test assert on a box's effects, deliver them, and simulate a crash after a call."""

    def drain(
        self, destinations: Settings | Mapping[str, Any], *, timeout: DurationLike = "30s"
    ) -> None:
        """Run a relay on the box's database until its work is done, as `relay --drain` does.

        `destinations` maps each name to its table of settings, or just to the function to call.
        Outcome handlers run too, and one that keeps failing fails the test.
        """
        __tracebackhide__ = True
        run_coroutine(lambda: self.drain_async(destinations, timeout=timeout))

    async def drain_async(
        self, destinations: Settings | Mapping[str, Any], *, timeout: DurationLike = "30s"
    ) -> None:
        """Like `drain`, but on the running event loop, for destinations that use its objects."""
        relay = Relay(self._settings(destinations))
        try:
            await asyncio.wait_for(relay.run(drain=True), parse_duration(timeout))
        except TimeoutError:
            raise AssertionError(f"Work remains after {timeout}.\n{self.describe()}") from None
        for handler in await asyncio.to_thread(Handlers(self.box.ledger, {}).list):
            if handler.stuck:
                raise AssertionError(describe_problem(handler))

    @contextmanager
    def crash_after_applied(self, destination: str, key: Key | None = None) -> Iterator[None]:
        """Lose the outcome of the next call that succeeds, which leaves its effect in doubt.

        `destination` can be the name of a wrapped call or a job's step. Its caller then gets
        `SimulatedCrash`, which ends the block.
        """
        __tracebackhide__ = True
        target_key, crashed = None if key is None else key_text(key), list[Effect]()
        report, finish = HeldKeys._on_outcome, CallerAttempt.finish
        start_workers = Workers.__init__

        def should_crash(effect: Effect, outcome: Outcome) -> bool:
            is_meant = effect.destination == destination and target_key in (None, effect.key)
            if crashed or not is_meant or outcome.ending is not Ending.APPLIED:
                return False
            crashed.append(effect)
            return True

        def new_workers(workers: Workers, send: Any, *rest: Any, **named: Any) -> None:
            # A worker starts an ordering key's next effect before it reports a success, so the
            # outcome must be lost inside the worker.
            async def send_and_crash(attempt: Attempt) -> Outcome:
                outcome: Outcome = await send(attempt)
                return _LOST if should_crash(attempt.effect, outcome) else outcome

            start_workers(workers, send_and_crash, *rest, **named)

        def in_batches(keys: HeldKeys, attempts: Sequence[Attempt], outcome: Outcome) -> None:
            for attempt in attempts:
                if should_crash(attempt.effect, outcome):
                    if attempt.follower is not None:  # keep the key's next effect from starting
                        attempt.follower.start_by = 0.0
                    report(keys, [attempt], _LOST)
                else:
                    report(keys, [attempt], outcome)

        def in_caller(call: CallerAttempt, outcome: Outcome, rejection: str | None = None) -> Any:
            if not should_crash(call.effect, outcome):
                return finish(call, outcome, rejection)
            finish(call, _LOST)
            raise SimulatedCrash(f"after {call.effect!r} was applied")

        with (
            patch.object(HeldKeys, "_on_outcome", in_batches),
            patch.object(Workers, "__init__", new_workers),
            patch.object(CallerAttempt, "finish", in_caller),
            suppress(SimulatedCrash),
        ):
            yield
        if not crashed:
            raise AssertionError(
                f"Nothing crashed: no such call to {destination} succeeded inside the block.\n"
                f"{self.describe()}"
            )

    def _settings(self, given: Settings | Mapping[str, Any]) -> Settings:
        """Return settings for a relay that serves the `given` destinations from the box."""
        ledger = self.box.ledger
        url = ledger.database.url.render_as_string(hide_password=False)
        if not isinstance(given, Settings):
            tables = {
                name: {"type": "python", "call": table} if callable(table) else table
                for name, table in given.items()
            }
            given = Settings(url, destinations=tables)
        relay = {name: value for name, value in given.relay.items() if name != "listen"}
        schema = ledger.layout.schema
        given = replace(given, encryption_keys=ledger.keyring.setting)
        return replace(given, database=url, namespace=ledger.check(), schema=schema, relay=relay)
