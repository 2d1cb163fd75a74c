"""The state machine: from what is known and what just happened, to what is known now.

No I/O and no clock. Times are seconds since the epoch on the database's clock.
"""

from enum import StrEnum
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from outbox.model.states import (
    CLOSED,
    FOREVER,
    Contract,
    Doubt,
    EffectStatus,
    Ending,
    Outcome,
    State,
    StopReason,
)

# An effect that was in this many lost claims in a row is parked, whatever its retry budget says.
MOST_LOST_CLAIMS = 10
_LONGEST_DELAY_AFTER_LOST_CLAIMS = 600.0


class RetryPolicy(Protocol):
    def delay_after(self, failures: int) -> float: ...

    def is_spent(self, failures: int, retrying_for: float) -> bool: ...


class DecisionContext(Struct, frozen=True):
    """Everything besides its standing that a decision about an effect depends on."""

    now: float
    contract: Contract | None = None  # today's; None where only the stored ones are at hand
    expires_at: float | None = None
    ordered: bool = False
    claimed: bool = False  # some attempt still holds the effect after this change
    by_caller: bool = False  # made by a caller of `once`, who decides when to try again


class AttemptRecord(Struct, frozen=True):
    """The attempt that a report is about."""

    claim: int
    number: int
    began: float
    lease_until: float
    contract: Contract

    @property
    def ends_if_lost(self) -> float:
        """The call may start at the lease's last moment."""
        return self.lease_until + self.contract.timeout


class ErasedAttempts(Struct, frozen=True):
    """The attempts that a restore may have erased."""

    restore: int
    since: float | None  # of this very effect
    replay_since: float | None  # of an erased effect that this one repeats, if a lookup can tell
    lease_until: float
    contract: Contract


class ResendBlock(StrEnum):
    """Why an effect in doubt may not be sent again."""

    STOPPED = "stopped"
    TARGET_CHANGED = "target_changed"
    NO_PROMISE = "no_promise"
    TOO_EARLY = "too_early"
    WINDOW_CLOSED = "window_closed"
    UNTRUSTED = "untrusted"


def attempt_number(status: EffectStatus, claim: int) -> int:
    """The number of the attempt that holds the effect. An overdue one is counted already."""
    return status.attempts + all(doubt.claim != claim for doubt in status.doubts)


def call_lives(status: EffectStatus, now: float) -> bool:
    """Whether a call is known to be running past its timeout or its claim."""
    return any(doubt.living and doubt.ended > now for doubt in status.doubts)


def window_closes_at(status: EffectStatus, contract: Contract | None) -> float | None:
    """The last moment to resend on the provider's promise to drop repeats, if it made one."""
    contracts = _contracts(status, contract)
    windows = [contract.dedupes_for or 0.0 for contract in contracts]
    if not min(windows):
        return None
    # The resend can take its whole timeout, and then still land for as long as `settle`.
    timeout = max(contract.timeout for contract in contracts)
    margin = timeout + max(contract.settle or 0.0 for contract in contracts)
    return _first_sent_at(status) + min(windows) - margin


def settled_at(status: EffectStatus, contract: Contract | None) -> float:
    """From when nothing in doubt can still land, as far as any contract says."""
    settle = max(contract.settle or 0.0 for contract in _contracts(status, contract))
    return max(doubt.ended for doubt in status.doubts) + settle


def resend_block(status: EffectStatus, contract: Contract | None, at: float) -> ResendBlock | None:
    """What forbids resending an effect in doubt at `at`, counting on the provider to dedupe."""
    if status.stop:
        return ResendBlock.STOPPED
    if _target_changed(status, contract):
        return ResendBlock.TARGET_CHANGED
    closes_at = window_closes_at(status, contract)
    if closes_at is None:
        return ResendBlock.NO_PROMISE
    return ResendBlock.WINDOW_CLOSED if at >= closes_at else None


