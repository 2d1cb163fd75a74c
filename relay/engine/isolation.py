"""Finds the effect that crashes relays, by sending each suspect alone.

A crash loses every claim that the relay holds, so one lost claim proves nothing about an effect.
Effects that were in one are sent in small claims, and those that were in several one at a time.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

from outbox.common.clock import clock
from outbox.model import rules
from outbox.model.effects import Effect
from outbox.model.outcomes import GIVEN_BACK
from outbox.model.states import Ending, Outcome

# Other work pauses for this long at most before a suspect is sent, and again while it runs. The
# pause grows each time that the suspect is lost alone, to cover slow calls and slow crashes.
_PAUSES = (1.0, 4.0, 10.0)
# The next suspect waits this long at most, since a job can run for hours.
_LONGEST_TURN = 30.0
_POSTPONED = Outcome(Ending.GIVEN_BACK, sent=False, retry_after=1.0)


class Screening(NamedTuple):
    send: list[Effect]
    give_back: list[tuple[Effect, Outcome]]
    alone: bool  # `send` is one suspect


class Isolation:
    """One relay's turn for sending a suspect, shared by all of its destinations."""

    def __init__(self, has_other_work: Callable[[], bool]) -> None:
        self._has_other_work = has_other_work
        self._suspect: Effect | None = None
        self._turn_ends = self._pause = 0.0
        self.pause_until = 0.0  # no destination claims before this

    def screen(
        self, effects: Sequence[Effect], retry: rules.RetryPolicy, limit: int, now: float
    ) -> Screening:
        """Choose up to `limit` effects of a claim to send. `now` is on the database's clock."""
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
            if rules.is_poison(status, retry, now):  # giving it back parks it
                continue
            if clock() < self._turn_ends:
                postponed.add(effect.seq)
                continue
            send, alone = [effect], True
            self._suspect, self._turn_ends = effect, clock() + _LONGEST_TURN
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
        """Let calls in flight end and be recorded, so that a crash puts no others in doubt."""
        deadline = clock() + self._pause
        while self._has_other_work() and clock() < deadline:
            await asyncio.sleep(0.005)
        self.pause_until = clock() + self._pause

    def note_outcome(self, effect: Effect) -> None:
        if effect is self._suspect:
            self._suspect, self._turn_ends, self.pause_until = None, 0.0, 0.0
