"""Settles effects in doubt by looking them up at the provider."""

import asyncio
from array import array
from collections import Counter, deque
from collections.abc import Callable, Sequence
from itertools import chain

from msgspec.structs import replace

from outbox.common.batches import slices
from outbox.common.durations import describe_duration
from outbox.common.redaction import describe_error
from outbox.db.async_database import AsyncDatabase
from outbox.db.sql import steady_time
from outbox.model.effects import ABSENT, Answer, CantTell, Effect, Found
from outbox.model.states import CLOSED, Contract, EffectStatus
from outbox.reconciler import Lookup, Scan, ScanningLookup
from outbox.recovery.bookmarks import StoredBookmarks
from outbox.store.delivery import confirming, outcomes, reading
from outbox.store.recovery import lookups, stranded
from outbox.store.recovery.lookups import LookupAnswer, LookupResult, LookupRound

_ROUND = 500  # effects whose answers are recorded together
_SCAN = 120_000  # effects that one scan looks for, which bounds its memory


async def recover_lost_claims(database: AsyncDatabase, skip: Callable[[], set[int]] = set) -> int:
    """Find the claims whose lease has lapsed, put their effects in doubt, and count those effects.

    `skip` returns the tokens of this process's own claims, which are left alone. First, any
    evidence from `box.confirm` that is not yet part of its effect's status is applied.
    """
    await database.run(steady_time())  # this is also how an idle relay notices a clock step
    while await database.run(stranded.release_some()):
        pass
    while await database.run(confirming.apply_all()):  # also of destinations that no relay serves
        pass
    lapsed = await database.run(outcomes.lapsed_claims())
    lost = [claim for claim in lapsed if claim.token not in skip()]
    return sum([await database.run(outcomes.recover(claim)) for claim in lost])


