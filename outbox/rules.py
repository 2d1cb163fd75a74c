"""The state machine: from what is known and what just happened, to what is known now.

No I/O and no clock. Times are seconds since the epoch on the database's clock.
"""

from enum import StrEnum
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from outbox.states import CLOSED, FOREVER, Doubt, Ending, Outcome, Standing, State, Stop, Terms

# An effect that was in this many lost claims in a row is parked, whatever its retry budget says.
MOST_LOST_CLAIMS = 10
_LONGEST_DELAY_AFTER_LOST_CLAIMS = 600.0


class RetryPolicy(Protocol):
    def delay_after(self, failures: int) -> float: ...

    def is_spent(self, failures: int, retrying_for: float) -> bool: ...


class Situation(Struct, frozen=True):
    """Everything besides its standing that a decision about an effect depends on."""

    now: float
    terms: Terms | None = None  # today's; None where only the stored ones are at hand
    expires_at: float | None = None
    ordered: bool = False
    claimed: bool = False  # some attempt still holds the effect after this change
    by_caller: bool = False  # made by a caller of `once`, who decides when to try again


class Try(Struct, frozen=True):
    """The attempt that a report is about."""

    claim: int
    number: int
    began: float
    lease_until: float
    terms: Terms

    @property
    def ends_if_lost(self) -> float:
        """The call may start at the lease's last moment."""
        return self.lease_until + self.terms.timeout


class Erased(Struct, frozen=True):
    """The attempts that a restore may have erased."""

    restore: int
    since: float | None  # of this very effect
    replay_since: float | None  # of an erased effect that this one repeats, if a lookup can tell
    lease_until: float
    terms: Terms


class Block(StrEnum):
    """Why an effect in doubt may not be sent again."""

    STOPPED = "stopped"
    TARGET_CHANGED = "target_changed"
    NO_PROMISE = "no_promise"
    TOO_EARLY = "too_early"
    WINDOW_CLOSED = "window_closed"
    UNTRUSTED = "untrusted"


def attempt_number(standing: Standing, claim: int) -> int:
    """The number of the attempt that holds the effect. An overdue one is counted already."""
    return standing.attempts + all(doubt.claim != claim for doubt in standing.doubts)


def call_lives(standing: Standing, now: float) -> bool:
    """Whether a call is known to be running past its timeout or its claim."""
    return any(doubt.living and doubt.ended > now for doubt in standing.doubts)


def window_closes_at(standing: Standing, terms: Terms | None) -> float | None:
    """The last moment to resend on the provider's promise to drop repeats, if it made one."""
    contracts = _contracts(standing, terms)
    windows = [contract.dedupes_for or 0.0 for contract in contracts]
    if not min(windows):
        return None
    # The resend can take its whole timeout, and then still land for as long as `settle`.
    timeout = max(contract.timeout for contract in contracts)
    margin = timeout + max(contract.settle or 0.0 for contract in contracts)
    return _first_sent_at(standing) + min(windows) - margin


def settled_at(standing: Standing, terms: Terms | None) -> float:
    """From when nothing in doubt can still land, as far as any contract says."""
    settle = max(contract.settle or 0.0 for contract in _contracts(standing, terms))
    return max(doubt.ended for doubt in standing.doubts) + settle


def resend_block(standing: Standing, terms: Terms | None, at: float) -> Block | None:
    """What forbids resending an effect in doubt at `at`, counting on the provider to dedupe."""
    if standing.stop:
        return Block.STOPPED
    if _target_changed(standing, terms):
        return Block.TARGET_CHANGED
    closes_at = window_closes_at(standing, terms)
    if closes_at is None:
        return Block.NO_PROMISE
    return Block.WINDOW_CLOSED if at >= closes_at else None


