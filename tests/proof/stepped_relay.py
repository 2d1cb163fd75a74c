"""A relay that moves only when told to. Not telling it is a freeze.

Claims, start checks, held keys, the recorder and the reconciler are the product's. This file stands
in for the loops that schedule them, and for the calls.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from outbox.config.policies import LookupSettings
from outbox.errors import DatabaseUnavailable
from outbox.model.claims import Claim
from outbox.model.effects import ABSENT, Found
from outbox.model.states import Ending, Outcome
from outbox.reconciler import Lookup
from outbox.recovery.reconciler import Reconciler
from outbox.store.delivery.claims import ClaimRequest
from outbox.store.delivery.tenant_claims import Share, TenantRequest
from outbox.store.recovery import lookups
from relay.destinations.attempts import Attempt, plan
from relay.engine.context import RelayContext
from relay.engine.held_keys import HeldKeys
from relay.engine.recorder import Recorder
from relay.engine.tenant_queue import plan_runs
from tests.proof.provider import Request
from tests.proof.stage import Link
from tests.support.claims import take_any

LEASE = 10


class FourTries:
    def delay_after(self, _failures):
        return 1.0

    def is_spent(self, failures, _retrying_for):
        return failures >= 4


@dataclass(eq=False)
class Call:
    attempt: Attempt
    request: Request
    is_thread: bool  # a timeout does not stop it


class UntimedKeys(HeldKeys):
    def _watch_later(self):
        """The machine decides when parked effects are given back."""


class SteppedRelay:
    def __init__(self, stage, destination, contract, provider):
        self._stage, self._destination, self._provider = stage, destination, provider
        self.contract, self.waiting, self.calls = contract, [], []
        self._link = Link(stage)
        self._recorder = Recorder(
            RelayContext("stepped", self._link, stage.layout, LEASE, lambda: None),
            destination,
            contract,
            FourTries(),
            running=lambda: [call.attempt for call in self.calls],
            recorded=lambda _turns: None,
        )
        self._keys = UntimedKeys(self._as_executor, self._recorder.report_all)

    def _as_executor(self, report):
        self._report = report
        return self

    def add(self, attempts):
        self.waiting += attempts

    def give_back(self):
        waiting, self.waiting = self.waiting, []
        for attempt in waiting:
            attempt.stop(self._report)
        for call in self.calls:
            call.attempt.drop_followers(self._report)

    def give_all_back(self):
        self._keys.give_back()

    def claim(self, ordered, limit, lost=None, meanwhile=lambda: None, *, of_tenants=False):
        """`meanwhile` happens after the database has made the claim, and before its answer."""
        stage, contract = self._stage, self.contract
        claim = Claim(self._destination, "stepped", contract, LEASE, asked_at=stage.now)
        request = ClaimRequest(ordered, 0, limit, 2**20, spread=2)
        if of_tenants:
            share = Share(calls=2, run=2 if contract.dedupes_for or contract.settle else 1)
            request = TenantRequest(False, 0, limit, 2**20, limit, share_of=lambda *_: share)
        followed = self._keys.begin_claim()
        if contract.dedupes_for or contract.settle:
            request.run, request.behind = 2, followed
        self._link.faults = [lost]
        try:
            taken = stage.wait_for(self._link.run(take_any(stage.layout, claim, request)))
        except DatabaseUnavailable:
            self._recorder.give_back_unacknowledged(claim)
            return []
        meanwhile()
        if taken.effects:
            self._recorder.hold(claim)
            if of_tenants:
                self.add(plan_runs(claim, taken.effects, taken.runs))
            else:
                self._keys.add(plan(claim, taken.effects))
        return taken.effects

    def start(self, is_thread=False):
        """Start the next attempt that waits. Returns its call, unless it was given back."""
        attempt = self.waiting.pop(0)
        if not attempt.may_start():
            attempt.stop(self._report)
            return None
        request = self._provider.receive(attempt.effect.key, self.contract, self._stage.now)
        self.calls.append(call := Call(attempt, request, is_thread))
        self._keep_threads_alive()
        return call

    def end(self, call, ending, *, lands):
        """End a call as near to `ending` as the truth allows."""
        request, provider = call.request, self._provider
        if request in provider.in_flight and lands:
            provider.land(request, self._stage.now)
        if ending in (Ending.NOT_APPLIED, Ending.REJECTED) and request in provider.in_flight:
            provider.drop(request)
        if request.landed != (ending is Ending.APPLIED):
            ending = Ending.UNKNOWN
        self._stop(call)
        follower = call.attempt.follower
        if follower and ending is Ending.APPLIED:
            self.waiting.insert(0, follower)
        else:
            call.attempt.drop_followers(self._report)
        self._report([call.attempt], Outcome(ending))

    def write(self, faults=()):
        """One turn of the recorder: renew if it is time, and record what is known."""
        for call in self.calls:
            attempt, late = call.attempt, call.request.sent_at + self.contract.timeout
            if call.is_thread and not attempt.overdue and self._stage.now >= late:
                attempt.overdue = True
                attempt.stop(self._report, Outcome(Ending.OVERDUE))
        self._link.faults = list(faults)
        with suppress(DatabaseUnavailable):
            self._stage.wait_for(self._recorder._write())
        self._keep_threads_alive()

    def look_up(self, *, wrong_url=False):
        """Ask about everything in doubt. Returns the programs that record the answers."""
        stage, unrecorded = self._stage, []

        async def ask(effects):
            ledger = () if wrong_url else self._provider.ledger
            return [Found() if (e.key, self.contract.target) in ledger else ABSENT for e in effects]

        class PuttingOffAnswers:
            async def run(self, program):
                if program.gi_code is not lookups.record.__code__:
                    return stage.run(program)
                unrecorded.append(program)
                return Counter()

        lookup = Lookup(ask, LookupSettings(), timeout=3600, batch_size=100)
        reconciler = Reconciler(
            PuttingOffAnswers(), self._destination, self.contract, lookup, "model"
        )
        stage.wait_for(reconciler.check(stage.run(lookups.in_doubt(self._destination))))
        return unrecorded

    def crash(self):
        for call in self.calls[:]:
            self._stop(call)

    def _stop(self, call):
        self.calls.remove(call)
        call.request.acts_until = min(call.request.acts_until, self._stage.now)

    def _keep_threads_alive(self):
        """A thread that acts long after its lease is beyond what the rules can cover."""
        for call in self.calls:
            if call.is_thread and call.request in self._provider.in_flight:
                covered = call.attempt.claim.good_until + self.contract.timeout
                call.request.acts_until = max(call.request.acts_until, covered)