class Reconciler:
    """Runs one destination's lookups, and records their answers in the ledger."""

    def __init__(
        self,
        database: AsyncDatabase,
        destination: str,
        contract: Contract,
        lookup: Lookup | ScanningLookup,
        actor: str,
        on_answer: Callable[[int, LookupResult, str], object] | None = None,
    ) -> None:
        """Prepare to look up one destination's effects that are in doubt.

        `on_answer` is called for each effect with its seq and the lookup's result. If the effect
        stays in doubt, the third argument says why.
        """
        self._on_answer = on_answer
        self._database, self._destination = database, destination
        self._contract, self._lookup, self._actor = contract, lookup, actor
        self._asking = asyncio.Lock()  # rounds may overlap, but `concurrency` holds for them all
        self.round_size = self._due_at_once = _SCAN
        if isinstance(lookup, Lookup):
            self.round_size = max(_ROUND, lookup.batch_size)
            self._due_at_once = min(self.round_size, 4 * lookup.concurrency * lookup.batch_size)

    async def check_due(self) -> Counter[LookupResult]:
        """Look up one batch of the effects whose lookup is due, and count each kind of result."""
        seqs = await self.take_due()
        return await self.check(seqs) if seqs else Counter()

    async def take_due(self) -> list[int]:
        """Return the seqs of a batch of effects whose lookup is due.

        Their next lookup is put off by the lookup's timeout, so that other relays leave them alone.
        """
        take = lookups.take_due(self._destination, self._due_at_once, hold_for=self._lookup.timeout)
        return await self._database.run(take)

    async def check(self, seqs: Sequence[int], *, dry_run: bool = False) -> Counter[LookupResult]:
        """Look up these effects now and count the results. Pass at most `round_size` seqs."""
        lookup = self._lookup
        if isinstance(lookup, ScanningLookup):
            new_scan = lookup.new_dry_scan if dry_run and lookup.new_dry_scan else lookup.new_scan
            return await self._check_by_scan(new_scan(), seqs, dry_run)
        effects = await self.load_in_doubt(seqs)
        round = await self._begin_round()
        async with self._asking:
            answers = list(map(LookupAnswer, effects, await ask_all(lookup, effects)))
            results = [lookups.judge(answer, round)[0] for answer in answers]
            absent = [n for n, result in enumerate(results) if result is LookupResult.ABSENT]
            if absent and not lookup.settings.trust_absent:
                trusted = await self._confirm(lookup, answers, absent, round.began)
                round = round._replace(trusted=trusted)
        return await self._record(answers, round, dry_run)

    async def _begin_round(self) -> LookupRound:
        """Return a `LookupRound`, for lookups that are made together, that starts at this moment.

        Call this after loading the effects. If the database's clock has jumped since, this corrects
        the times in their stored statuses. Those then differ from the loaded ones, so an answer of
        ABSENT is ignored, and is not judged by times from both sides of the jump.
        """
        now = await self._database.run(steady_time())
        return LookupRound(self._contract, now, trusted=True, actor=self._actor)

    async def _check_by_scan(
        self, scan: Scan, seqs: Sequence[int], dry_run: bool
    ) -> Counter[LookupResult]:
        """Look up many effects with one scan of the provider's log, and count the results.

        To save memory, the effects are loaded in batches before the scan, and again after it.
        """
        asked, ids, statuses = array("q"), array("q"), list[EffectStatus]()
        shared: dict[EffectStatus, EffectStatus] = {}  # one claim's effects have equal statuses
        for some in slices(sorted(seqs), _ROUND):
            for effect in await self.load_in_doubt(some):
                asked.append(effect.seq)
                ids.append(hash(effect.id_text))
                statuses.append(shared.setdefault(effect.status, effect.status))
                scan.want(effect)
        results: Counter[LookupResult] = Counter()
        if not asked:
            return results
        round = await self._begin_round()
        await scan.run(StoredBookmarks(self._database, self._destination))
        for indexes in slices(range(len(asked)), _ROUND):
            index_of = {asked[index]: index for index in indexes}
            effects = [
                replace(effect, status=statuses[index_of[effect.seq]])
                for effect in await self._load(list(index_of))
                # After a restore, a seq can be another effect's.
                if hash(effect.id_text) == ids[index_of[effect.seq]]
            ]
            answers = [LookupAnswer(effect, scan.answer(effect)) for effect in effects]
            results += await self._record(answers, round, dry_run)
        return results

    async def _record(
        self, answers: Sequence[LookupAnswer], round: LookupRound, dry_run: bool
    ) -> Counter[LookupResult]:
        if self._on_answer:
            for answer in answers:
                self._on_answer(answer.effect.seq, *lookups.judge(answer, round))
        if dry_run or not answers:
            return Counter(lookups.judge(answer, round)[0] for answer in answers)
        return await self._database.run(lookups.record(self._destination, answers, round))

    async def _confirm(
        self, lookup: Lookup, answers: list[LookupAnswer], absent: list[int], now: float
    ) -> bool:
        """Return whether the lookup can find applied effects, so that its ABSENT can be trusted.

        A lookup with a wrong URL would call everything absent. So it must have a Found in
        `answers`, or else find an effect that is known to have succeeded. `absent` has the indexes
        of the ABSENT items in `answers`. Those from before the lookup's first find are asked again
        and replaced in `answers`, since the provider may have been broken until then.
        """
        finds = (n for n, (_, answer) in enumerate(answers) if isinstance(answer, Found))
        first_find = next(finds, len(answers))
        if first_find == len(answers) and not await self._finds_a_known_success(lookup, now):
            return False
        early = [n for n in absent if n < first_find]
        again = await ask_all(lookup, [answers[n].effect for n in early])
        for n, answer in zip(early, again, strict=True):
            answers[n] = LookupAnswer(answers[n].effect, answer)
        return True

    async def _finds_a_known_success(self, lookup: Lookup, now: float) -> bool:
        applied = lookups.known_applied(self._destination, now, self._contract.settle or 0.0)
        for effect in await self._load(await self._database.run(applied)):
            if isinstance((await ask_all(lookup, [effect]))[0], Found):
                return True
        return False

    async def load_in_doubt(self, seqs: Sequence[int]) -> list[Effect]:
        return [e for e in await self._load(seqs) if e.in_doubt and e.state not in CLOSED]

    async def _load(self, seqs: Sequence[int]) -> list[Effect]:
        """Load the effects that still have a key and payload, which a lookup needs to ask with."""
        load = reading.by_seq(self._destination, seqs, skip_unreadable=True)
        return [effect for effect in await self._database.run(load) if not effect.pruned]


async def ask_all(lookup: Lookup, effects: Sequence[Effect]) -> list[Answer]:
    """Return the lookup's answer for each effect, in order. A failed request gives CantTell."""
    waiting = deque(enumerate(slices(effects, lookup.batch_size)))
    answers: list[Sequence[Answer]] = [()] * len(waiting)

    async def work() -> None:
        while waiting:
            index, batch = waiting.popleft()
            answers[index] = await _ask_batch(lookup, batch)

    # A fixed number of workers, since a task for each request would cost as much as the request.
    workers = [asyncio.create_task(work()) for _ in range(min(lookup.concurrency, len(waiting)))]
    try:
        await asyncio.shield(asyncio.gather(*workers))
    finally:
        waiting.clear()  # to a worker, being cancelled is only a lookup that failed
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
    return list(chain.from_iterable(answers))


async def _ask_batch(lookup: Lookup, effects: Sequence[Effect]) -> Sequence[Answer]:
    timeout = None
    try:
        if lookup.pace:
            await lookup.pace()
        async with asyncio.timeout(lookup.timeout) as timeout:
            answers = await lookup.ask(effects)
        if len(answers) == len(effects):
            return [_as_answer(answer) for answer in answers]
        reason = f"it gave {len(answers)} answers for {len(effects)} effects."
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        reason = describe_error(error)
        if timeout and timeout.expired():
            reason = f"no answer within {describe_duration(lookup.timeout)}."
    return [CantTell(reason)] * len(effects)


def _as_answer(answer: object) -> Answer:
    if answer is ABSENT or isinstance(answer, Found | CantTell):
        return answer
    return CantTell(f"it returned a {type(answer).__name__}, not Found(...) or ABSENT.")
