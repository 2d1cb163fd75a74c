"""Operators' actions on outcome handlers, and the sentences that report on them."""

from collections.abc import Mapping
from shlex import quote
from typing import Any

from outbox.common.durations import describe_duration
from outbox.config.handlers import HANDLER_SETTINGS
from outbox.config.parsing import suggest
from outbox.errors import ActionRefused
from outbox.ledger import Ledger
from outbox.model.actors import who, why
from outbox.model.keys import Key, key_text
from outbox.store.delivery import reading
from outbox.store.handlers import admin, runs
from outbox.store.handlers.admin import HandlerInfo, HandlerRun
from outbox.store.handlers.runs import HandlerName

_LONG_WAIT = 300.0  # seconds


class Handlers:
    """Lists outcome handlers, and retries or skips their runs. It is `Operations.handlers`.

    The argument `handler` is always "on_succeeded", "on_failed" or "on_unknown".
    """

    def __init__(self, ledger: Ledger, destinations: Mapping[str, Mapping[str, Any]]) -> None:
        self._ledger, self._destinations = ledger, destinations

    def list(self) -> list[HandlerInfo]:
        return self._ledger.run(admin.overview())

    def declare(self) -> None:
        """Record in the ledger each handler that the settings name.

        From then on, an effect that reaches a handler's state queues a run of that handler.
        """
        for destination, table in self._destinations.items():
            if states := [state for name, state in HANDLER_SETTINGS.items() if table.get(name)]:
                self._ledger.run(runs.declare(destination, states))

    def retry(self, destination: str, handler: str, key: Key | None = None) -> int:
        """Make a handler's failing runs due now, and return how many there were.

        With `key`, only the run for that effect is retried.
        """
        name = _name(self._find(destination, handler))
        return self._ledger.run(admin.retry(name, self._seq(destination, key)))

    def skip(
        self,
        destination: str,
        handler: str,
        key: Key | None = None,
        *,
        reason: str,
        by: str | None = None,
    ) -> int:
        """Give up on running a handler for the effect `key`, and return the number of runs skipped.

        With no key, every run of that handler that keeps failing is skipped.
        """
        name, note = _name(self._find(destination, handler)), f"{who(by)} ({why(reason)})"
        return self._ledger.run(admin.skip(name, self._seq(destination, key), note))

    def remove(self, destination: str, handler: str, *, reason: str, by: str | None = None) -> int:
        """Delete the record of a handler that the code no longer has, and skip its queued runs.

        Returns the number of runs skipped.
        """
        found = self._find(destination, handler)
        if found.served or self._destinations.get(destination, {}).get(handler):
            raise ActionRefused(
                f"{_name(found)} is still in the settings, or a relay has run it within its lease. "
                "Take it out, restart every relay, and try again."
            )
        return self._ledger.run(admin.remove(_name(found), f"{who(by)} ({why(reason)})"))

    def _find(self, destination: str, handler: str) -> HandlerInfo:
        known = {f"{each.destination} {each.handler}": each for each in self.list()}
        if (name := f"{destination} {handler}") not in known:
            raise ActionRefused(f"There is no handler {name!r}. {suggest(name, known)}")
        return known[name]

    def _seq(self, destination: str, key: Key | None) -> int | None:
        if key is None:
            return None
        id = self._ledger.effect_id(destination, key)
        if (effect := self._ledger.run(reading.get(destination, id))) is None:
            raise ActionRefused(
                f"{destination} has no effect with the key {key_text(key)!r}. "
                "`outbox list` shows the keys."
            )
        return effect.seq


def _name(info: HandlerInfo) -> HandlerName:
    return HandlerName(info.destination, HANDLER_SETTINGS[info.handler])


def describe_problem(info: HandlerInfo) -> str | None:
    """Return a message for an operator if a handler fails, has no relay or lags, or else None."""
    name, words = f"{info.destination}: {info.handler}", f"{info.destination} {info.handler}"
    see = f"See `outbox show {info.destination} {quote(info.key or '')}`."
    if info.stuck:
        return (
            f"{name} keeps failing for {_effects(info.stuck)} ({info.error}). Mend it, and it is "
            f"tried again; or give up with `outbox handlers skip {words}`. {see}"
        )
    if info.owed and not info.served:
        return (
            f"{name} is still to run for {_effects(info.owed)}, and no live relay has it. Start "
            "`outbox relay`; a `once` call's module must be in `imports`. If the handler is gone "
            f"for good, run `outbox handlers remove {words}`."
        )
    if info.oldest_seconds > _LONG_WAIT:
        return (
            f"{name} is still to run for {_effects(info.owed)}, the oldest since "
            f"{describe_duration(info.oldest_seconds)} ago. It is too slow, hangs, or waits for "
            f"the effect's earlier handler. {see}"
        )
    return None


def _effects(count: int) -> str:
    return "1 effect" if count == 1 else f"{count:,} effects"


def describe_run(run: HandlerRun) -> str:
    """Return a sentence that says whether a handler has run for an effect, or why it has not."""
    if run.skipped:
        return f"{run.handler} was skipped by {run.skipped}."
    if run.ended_at:
        return f"{run.handler} ran at {run.ended_at:%Y-%m-%d %H:%M:%S} UTC."
    if run.failures:
        times = "once" if run.failures == 1 else f"{run.failures:,} times"
        return f"{run.handler} has failed {times}, and will be tried again ({run.error})."
    return f"{run.handler} is still to run."
