"""The statements that schedule lookups of effects in doubt, and record their answers."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace

from outbox.common.redaction import safe_detail
from outbox.db.sql import Program, Sql, micros
from outbox.model import rules
from outbox.model.effects import Answer, CantTell, Effect, Found
from outbox.model.results import stored_result
from outbox.model.rules import ResendBlock
from outbox.model.states import CLOSED, Contract
from outbox.store.delivery.changes import Change, LockedEffect, begin_change
from outbox.store.delivery.locking import begin_locked

_LONGEST_PAUSE = 300.0
_SHORTEST_PAUSE = 1.0
_ABSENCE_NOTES = {
    ResendBlock.TARGET_CHANGED: "The lookup did not find it, but it was sent to another target.",
    ResendBlock.NO_PROMISE: (
        "The lookup did not find it, which proves nothing unless `settle` was set when it was "
        "sent and is set now."
    ),
    ResendBlock.TOO_EARLY: (
        "The lookup did not find it, but an attempt could still land: it asks again."
    ),
    ResendBlock.UNTRUSTED: (
        "The lookup did not find it, but it did not find any effect that is known to be applied "
        "either, so it may be asking in the wrong place. Check it; if it is right, wait for a "
        "success or set trust_absent = true."
    ),
}

_IN_DOUBT = Sql("""SELECT seq FROM {standings}
    WHERE destination = :destination AND check_at IS NOT NULL ORDER BY seq""")
_DUE = """FROM {standings} WHERE destination = :destination AND check_at <= :now
    ORDER BY check_at LIMIT :limit"""
_TAKE_DUE = Sql(
    f"UPDATE {{standings}} SET check_at = :until WHERE {{recovery.among: {_DUE}}} RETURNING seq"
)
_KNOWN_APPLIED = Sql("""
    SELECT seq FROM {standings}
    WHERE destination = :destination AND state = 'succeeded' AND changed_at <= :before
    ORDER BY seq DESC LIMIT :limit
""")


class LookupResult(StrEnum):
    """What a lookup's answer amounts to once the rules have judged it."""

    APPLIED = "applied"
    ABSENT = "absent"
    TOO_EARLY = "too_early"
    CANT_TELL = "cant_tell"


class LookupAnswer(NamedTuple):
    """An effect that was looked up, and what the provider answered."""

    effect: Effect  # as it was when the lookup began
    answer: Answer


class LookupRound(NamedTuple):
    """The settings and start time of lookups that are made together, for one destination.

    `trusted` says whether the answer ABSENT is believed.
    """

    contract: Contract
    began: float
    trusted: bool
    actor: str


def in_doubt(destination: str) -> Program[list[int]]:
    """Return the seqs of the destination's open effects that are in doubt, oldest first."""
    return [seq for (seq,) in (yield _IN_DOUBT(destination=destination))]


def take_due(destination: str, limit: int, hold_for: float) -> Program[list[int]]:
    """Return the seqs of up to `limit` effects whose lookup is due.

    Their next lookup is put off by `hold_for` seconds, so that no other relay asks about them too.
    """
    now = yield from begin_locked(destination)
    until = now + micros(hold_for)
    rows = yield _TAKE_DUE(destination=destination, now=now, until=until, limit=limit)
    return [seq for (seq,) in rows]


def known_applied(destination: str, now: float, settle: float) -> Program[list[int]]:
    """Return the seqs of a few recent successes, with which to test that a lookup works.

    Those older than `settle` seconds come first, as the provider must be showing them by now.
    """
    seqs = []
    for before in (now - settle, now):
        rows = yield _KNOWN_APPLIED(destination=destination, before=micros(before), limit=3)
        seqs += [seq for (seq,) in rows]
    return list(dict.fromkeys(seqs))


def judge(answered: LookupAnswer, round: LookupRound) -> tuple[LookupResult, str]:
    """Decide whether a lookup's answer proves the effect applied, absent or neither.

    If it proves neither, the second value is a sentence for operators that says why.
    """
    effect, answer = answered
    if isinstance(answer, Found):
        return LookupResult.APPLIED, ""
    if isinstance(answer, CantTell):
        return LookupResult.CANT_TELL, safe_detail(f"The lookup can't tell: {answer.reason}")
    block = rules.absence_block(effect.status, round.contract, round.began, round.trusted)
    if block is None:
        return LookupResult.ABSENT, ""
    result = LookupResult.TOO_EARLY if block is ResendBlock.TOO_EARLY else LookupResult.CANT_TELL
    return result, _ABSENCE_NOTES[block]


def record(
    destination: str, answers: Sequence[LookupAnswer], round: LookupRound
) -> Program[Counter[LookupResult]]:
    """Record the answers of lookups on their effects, and count them by `LookupResult`."""
    change = yield from begin_change(destination, [effect.seq for effect, _ in answers])
    results = Counter(
        _apply(change, entry, answered, round)
        for answered in answers
        if (entry := change.find(answered.effect.seq, answered.effect.id_text))
    )
    yield from change.save()
    return results


def _apply(
    change: Change, entry: LockedEffect, answered: LookupAnswer, round: LookupRound
) -> LookupResult:
    """Record one lookup's answer on its effect, and return what the answer amounts to.

    An effect that was found is recorded as applied, and one that is proven absent loses its doubt.
    Any other effect that is still in doubt gets a note that says why, and a time for its next
    lookup.
    """
    status, asked_about = entry.status, answered.effect.status
    result, note = judge(answered, round)
    if isinstance(answered.answer, Found):
        if status.applied_by is None and status != (found := rules.after_found(status)):
            entry.result, problem = stored_result(answered.answer.result)
            change.apply(entry, found, "found", round.actor, problem)
        return result
    if status.state in CLOSED or not status.doubts:
        return result

    # The answer speaks only for the attempts that had ended when the question was asked.
    moved_on = (status.attempts, status.doubts) != (asked_about.attempts, asked_about.doubts)
    if result is LookupResult.ABSENT and (moved_on or entry.claim is not None):
        result, note = LookupResult.TOO_EARLY, _ABSENCE_NOTES[ResendBlock.TOO_EARLY]
    if result is LookupResult.ABSENT:
        cleared = rules.after_absence(status, change.context(entry, round.contract))
        change.apply(entry, cleared, "absent", round.actor)
        return result

    noted = replace(status, lookup_note=note)
    if status.lookup_note:
        entry.status = noted  # a series of lookups that settle nothing is one line of history
    else:
        change.apply(entry, noted, result, round.actor, note)
    # A clock step moves `ended` but not `began`, which alone would make the doubt look old.
    age = change.now - max(
        doubt.began if doubt.living else max(doubt.began, doubt.ended - doubt.contract.timeout)
        for doubt in status.doubts
    )
    entry.next_check = change.now + min(max(age / 2, _SHORTEST_PAUSE), _LONGEST_PAUSE)
    if round.began <= (settled := rules.settled_at(status, round.contract)):
        entry.next_check = min(entry.next_check, settled + 0.01)
    return result