def absence_block(
    status: EffectStatus, contract: Contract, began: float, trusted: bool
) -> ResendBlock | None:
    """What keeps ABSENT, from a lookup that began at `began`, from clearing the doubt."""
    if _target_changed(status, contract):
        return ResendBlock.TARGET_CHANGED
    only_replay = all(doubt.replay for doubt in status.doubts)  # no attempt of its own
    if not only_replay and any(c.settle is None for c in _contracts(status, contract)):
        return ResendBlock.NO_PROMISE
    if began <= settled_at(status, contract):
        return ResendBlock.TOO_EARLY
    return None if trusted else ResendBlock.UNTRUSTED


def start_by(status: EffectStatus, contract: Contract, expires_at: float | None) -> float:
    """The moment from which a claimed effect must be given back instead of sent."""
    deadline = FOREVER if expires_at is None else expires_at
    if not status.doubts:
        return deadline
    if resend_block(status, contract, at=0.0):
        return 0.0
    return min(deadline, window_closes_at(status, contract) or 0.0)


def goes_alone(status: EffectStatus, retry: RetryPolicy) -> bool:
    """Whether it was in so many lost claims that it may be what crashes the relay."""
    return status.lost_claims >= _losses_in_company(retry)


def losses_alone(status: EffectStatus, retry: RetryPolicy) -> int:
    """How many of its lost claims it had to itself."""
    return max(status.lost_claims - _losses_in_company(retry), 0)


def is_poison(status: EffectStatus, retry: RetryPolicy, now: float) -> bool:
    """Whether to park it: it lost a claim that it had to itself, and its budget is spent."""
    failures = status.attempts - status.attempts_forgiven
    is_spent = retry.is_spent(failures, now - (status.retrying_since or now))
    was_alone = failures > 0 and losses_alone(status, retry) > 0
    return was_alone and (is_spent or status.lost_claims >= MOST_LOST_CLAIMS)


def after_report(
    status: EffectStatus,
    attempt: AttemptRecord,
    outcome: Outcome,
    retry: RetryPolicy,
    context: DecisionContext,
) -> EffectStatus:
    """An attempt reports, in time or after its claim was taken for lost."""
    ending, now = outcome.ending, context.now
    superseded = context.claimed and ending is not Ending.OVERDUE
    latest = attempt.number >= status.attempts and not superseded
    others = tuple(doubt for doubt in status.doubts if doubt.claim != attempt.claim)
    if ending is Ending.GIVEN_BACK:
        due = status.due_at
        if others != status.doubts:  # the claim was taken for lost, but its relay is alive
            status, due = replace(status, doubts=others, lost_claims=0), now
        if outcome.retry_after is not None:
            due = now + outcome.retry_after
        if status.stop is None and is_poison(status, retry, now):
            error = "its relay died each time that it was sent, also when it was sent alone"
            status = replace(status, stop=StopReason.SPENT, error=error)
        return _decide_state(status, context, due)

    status = replace(status, attempts=max(status.attempts, attempt.number), doubts=others)
    if ending is not Ending.OVERDUE:
        status = replace(status, lost_claims=0)
    if ending is Ending.APPLIED:
        first = attempt.claim if status.applied_by is None else status.applied_by
        duplicated = status.duplicated or first != attempt.claim
        return replace(after_found(status), applied_by=first, duplicated=duplicated)
    if status.state is State.SUCCEEDED:
        return status
    if outcome.sent:
        status = _note_sending(status, attempt.began)
    if ending is Ending.UNKNOWN:
        status = _add_doubt(status, Doubt(None, attempt.began, now, attempt.contract))
    if latest:
        status = replace(status, error=outcome.detail, raised=outcome.raised)
    if ending is Ending.OVERDUE:
        # The performer repeats this report while the call lives, to push the end ahead.
        doubt = Doubt(attempt.claim, attempt.began, attempt.ends_if_lost, attempt.contract, True)
        return _decide_state(_add_doubt(status, doubt), context, status.due_at)
    if not latest:
        return _decide_state(status, context, status.due_at)

    if outcome.wait is not None:
        until = None if outcome.retry_after is None else now + outcome.retry_after
        status = replace(
            status,
            wait=replace(outcome.wait, until=until),
            retrying_since=None,
            attempts_forgiven=status.attempts_forgiven + 1,
        )
        return _decide_state(status, context, now)

    since = status.retrying_since or attempt.began
    failures = status.attempts - status.attempts_forgiven
    stop = status.stop
    if stop is None and ending is Ending.REJECTED:
        stop = StopReason.REJECTED
    elif stop is None and retry.is_spent(failures, now - since):
        stop = StopReason.SPENT
    due = now + max(retry.delay_after(failures), outcome.retry_after or 0.0)
    return _decide_state(replace(status, stop=stop, retrying_since=since), context, due)


