"""Writes one destination's outcomes to the ledger in batches, and renews its leases."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import takewhile

from msgspec.json import decode

from outbox.common.clock import clock
from outbox.config.policies import Retry
from outbox.db.sql import StatementRefused
from outbox.errors import DatabaseUnavailable
from outbox.model.claims import Claim
from outbox.model.results import stored_result
from outbox.model.states import FOREVER, Contract, Ending, Outcome
from outbox.store.delivery import claims, outcomes
from outbox.store.delivery.changes import NextDue
from outbox.store.delivery.outcomes import AttemptOutcome
from relay.destinations.attempts import Attempt
from relay.engine.context import RelayContext
from relay.logs import log

_STILL_RUNNING = Outcome(Ending.OVERDUE, "the call is still running, past its timeout or its claim")
_DETAILS_LOST = "Its result and details could not be stored. The relay's log says why."


class Recorder:
    """Collects one destination's outcomes and commits them, retrying through database outages.

    It also renews the leases of the claims that are still open. `running` returns the attempts that
    are under way, and `recorded` is called after each commit.
    """

    def __init__(
        self,
        context: RelayContext,
        destination: str,
        contract: Contract,
        retry: Retry,
        *,
        running: Callable[[], Iterable[Attempt]],
        recorded: Callable[[NextDue], None],
    ) -> None:
        self._context, self._destination = context, destination
        self.contract, self._retry = contract, retry
        self._running, self._recorded = running, recorded
        self._successes: defaultdict[Claim, dict[int, str | None]] = defaultdict(dict)
        self._reports: list[AttemptOutcome] = []
        self._unacknowledged: list[Claim] = []
        self._wake = asyncio.Event()
        self._writing = False
        self._renew_at = 0.0
        self._write_by = 0.0  # when `_successes` has lingered long enough
        self.claims: dict[Claim, None] = {}  # oldest first
        self.linger = 0.0  # the longest that a success waits for the rest of its claim
        self.is_behind = False  # outcomes are waiting for the database to come back

    @property
    def held(self) -> int:
        """The number of claimed effects whose outcome is not committed yet."""
        return sum([len(claim.members) for claim in self.claims])

    @property
    def overdue(self) -> int:
        """The number of calls that are still running after their timeout."""
        return sum(attempt.overdue for attempt in self._running())

    @property
    def is_idle(self) -> bool:
        return not (self._successes or self._reports or self.is_behind or self._writing)

    def hold(self, claim: Claim) -> None:
        """Start renewing the lease of a new claim."""
        if not self.claims:
            self._renew_at = claim.asked_at + claim.lease / 3
            self._wake.set()
        self.claims[claim] = None
        self._context.memory += len(claim.members) * claim.memory_each

    def give_back_unacknowledged(self, claim: Claim) -> None:
        """Undo a claim that may have committed, although the database's answer was lost."""
        self._unacknowledged.append(claim)
        self.is_behind = True
        self._wake.set()

    def report(self, attempt: Attempt, outcome: Outcome) -> None:
        self.report_all([attempt], outcome)

    def report_all(self, attempts: Sequence[Attempt], outcome: Outcome) -> None:
        """Queue `outcome` to be written for each of `attempts`.

        Successes are written in bulk, which is faster, unless the call was overdue or the outcome
        has a note for the effect's history.
        """
        if not self._successes:
            self._write_by = clock() + self.linger
            self._wake.set()
        is_plain_success, result = outcome.ending is Ending.APPLIED, None
        if is_plain_success:
            result, problem = stored_result(outcome.result)
            is_plain_success = not (problem or outcome.detail)  # those belong in the history
        successes = self._successes
        for attempt in attempts:
            if is_plain_success and not attempt.overdue:
                successes[attempt.claim][attempt.effect.seq] = result
            else:
                self._reports.append(AttemptOutcome(attempt.claim, attempt.effect.seq, outcome))
        oldest = next(iter(self.claims), None)
        is_complete = oldest and len(successes.get(oldest, ())) == len(oldest.members)
        if self._reports or not self.linger or is_complete:
            self._wake.set()

    async def wait_until_recorded(self, claim: Claim, seqs: Collection[int]) -> None:
        while not claim.members.keys().isdisjoint(seqs):
            await asyncio.sleep(0.002)

    async def run(self) -> None:
        failures = 0
        while True:
            await self._wait_for_work()
            try:
                await self._write()
            except DatabaseUnavailable as error:
                failures += 1
                self.is_behind = True
                await self._context.wait_out(error, failures)
            else:
                failures = 0

    async def _wait_for_work(self) -> None:
        """Return when there are outcomes to write, or leases to renew."""
        while not (self._reports or self.is_behind or self._claims_to_write()):
            self._wake.clear()
            until = min(self._renew_at, self._write_by if self._successes else FOREVER)
            try:
                async with asyncio.timeout(until - clock() if self.claims else None):
                    await self._wake.wait()
            except TimeoutError:
                return

    def _claims_to_write(self) -> Collection[Claim]:
        """Return the claims whose successes should be written now.

        While successes may be delayed (`linger`), these are only the oldest claims in which every
        remaining effect has succeeded. Writing part of a claim costs more, because the list of its
        other effects must be stored again.
        """
        successes = self._successes
        if self._reports or not self.linger or clock() >= self._write_by:
            return successes
        return list(takewhile(lambda c: len(successes.get(c, ())) == len(c.members), self.claims))

    async def _write(self) -> None:
        self._writing = True
        try:
            if self.claims and clock() >= self._renew_at:
                await self._renew()
            await self._write_successes()
            if self._reports:
                await self._write_oldest_reports(len(self._reports))
            while self._unacknowledged:
                give_back = outcomes.give_back_unacknowledged(self._unacknowledged[0], self._retry)
                self._recorded(await self._context.database.run(give_back))
                del self._unacknowledged[0]
        finally:
            self._writing = False
        if self.is_behind:
            self.is_behind = False
            self._recorded(NextDue())

    async def _renew(self) -> None:
        """Renew the claims' leases.

        Then queue a "still running" outcome for each call that is overdue or whose claim is lost.
        """
        asked_at, lease = clock(), self._context.lease
        held = [claim for claim in self.claims if claim.good_until]
        renewed = await self._context.database.run(claims.renew([c.token for c in held], lease))
        self._renew_at = asked_at + lease / 3
        for claim in held:
            if claim.token in renewed:
                claim.extend(asked_at)
            else:
                claim.good_until, claim.unsure = 0.0, True
        for attempt in self._running():
            if attempt.overdue or not attempt.claim.good_until:
                self.report(attempt, _STILL_RUNNING)

    async def _write_successes(self) -> None:
        """Write the queued successes in bulk, without loading their effects.

        Those that can't be written so, as when their claim is disturbed, move to `_reports`. They
        are then recorded like any other outcome.
        """
        applied = {c: self._successes.pop(c) for c in list(self._claims_to_write())}
        self._write_by = clock() + self.linger
        sure = {claim: done for claim, done in applied.items() if not claim.unsure}
        accepted: set[int] = set()
        was_written = False
        try:
            if sure:
                write = outcomes.finish_successes(self._context.layout, self._destination, sure)
                with suppress(StatementRefused):  # the slower path finds the outcome at fault
                    accepted = await self._context.database.run(write)
                    was_written = True
        finally:
            for claim, done in applied.items():
                if claim.token in accepted:
                    self._release(claim, done)
                else:
                    claim.unsure = True
                    for seq, result in done.items():
                        outcome = Outcome(Ending.APPLIED, result=result and decode(result))
                        self._reports.append(AttemptOutcome(claim, seq, outcome))
        if was_written:
            self._recorded(NextDue())

    async def _write_oldest_reports(self, count: int) -> None:
        """Write `count` outcomes. If that fails, halve the batch to find the outcome at fault."""
        reports = self._reports[:count]
        try:
            due = await self._record(reports)
        except Exception as error:
            if isinstance(error, DatabaseUnavailable) and not isinstance(error, StatementRefused):
                raise
            if count > 1:
                await self._write_oldest_reports(count // 2)
                await self._write_oldest_reports(count - count // 2)
                return
            claim, seq, outcome = reports[0]
            log.error(
                "%s: an outcome is recorded without its details: %r", self._destination, error
            )
            bare = Outcome(outcome.ending, _DETAILS_LOST, sent=outcome.sent)
            due = await self._record([AttemptOutcome(claim, seq, bare)])
        del self._reports[:count]
        for claim, seq, outcome in reports:
            if outcome.ending is not Ending.OVERDUE:
                self._release(claim, (seq,))
        self._recorded(due)

    async def _record(self, reports: list[AttemptOutcome]) -> NextDue:
        try:
            write = outcomes.record(self._destination, reports, self._retry, self.contract)
            return await self._context.database.run(write)
        except DatabaseUnavailable:
            for report in reports:
                report.claim.unsure = True
            raise

    def _release(self, claim: Claim, seqs: Collection[int]) -> None:
        """Forget effects whose outcomes are committed, and the claim once it has no others."""
        self._context.memory -= len(seqs) * claim.memory_each
        claim.release(seqs)
        if not claim.members:
            self.claims.pop(claim, None)