def absence_block(standing: Standing, terms: Terms, began: float, trusted: bool) -> Block | None:
    """What keeps ABSENT, from a lookup that began at `began`, from clearing the doubt."""
    if _target_changed(standing, terms):
        return Block.TARGET_CHANGED
    only_replay = all(doubt.replay for doubt in standing.doubts)  # no attempt of its own
    if not only_replay and any(c.settle is None for c in _contracts(standing, terms)):
        return Block.NO_PROMISE
    if began <= settled_at(standing, terms):
        return Block.TOO_EARLY
    return None if trusted else Block.UNTRUSTED


def start_by(standing: Standing, terms: Terms, expires_at: float | None) -> float:
    """The moment from which a claimed effect must be given back instead of sent."""
    deadline = FOREVER if expires_at is None else expires_at
    if not standing.doubts:
        return deadline
    if resend_block(standing, terms, at=0.0):
        return 0.0
    return min(deadline, window_closes_at(standing, terms) or 0.0)


def goes_alone(standing: Standing, retry: RetryPolicy) -> bool:
    """Whether it was in so many lost claims that it may be what crashes the relay."""
    return standing.lost_claims >= _losses_in_company(retry)


def losses_alone(standing: Standing, retry: RetryPolicy) -> int:
    """How many of its lost claims it had to itself."""
    return max(standing.lost_claims - _losses_in_company(retry), 0)


def is_poison(standing: Standing, retry: RetryPolicy, now: float) -> bool:
    """Whether to park it: it lost a claim that it had to itself, and its budget is spent."""
    failures = standing.attempts - standing.attempts_forgiven
    is_spent = retry.is_spent(failures, now - (standing.retrying_since or now))
    was_alone = failures > 0 and losses_alone(standing, retry) > 0
    return was_alone and (is_spent or standing.lost_claims >= MOST_LOST_CLAIMS)


def after_report(
    standing: Standing, attempt: Try, outcome: Outcome, retry: RetryPolicy, situation: Situation
) -> Standing:
    """An attempt reports, in time or after its claim was taken for lost."""
    ending, now = outcome.ending, situation.now
    superseded = situation.claimed and ending is not Ending.OVERDUE
    latest = attempt.number >= standing.attempts and not superseded
    others = tuple(doubt for doubt in standing.doubts if doubt.claim != attempt.claim)
    if ending is Ending.GIVEN_BACK:
        due = standing.due_at
        if others != standing.doubts:  # the claim was taken for lost, but its relay is alive
            standing, due = replace(standing, doubts=others, lost_claims=0), now
        if outcome.retry_after is not None:
            due = now + outcome.retry_after
        if standing.stop is None and is_poison(standing, retry, now):
            error = "its relay died each time that it was sent, also when it was sent alone"
            standing = replace(standing, stop=Stop.SPENT, error=error)
        return _place(standing, situation, due)

    standing = replace(standing, attempts=max(standing.attempts, attempt.number), doubts=others)
    if ending is not Ending.OVERDUE:
        standing = replace(standing, lost_claims=0)
    if ending is Ending.APPLIED:
        first = attempt.claim if standing.applied_by is None else standing.applied_by
        duplicated = standing.duplicated or first != attempt.claim
        return replace(after_found(standing), applied_by=first, duplicated=duplicated)
    if standing.state is State.SUCCEEDED:
        return standing
    if outcome.sent:
        standing = _note_sending(standing, attempt.began)
    if ending is Ending.UNKNOWN:
        standing = _add_doubt(standing, Doubt(None, attempt.began, now, attempt.terms))
    if latest:
        standing = replace(standing, error=outcome.detail, raised=outcome.raised)
    if ending is Ending.OVERDUE:
        # The performer repeats this report while the call lives, to push the end ahead.
        doubt = Doubt(attempt.claim, attempt.began, attempt.ends_if_lost, attempt.terms, True)
        return _place(_add_doubt(standing, doubt), situation, standing.due_at)
    if not latest:
        return _place(standing, situation, standing.due_at)

    if outcome.wait is not None:
        until = None if outcome.retry_after is None else now + outcome.retry_after
        standing = replace(
            standing,
            wait=replace(outcome.wait, until=until),
            retrying_since=None,
            attempts_forgiven=standing.attempts_forgiven + 1,
        )
        return _place(standing, situation, now)

    since = standing.retrying_since or attempt.began
    failures = standing.attempts - standing.attempts_forgiven
    stop = standing.stop
    if stop is None and ending is Ending.REJECTED:
        stop = Stop.REJECTED
    elif stop is None and retry.is_spent(failures, now - since):
        stop = Stop.SPENT
    due = now + max(retry.delay_after(failures), outcome.retry_after or 0.0)
    return _place(replace(standing, stop=stop, retrying_since=since), situation, due)


