"""Callers follow a restored database as relays do, with no extra statement until there is one."""

import time
from contextlib import AbstractContextManager
from weakref import WeakKeyDictionary

from idempotency.heartbeat import keep_watch
from idempotency.policy import Policy
from idempotency.values import log
from outbox import restoring
from outbox.clock import clock
from outbox.effects import Effect
from outbox.errors import NotApplied
from outbox.ledger import Ledger
from outbox.restoring import Standpoint
from outbox.states import NEW
from outbox.store import restores
from outbox.store.claims import Claim
from outbox.store.restores import Contract
from outbox.store.sql import steady_time
from outbox.witness import Halt, View

_NEVER_RESTORED = Standpoint(restores.FIRST_EPOCH)
_FAILOVER_POLL = 0.25
_standpoints: WeakKeyDictionary[Ledger, dict[Contract, Standpoint]] = WeakKeyDictionary()


class Epochs:
    """What one wrapped call's callers in this process have caught up with."""

    def __init__(self, ledger: Ledger, destination: str, policy: Policy) -> None:
        ledger.check()
        self._ledger, self._witness = ledger, ledger.witness
        self._contract = Contract(destination, policy.terms, policy.lease, bool(policy.lookup))
        self._standpoint = _standpoints.get(ledger, {}).get(self._contract, _NEVER_RESTORED)
        self._gives_up_at = clock() + policy.wait
        self._forgotten = self._witness.times_forgotten

    def claiming(self, claim: Claim) -> AbstractContextManager[None]:
        keep_watch(self._ledger)
        self._forgotten = self._witness.times_forgotten
        return self._witness.claiming(claim, self._standpoint.epoch)

    def catch_up(self) -> bool:
        """Deal with whatever shut a claim's gate. False if nothing did, so that it was a pause."""
        before = self._standpoint.epoch
        self._follow(self._look())
        return self._standpoint.epoch != before or self._witness.times_forgotten != self._forgotten

    def divert(self, claim: Claim, effect: Effect) -> bool:
        """Whether the call may repeat an erased one, and is now in doubt instead of claimed."""
        run, contract, known = self._ledger.run, self._contract, self._standpoint
        if known.restore is None or (contract.has_lookup and effect.standing != NEW):
            return False
        # An operator may have ended the restore since, or a step of the clock moved the hold.
        now = run(steady_time())
        current = restoring.standpoint(contract, known.epoch, run(restores.history()))
        self._remember(current)
        if current.restore is None:
            return False
        if contract.has_lookup:
            return bool(run(restores.divert_replays(contract, current.restore, claim)))
        if current.held_from != known.held_from:
            run(restores.set_hold(contract.destination, current.held_from))
        return current.is_held(now) and run(restores.hold_call(contract, current.restore, claim))

    def _look(self) -> View:
        self._ledger.follow_file()
        while (view := self._ledger.run(self._witness.look())).halt:
            if view.halt is Halt.COPY or clock() >= self._gives_up_at:
                retry_after = 1.0 if view.halt is Halt.FAILOVER else None
                raise NotApplied(
                    f"{self._contract.destination} did not run. {view.halt}",
                    retry_after=retry_after,
                )
            time.sleep(_FAILOVER_POLL)
        return view

    def _follow(self, view: View) -> None:
        self._ledger.follow_namespace(view.namespace)
        standpoint = restoring.standpoint(self._contract, view.epoch, view.restores)
        if standpoint != self._standpoint:
            for batch in restoring.catch_up(self._contract, view):
                self._ledger.run(batch)
            if standpoint.is_held(view.now):
                log.warning("%s", restoring.describe_hold([self._contract.destination]))
            self._remember(standpoint)

    def _remember(self, standpoint: Standpoint) -> None:
        self._standpoint = standpoint
        _standpoints.setdefault(self._ledger, {})[self._contract] = standpoint
