"""Every decision about an effect: whether it may be sent again, and what its next status is.

The questions come first. Then each `after_*` function takes an effect's status and something that
happened, and returns the new status. `transitions.py` lists the changes of state that can result.
Nothing here does I/O or reads a clock. Times are Unix seconds on the database's clock.
"""

from enum import StrEnum
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from outbox.model.states import (
    CLOSED,
    DENIED,
    FOREVER,
    Approval,
    Contract,
    Doubt,
    EffectStatus,
    Ending,
    Outcome,
    State,
    StopReason,
)

# After this many lost claims in a row, an effect is not sent again, whatever its retry budget says.
MOST_LOST_CLAIMS = 10
_LONGEST_DELAY_AFTER_LOST_CLAIMS = 600.0


class RetryPolicy(Protocol):
    def delay_after(self, failures: int) -> float: ...

    def is_spent(self, failures: int, retrying_for: float) -> bool: ...


class DecisionContext(Struct, frozen=True):
    """Everything that a decision about an effect depends on, besides the effect's status."""

    now: float
    contract: Contract | None = None  # the current one; None if the settings are not at hand
    expires_at: float | None = None
    ordered: bool = False
    claimed: bool = False  # some attempt still holds the effect after this change
    by_caller: bool = False  # made by a caller of `once`, who decides when to try again


class AttemptRecord(Struct, frozen=True):
    """One attempt to send an effect: its number, its claim and lease, and its contract.

    The rules are given this with the attempt's outcome, or when its claim is lost. `claim` is the
    claim's token.
    """

    claim: int
    number: int
    began: float
    lease_until: float
    contract: Contract

    @property
    def ends_if_lost(self) -> float:
        """The latest time at which the attempt can end, if its sender is never heard from again.

        The attempt may start just as the lease runs out, and then take its whole timeout.
        """
        return self.lease_until + self.contract.timeout

    @property
    def doubt_if_lost(self) -> Doubt:
        return Doubt(self.claim, self.began, self.ends_if_lost, self.contract)


class ErasedAttempts(Struct, frozen=True):
    """The period in which an effect may have had attempts whose records a restore has erased."""

    restore: int
    since: float | None  # from when this effect may have been attempted
    replay_since: float | None  # from when an erased effect with the same id may have been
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
    """Return the number, from 1, of the attempt that is made under the claim with this token.

    That is `status.attempts` plus one, unless the attempt has already been counted, as happens when
    its claim is lost or its call is overdue.
    """
    return status.attempts + all(doubt.claim != claim for doubt in status.doubts)


def call_lives(status: EffectStatus, now: float) -> bool:
    """Return whether an attempt is known to be still running, although it has timed out."""
    return any(doubt.living and doubt.ended > now for doubt in status.doubts)


def window_closes_at(status: EffectStatus, contract: Contract | None) -> float | None:
    """Return until when the provider would recognize a resend as a repeat, and not apply it.

    Returns None if the provider does not promise to recognize repeats.
    """
    contracts = _contracts(status, contract)
    if all(contract.checks_revision for contract in contracts):
        # A resend names the same revision, unless a restore erased that along with its attempt.
        return None if any(doubt.restore for doubt in status.doubts) else FOREVER
    windows = [contract.dedupes_for or 0.0 for contract in contracts]
    if not min(windows):
        return None
    # The resend can take its whole timeout, and then still land for as long as `settle`.
    timeout = max(contract.timeout for contract in contracts)
    margin = timeout + max(contract.settle or 0.0 for contract in contracts)
    return _first_sent_at(status) + min(windows) - margin


def settled_at(status: EffectStatus, contract: Contract | None) -> float:
    """Return the time by which a provider would show any attempt in doubt that it has applied.

    That is the end of the last such attempt, plus the longest `settle` among the attempts'
    contracts and `contract`, the destination's current one.
    """
    settle = max(contract.settle or 0.0 for contract in _contracts(status, contract))
    return max(doubt.ended for doubt in status.doubts) + settle


def resend_block(status: EffectStatus, contract: Contract | None, at: float) -> ResendBlock | None:
    """Return why an effect in doubt may not be resent at the time `at`, or None if it may.

    A resend is safe only if the provider would recognize it as a repeat and not apply it again.
    """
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
    """Return why a lookup's answer ABSENT does not prove that the effect was not applied.

    Returns None if it is proof. `began` is when the lookup started. `trusted` says that the lookup
    has shown that it can find applied effects, or that `trust_absent` is set.
    """
    if _target_changed(status, contract):
        return ResendBlock.TARGET_CHANGED
    only_replay = all(doubt.replay for doubt in status.doubts)  # no attempt of its own
    if not only_replay and any(c.settle is None for c in _contracts(status, contract)):
        return ResendBlock.NO_PROMISE
    if began <= settled_at(status, contract):
        return ResendBlock.TOO_EARLY
    return None if trusted else ResendBlock.UNTRUSTED


