"""Keeps `once` from repeating a call whose record a database restore may have erased.

As long as the database is never restored from a backup, these checks run no statement.
"""

import time
from contextlib import AbstractContextManager
from weakref import WeakKeyDictionary

from idempotency.calls.heartbeat import start_heartbeat
from idempotency.calls.requests import CallRequest
from idempotency.serialization.results import log
from outbox.common.clock import clock
from outbox.db.sql import steady_time
from outbox.errors import NotApplied
from outbox.ledger import Ledger
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.recovery import restoring
from outbox.recovery.restoring import RestoreState
from outbox.recovery.witness import DatabaseView, Halt
from outbox.store.recovery import restores
from outbox.store.recovery.restores import Sender

_NEVER_RESTORED = RestoreState(restores.FIRST_EPOCH)
_FAILOVER_POLL = 0.25
_restore_states: WeakKeyDictionary[Ledger, dict[Sender, RestoreState]] = WeakKeyDictionary()


class CallerRestores:
    """Checks for database restores around the claim of one wrapped call.

    A process must *follow* each restore, for each destination, before it claims again: it puts in
    doubt the effects that may have been sent in the commits that the restore erased, and records
    any hold. The process remembers which restores it has followed from one call to the next.
    """

    def __init__(self, request: CallRequest) -> None:
        ledger, policy, destination = request.ledger, request.policy, request.destination
        ledger.check()
        self._ledger, self._witness = ledger, ledger.witness
        self._sender = Sender(destination, policy.contract, policy.lease, bool(policy.lookup))
        self._restore_state = _restore_states.get(ledger, {}).get(self._sender, _NEVER_RESTORED)
        self._gives_up_at = clock() + policy.wait
        self._forgotten = self._witness.times_forgotten

    def claiming(self, claim: Claim) -> AbstractContextManager[None]:
        """Return the context manager in which to make `claim`, so that a restore can be noticed.

        The claim then leaves a mark. It is refused if there has been a restore that this process
        has not yet followed for the destination.
        """
        start_heartbeat(self._ledger)
        self._forgotten = self._witness.times_forgotten
        return self._witness.claiming(claim, self._restore_state.epoch)

    def catch_up(self) -> bool:
        """After a claim was refused, check for a restore or a failover, and follow any new restore.

        Returns True if either was found, in which case the claim is worth trying again.
        """
        before = self._restore_state.epoch
        self._follow(self._look())
        return (
            self._restore_state.epoch != before or self._witness.times_forgotten != self._forgotten
        )

    def divert(self, claim: Claim, effect: Effect) -> bool:
        """Put a just-claimed effect in doubt if a restore may have erased an earlier attempt at it.

        Returns True if the effect has left `claim`, in which case the call must not be made now.
        """
        run, sender, known = self._ledger.run, self._sender, self._restore_state
        if known.restore is None or (sender.has_lookup and not effect.status.is_untried):
            return False
        # An operator may have ended the restore since, or a step of the clock moved the hold.
        now = run(steady_time())
        current = restoring.restore_state(sender, known.epoch, run(restores.history()))
        self._remember(current)
        if current.restore is None:
            return False
        if sender.has_lookup:
            return bool(run(restores.divert_replays(sender, current.restore, claim)))
        if current.held_from != known.held_from:
            run(restores.set_hold(sender.destination, current.held_from))
        return current.is_held(now) and run(restores.hold_call(sender, current.restore, claim))

    def _look(self) -> DatabaseView:
        """Check the database for a restore, waiting while a failover is being checked.

        Raises NotApplied if the database is a copy, or if the wait takes too long.
        """
        self._ledger.follow_file()
        while (view := self._ledger.run(self._witness.look())).halt:
            if view.halt is Halt.COPY or clock() >= self._gives_up_at:
                message = f"{self._sender.destination} did not run. {view.halt}"
                retry_after = 1.0 if view.halt is Halt.FAILOVER else None
                raise NotApplied(message, retry_after=retry_after)
            time.sleep(_FAILOVER_POLL)
        return view

    def _follow(self, view: DatabaseView) -> None:
        """Update the destination for each restore in `view` that this process has not yet followed.

        That puts in doubt the effects whose attempts a restore may have erased, and records from
        when the destination is held.
        """
        self._ledger.follow_namespace(view.namespace)
        restore_state = restoring.restore_state(self._sender, view.epoch, view.restores)
        if restore_state != self._restore_state:
            for batch in restoring.catch_up(self._sender, view):
                self._ledger.run(batch)
            if restore_state.is_held(view.now):
                log.warning("%s", restoring.describe_hold([self._sender.destination]))
            self._remember(restore_state)

    def _remember(self, restore_state: RestoreState) -> None:
        self._restore_state = restore_state
        _restore_states.setdefault(self._ledger, {})[self._sender] = restore_state
