"""Settles effects in doubt by asking the provider."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from outbox.contracts import LookupSettings
from outbox.durations import describe_duration
from outbox.effects import ABSENT, Answer, CantTell, Effect, Found
from outbox.secrets import describe_error
from outbox.states import CLOSED, Terms
from outbox.store import checks, outcomes, reading
from outbox.store.async_database import AsyncDatabase
from outbox.store.checks import Checked, Finding, Pass
from outbox.store.sql import read_clock

_ROUND = 500  # effects whose answers are recorded together


@dataclass(frozen=True)
class Lookup:
    """A way to ask a provider. `ask` gets up to `batch_size` effects, and answers each."""

    ask: Callable[[Sequence[Effect]], Awaitable[Sequence[object]]]
    settings: LookupSettings
    timeout: float
    batch_size: int = 1
    concurrency: int = 8


async def recover_lost_claims(database: AsyncDatabase, skip: Callable[[], set[int]] = set) -> int:
    """Put in doubt what lapsed claims held. `skip` gives the tokens that the caller holds."""
    lapsed = await database.run(outcomes.lapsed_claims())
    lost = [claim for claim in lapsed if claim.token not in skip()]
    return sum([await database.run(outcomes.recover(claim)) for claim in lost])


class Reconciler:
    def __init__(
        self, database: AsyncDatabase, destination: str, terms: Terms, lookup: Lookup, actor: str
    ) -> None:
        self._database, self._destination = database, destination
        self._terms, self._lookup, self._actor = terms, lookup, actor
        self._round = max(_ROUND, lookup.batch_size)
        self._slots = asyncio.Semaphore(lookup.concurrency)

    async def check_all(self, *, dry_run: bool = False) -> Counter[Finding]:
        seqs = await self._database.run(checks.in_doubt(self._destination))
        findings: Counter[Finding] = Counter()
        for start in range(0, len(seqs), self._round):
            findings += await self._check(seqs[start : start + self._round], dry_run)
        return findings

    async def check_due(self) -> Counter[Finding]:
        """One round of the effects whose turn it is. Empty if there are none."""
        lookup = self._lookup
        limit = min(self._round, 4 * lookup.concurrency * lookup.batch_size)
        take = checks.take_due(self._destination, limit, hold_for=lookup.timeout)
        seqs = await self._database.run(take)
        return await self._check(seqs, dry_run=False) if seqs else Counter()

    async def _check(self, seqs: Sequence[int], dry_run: bool) -> Counter[Finding]:
        began = await self._database.run(read_clock())
        effects = [e for e in await self._load(seqs) if e.in_doubt and e.state not in CLOSED]
        answers = list(map(Checked, effects, await self._ask(effects)))
        within = Pass(self._terms, began, True, self._actor)
        if any(checks.judge(checked, within)[0] is Finding.ABSENT for checked in answers):
            within = within._replace(trusted=await self._proves_itself(answers, began))
        if dry_run or not answers:
            return Counter(checks.judge(checked, within)[0] for checked in answers)
        return await self._database.run(checks.record(self._destination, answers, within))

    async def _proves_itself(self, answers: Sequence[Checked], now: float) -> bool:
        """A wrong URL answers 404 to everything, so a lookup must also find something."""
        if self._lookup.settings.trust_absent or any(isinstance(a, Found) for _, a in answers):
            return True
        settle = self._terms.settle or 0.0
        seqs = await self._database.run(checks.known_applied(self._destination, now, settle))
        for effect in await self._load(seqs):
            if isinstance((await self._ask([effect]))[0], Found):
                return True
        return False

    async def _load(self, seqs: Sequence[int]) -> list[Effect]:
        return await self._database.run(reading.by_seq(self._destination, seqs))

    async def _ask(self, effects: Sequence[Effect]) -> list[Answer]:
        size = self._lookup.batch_size
        batches = (effects[start : start + size] for start in range(0, len(effects), size))
        return list(chain.from_iterable(await asyncio.gather(*map(self._ask_batch, batches))))

    async def _ask_batch(self, effects: Sequence[Effect]) -> Sequence[Answer]:
        try:
            async with self._slots, asyncio.timeout(self._lookup.timeout) as timeout:
                answers = await self._lookup.ask(effects)
            if len(answers) == len(effects):
                return [_understood(answer) for answer in answers]
            reason = f"it gave {len(answers)} answers for {len(effects)} effects."
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            reason = describe_error(error)
            if timeout.expired():
                reason = f"no answer within {describe_duration(self._lookup.timeout)}."
        return [CantTell(reason)] * len(effects)


def _understood(answer: object) -> Answer:
    if answer is ABSENT or isinstance(answer, Found | CantTell):
        return answer
    return CantTell(f"it returned a {type(answer).__name__}, not Found(...) or ABSENT.")
