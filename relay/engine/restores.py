"""Keeps a relay from sending duplicates after its database was restored, failed over or copied."""

import asyncio
from collections.abc import Callable

from outbox.common.clock import clock
from outbox.ledger import Ledger
from outbox.model.claims import Claim
from outbox.model.states import Contract
from outbox.operations.explanations import describe_restore
from outbox.recovery import restoring
from outbox.recovery.restoring import RestoreState
from outbox.recovery.witness import DatabaseView, Halt
from outbox.store.delivery import claims, ordered_claims, tenant_claims
from outbox.store.delivery.claims import ClaimRequest, ClaimResult
from outbox.store.delivery.sealing import open_claimed
from outbox.store.encryption import unreadable
from outbox.store.recovery import detaching, restores
from relay.engine.context import RelayContext
from relay.logs import log

_FAILOVER_POLL = 0.25


class RestoreWatcher:
    """Watches the database for restores and failovers on behalf of the whole relay.

    It passes each change to every destination's `RestoreGuard`, which decides whether that
    destination may claim effects.
    """

    def __init__(self, ledger: Ledger, context: RelayContext) -> None:
        self.ledger, self.database = ledger, context.database
        self.lease, self.poll_soon = context.lease, context.poll_soon
        self.view: DatabaseView | None = None  # None while destinations are catching up
        self._clock_offset = 0.0
        self.guards: list[RestoreGuard] = []
        self._held: list[str] = []

    @property
    def now(self) -> float:
        """The current time on the database's clock."""
        return clock() + self._clock_offset

    @property
    def has_settled(self) -> bool:
        """Whether the relay has checked for restores and failovers, and is done checking.

        This is False while it is still finding out whether a failover lost commits.
        """
        return self.view is not None and self.view.halt is not Halt.FAILOVER

    async def watch(self) -> None:
        """Check the database once for a restore or failover, then sleep until the next check.

        Any change is passed to every destination's `RestoreGuard`.
        """
        self.ledger.follow_file()
        view = await self.database.run(self.ledger.witness.look(keeps_watch=True))
        before = self.view
        offset = view.now - clock()
        # If the clock stepped back, keep the later time until the guards have adjusted their holds.
        self._clock_offset = max(offset, self._clock_offset)
        if before is None or view._replace(now=before.now) != before:
            _log_changes(view, before)
            self.view = None
            for guard in self.guards:
                await guard.catch_up(view)
            self.poll_soon()
        self.view, self._clock_offset = view, offset
        if self._held or any(restore.is_open for restore in view.restores):
            self._log_holds()
        await asyncio.sleep(
            _FAILOVER_POLL if view.halt is Halt.FAILOVER else min(self.lease / 4, 1)
        )

    def _log_holds(self) -> None:
        held = [guard.name for guard in self.guards if guard.is_held]
        if held and held != self._held:
            log.warning("%s", restoring.describe_hold(held))
        self._held = held


class RestoreGuard:
    """Makes one destination's claims, and refuses them while a restore makes sending unsafe."""

    def __init__(
        self,
        watcher: RestoreWatcher,
        name: str,
        contract: Contract,
        has_lookup: bool,
        wake: Callable[[], None],
    ) -> None:
        self.name, self.database, self._watcher, self.wake = name, watcher.database, watcher, wake
        self.poll_soon = watcher.poll_soon
        self.sender = restores.Sender(name, contract, watcher.lease, has_lookup)
        self._restore_state: RestoreState | None = None  # None while nothing at all may be sent
        self._view: DatabaseView | None = None
        watcher.guards.append(self)

    @property
    def is_held(self) -> bool:
        return self._restore_state is not None and self._restore_state.is_held(self._watcher.now)

    @property
    def may_claim(self) -> bool:
        return self._restore_state is not None and not self.is_held

    async def may_look_up(self) -> bool:
        """Whether lookups may run, which they may not while the database seems to be a copy.

        A Kafka lookup from a copy could cut off the producer of the original's relay.
        """
        return not await self.database.run(restoring.find_halt(self._watcher.ledger.sqlite_file))

    async def catch_up(self, view: DatabaseView) -> None:
        """Update whether the destination may send, after a restore or a halt's start or end.

        After a restore, this first puts in doubt the effects whose attempts it may have erased.
        """
        current = restoring.restore_state(self.sender, view.epoch, view.restores)
        restore_state = None if view.halt else current
        if restore_state != self._restore_state:
            self._restore_state = None
            for batch in restoring.catch_up(self.sender, view) if restore_state else ():
                await self.database.run(batch)
            self._restore_state, self._view = restore_state, view
            self.wake()

    async def take(self, claim: Claim, request: ClaimRequest) -> ClaimResult:
        """Claim effects, and return those that may be sent.

        Effects that won't decrypt are left out. So are those that a restore has made unsafe to
        send, such as a replay that needs a lookup first.
        """
        watcher, restore_state, view = self._watcher, self._restore_state, self._view
        if restore_state is None or view is None or not self.may_claim:
            return ClaimResult([], request.floor, True)  # it stopped being allowed a moment ago
        run = self.database.run
        with watcher.ledger.witness.claiming(claim, restore_state.epoch):
            if isinstance(request, tenant_claims.TenantRequest):
                result: ClaimResult = await run(tenant_claims.take(claim, request))
            else:
                take = ordered_claims.take if request.ordered else claims.take
                result = await run(take(watcher.ledger.layout, claim, request))
        if view.restores and (strays := detaching.strays(view.restores, result.effects)):
            self._drop(await run(detaching.refuse(claim, strays)), claim, result)
        restore = restore_state.restore if self.sender.has_lookup else None
        if restore and any(effect.status.is_untried for effect in result.effects):
            divert = restores.divert_replays(self.sender, restore, claim)
            self._drop(await run(divert), claim, result)
        with watcher.ledger.keyring.in_use():
            sealed = open_claimed(result.effects)
        if sealed:
            self._drop(await run(unreadable.put_back(claim, sealed)), claim, result)
        return result

    def _drop(self, seqs: set[int], claim: Claim, result: ClaimResult) -> None:
        for seq in seqs:
            del claim.members[seq]
        result.effects = [effect for effect in result.effects if effect.seq in claim.members]
        self._watcher.poll_soon()


def _log_changes(view: DatabaseView, before: DatabaseView | None) -> None:
    if view.halt:
        log.warning("%s", view.halt)
    known = before.restores if before else [r for r in view.restores if not r.is_open]
    for restore in view.restores:
        if restore.is_open and restore not in known:
            log.warning("%s", describe_restore(restore))
        elif restore not in known:
            log.info("Sending goes on as usual (%s).", restore.reason)
