"""Finds the effect that crashes relays, by sending each suspect alone.

A crash loses every claim that the relay holds, so one lost claim proves nothing about an effect.
After one lost claim, effects are sent in small claims. After several, an effect is a suspect.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

from outbox.common.clock import clock
from outbox.model import rules
from outbox.model.effects import Effect
from outbox.model.outcomes import GIVEN_BACK
from outbox.model.states import Ending, Outcome
from relay.destinations.attempts import Attempt

# Other work pauses for this long at most before a suspect is sent, and again while it runs. The
# pause grows each time that the suspect is lost alone, to cover slow calls and slow crashes.
_PAUSES = (1.0, 4.0, 10.0)
# The next suspect waits this long at most, since a job can run for hours.
_LONGEST_ISOLATION = 30.0
_POSTPONED = Outcome(Ending.GIVEN_BACK, sent=False, retry_after=1.0)


class Screening(NamedTuple):
    """Which effects of a claim to send, and which to give back unsent with what outcome."""

    send: list[Effect]
    give_back: list[tuple[Effect, Outcome]]
    alone: bool  # `send` holds a single suspect


class Isolation:
    """Sends effects suspected of crashing relays one at a time, while other work pauses."""

    def __init__(self, has_other_work: Callable[[], bool]) -> None:
        self._has_other_work = has_other_work
        self._suspect: Effect | None = None
        self._busy_until = self._pause = 0.0
        self.pause_until = 0.0  # no destination claims before this time

    def screen(
        self, effects: Sequence[Effect], retry: rules.RetryPolicy, limit: int, now: float
    ) -> Screening:
        """Decide which effects of a claim to send after a crash, and which to give back.

        It sends either one suspect alone, or up to `limit` effects that are not suspects. `now` is
        on the database's clock.
        """
        send: list[Effect] = []
        postponed: set[int] = set()
        stopped_keys: set[str] = set()
        seen_keys: set[str] = set()
        alone = False
        for effect in effects:
            key, status = effect.ordering_key, effect.status
            if key in stopped_keys:
                continue
            if not rules.goes_alone(status, retry) and len(send) < limit:
                send.append(effect)
                seen_keys.update([key] if key else [])
                continue
            stopped_keys.update([key] if key else [])
            if key in seen_keys or not rules.goes_alone(status, retry):
                continue
            if rules.is_poison(status, retry, now):  # once given back, it waits for an operator
                continue
            if clock() < self._busy_until:
                postponed.add(effect.seq)
                continue
            send, alone = [effect], True
            self._suspect, self._busy_until = effect, clock() + _LONGEST_ISOLATION
            self._pause = _PAUSES[min(rules.losses_alone(status, retry), len(_PAUSES) - 1)]
            self.pause_until = clock() + 2 * self._pause
            break
        kept = {effect.seq for effect in send}
        give_back = [
            (effect, _POSTPONED if effect.seq in postponed else GIVEN_BACK)
            for effect in effects
            if effect.seq not in kept
        ]
        return Screening(send, give_back, alone)

    async def wait_for_other_work(self) -> None:
        """Wait a limited time for the relay's other calls to end, then pause new claims.

        An effect suspected of crashing relays is sent next. If it runs alone, a crash leaves no
        other effect's outcome unknown.
        """
        deadline = clock() + self._pause
        while self._has_other_work() and clock() < deadline:
            await asyncio.sleep(0.005)
        self.pause_until = clock() + self._pause

    def note_outcome(self, attempts: Sequence[Attempt]) -> None:
        """End the pause if the suspect's attempt is among those that have ended."""
        if self._suspect and any(attempt.effect is self._suspect for attempt in attempts):
            self._suspect, self._busy_until, self.pause_until = None, 0.0, 0.0
