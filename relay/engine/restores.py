"""How a relay follows restores, failovers and copies of its database."""

import asyncio
from collections.abc import Callable

from outbox.common.clock import clock
from outbox.db.async_database import AsyncDatabase
from outbox.ledger import Ledger
from outbox.model.claims import Claim
from outbox.model.states import NEW, Contract
from outbox.operations.explanations import describe_restore
from outbox.recovery import restoring
from outbox.recovery.restoring import RestoreState
from outbox.recovery.witness import DatabaseView, Halt
from outbox.store.delivery import claims
from outbox.store.delivery.claims import ClaimRequest, ClaimResult
from outbox.store.recovery import detaching, restores
from relay.logs import log

_FAILOVER_POLL = 0.25


class RestoreWatcher:
    """One for each relay. Its statements do not grow with the number of destinations."""

    def __init__(
        self, ledger: Ledger, database: AsyncDatabase, lease: float, poll_soon: Callable[[], None]
    ) -> None:
        self.ledger, self.database, self.lease, self.poll_soon = ledger, database, lease, poll_soon
        self.view: DatabaseView | None = None  # None while destinations are catching up
        self._clock_offset = 0.0
        self.followers: list[RestoreGuard] = []
        self._held: list[str] = []

    @property
    def now(self) -> float:
        """On the database's clock."""
        return clock() + self._clock_offset

    @property
    def has_settled(self) -> bool:
        """Whether every destination knows if it may send."""
        return self.view is not None and self.view.halt is not Halt.FAILOVER

    async def watch(self) -> None:
        """Look once, and rest."""
        self.ledger.follow_file()
        view = await self.database.run(self.ledger.witness.look(keeps_watch=True))
        before = self.view
        offset = view.now - clock()
        # After a step back, the earlier time applies only once every hold has moved with it.
        self._clock_offset = max(offset, self._clock_offset)
        if before is None or view._replace(now=before.now) != before:
            _log_news(view, before)
            self.view = None
            for follower in self.followers:
                await follower.catch_up(view)
            self.poll_soon()
        self.view, self._clock_offset = view, offset
        if self._held or any(restore.is_open for restore in view.restores):
            self._log_holds()
        await asyncio.sleep(
            _FAILOVER_POLL if view.halt is Halt.FAILOVER else min(self.lease / 4, 1)
        )

    async def sign_off(self) -> None:
        await self.database.run(self.ledger.witness.sign_off())

    def _log_holds(self) -> None:
        held = [follower.name for follower in self.followers if follower.is_held]
        if held and held != self._held:
            log.warning("%s", restoring.describe_hold(held))
        self._held = held


class RestoreGuard:
    """One for each destination. All its claims go through `take`."""

    def __init__(
        self,
        lookout: RestoreWatcher,
        name: str,
        contract: Contract,
        has_lookup: bool,
        wake: Callable[[], None],
    ) -> None:
        self.name, self._lookout, self._wake = name, lookout, wake
        self._sender = restores.Sender(name, contract, lookout.lease, has_lookup)
        self._restore_state: RestoreState | None = None  # None while nothing at all may be sent
        self._view: DatabaseView | None = None
        lookout.followers.append(self)

    @property
    def is_held(self) -> bool:
        return self._restore_state is not None and self._restore_state.is_held(self._lookout.now)

    @property
    def may_claim(self) -> bool:
        return self._restore_state is not None and not self.is_held

    async def may_look_up(self) -> bool:
        """A copy must not: a Kafka read-back would fence the producer of the original."""
        return not await self._lookout.database.run(
            restoring.find_halt(self._lookout.ledger.sqlite_file)
        )

    async def catch_up(self, view: DatabaseView) -> None:
        current = restoring.restore_state(self._sender, view.epoch, view.restores)
        restore_state = None if view.halt else current
        if restore_state != self._restore_state:
            self._restore_state = None
            for batch in restoring.catch_up(self._sender, view) if restore_state else ():
                await self._lookout.database.run(batch)
            self._restore_state, self._view = restore_state, view
            self._wake()

    async def take(self, claim: Claim, request: ClaimRequest) -> ClaimResult:
        """`claims.take`, less the effects that must not be sent as they are."""
        lookout, restore_state, view = self._lookout, self._restore_state, self._view
        if restore_state is None or view is None or not self.may_claim:
            return ClaimResult([], request.floor, True)  # it stopped being allowed a moment ago
        run = lookout.database.run
        with lookout.ledger.witness.claiming(claim, restore_state.epoch):
            taken = await run(claims.take(lookout.ledger.layout, claim, request))
        if view.restores and (strays := detaching.strays(view.restores, taken.effects)):
            self._drop(await run(detaching.refuse(claim, strays)), claim, taken)
        restore = restore_state.restore if self._sender.has_lookup else None
        if restore and any(effect.status is NEW for effect in taken.effects):
            divert = restores.divert_replays(self._sender, restore, claim)
            self._drop(await run(divert), claim, taken)
        return taken

    def _drop(self, seqs: set[int], claim: Claim, taken: ClaimResult) -> None:
        for seq in seqs:
            del claim.members[seq]
        taken.effects = [effect for effect in taken.effects if effect.seq in claim.members]
        self._lookout.poll_soon()


def _log_news(view: DatabaseView, before: DatabaseView | None) -> None:
    if view.halt:
        log.warning("%s", view.halt)
    known = before.restores if before else [r for r in view.restores if not r.is_open]
    for restore in view.restores:
        if restore.is_open and restore not in known:
            log.warning("%s", describe_restore(restore))
        elif restore not in known:
            log.info("Sending goes on as usual (%s).", restore.reason)