def after_lost_claim(standing: Standing, attempt: Try, situation: Situation) -> Standing:
    """A lease lapsed with no outcome."""
    standing = replace(standing, attempts=max(standing.attempts, attempt.number))
    if standing.state is State.SUCCEEDED:
        return standing
    others = tuple(doubt for doubt in standing.doubts if doubt.claim != attempt.claim)
    doubt = Doubt(attempt.claim, attempt.began, attempt.ends_if_lost, attempt.terms)
    # No delay after the first loss, which is how every crash ends; then 1 s, 3 s, 7 s and so on.
    delay = min(2**standing.lost_claims - 1, _LONGEST_DELAY_AFTER_LOST_CLAIMS)
    standing = replace(
        standing,
        doubts=others,
        error="the claim was lost with no outcome",
        lost_claims=standing.lost_claims + (not situation.by_caller),
    )
    return _place(_add_doubt(standing, doubt), situation, situation.now + delay)


def after_found(standing: Standing) -> Standing:
    """The effect is known to be applied. That outranks everything else."""
    return replace(standing, state=State.SUCCEEDED, doubts=(), stop=None, error="", lookup_note="")


def after_absence(standing: Standing, situation: Situation) -> Standing:
    """No attempt so far applied the effect, by a lookup that `absence_block` lets through."""
    # A rejection may have been the provider's answer to the very attempt that was in doubt.
    was_certain = all(doubt.restore for doubt in standing.doubts)
    stop = None if standing.stop is Stop.REJECTED and not was_certain else standing.stop
    due = max(situation.now, standing.due_at or 0.0)
    return _place(replace(_without_doubts(standing), stop=stop), situation, due)


def after_release(standing: Standing, situation: Situation) -> Standing:
    """An operator says that nothing was applied and that the effect may be performed again."""
    stop = standing.stop if standing.stop in (Stop.CANCELLED, Stop.EXPIRED) else None
    standing = replace(
        _without_doubts(standing),
        state=State.PENDING,
        stop=stop,
        wait=None,
        retrying_since=None,
        attempts_forgiven=standing.attempts,
        lost_claims=min(standing.lost_claims, 2),  # still a suspect, but with a new budget
    )
    return _place(standing, situation, situation.now)


def after_restore(standing: Standing, erased: Erased, situation: Situation) -> Standing:
    """The database went back in time, and any unfinished effect may have been sent since."""
    if standing.state in CLOSED or any(d.restore == erased.restore for d in standing.doubts):
        return standing
    terms, harmless = erased.terms, erased.terms.dedupes_for == FOREVER
    ended = situation.now if harmless else erased.lease_until + terms.timeout
    doubts = []
    if erased.since is not None:
        doubts.append(Doubt(None, erased.since, ended, terms, restore=erased.restore))
    if erased.replay_since is not None and not harmless:
        terms = replace(terms, dedupes_for=None)  # nothing says when that window began
        doubts.append(Doubt(None, erased.replay_since, ended, terms, False, erased.restore, True))
    standing = replace(standing, doubts=(*standing.doubts, *doubts), lookup_note="")
    return _place(standing, situation, standing.due_at)


def after_lossless(standing: Standing, restore: int, situation: Situation) -> Standing:
    """What was taken for a restore erased nothing."""
    doubts = tuple(doubt for doubt in standing.doubts if doubt.restore != restore)
    return _place(replace(standing, doubts=doubts, lookup_note=""), situation, standing.due_at)


