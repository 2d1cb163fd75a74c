"""Recording the outcomes of attempts, and recovering claims whose leases have lapsed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from outbox.common.redaction import safe_detail
from outbox.db.dialects import Capability
from outbox.db.keyring import keyring
from outbox.db.sql import BEGIN, Layout, Program, Sql, micros
from outbox.model import rules
from outbox.model.claims import Claim
from outbox.model.outcomes import GIVEN_BACK, WITHHELD, name_of
from outbox.model.results import stored_result
from outbox.model.states import CLOSED, Contract, Ending, Outcome, State
from outbox.store.delivery import retried_successes, successes
from outbox.store.delivery.changes import SHRINK_CLAIMS, Change, LockedEffect, NextDue, begin_change
from outbox.store.delivery.claims import INSERT_CLAIM, claim_columns
from outbox.store.delivery.locking import begin_locked
from outbox.store.delivery.owed_handlers import owe_successes
from outbox.store.delivery.rows import member_columns, read_claims

# For each claim, the seqs of the effects that succeeded, with their results as JSON.
Successes = Mapping[Claim, Mapping[int, str | None]]


class AttemptOutcome(NamedTuple):
    """The outcome of the attempt that a claim made at the effect `seq`."""

    claim: Claim
    seq: int
    outcome: Outcome


class LapsedClaim(NamedTuple):
    destination: str
    token: int


# A claim is `disturbed` once another process has changed any of its effects. These statements
# skip claims that are disturbed or gone, whose outcomes then go through `record`.
_SHRINK = f"""{SHRINK_CLAIMS} AND rest.seqs <> '[]' AND NOT c.disturbed
    RETURNING {{delivery.updated_token}}, claimed_at, holder"""
_END = """DELETE FROM {claims} WHERE NOT disturbed
    AND token IN (SELECT token FROM {rest} WHERE seqs = '[]') RETURNING token, claimed_at, holder"""
_ADD_SEVERAL, _ADD_SINGLE = successes.insert_batches("accepted")
_REST = "token bigint, seqs text, keys text"
_FINISH_AT_ONCE = Sql(
    f"""WITH shrunk AS ({_SHRINK}), ended AS ({_END}),
    held AS (SELECT * FROM shrunk UNION ALL SELECT * FROM ended),
    accepted AS (
        SELECT *, (SELECT {{now}}) AS changed_at FROM {{batches}} JOIN held ON token = claim
    ),
    several AS ({_ADD_SEVERAL}), single AS ({_ADD_SINGLE}),
    owed AS ({owe_successes("{successes.members_of: accepted}")})
    SELECT token FROM held""",
    Capability.WRITABLE_CTES,
    rest=_REST,
    batches=successes.BATCH_COLUMNS,
)
_SHRINK_CLAIMS = Sql(_SHRINK, rest=_REST)
_END_CLAIMS = Sql(_END, rest=_REST)
_ADD_SEVERAL_OF_CLAIM, _ADD_SINGLES_OF_CLAIM = (
    Sql(text, batches=successes.BATCH_COLUMNS)
    for text in successes.insert_batches(
        """{batches}, (SELECT {now} AS changed_at, CAST(:claimed_at AS bigint) AS claimed_at,
            :holder AS holder) AS shared"""
    )
)
_OWE_SUCCESSES = Sql(owe_successes("SELECT seq FROM {applied}"), applied="seq bigint")
_EARLIER_EVENTS = Sql(
    """SELECT v.seq, v.claim, v.attempt, v.kind FROM {late}
    {probe: {events} v; v.seq = late.seq}
    WHERE v.claim = late.claim""",
    late="seq bigint, claim bigint",
)
_LAPSED = Sql("SELECT destination, token FROM {claims} WHERE lease_until < {now}")
# The server may still be storing the claim. Inserting an empty claim with the same token either
# makes that statement fail, or waits until it has committed.
_TAKE_TOKEN = Sql(f"""{INSERT_CLAIM}, {{now}}, {{now}} + :lease, '[]', NULL
    WHERE true ON CONFLICT (token) DO NOTHING""")
_KEEP_TOKEN_FOR = 6 * 3600.0
_END_EMPTY = Sql("DELETE FROM {claims} WHERE token = :token AND seqs = '[]'")
_LOST_WITH = Sql("SELECT seq FROM {events} WHERE claim = :token AND kind = 'lost'")


def finish_successes(layout: Layout, destination: str, applied: Successes) -> Program[set[int]]:
    """Record successes on a fast path, which does not load their effects.

    `applied` has each claim's results by seq. A claim that is disturbed or no longer stored is
    skipped. Returns the tokens of the claims whose successes were recorded. Pass the other claims'
    outcomes to `record`.
    """
    if keyring().is_on:
        applied = {claim: _sealed(claim, results) for claim, results in applied.items()}
    rests = {
        claim: {seq: key for seq, key in claim.members.items() if seq not in done}
        if len(done) < len(claim.members)
        else {}
        for claim, done in applied.items()
    }
    rest = [(claim.token, *member_columns(members)) for claim, members in rests.items()]
    finish = _finish_in_steps
    if any(claim.statuses for claim in applied):
        yield from begin_locked(destination)
    elif layout.supports(Capability.WRITABLE_CTES):
        finish = _finish_at_once
    else:
        yield BEGIN()
    return (yield from finish(layout, destination, rest, applied))


def _sealed(claim: Claim, results: Mapping[int, str | None]) -> Mapping[int, str | None]:
    if not any(results.values()):
        return results
    seal, ids = keyring().seal_text, claim.ids
    return {seq: seal("result", ids[seq], result) for seq, result in results.items()}


def _finish_at_once(
    layout: Layout, destination: str, rest: object, applied: Successes
) -> Program[set[int]]:
    """Do what `finish_successes` does in one statement, if every success is a first attempt.

    `rest` has each claim's token, and the `member_columns` of the effects that stay in it.
    """
    batches = [
        batch
        for claim, done in applied.items()
        for batch in successes.batches(layout, claim.token, done)
    ]
    rows = yield _FINISH_AT_ONCE(destination=destination, rest=rest, batches=batches)
    return {token for (token,) in rows}


def _finish_in_steps(
    layout: Layout, destination: str, rest: object, applied: Successes
) -> Program[set[int]]:
    """Do what `finish_successes` does with several statements, in an open transaction.

    `rest` is as in `_finish_at_once`.
    """
    held = [*(yield _SHRINK_CLAIMS(rest=rest)), *(yield _END_CLAIMS(rest=rest))]
    claims = {claim.token: claim for claim in applied}
    for token, claimed_at, holder in held:
        claim = claims[token]
        first = dict(applied[claim])
        if retried := {seq: first.pop(seq) for seq in claim.statuses if seq in first}:
            yield from retried_successes.save(claim, retried)
        batches = list(successes.batches(layout, token, first))
        shared = {"destination": destination, "claimed_at": claimed_at, "holder": holder}
        if several := [batch for batch in batches if batch.size > 1]:
            yield _ADD_SEVERAL_OF_CLAIM(**shared, batches=several)
        if singles := [batch for batch in batches if batch.size == 1]:
            yield _ADD_SINGLES_OF_CLAIM(**shared, batches=singles)
        yield _OWE_SUCCESSES(destination=destination, applied=list(applied[claim]))
    return {token for token, _, _ in held}


def record(
    destination: str,
    reports: Sequence[AttemptOutcome],
    retry: rules.RetryPolicy,
    contract: Contract,
) -> Program[NextDue]:
    """Record attempts' outcomes: lock the effects, apply the rules, and save the new statuses.

    This also takes outcomes that come after their claim was lost. Recording an outcome twice is
    harmless.
    """
    sure = {report.claim.token for report in reports if not report.claim.unsure}
    change = yield from begin_change(destination, {report.seq for report in reports}, sure)
    reports = [r for r in reports if change.find(r.seq, r.claim.ids.get(r.seq))]
    late = [
        (seq, claim.token)
        for claim, seq, _ in reports
        if not (entry := change.entries[seq]).is_in(claim) or entry.status.state in CLOSED
    ]
    numbers, reported = {}, set()
    for seq, token, number, kind in (yield _EARLIER_EVENTS(late=late)) if late else ():
        numbers[seq, token] = number
        if kind.removeprefix("late_") not in ("lost", Ending.OVERDUE):
            reported.add((seq, token))

    for report in reports:
        claim, entry = report.claim, change.entries[report.seq]
        if report.outcome.ending is Ending.OVERDUE and entry.status.state is State.SUCCEEDED:
            continue
        if entry.is_in(claim):
            counted = numbers.get((entry.seq, claim.token))
            number = counted or rules.attempt_number(entry.status, claim.token)
        elif (entry.seq, claim.token) in reported or entry.status.applied_by == claim.token:
            continue  # an earlier write recorded this, but its acknowledgement was lost
        elif (entry.seq, claim.token) in numbers:
            number = numbers[entry.seq, claim.token]
        elif report.outcome.ending is Ending.GIVEN_BACK:
            continue
        else:  # a restore has erased the claim
            number = entry.status.attempts + (entry.claim is None)
        _apply_report(change, entry, report, number, retry, contract)
    return (yield from change.save())


def _apply_report(
    change: Change,
    entry: LockedEffect,
    report: AttemptOutcome,
    number: int,
    retry: rules.RetryPolicy,
    contract: Contract,
) -> None:
    """Apply the outcome of the effect's attempt `number` to its status, and add its history."""
    claim, _, outcome = report
    ending, held, before = outcome.ending, entry.is_in(claim), entry.shown_state
    known_alive = any(d.claim == claim.token and d.living for d in entry.status.doubts)
    if held and ending is not Ending.OVERDUE:
        change.release(entry)
    detail = str(outcome.detail or "")
    if ending is Ending.APPLIED:
        entry.result, problem = stored_result(outcome.result)
        detail = problem or detail
    detail = safe_detail(detail)
    attempt = rules.AttemptRecord(
        claim.token, number, claim.claimed_at, change.now + claim.lease, claim.contract
    )
    context = change.context(entry, contract)
    outcome = replace(outcome, detail=detail)
    status = rules.after_report(entry.status, attempt, outcome, retry, context)

    if ending is Ending.GIVEN_BACK and held:
        if outcome.suspended and not (status.wait or entry.by_caller):
            change.restart_age(entry)
        if status.state is State.PENDING or status.state is entry.status.state:
            entry.status = status
        else:
            why = status.stop or rules.resend_block(status, contract, change.now) or ""
            change.apply(entry, status, WITHHELD, claim.holder, why, before=State.PENDING)
    elif ending is Ending.OVERDUE and known_alive:
        entry.status = status
    else:
        name = name_of(outcome, bool(entry.status.doubts))
        kind = name if held else f"late_{name}"
        change.log(entry, status, kind, claim.holder, detail, before, attempt)


