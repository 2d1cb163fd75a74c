"""Scheduling lookups, and recording their answers."""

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

_OPEN = Sql("""SELECT seq FROM {standings}
    WHERE destination = :destination AND check_at IS NOT NULL ORDER BY seq""")
# Putting the next check off keeps other relays from asking the same question meanwhile.
_PUT_OFF = "UPDATE {standings} SET check_at = :until"
_DUE = """FROM {standings} WHERE destination = :destination AND check_at <= :now
    ORDER BY check_at LIMIT :limit"""
_TAKE_DUE = Sql(
    postgresql=f"{_PUT_OFF} WHERE ctid = ANY (ARRAY(SELECT ctid {_DUE})) RETURNING seq",
    sqlite=f"{_PUT_OFF} WHERE rowid IN (SELECT rowid {_DUE}) RETURNING seq",
)
_KNOWN_APPLIED = Sql("""
    SELECT seq FROM {standings}
    WHERE destination = :destination AND state = 'succeeded' AND changed_at <= :before
    ORDER BY seq DESC LIMIT :limit
""")


class LookupResult(StrEnum):
    APPLIED = "applied"
    ABSENT = "absent"
    TOO_EARLY = "too_early"
    CANT_TELL = "cant_tell"


class LookupAnswer(NamedTuple):
    effect: Effect  # as it was when the lookup began
    answer: Answer


class LookupRound(NamedTuple):
    """What one round of lookups has in common."""

    contract: Contract
    began: float
    trusted: bool
    actor: str


def in_doubt(destination: str) -> Program[list[int]]:
    return [seq for (seq,) in (yield _OPEN(destination=destination))]


def take_due(destination: str, limit: int, hold_for: float) -> Program[list[int]]:
    now = yield from begin_locked(destination)
    until = now + micros(hold_for)
    rows = yield _TAKE_DUE(destination=destination, now=now, until=until, limit=limit)
    return [seq for (seq,) in rows]


def known_applied(destination: str, now: float, settle: float) -> Program[list[int]]:
    """Recent successes for a lookup to prove itself on, those surely visible first."""
    seqs = []
    for before in (now - settle, now):
        rows = yield _KNOWN_APPLIED(destination=destination, before=micros(before), limit=3)
        seqs += [seq for (seq,) in rows]
    return list(dict.fromkeys(seqs))


def judge(checked: LookupAnswer, within: LookupRound) -> tuple[LookupResult, str]:
    """What an answer amounts to, and why if it settles nothing."""
    effect, answer = checked
    if isinstance(answer, Found):
        return LookupResult.APPLIED, ""
    if isinstance(answer, CantTell):
        return LookupResult.CANT_TELL, safe_detail(f"The lookup can't tell: {answer.reason}")
    block = rules.absence_block(effect.status, within.contract, within.began, within.trusted)
    if block is None:
        return LookupResult.ABSENT, ""
    finding = LookupResult.TOO_EARLY if block is ResendBlock.TOO_EARLY else LookupResult.CANT_TELL
    return finding, _ABSENCE_NOTES[block]


def record(
    destination: str, answers: Sequence[LookupAnswer], within: LookupRound
) -> Program[Counter[LookupResult]]:
    change = yield from begin_change(destination, [effect.seq for effect, _ in answers])
    findings = Counter(
        _apply(change, entry, checked, within)
        for checked in answers
        if (entry := change.find(checked.effect.seq, checked.effect.id_text))
    )
    yield from change.save()
    return findings


def _apply(
    change: Change, entry: LockedEffect, checked: LookupAnswer, within: LookupRound
) -> LookupResult:
    status, asked_about = entry.status, checked.effect.status
    finding, note = judge(checked, within)
    if isinstance(checked.answer, Found):
        if status.applied_by is None and status != (found := rules.after_found(status)):
            entry.result, problem = stored_result(checked.answer.result)
            change.apply(entry, found, "found", within.actor, problem)
        return finding
    if status.state in CLOSED or not status.doubts:
        return finding

    # The answer speaks only for the attempts that had ended when the question was asked.
    moved_on = (status.attempts, status.doubts) != (asked_about.attempts, asked_about.doubts)
    if finding is LookupResult.ABSENT and (moved_on or entry.claim is not None):
        finding, note = LookupResult.TOO_EARLY, _ABSENCE_NOTES[ResendBlock.TOO_EARLY]
    if finding is LookupResult.ABSENT:
        cleared = rules.after_absence(status, change.context(entry, within.contract))
        change.apply(entry, cleared, "absent", within.actor)
        return finding

    noted = replace(status, lookup_note=note)
    if status.lookup_note:
        entry.status = noted  # one line of history for a run of fruitless lookups
    else:
        change.apply(entry, noted, finding, within.actor, note)
    age = change.now - max(doubt.began for doubt in status.doubts)
    entry.next_check = change.now + min(max(age / 2, _SHORTEST_PAUSE), _LONGEST_PAUSE)
    if within.began <= (settled := rules.settled_at(status, within.contract)):
        entry.next_check = min(entry.next_check, settled + 0.01)
    return finding
