"""Looks up all effects in doubt at once, on demand. This is safe with or without running relays."""

import asyncio
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from outbox.common.batches import slices
from outbox.common.clock import clock
from outbox.config.settings import Settings
from outbox.db.async_database import AsyncDatabase, open_async
from outbox.errors import ActionRefused
from outbox.ledger import Ledger
from outbox.model.actors import who
from outbox.model.effects import Effect
from outbox.model.filters import EVERYTHING, Filter
from outbox.operations import Operations
from outbox.reconciler import Lookup
from outbox.recovery.reconciler import Reconciler, recover_lost_claims
from outbox.recovery.targets import StoredTargets
from outbox.store.admin import search
from outbox.store.recovery import restores
from outbox.store.recovery.lookups import LookupResult
from relay.destinations import build_destinations, buildable_names
from relay.destinations.base import Destination, Rate
from relay.engine.catching_up import catch_up

__all__ = ["Reconciliation"]

OnProgress: TypeAlias = Callable[[str, int, int], object]  # destination, asked, total

_MOST_REASONS = 5  # an error can name its effect, so there may be as many reasons as effects
_SECONDS_A_ROUND = 10  # under a rate limit, answers are saved about this often
# A round is a batch of effects whose answers are saved together. With two at once, the provider is
# asked about one round while the database saves the other.
_ROUNDS_AT_ONCE = 2


@dataclass
class LookupProgress:
    """What the lookups at one destination have found so far."""

    in_doubt: int = 0  # how many matching effects were in doubt at the start
    has_lookup: bool = False
    findings: Counter[LookupResult] = field(default_factory=Counter)
    unknown: int = 0  # how many matching effects are still unknown
    cant_tell: dict[int, str] = field(default_factory=dict, repr=False)  # the reasons, by seq

    def note_answer(self, seq: int, finding: LookupResult, reason: str) -> None:
        """Store `reason` for the effect `seq` if `finding` is CANT_TELL.

        Any other finding removes the reason that an earlier lookup stored for that effect.
        """
        if finding is LookupResult.CANT_TELL:
            self.cant_tell[seq] = sys.intern(reason)
        else:
            self.cant_tell.pop(seq, None)

    @property
    def reasons(self) -> list[tuple[str, int]]:
        """Each reason why the lookup can't tell, with its count of effects, commonest first."""
        common = Counter(self.cant_tell.values()).most_common(_MOST_REASONS)
        others = len(self.cant_tell) - sum(count for _, count in common)
        return [*common, ("Other reasons.", others)] if others else common