def after_lost_claim(
    status: EffectStatus, attempt: AttemptRecord, context: DecisionContext
) -> EffectStatus:
    """A lease lapsed with no outcome."""
    status = replace(status, attempts=max(status.attempts, attempt.number))
    if status.state is State.SUCCEEDED:
        return status
    others = tuple(doubt for doubt in status.doubts if doubt.claim != attempt.claim)
    doubt = Doubt(attempt.claim, attempt.began, attempt.ends_if_lost, attempt.contract)
    # No delay after the first loss, which is how every crash ends; then 1 s, 3 s, 7 s and so on.
    delay = min(2**status.lost_claims - 1, _LONGEST_DELAY_AFTER_LOST_CLAIMS)
    status = replace(
        status,
        doubts=others,
        error="the claim was lost with no outcome",
        lost_claims=status.lost_claims + (not context.by_caller),
    )
    return _decide_state(_add_doubt(status, doubt), context, context.now + delay)


def after_found(status: EffectStatus) -> EffectStatus:
    """The effect is known to be applied. That outranks everything else."""
    return replace(status, state=State.SUCCEEDED, doubts=(), stop=None, error="", lookup_note="")


def after_absence(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """No attempt so far applied the effect, by a lookup that `absence_block` lets through."""
    # A rejection may have been the provider's answer to the very attempt that was in doubt.
    was_certain = all(doubt.restore for doubt in status.doubts)
    stop = None if status.stop is StopReason.REJECTED and not was_certain else status.stop
    due = max(context.now, status.due_at or 0.0)
    return _decide_state(replace(_without_doubts(status), stop=stop), context, due)


def after_release(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """An operator says that nothing was applied and that the effect may be performed again."""
    stop = status.stop if status.stop in (StopReason.CANCELLED, StopReason.EXPIRED) else None
    status = replace(
        _without_doubts(status),
        state=State.PENDING,
        stop=stop,
        wait=None,
        retrying_since=None,
        attempts_forgiven=status.attempts,
        lost_claims=min(status.lost_claims, 2),  # still a suspect, but with a new budget
    )
    return _decide_state(status, context, context.now)


def after_restore(
    status: EffectStatus, erased: ErasedAttempts, context: DecisionContext
) -> EffectStatus:
    """The database went back in time, and any unfinished effect may have been sent since."""
    if status.state in CLOSED or any(d.restore == erased.restore for d in status.doubts):
        return status
    contract, harmless = erased.contract, erased.contract.dedupes_for == FOREVER
    ended = context.now if harmless else erased.lease_until + contract.timeout
    doubts = []
    if erased.since is not None:
        doubts.append(Doubt(None, erased.since, ended, contract, restore=erased.restore))
    if erased.replay_since is not None and not harmless:
        contract = replace(contract, dedupes_for=None)  # nothing says when that window began
        doubts.append(
            Doubt(None, erased.replay_since, ended, contract, False, erased.restore, True)
        )
    status = replace(status, doubts=(*status.doubts, *doubts), lookup_note="")
    return _decide_state(status, context, status.due_at)


def after_lossless(status: EffectStatus, restore: int, context: DecisionContext) -> EffectStatus:
    """What was taken for a restore erased nothing."""
    doubts = tuple(doubt for doubt in status.doubts if doubt.restore != restore)
    return _decide_state(replace(status, doubts=doubts, lookup_note=""), context, status.due_at)


def after_wait(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """What it waited for has moved. Its contract still decides whether it is sent again."""
    if status.wait is None or status.state is not State.PENDING:
        return replace(status, wait=None)
    return _decide_state(replace(status, wait=None), context, context.now)


def after_cancel(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """Remember never to send again. Only an effect that is certainly unapplied is cancelled."""
    return _decide_state(replace(status, stop=StopReason.CANCELLED), context, status.due_at)


def after_abandon(status: EffectStatus) -> EffectStatus:
    return replace(status, state=State.ABANDONED)


def _decide_state(
    status: EffectStatus, context: DecisionContext, due: float | None
) -> EffectStatus:
    """Give an unsettled effect its state, and its next turn if it has one."""
    if status.state is State.CANCELLED and status.doubts:
        status = replace(status, state=State.UNKNOWN)  # "cancelled" promises certainty
    if status.state in CLOSED:
        return status
    if context.claimed:
        living = call_lives(status, context.now)
        return replace(status, state=State.UNKNOWN if living else State.PENDING)

    stop, expires_at = status.stop, context.expires_at
    if expires_at is not None and context.now >= expires_at and stop is not StopReason.CANCELLED:
        stop = StopReason.EXPIRED
    status = replace(status, stop=stop)
    if status.doubts:
        turn = max(due or 0.0, _quiet_at(status, context))
        if resend_block(status, context.contract, max(turn, context.now)):
            return replace(status, state=State.UNKNOWN, due_at=due)
        due = turn
    elif stop:
        return replace(
            status, state=State.CANCELLED if stop is StopReason.CANCELLED else State.FAILED
        )
    if due is not None and expires_at is not None:
        due = min(due, expires_at)  # its turn then is only to notice the expiry
    return replace(status, state=State.PENDING, due_at=due)


def _quiet_at(status: EffectStatus, context: DecisionContext) -> float:
    """When a resend no longer runs beside an earlier attempt, where that matters."""
    harmless = not context.ordered and all(
        contract.dedupes_for == FOREVER for contract in _contracts(status, context.contract)
    )
    return max((d.ended for d in status.doubts if d.living or not harmless), default=0.0)


def _losses_in_company(retry: RetryPolicy) -> int:
    """After how many lost claims an effect goes alone: two, unless its budget ends sooner."""
    return 1 if retry.is_spent(2, 0.0) else 2


def _contracts(status: EffectStatus, contract: Contract | None) -> list[Contract]:
    stored = [doubt.contract for doubt in status.doubts]
    return stored if contract is None else [*stored, contract]


def _target_changed(status: EffectStatus, contract: Contract | None) -> bool:
    return len({contract.target for contract in _contracts(status, contract)}) > 1


def _first_sent_at(status: EffectStatus) -> float:
    return min([status.first_sent_at or FOREVER, *(doubt.began for doubt in status.doubts)])


def _note_sending(status: EffectStatus, began: float) -> EffectStatus:
    return replace(status, first_sent_at=min(began, status.first_sent_at or began))


def _without_doubts(status: EffectStatus) -> EffectStatus:
    # The provider may have remembered the key without applying it, so its window runs on.
    if status.doubts:
        status = _note_sending(status, _first_sent_at(status))
    return replace(status, doubts=(), lookup_note="")


def _add_doubt(status: EffectStatus, new: Doubt) -> EffectStatus:
    """Reported doubts under equal terms become one, so that long retrying stays small."""
    kept = []
    for old in status.doubts:
        if (
            old.claim is None
            and new.claim is None
            and not old.restore
            and old.contract == new.contract
        ):
            new = replace(new, began=min(old.began, new.began), ended=max(old.ended, new.ended))
        else:
            kept.append(old)
    return replace(status, doubts=(*kept, new), lookup_note="")