def give_back_unacknowledged(claim: Claim, retry: rules.RetryPolicy) -> Program[NextDue]:
    """Give back the effects of a claim that may be stored, though the database never replied."""
    yield _TAKE_TOKEN(**claim_columns(claim), lease=micros(_KEEP_TOKEN_FOR))
    seqs = yield from _members(claim.destination, claim.token)
    seqs += [seq for (seq,) in (yield _LOST_WITH(token=claim.token))]
    if not seqs:
        return NextDue()
    claim.unsure = True
    reports = [AttemptOutcome(claim, seq, GIVEN_BACK) for seq in set(seqs)]
    return (yield from record(claim.destination, reports, retry, claim.contract))


def lapsed_claims() -> Program[list[LapsedClaim]]:
    return [LapsedClaim(*row) for row in (yield _LAPSED())]


def recover(lapsed: LapsedClaim) -> Program[int]:
    """Record a lost attempt for each effect that a lapsed claim holds. Returns their number."""
    seqs = yield from _members(*lapsed)
    if not seqs:
        yield _END_EMPTY(token=lapsed.token)
        return 0
    change = yield from begin_change(lapsed.destination, seqs)
    count = sum(recover_entry(change, entry) for entry in change.entries.values())
    yield from change.save()
    return count


def recover_entry(change: Change, entry: LockedEffect) -> bool:
    """Record a lost attempt if the effect's claim has lapsed, and return whether it has."""
    claim = entry.claim
    if claim is None or claim.lease_until >= change.now:
        return False
    before, attempt = entry.shown_state, claim.attempt(entry.status)
    change.release(entry)
    status = rules.after_lost_claim(entry.status, attempt, change.context(entry, None))
    detail = "the lease lapsed with no outcome"
    change.log(entry, status, "lost", claim.holder, detail, before, attempt)
    return True


def _members(destination: str, token: int) -> Program[list[int]]:
    claims = yield from read_claims(destination)
    return [seq for claim in claims if claim.token == token for seq in claim.members]