class Reconciliation:
    """Asks providers about the effects in doubt that match `which`, as `outbox reconcile` does.

    If `run` is cancelled, `reports` has the results so far. `rate` limits the requests to each
    destination, as in "10/s". The default is the destination's `rate_limit`.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        which: Filter = EVERYTHING,
        *,
        dry_run: bool = False,
        rate: str | None = None,
        by: str | None = None,
    ) -> None:
        self._settings, self._which = settings or Settings.load(), which
        self._dry_run, self._actor = dry_run, who(by)
        self._rate = None if rate is None else Rate.parse(rate)
        self.reports: dict[str, LookupProgress] = {}

    async def run(self, on_progress: OnProgress = lambda *_: None) -> dict[str, LookupProgress]:
        """Do the lookups, record their answers, and return what was found at each destination."""
        buildable = buildable_names(self._settings)
        operations = Operations(self._settings, also=buildable)
        async with AsyncExitStack() as stack:
            stack.callback(operations.ledger.database.close)
            names = await asyncio.to_thread(self._names, operations)
            database = open_async(operations.ledger.database)
            stack.push_async_callback(database.close)
            built: dict[str, Destination] = {}

            def build(name: str) -> Destination:
                """Return the named destination, building it on first use.

                Building needs the destination's secrets, so unused destinations are never built.
                """
                if name not in built:
                    built.update(build_destinations(self._settings, [name]))
                    built[name].targets = StoredTargets(database)
                    stack.push_async_callback(built[name].close)
                return built[name]

            if not self._dry_run:
                known = [name for name in names if name in buildable]
                await self._catch_up(operations.ledger, database, known, build)
            doubted = {n: await database.run(search.in_doubt(n, self._which)) for n in names}
            for name, seqs in doubted.items():
                has_lookup = bool(seqs and name in buildable and build(name).lookup)
                self.reports[name] = LookupProgress(len(seqs), has_lookup)
            try:
                for name, destination in built.items():
                    await self._look_up_at(database, name, destination, doubted[name], on_progress)
            finally:
                for name, report in self.reports.items():
                    report.unknown = await database.run(search.count_unknown(name, self._which))
        return self.reports

    def _names(self, operations: Operations) -> list[str]:
        operations.ledger.check()
        if self._which.destination is None:
            return operations.destinations()
        operations.check_destination(self._which.destination)
        return [self._which.destination]

    async def _catch_up(
        self,
        ledger: Ledger,
        database: AsyncDatabase,
        names: list[str],
        build: Callable[[str], Destination],
    ) -> None:
        """Put in doubt the effects of lost claims, and those whose attempts a restore erased.

        A running relay does this too. Raises ActionRefused during a halt.
        """
        view = await database.run(ledger.witness.look())
        # This may be a copy of the database. A Kafka lookup from there would shut out the
        # producer that sends the original's effects.
        if view.halt:
            raise ActionRefused(view.halt)
        await recover_lost_claims(database)
        for name in names:
            if await database.run(restores.unseen(name)):
                await catch_up(self._settings, database, name, build(name), view)

    async def _look_up_at(
        self,
        database: AsyncDatabase,
        name: str,
        destination: Destination,
        seqs: list[int],
        on_progress: OnProgress,
    ) -> None:
        """Look up the effects `seqs` at one destination, and add the findings to its report."""
        if (lookup := destination.lookup) is None or not seqs:
            return
        unasked, size = set(seqs), len(seqs)

        def asked(some: Sequence[int]) -> None:
            unasked.difference_update(some)
            on_progress(name, len(seqs) - len(unasked), len(seqs))

        if isinstance(lookup, Lookup):
            lookup = _watched(lookup, asked)
            if rate := self._rate or destination.settings.rate_limit:
                lookup = replace(lookup, pace=_Pacer(rate).wait)
                size = max(1, round(rate * _SECONDS_A_ROUND)) * lookup.batch_size
        report, unproven = self.reports[name], []
        reconciler = Reconciler(
            database, name, destination.terms, lookup, self._actor, report.note_answer
        )
        rounds = iter(slices(seqs, min(size, reconciler.round_size)))

        async def check_rounds() -> None:
            for some in rounds:
                was_proven = _any_applied(report)
                found = await reconciler.check(some, dry_run=self._dry_run)
                report.findings += found
                asked(some)
                proven = was_proven or found[LookupResult.ABSENT] or found[LookupResult.APPLIED]
                if found[LookupResult.CANT_TELL] and not proven:
                    unproven.append((some, found))

        asked(())
        lanes = _ROUNDS_AT_ONCE if isinstance(lookup, Lookup) else 1
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(lanes):
                    group.create_task(check_rounds())
        except ExceptionGroup as failed:
            raise failed.exceptions[0] from None
        # A lookup's "absent" is trusted only once that lookup has found some effect. So ask again
        # about the rounds that ran before its first find.
        for some, found in unproven if _any_applied(report) and not self._dry_run else ():
            report.findings = report.findings - found + await reconciler.check(some)


class _Pacer:
    """Spaces out lookup requests evenly, to keep to a rate limit."""

    def __init__(self, per_second: float) -> None:
        self._interval, self._next_at = 1 / per_second, 0.0

    async def wait(self) -> None:
        start_at = max(self._next_at, clock())
        self._next_at = start_at + self._interval
        await asyncio.sleep(start_at - clock())


def _watched(lookup: Lookup, asked: Callable[[Sequence[int]], None]) -> Lookup:
    """Wrap a lookup so that it calls `asked` with the effects' seqs after each request."""

    async def ask(effects: Sequence[Effect]) -> Sequence[object]:
        try:
            return await lookup.ask(effects)
        finally:
            asked([effect.seq for effect in effects])

    return replace(lookup, ask=ask)


def _any_applied(report: LookupProgress) -> bool:
    return report.findings[LookupResult.APPLIED] > 0
