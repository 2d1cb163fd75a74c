"""`outbox drill`: tests whether a provider keeps the contract that the settings declare.

A drill sends real test effects, usually to the provider's sandbox. It does not use the ledger.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from enum import StrEnum
from secrets import token_hex
from time import time
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from outbox.audit.listings import Listed, Record, canonical_id
from outbox.common.clock import clock
from outbox.common.durations import describe_duration
from outbox.common.redaction import describe_error, safe_detail
from outbox.db.sql import micros
from outbox.model.claims import Claim
from outbox.model.effects import ABSENT, Answer, CantTell, Effect, Found, StoredOptions, moment
from outbox.model.keys import effect_id
from outbox.model.revisions import Revision
from outbox.model.states import FOREVER, Doubt, EffectStatus, Ending, Outcome, State
from outbox.model.targets import TargetMatch
from outbox.reconciler import Lookup
from outbox.recovery.reconciler import ask_all
from outbox.store.delivery.rows import this_process
from relay.auditing.listings import listing_of
from relay.destinations.attempts import Attempt
from relay.destinations.base import Destination
from relay.destinations.http.revisions import CONFLICT
from relay.destinations.support.key_formats import KeyFormat, with_effect_ids
from relay.destinations.support.listings import iterate_listing
from relay.destinations.support.record_fields import value_at

_LONGEST_POLL = 2.0
_LISTED_SINCE = timedelta(minutes=10)


class CheckResult(StrEnum):
    HELD = "held"
    BROKEN = "broken"
    UNPROVEN = "unproven"
    NOT_DECLARED = "not declared"


HELD, BROKEN, UNPROVEN, NOT_DECLARED = CheckResult


class PromiseCheck(Struct, frozen=True):
    """The verdict on one promise of the contract. `seen` says what the drill observed."""

    promise: str
    result: CheckResult
    seen: str


class DrillResult(Struct):
    ids: list[str]  # the effect ids that were sent, so that their records can be deleted
    checks: list[PromiseCheck]
    # The seconds until the lookup first found a test effect, or None if it never did.
    visibility_lag: float | None = None

    @property
    def all_held(self) -> bool:
        return all(check.result in (HELD, NOT_DECLARED) for check in self.checks)


class _FirstRevisions:
    """Stands in for the ledger's stored revisions, since a drill does not use the ledger.

    It remembers the document revision that each effect was first sent with, so that a resend names
    the same revision.
    """

    def __init__(self) -> None:
        self._kept: dict[str, Revision] = {}

    async def for_attempt(
        self, effect: Effect, read: Callable[[], Awaitable[Revision]]
    ) -> Revision:
        if effect.id_text not in self._kept:
            self._kept[effect.id_text] = await read()
        return self._kept[effect.id_text]


class _UnchangedTargets:
    """Stands in for the ledger's record of which URL each tenant's effect was sent to.

    It always answers that the URL is unchanged, since a drill is over too soon for a change.
    """

    async def compare(self, effect: Effect, target: str) -> TargetMatch:
        return TargetMatch.SAME

    async def commit(self, effect: Effect, target: str) -> bool:
        return True


class Drill:
    """Sends two test effects to a provider, and checks each promise of the contract.

    The first effect is looked up and then sent again, to see whether the provider drops a repeat.
    The second is treated as if its response had been lost, to see whether a relay could recover.
    """

    def __init__(
        self,
        name: str,
        destination: Destination,
        payload: bytes,
        params: Mapping[str, str],
        *,
        wait: float,
        repeat_after: float,
        on_check: Callable[[PromiseCheck], object],
        tenant: str | None = None,
    ) -> None:
        self._name, self._destination, self._payload = name, destination, payload
        self._options = msgspec.json.encode(StoredOptions(params=dict(params))).decode()
        self._wait, self._repeat_after, self._on_check = wait, repeat_after, on_check
        self._began, self._tenant = time(), tenant
        destination.revisions, destination.targets = _FirstRevisions(), _UnchangedTargets()
        self._report = DrillResult([], [])

    async def run(self) -> DrillResult:
        try:
            await self._destination.fetch_contract()
            self._contract = replace(self._destination.terms, fence="")
            await self._run_checks()
        finally:
            await self._destination.close()
        return self._report

    async def _run_checks(self) -> None:
        first, second = self._new_effect(), self._new_effect()
        sent_at, outcome = clock(), await self._send(first)
        if outcome.ending is not Ending.APPLIED:
            fix = "Check --payload and the settings."
            self._record_check(
                "accepts the payload", BROKEN, f"{_describe_outcome(outcome)}. {fix}"
            )
            return
        self._record_check("accepts the payload", HELD, "applied")
        await self._check_lookup(first)
        dropped = await self._send(second)
        await self._check_recovery(second, dropped)
        await asyncio.sleep(max(0.0, sent_at + self._repeat_after - clock()))
        age = clock() - sent_at
        result, seen = await self._judge_repeat(first, outcome, (second, dropped))
        window = self._contract.dedupes_for
        if self._contract.checks_revision:
            self._record_check("refuses a stale revision", result, seen)
            return
        if window == FOREVER and result is not HELD:
            result, seen = NOT_DECLARED, f"{seen}; only you can say that this is harmless"
        elif not window or age > window:
            result = NOT_DECLARED
        self._record_check("drops a repeat", result, f"after {describe_duration(age)}, {seen}")

    async def _check_lookup(self, effect: Effect) -> None:
        finds, misses, settles = "finds a known id", "misses a made-up id", "visible within settle"
        if not self._destination.lookup:
            for promise in (finds, misses, settles):
                self._record_check(promise, NOT_DECLARED, "no lookup")
            return
        answer, absent_until, found_by = await self._wait_until_found(effect)
        settle = self._contract.settle
        seen = f"{_describe_answer(answer)} after {describe_duration(found_by)}"
        is_late = settle is not None and absent_until > settle
        if isinstance(answer, Found):
            self._report.visibility_lag = found_by
            self._record_check(finds, HELD, "found")
        else:
            result = BROKEN if is_late or answer is not ABSENT else UNPROVEN
            self._record_check(finds, result, seen)

        made_up = await self._look_up(self._new_effect())
        self._record_check(misses, HELD if made_up is ABSENT else BROKEN, _describe_answer(made_up))

        if settle is None:
            self._record_check(settles, NOT_DECLARED, seen)
        elif is_late:
            seen = f"still absent after {describe_duration(absent_until)}; raise `settle`"
            self._record_check(settles, BROKEN, seen)
        else:
            self._record_check(settles, HELD if isinstance(answer, Found) else UNPROVEN, seen)

    async def _check_recovery(self, effect: Effect, dropped: Outcome) -> None:
        """Check that a relay could learn that `effect` was applied, had its response been lost.

        `dropped` is the outcome that the relay would have missed. Like a relay, this uses the
        lookup if there is one, and otherwise resends if the contract allows.
        """
        promise = "recovers a dropped answer"
        if dropped.ending is not Ending.APPLIED:
            self._record_check(
                promise, UNPROVEN, f"the second effect was {_describe_outcome(dropped)}"
            )
        elif self._destination.lookup:
            answer, absent_until, _ = await self._wait_until_found(effect)
            if self._contract.settle is not None and absent_until > self._contract.settle:
                seen = "absent after `settle`, so a relay would have sent it again"
                self._record_check(promise, BROKEN, seen)
            else:
                result = HELD if isinstance(answer, Found) else UNPROVEN
                self._record_check(promise, result, f"the lookup says {_describe_answer(answer)}")
        elif self._contract.dedupes_for:
            again = await self._send(effect)
            result = HELD if again.ending is Ending.APPLIED else BROKEN
            self._record_check(promise, result, f"the resend counts as {_describe_outcome(again)}")
        else:
            self._record_check(
                promise, NOT_DECLARED, "it would stay unknown until a person decides"
            )

    async def _judge_repeat(
        self, effect: Effect, first: Outcome, other: tuple[Effect, Outcome]
    ) -> tuple[CheckResult, str]:
        """Send `effect` again. Return whether the provider ignored the repeat, with a reason.

        `first` is the outcome of the effect's first send. `other` is a different effect with its
        outcome, which shows whether the provider's responses differ between effects at all.
        """
        again = await self._send(effect)
        await asyncio.sleep(self._report.visibility_lag or 0.0)
        count = await self._count_listed(effect)
        if count > 1:
            return BROKEN, f"the listing has {count} records of it"
        if self._contract.checks_revision:
            result = HELD if again.detail.startswith(CONFLICT) else UNPROVEN
            result = BROKEN if again.ending is Ending.APPLIED else result
            return result, f"the repeat counts as {_describe_outcome(again)}"
        if again.ending is not Ending.APPLIED:
            result = HELD if count else UNPROVEN
            return result, f"the repeat counts as {_describe_outcome(again)}"
        ids = [_record_id(outcome.result) for outcome in (first, again)]
        if None not in ids and ids[0] != ids[1]:
            return BROKEN, f"the repeat made {ids[1]} beside {ids[0]}"
        if count:
            return HELD, "the listing has one record of it"
        # Two equal responses prove nothing if the provider gives every effect the same response.
        answers = (
            _comparable_response(effect, first),
            _comparable_response(effect, again),
            _comparable_response(*other),
        )
        if answers[0] == answers[1] != answers[2] and other[1].ending is Ending.APPLIED:
            return HELD, "it got the first answer again"
        return UNPROVEN, "the answers don't show how many records there are; add a `listing`"

    async def _count_listed(self, effect: Effect) -> int:
        """Count the effect's records in the provider's listing. Return 0 if there is no listing."""
        refs: list[str] = []
        key_format: KeyFormat = getattr(self._destination.settings, "key_format", "uuid")

        def add(listed: Listed) -> None:
            listed = with_effect_ids(listed, key_format)
            for each in listed if isinstance(listed, list) else [listed]:
                record = each if isinstance(each, Record) else Record(each)
                is_match = (
                    canonical_id(str(record.id)) == effect.id_text or record.key == effect.key
                )
                if is_match and record.conclusive and not (record.ref and record.ref in refs):
                    refs.append(record.ref)

        try:
            if listing := listing_of(self._destination):
                async for listed in iterate_listing(listing(moment(self._began) - _LISTED_SINCE)):
                    add(listed)
        except Exception:  # part of a listing can show a duplicate, but not that there is none
            return len(refs) if len(refs) > 1 else 0
        return len(refs)

    async def _wait_until_found(self, effect: Effect) -> tuple[Answer, float, float]:
        """Repeat the lookup until it finds the effect, or the drill's `wait` is over.

        Return the last answer, the seconds from the start to the last ABSENT answer (-1 if there
        was none), and the seconds that the whole wait took.
        """
        start, absent_until = clock(), -1.0
        while True:
            asked_at = clock() - start
            answer = await self._look_up(effect)
            if answer is ABSENT:
                absent_until = asked_at
            if isinstance(answer, Found) or asked_at >= self._wait:
                return answer, absent_until, clock() - start
            await asyncio.sleep(min(max(asked_at / 4, 0.05), _LONGEST_POLL))

    async def _look_up(self, effect: Effect) -> Answer:
        lookup = self._destination.lookup
        assert lookup is not None
        doubts = (Doubt(None, self._began, time(), self._contract),)
        effect = replace(
            effect, state=State.UNKNOWN, status=EffectStatus(State.UNKNOWN, 1, None, doubts)
        )
        if isinstance(lookup, Lookup):
            return (await ask_all(lookup, [effect]))[0]
        try:
            scan = lookup.new_scan()
            scan.want(effect)
            await scan.run()
            return scan.answer(effect)
        except Exception as error:
            return CantTell(describe_error(error))

    async def _send(self, effect: Effect) -> Outcome:
        if effect.id_text not in self._report.ids:
            self._report.ids.append(effect.id_text)
        claim = Claim(self._name, this_process(), self._contract, FOREVER, clock())
        claim.claimed_at, claim.good_until = time(), FOREVER
        outcomes: asyncio.Queue[Outcome] = asyncio.Queue()
        executor = self._destination.new_executor(lambda _, outcome: outcomes.put_nowait(outcome))
        try:
            while True:
                executor.add([Attempt(effect, claim)])
                outcome = await outcomes.get()
                if not (outcome.ending is Ending.GIVEN_BACK and outcome.retry_after):
                    return outcome
                await asyncio.sleep(outcome.retry_after)  # a slow `endpoint` has not answered yet
        finally:
            await executor.close()

    def _new_effect(self) -> Effect:
        key = f"drill:{token_hex(8)}"
        id = effect_id("drill", self._name, key)
        created = micros(time())
        content = self._payload, True, None, self._options
        return Effect(0, id, self._name, key, *content, created, None, tenant=self._tenant)

    def _record_check(self, promise: str, result: CheckResult, seen: str) -> None:
        self._report.checks.append(check := PromiseCheck(promise, result, safe_detail(seen)))
        self._on_check(check)


def _describe_outcome(outcome: Outcome) -> str:
    ending = outcome.ending.replace("_", " ")
    return f"{ending} ({outcome.detail})" if outcome.detail else ending


def _describe_answer(answer: Answer) -> str:
    if isinstance(answer, CantTell):
        return f"can't tell ({answer.reason.rstrip('.')})"
    return "absent" if answer is ABSENT else "found"


def _record_id(result: Any) -> Any:
    return value_at(result, "body.id") or value_at(result, "id")


def _comparable_response(effect: Effect, outcome: Outcome) -> str:
    """Return the provider's response as text, with the effect's own id and key removed.

    Responses to different effects then differ only if the provider put something of its own in
    them.
    """
    body = value_at(outcome.result, "body") or outcome.result  # a repeat may get 200 for 201
    return repr(body).replace(effect.id_text, "").replace(effect.key, "")
