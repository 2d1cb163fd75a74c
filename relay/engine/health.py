"""Tracks whether a destination's provider is failing, and logs its failures and recovery."""

import asyncio

from outbox.common.clock import clock
from outbox.common.redaction import printable, safe_detail
from outbox.model.outcomes import name_of
from outbox.model.states import Ending, Outcome
from outbox.operations.undeclared import UndeclaredErrors
from relay.destinations.attempts import Attempt
from relay.destinations.base import Destination
from relay.engine.breaker import Breaker
from relay.engine.doubt_budget import DoubtBudget, doubt_needs_operator, leaves_doubt
from relay.logs import attempt_fields, log


class ProviderHealth:
    """Passes one destination's outcomes and health checks to its breaker and `DoubtBudget`."""

    def __init__(self, name: str, destination: Destination) -> None:
        self._name, self._destination = name, destination
        settings, contract = destination.settings, destination.terms
        guessed = destination.health_is_a_guess
        self.breaker = Breaker(settings.breaker_after, settings.retry, contract, guessed)
        self.doubt_budget = None  # not needed if a resend or a lookup can settle every doubt
        if doubt_needs_operator(contract):
            self.doubt_budget = DoubtBudget(max(destination.max_in_flight, settings.breaker_after))
        self._undeclared = UndeclaredErrors(name, settings)
        self.is_recovering = False  # while False, a success changes nothing and need not be noted

    def note_successes(self, count: int) -> None:
        if self.breaker.is_open:
            self._log_recovery()
        self.breaker.succeeded()
        if self.doubt_budget:
            self.doubt_budget.note_success(clock(), count)
        self.is_recovering = bool(self.doubt_budget and not self.doubt_budget.is_full)

    def log_failure(self, attempt: Attempt, outcome: Outcome, is_probe: bool) -> None:
        effect = attempt.effect
        if is_probe or not self.breaker.is_open:  # a whole batch can fail, and would flood the log
            detail = safe_detail(outcome.detail, 200)
            ending = name_of(outcome, effect.in_doubt)
            words = self._name, printable(effect.key), ending, detail
            log.warning("%s %s: %s (%s)", *words, extra=attempt_fields(effect, ending))
        if advice := self._undeclared.advice_after(outcome):
            log.warning("%s", advice)

    def note_failure(self, attempt: Attempt, outcome: Outcome, is_probe: bool) -> bool:
        """Count a failed attempt towards opening the circuit breaker.

        Return True if its outcome is unknown and no allowance for unknown outcomes (`doubt_budget`)
        is left afterwards.
        """
        effect, was_open, now = attempt.effect, self.breaker.is_open, clock()
        self.is_recovering = True
        if leaves_doubt(outcome) and not self._destination.has_one_provider:
            self.note_successes(0)  # the call ran, and says nothing about the other effects
            return False
        self.breaker.failed(effect, outcome, now, is_probe)
        if self.breaker.is_open and not was_open:
            log.warning("%s keeps failing: sending only probes until one succeeds.", self._name)
        elif was_open and not self.breaker.is_open:  # a rejection shows that the provider is up
            self._log_recovery()
        # An overdue call was counted when it passed its timeout, and is not counted again.
        is_new_doubt = outcome.ending is (Ending.OVERDUE if attempt.overdue else Ending.UNKNOWN)
        if not (self.doubt_budget and is_new_doubt):
            return False
        self.doubt_budget.spend(now)
        return not self.doubt_budget.available(now)

    async def may_probe(self) -> bool:
        """Run a health check, and return whether the open breaker lets a probe be sent now."""
        looked_down = self.breaker.looks_down
        may_probe = self.breaker.may_probe(await self._is_healthy(), clock())
        if self.breaker.looks_down and not looked_down:
            advice = "If the provider is up, correct the check"
            if self._destination.health_is_a_guess:
                advice = "It asks the root of the URL. If the provider is up, set health_url"
            log.warning("%s fails its health check, so its effects wait. %s.", self._name, advice)
        return may_probe

    async def check(self) -> None:
        """Run a health check while the breaker is closed, and open it if the provider is down."""
        self.breaker.open_unless_healthy(await self._is_healthy(), clock())
        self.is_recovering |= self.breaker.is_open

    async def _is_healthy(self) -> bool:
        try:
            async with asyncio.timeout(self._destination.settings.timeout):
                return await self._destination.is_healthy()
        except Exception:
            return False

    def _log_recovery(self) -> None:
        log.info("%s answers again: sending resumes.", self._name)