def start_by(status: EffectStatus, contract: Contract, expires_at: float | None) -> float:
    """Return the latest time at which a claimed effect may start to be sent.

    That is the effect's expiry or, if it is in doubt and this is earlier, the last moment for a
    safe resend. 0 means that the effect must not be sent at all.
    """
    deadline = FOREVER if expires_at is None else expires_at
    if not status.doubts:
        return deadline
    if resend_block(status, contract, at=0.0):
        return 0.0
    return min(deadline, window_closes_at(status, contract) or 0.0)


def goes_alone(status: EffectStatus, retry: RetryPolicy) -> bool:
    """Return whether to send the effect in a claim of its own, since it may crash the relay."""
    return status.lost_claims >= _losses_before_alone(retry)


def losses_alone(status: EffectStatus, retry: RetryPolicy) -> int:
    """Return how many claims in a row were lost while this effect was the only one in them."""
    return max(status.lost_claims - _losses_before_alone(retry), 0)


def is_poison(status: EffectStatus, retry: RetryPolicy, now: float) -> bool:
    """Return whether to give up on an effect that kept crashing relays, even when sent alone."""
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
    """Return the status after an attempt reports its outcome, in time or after losing its claim."""
    if outcome.ending is Ending.GIVEN_BACK:
        return _after_give_back(status, attempt, outcome, retry, context)
    if outcome.ending is Ending.APPLIED:
        return after_success(status, attempt.claim, attempt.number)
    has_ended = outcome.ending is not Ending.OVERDUE
    is_latest = attempt.number >= status.attempts and not (has_ended and context.claimed)
    # The report replaces what was assumed about this attempt. It says nothing about the others.
    others = _other_doubts(status, attempt)
    status = replace(status, attempts=max(status.attempts, attempt.number), doubts=others)
    if has_ended:
        status = replace(status, lost_claims=0)
    if status.state is State.SUCCEEDED:
        return status
    status = _note_failure(status, attempt, outcome, context.now)
    if is_latest:
        status = replace(status, error=outcome.detail, raised=outcome.raised)
    if is_latest and has_ended:
        return _schedule_retry(status, attempt, outcome, retry, context)
    return _decide_state(status, context, status.due_at)


def after_success(status: EffectStatus, claim: int, number: int) -> EffectStatus:
    """Mark the effect succeeded, and also duplicated if another attempt had reported success."""
    first = claim if status.applied_by is None else status.applied_by
    duplicated = status.duplicated or first != claim
    attempts = max(status.attempts, number)
    return replace(
        after_found(status),
        attempts=attempts,
        lost_claims=0,
        applied_by=first,
        duplicated=duplicated,
    )


def after_lost_claim(
    status: EffectStatus, attempt: AttemptRecord, context: DecisionContext
) -> EffectStatus:
    """Return the status after an attempt's lease ran out with no outcome, as in a crash."""
    status = replace(status, attempts=max(status.attempts, attempt.number))
    if status.state is State.SUCCEEDED:
        return status
    # No delay after the first loss, which is how every crash ends; then 1 s, 3 s, 7 s and so on.
    delay = min(2**status.lost_claims - 1, _LONGEST_DELAY_AFTER_LOST_CLAIMS)
    status = replace(
        status,
        doubts=_other_doubts(status, attempt),
        error="the claim was lost with no outcome",
        lost_claims=status.lost_claims + (not context.by_caller),
    )
    return _decide_state(_add_doubt(status, attempt.doubt_if_lost), context, context.now + delay)


def after_found(status: EffectStatus) -> EffectStatus:
    """Return the status of an effect that is known to be applied, whatever its state was."""
    return replace(status, state=State.SUCCEEDED, doubts=(), stop=None, error="", lookup_note="")