def after_wait(standing: Standing, situation: Situation) -> Standing:
    """What it waited for has moved. Its contract still decides whether it is sent again."""
    if standing.wait is None or standing.state is not State.PENDING:
        return replace(standing, wait=None)
    return _place(replace(standing, wait=None), situation, situation.now)


def after_cancel(standing: Standing, situation: Situation) -> Standing:
    """Remember never to send again. Only an effect that is certainly unapplied is cancelled."""
    return _place(replace(standing, stop=Stop.CANCELLED), situation, standing.due_at)


def after_abandon(standing: Standing) -> Standing:
    return replace(standing, state=State.ABANDONED)


def _place(standing: Standing, situation: Situation, due: float | None) -> Standing:
    """Give an unsettled effect its state, and its next turn if it has one."""
    if standing.state is State.CANCELLED and standing.doubts:
        standing = replace(standing, state=State.UNKNOWN)  # "cancelled" promises certainty
    if standing.state in CLOSED:
        return standing
    if situation.claimed:
        living = call_lives(standing, situation.now)
        return replace(standing, state=State.UNKNOWN if living else State.PENDING)

    stop, expires_at = standing.stop, situation.expires_at
    if expires_at is not None and situation.now >= expires_at and stop is not Stop.CANCELLED:
        stop = Stop.EXPIRED
    standing = replace(standing, stop=stop)
    if standing.doubts:
        turn = max(due or 0.0, _quiet_at(standing, situation))
        if resend_block(standing, situation.terms, max(turn, situation.now)):
            return replace(standing, state=State.UNKNOWN, due_at=due)
        due = turn
    elif stop:
        return replace(standing, state=State.CANCELLED if stop is Stop.CANCELLED else State.FAILED)
    if due is not None and expires_at is not None:
        due = min(due, expires_at)  # its turn then is only to notice the expiry
    return replace(standing, state=State.PENDING, due_at=due)


def _quiet_at(standing: Standing, situation: Situation) -> float:
    """When a resend no longer runs beside an earlier attempt, where that matters."""
    harmless = not situation.ordered and all(
        contract.dedupes_for == FOREVER for contract in _contracts(standing, situation.terms)
    )
    return max((d.ended for d in standing.doubts if d.living or not harmless), default=0.0)


def _losses_in_company(retry: RetryPolicy) -> int:
    """After how many lost claims an effect goes alone: two, unless its budget ends sooner."""
    return 1 if retry.is_spent(2, 0.0) else 2


def _contracts(standing: Standing, terms: Terms | None) -> list[Terms]:
    stored = [doubt.terms for doubt in standing.doubts]
    return stored if terms is None else [*stored, terms]


def _target_changed(standing: Standing, terms: Terms | None) -> bool:
    return len({contract.target for contract in _contracts(standing, terms)}) > 1


def _first_sent_at(standing: Standing) -> float:
    return min([standing.first_sent_at or FOREVER, *(doubt.began for doubt in standing.doubts)])


def _note_sending(standing: Standing, began: float) -> Standing:
    return replace(standing, first_sent_at=min(began, standing.first_sent_at or began))


def _without_doubts(standing: Standing) -> Standing:
    # The provider may have remembered the key without applying it, so its window runs on.
    if standing.doubts:
        standing = _note_sending(standing, _first_sent_at(standing))
    return replace(standing, doubts=(), lookup_note="")


def _add_doubt(standing: Standing, new: Doubt) -> Standing:
    """Reported doubts under equal terms become one, so that long retrying stays small."""
    kept = []
    for old in standing.doubts:
        if old.claim is None and new.claim is None and not old.restore and old.terms == new.terms:
            new = replace(new, began=min(old.began, new.began), ended=max(old.ended, new.ended))
        else:
            kept.append(old)
    return replace(standing, doubts=(*kept, new), lookup_note="")