def after_absence(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """Return the status after a lookup proved that no attempt applied the effect."""
    # A rejection may have been the provider's answer to the very attempt that was in doubt.
    was_certain = all(doubt.restore for doubt in status.doubts)
    stop = None if status.stop is StopReason.REJECTED and not was_certain else status.stop
    due = max(context.now, status.due_at or 0.0)
    return _decide_state(replace(_without_doubts(status), stop=stop), context, due)


def after_release(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """Return the status after an operator retries an effect, or says that it was not applied.

    The effect's doubts are cleared, and it gets a new retry budget.
    """
    stop = status.stop if status.stop in (StopReason.CANCELLED, StopReason.EXPIRED) else None
    status = replace(
        _without_doubts(status),
        state=State.PENDING,
        stop=stop,
        wait=None,
        retrying_since=None,
        attempts_forgiven=status.attempts,
        lost_claims=min(status.lost_claims, 2),  # it is still sent alone, with a new budget
    )
    return _decide_state(status, context, context.now)


def after_restore(
    status: EffectStatus, erased: ErasedAttempts, context: DecisionContext
) -> EffectStatus:
    """Put an open effect in doubt, since a restore may have erased attempts to send it."""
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
    """Remove the doubts that the restore numbered `restore` has put on an effect.

    This is used when an operator declares that the restore lost no commit. It is also used for the
    `once` calls that were held after the restore, when `outbox restored --done` lets them run.
    """
    doubts = tuple(doubt for doubt in status.doubts if doubt.restore != restore)
    return _decide_state(replace(status, doubts=doubts, lookup_note=""), context, status.due_at)


def after_wait(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """Return the status of an effect whose `Wait` for an inner `once` call is over.

    The effect's function made that call and could not go on. The effect is now due again, but if it
    is in doubt and its contract allows no resend, it becomes unknown.
    """
    if status.wait is None or status.state is not State.PENDING:
        return replace(status, wait=None)
    return _decide_state(replace(status, wait=None), context, context.now)


def after_cancel(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """Return the status after an effect is cancelled, which forbids further attempts.

    The state becomes `cancelled` only when the effect is neither claimed nor in doubt, since that
    state promises that it was not applied.
    """
    return _decide_state(replace(status, stop=StopReason.CANCELLED), context, status.due_at)


def after_asking(status: EffectStatus) -> EffectStatus:
    """Return the status of a pending effect that must now await a person's approval.

    An earlier approval no longer counts, since it may have been given for other content.
    """
    return replace(status, approval=Approval.AWAITED)


def after_approval(status: EffectStatus) -> EffectStatus:
    """Record a person's approval, so that the effect is sent when it is due.

    No other rule lets an effect that awaits approval be sent.
    """
    return replace(status, approval=Approval.GRANTED)


def after_denial(status: EffectStatus, reason: str, context: DecisionContext) -> EffectStatus:
    """Cancel an effect that awaits approval, and keep the person's reason as its error."""
    return after_cancel(replace(status, approval=Approval.DENIED, error=DENIED + reason), context)


def after_no_decision(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """Fail an effect that has expired while it awaits approval. Return any other unchanged."""
    if not status.awaits_approval or context.now < (context.expires_at or FOREVER):
        return status
    status = replace(status, error="it expired while it awaited approval")
    return _decide_state(status, context, status.due_at)


def after_refusal(status: EffectStatus, error: str, context: DecisionContext) -> EffectStatus:
    """Fail an effect that Onceward itself refuses to send. One in doubt becomes unknown instead."""
    status = replace(status, stop=StopReason.REJECTED, error=error)
    return _decide_state(status, context, status.due_at)


def after_abandon(status: EffectStatus) -> EffectStatus:
    return replace(status, state=State.ABANDONED)


def after_detach(status: EffectStatus, was_claimed: bool, context: DecisionContext) -> EffectStatus:
    """Close an open effect in a copy of the database, for `outbox detach`.

    The effect is abandoned if it was claimed or in doubt, and cancelled otherwise.
    """
    status = replace(status, wait=None)
    return after_abandon(status) if was_claimed or status.doubts else after_cancel(status, context)


def after_reopen(status: EffectStatus, now: float) -> EffectStatus:
    """Make a job's succeeded step pending again, so that the next run repeats it.

    Callers do this only for a step that is declared repeatable.
    """
    return EffectStatus(State.PENDING, status.attempts, due_at=now, approval=status.approval)


def after_prune(status: EffectStatus, was_told: bool) -> EffectStatus:
    """Return the status of an effect that is being pruned.

    `was_told` says that the application knows of the effect's failure, as its `once` caller or
    through `on_failed`. A failed effect then becomes cancelled. Any other status is unchanged.
    """
    closes = was_told and status.state is State.FAILED
    return replace(status, state=State.CANCELLED) if closes else status


def _after_give_back(
    status: EffectStatus,
    attempt: AttemptRecord,
    outcome: Outcome,
    retry: RetryPolicy,
    context: DecisionContext,
) -> EffectStatus:
    """Return the status of an effect that was claimed but not sent, which counts as no attempt."""
    due, others = status.due_at, _other_doubts(status, attempt)
    if others != status.doubts:  # the claim was taken for lost, but its relay is alive
        status, due = replace(status, doubts=others, lost_claims=0), context.now
    if outcome.suspended and not context.claimed:  # it ran well, so earlier failures are over
        wait = status.wait or outcome.wait  # a late report does not replace a newer run's wait
        status = replace(status, wait=wait, lost_claims=0, error="", raised="")
        status = replace(status, retrying_since=None, attempts_forgiven=status.attempts)
        due = context.now
        # A job that reaches a wait was not finished by an earlier run, unless a restore hides it.
        if outcome.wait:
            status = replace(status, doubts=tuple(d for d in others if d.restore or d.living))
    if outcome.retry_after is not None:
        due = context.now + outcome.retry_after
    if status.stop is None and is_poison(status, retry, context.now):
        error = "its relay died each time that it was sent, also when it was sent alone"
        status = replace(status, stop=StopReason.SPENT, error=error)
    return _decide_state(status, context, due)


def _note_failure(
    status: EffectStatus, attempt: AttemptRecord, outcome: Outcome, now: float
) -> EffectStatus:
    """Record whether an unsuccessful attempt reached the provider and may have been applied."""
    if outcome.sent:
        status = _note_sending(status, attempt.began)
    if outcome.ending is Ending.UNKNOWN:
        return _add_doubt(status, Doubt(None, attempt.began, now, attempt.contract))
    if outcome.ending is Ending.OVERDUE:
        # The sender repeats this report while the call runs, which pushes the doubt's end ahead.
        return _add_doubt(status, replace(attempt.doubt_if_lost, living=True))
    return status


def _schedule_retry(
    status: EffectStatus,
    attempt: AttemptRecord,
    outcome: Outcome,
    retry: RetryPolicy,
    context: DecisionContext,
) -> EffectStatus:
    """After the latest attempt has failed, set when to try again or why to stop trying."""
    now = context.now
    if outcome.wait is not None:  # waiting for another call is no failure, so it spends no budget
        until = None if outcome.retry_after is None else now + outcome.retry_after
        wait, forgiven = replace(outcome.wait, until=until), status.attempts_forgiven + 1
        status = replace(status, wait=wait, retrying_since=None, attempts_forgiven=forgiven)
        return _decide_state(status, context, now)
    since = status.retrying_since or attempt.began
    failures = status.attempts - status.attempts_forgiven
    stop = status.stop
    if stop is None and outcome.ending is Ending.REJECTED:
        stop = StopReason.CANCELLED if outcome.cancels else StopReason.REJECTED
    elif stop is None and retry.is_spent(failures, now - since):
        stop = StopReason.SPENT
    due = now + max(retry.delay_after(failures), outcome.retry_after or 0.0)
    return _decide_state(replace(status, stop=stop, retrying_since=since), context, due)


def _decide_state(
    status: EffectStatus, context: DecisionContext, due: float | None
) -> EffectStatus:
    """Set the effect's state and due time from its doubts, its stop reason and its expiry.

    Most rules end with this. `due` is the earliest time at which the effect could be sent.
    """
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
        resend_at = max(due or 0.0, _earlier_attempts_end(status, context))
        if resend_block(status, context.contract, max(resend_at, context.now)):
            return replace(status, state=State.UNKNOWN, due_at=due)
        due = resend_at
    elif stop:
        return replace(
            status, state=State.CANCELLED if stop is StopReason.CANCELLED else State.FAILED
        )
    if due is not None and expires_at is not None:
        due = min(due, expires_at)  # a relay claims it then, only to record the expiry
    return replace(status, state=State.PENDING, due_at=due)


def _earlier_attempts_end(status: EffectStatus, context: DecisionContext) -> float:
    """Return until when a resend must wait for the attempts in doubt to end.

    If the provider dedupes forever and order does not matter, a resend waits only for the attempts
    that are reported as still running.
    """
    harmless = not context.ordered and all(
        contract.dedupes_for == FOREVER for contract in _contracts(status, context.contract)
    )
    return max((d.ended for d in status.doubts if d.living or not harmless), default=0.0)


def _losses_before_alone(retry: RetryPolicy) -> int:
    """Return after how many lost claims an effect is sent alone.

    That is two, or one if the retry policy gives up after two attempts or fewer.
    """
    return 1 if retry.is_spent(2, 0.0) else 2


def _contracts(status: EffectStatus, contract: Contract | None) -> list[Contract]:
    stored = [doubt.contract for doubt in status.doubts]
    return stored if contract is None else [*stored, contract]


def _other_doubts(status: EffectStatus, attempt: AttemptRecord) -> tuple[Doubt, ...]:
    return tuple(doubt for doubt in status.doubts if doubt.claim != attempt.claim)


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
    """Add the doubt `new` to the status: one more attempt that may have applied the effect.

    If `new` and an earlier doubt have the same contract, and both attempts have reported an
    outcome, they are merged into one doubt from the first start to the last end. So the stored
    status does not grow with every retry.
    """
    kept = []
    for old in status.doubts:
        both_reported = old.claim is None and new.claim is None and not old.restore
        if both_reported and old.contract == new.contract:
            new = replace(new, began=min(old.began, new.began), ended=max(old.ended, new.ended))
        else:
            kept.append(old)
    return replace(status, doubts=(*kept, new), lookup_note="")
