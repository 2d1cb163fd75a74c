"""Claims an effect for a caller, or else finds its saved result or the reason it may not run."""

from functools import partial
from math import inf
from shlex import quote
from typing import Protocol

from idempotency.calls.attempts import CallerAttempt
from idempotency.calls.flows import CANCELLATION_POINT, Await, Blocking, Flow, Sleep
from idempotency.calls.leases import renewer_of
from idempotency.calls.lookups import look_up
from idempotency.calls.policy import CallPolicy
from idempotency.calls.requests import CallRequest, before_wrapped_call, refuse_open_transaction
from idempotency.calls.restores import CallerRestores
from idempotency.calls.subjects import with_inherited_subject
from idempotency.serialization import rejections
from outbox.common.clock import clock
from outbox.common.durations import describe_duration
from outbox.config.handlers import HANDLER_SETTINGS
from outbox.cursors import current_origin
from outbox.db.sql import Program, T
from outbox.errors import (
    ApprovalDenied,
    AwaitingApproval,
    DatabaseUnavailable,
    EffectCancelled,
    InProgress,
    JobErased,
    NotApplied,
    OutcomeUnknown,
    PayloadMismatch,
    Rejected,
    StepMismatch,
)
from outbox.ledger import Ledger
from outbox.model import rules
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.model.intents import check_same_tenant
from outbox.model.outcomes import GIVEN_BACK
from outbox.model.states import Approval, State, StopReason
from outbox.store.admin.audits import ANY_CONTENT
from outbox.store.delivery import confirming
from outbox.store.delivery.rows import this_process
from outbox.store.handlers import runs as handler_runs
from outbox.store.idempotency import calls, expiry, jobs
from outbox.store.idempotency.calls import CallSnapshot, ClaimRefused, NewCall

_FIRST_POLL, _LONGEST_POLL = 0.005, 0.25
_MOST_GIVE_BACKS = 8


class RunProgram(Protocol):
    """Runs a program, on our own connection or in the application's transaction."""

    def __call__(self, program: Program[T], /) -> T: ...


def claim_or_wait(request: CallRequest) -> Flow[CallerAttempt | Effect]:
    """Claim the call's effect and return the attempt, or return the effect if it has succeeded.

    This waits while another caller runs the call, and runs the lookup if the effect is in doubt. If
    the call may not be made, it raises an error that says why.
    """
    if (ledger := request.ledger.current) is not request.ledger:
        request = request._replace(ledger=ledger)  # keep to one ledger from claim to outcome
    policy = request.policy
    deadline, poll = clock() + policy.wait, _FIRST_POLL
    looked_up_at: float | None = None  # on the database's clock
    give_backs = 0
    while True:
        seen = yield Blocking(partial(_claim_or_read, request))
        if isinstance(seen, CallerAttempt):
            if (yield from _start_or_give_back(seen)):
                return seen
            if (give_backs := give_backs + 1) == _MOST_GIVE_BACKS:
                raise DatabaseUnavailable(
                    f"Claiming {request} keeps taking longer than its lease of "
                    f"{describe_duration(policy.lease)}. Nothing ran. Raise `lease`."
                )
            continue
        effect: Effect = seen.effect
        if effect.state is State.SUCCEEDED:
            if seen.fingerprint == ANY_CONTENT:
                effect.key = request.key  # an adopted effect has no key, and would look pruned
            return effect
        lookup_in, left = _next_lookup_in(seen, policy, looked_up_at), deadline - clock()
        if lookup_in <= 0:
            looked_up_at = seen.now
            yield Await(partial(look_up, request.ledger, effect, policy))
        elif _is_worth_waiting(seen, lookup_in, left):
            yield Sleep(min(poll, left))
            poll = min(poll * 1.5, _LONGEST_POLL)
        else:
            raise why_not(seen, request)


def _next_lookup_in(seen: CallSnapshot, policy: CallPolicy, looked_up_at: float | None) -> float:
    """Return the seconds until the effect's next lookup, or inf if no lookup would help.

    `looked_up_at` is the time of this caller's last lookup, or None if it has made none, in which
    case one is due at once. Another is made only if the last came before the contract's `settle`
    time had passed, when an answer of ABSENT did not yet prove that the effect was not applied.
    """
    effect = seen.effect
    is_open = effect.in_doubt and effect.state in (State.UNKNOWN, State.PENDING)
    if policy.lookup is None or not is_open or effect.pruned:
        return inf
    if looked_up_at is None:
        return 0.0
    block = rules.absence_block(effect.status, policy.contract, looked_up_at, trusted=True)
    if block is not rules.ResendBlock.TOO_EARLY:
        return inf
    return rules.settled_at(effect.status, policy.contract) + _FIRST_POLL - seen.now


def _is_worth_waiting(seen: CallSnapshot, lookup_in: float, left: float) -> bool:
    """Return whether waiting up to `left` seconds could let this caller get a result or a claim.

    `lookup_in` is the number of seconds until the effect's next lookup.
    """
    if seen.effect.state is State.RUNNING:
        return left > 0
    if seen.effect.awaits_approval:
        return False
    return lookup_in <= left or (seen.effect.state is State.PENDING and seen.due_in <= left)


def _start_or_give_back(attempt: CallerAttempt) -> Flow[bool]:
    """Return whether the attempt may start, and give its effect back if it may not.

    It may not if `may_start` says so. If the caller's task has been cancelled, the effect is given
    back too, and the cancellation is raised.
    """
    may_start = False
    try:
        yield CANCELLATION_POINT
        may_start = attempt.may_start()
    finally:
        if not may_start:
            yield Blocking(partial(attempt.finish, GIVEN_BACK))
    return may_start


def _claim_or_read(request: CallRequest) -> CallerAttempt | CallSnapshot:
    """Claim the effect if it is new or free to be tried again, and otherwise return its state."""
    ledger, policy, destination = request.ledger, request.policy, request.destination
    refuse_open_transaction(ledger, f"The claim of {request}")
    if prepare := before_wrapped_call.get():
        prepare()
    request = with_inherited_subject(request)
    renewer, restores = renewer_of(ledger), CallerRestores(request)
    may_reconnect = True
    while True:
        was_up = renewer.flush()
        ledger.check()
        claim = Claim(destination, this_process(), policy.contract, policy.lease, clock())
        try:
            if policy.handlers:  # so that any process that records the outcome queues their runs
                states = [HANDLER_SETTINGS[name] for name in policy.handlers]
                ledger.run(handler_runs.declare(destination, states))
            with restores.claiming(claim):
                seen = try_to_claim(request, claim, ledger.run)
            if seen and claim.members and restores.divert(claim, seen.effect):
                continue
        except ClaimRefused:
            if restores.catch_up():
                continue
            raise paused(request) from None
        except DatabaseUnavailable:
            # The claim may have committed, so it is given back later. That is skipped if the
            # database was down already, or a long outage would pile up give-backs.
            if was_up:
                renewer.defer(partial(_give_back, ledger, claim))
            # After a restart of the server, a pooled connection fails at once. Try one more.
            if not (was_up and may_reconnect) or clock() > claim.asked_at + 1:
                raise
            may_reconnect = False
            continue
        if seen is not None:
            return CallerAttempt(ledger, claim, seen.effect) if claim.members else seen


def try_to_claim(request: CallRequest, claim: Claim, run: RunProgram) -> CallSnapshot | None:
    """Claim the call's effect and put it in `claim`, if the effect is new or may be sent again now.

    Returns the effect as it was read, whether or not it was claimed: `claim.members` shows which.
    Returns None if the effect changed while this ran, in which case the caller must try again.
    """
    ledger, policy, destination, key, content, *_ = request
    call = new_call(request)
    position = call.position
    first = run(calls.find_or_claim(ledger.layout, call, claim, current_origin(ledger)))
    if first.taken_by == calls.ERASED_JOB:
        raise JobErased(
            f"The job has been erased, so its step {destination} did not run. "
            "A new job needs a new key."
        )
    if position and first.taken_by not in (None, destination):
        if position.is_step:
            run(jobs.set_mismatch(position, destination))
        raise StepMismatch(
            f"Step {position.number} of the job {key.rpartition(':')[0]!r} is recorded as "
            f"{first.taken_by}, but this code runs {destination} there. Nothing ran, and the "
            "job is kept. Restore the steps' names and order, and add new steps at the end."
        )
    if position and first.taken_by and first.had_mismatch:  # the job's code has been mended
        run(jobs.set_mismatch(position, None))
    seen = first.seen
    if seen is None or claim.members:
        return seen
    if not seen.by_caller:
        raise PayloadMismatch(
            f"{request} was enqueued for the relay, so no caller may perform it. "
            "Give the wrapped call a name that no destination has."
        )
    if content.matches(seen.fingerprint, seen.effect.body):
        call = call._replace(fingerprint=seen.fingerprint)
    if _has_expired(seen, policy) and run(
        expiry.forget(destination, [seen.effect.seq], policy.ttl or 0.0)
    ):
        return None
    if seen.fingerprint != ANY_CONTENT:
        check_same_tenant(destination, key, seen.effect.tenant, request.tenant)
    if seen.fingerprint not in (call.fingerprint, ANY_CONTENT) and not policy.keeps_first:
        raise _mismatch(request, 'give a new operation a new key, or pass on_mismatch="keep"')
    if seen.effect.state is not State.SUCCEEDED and run(confirming.apply_to(seen.effect)):
        return None
    if seen.is_lapsed or seen.is_free:
        seen = run(calls.claim_existing(call, seen.effect.seq, claim))
        if seen and seen.is_free and seen.fingerprint != call.fingerprint:
            raise _mismatch(request, "it is in doubt, so a resend needs the first arguments")
    return seen


def new_call(request: CallRequest) -> NewCall:
    """Convert a request into the values that the store saves for a new effect."""
    ledger, _, destination, key, content, step, *_ = request
    id, position = request.effect_id(), step and step.position(ledger)
    labels = request.tenant, request.subject, request.approval
    return NewCall(id, destination, key, content.fingerprint, content.payload, position, *labels)


def is_claimable(request: CallRequest, seen: CallSnapshot) -> bool:
    """Return whether `try_to_claim` would claim the request's effect, whose state is `seen`."""
    is_same = request.content.matches(seen.fingerprint, seen.effect.body)
    return seen.by_caller and (_has_expired(seen, request.policy) or (seen.is_free and is_same))


def is_repeat_of_success(request: CallRequest, seen: CallSnapshot) -> bool:
    """Return whether the stored effect `seen` is a succeeded call with the request's arguments."""
    has_succeeded = seen.by_caller and seen.effect.state is State.SUCCEEDED
    return has_succeeded and request.content.matches(seen.fingerprint, seen.effect.body)


def paused(request: CallRequest) -> NotApplied:
    """Build the error for a call whose destination or tenant is paused."""
    what = request.destination + (" or this tenant of it" if request.tenant else "")
    return NotApplied(f"{what} is paused, so nothing ran. See `outbox resume`.")


def _give_back(ledger: Ledger, claim: Claim) -> None:
    ledger.run(calls.give_back_unacknowledged(claim))


def _has_expired(seen: CallSnapshot, policy: CallPolicy) -> bool:
    settled = seen.lease_until is None and not seen.effect.in_doubt
    return settled and policy.ttl is not None and seen.changed_at + policy.ttl < seen.now


def _mismatch(request: CallRequest, fix: str) -> PayloadMismatch:
    return PayloadMismatch(
        f"{request} was first called with other arguments, so nothing ran. "
        f"Pass the same ones: {fix}."
    )


def why_not(seen: CallSnapshot, request: CallRequest) -> Exception:
    """Build the error for a call that has no result and may not be made now."""
    effect, policy = seen.effect, request.policy
    if effect.state is State.FAILED:
        return rejections.from_stored(seen.rejection, effect, policy.rejected)
    if effect.state is State.CANCELLED and effect.status.stop is StopReason.REJECTED:
        return Rejected(
            f"{request} was rejected, and is not made again. Its error has been pruned."
        )
    if effect.state is State.CANCELLED and effect.status.approval is Approval.DENIED:
        return ApprovalDenied(
            f"{request} was not made, and never will be ({effect.error}).", effect
        )
    if effect.awaits_approval:
        return AwaitingApproval(
            f"{request} awaits a person's approval, so nothing ran. Call again after "
            f"`outbox approve {request.destination} {quote(request.key)}`.",
            effect,
        )
    if effect.state is State.CANCELLED:
        return EffectCancelled(
            f"{request} was cancelled or erased by an operator, and was not applied. "
            "A new operation needs a new key.",
            effect,
        )
    if effect.state is State.RUNNING:
        return InProgress(
            f"{request} is still running in another caller after {describe_duration(policy.wait)}. "
            "Call again later for its result, or raise `wait`.",
            effect,
            retry_after=1.0,
        )
    later = describe_duration(seen.due_in)
    if not effect.in_doubt:
        return NotApplied(
            f"{request} was not applied, and the provider asked for no new try for {later}.",
            retry_after=seen.due_in,
        )
    unknown = f"{request} may have been applied ({effect.error or 'no outcome was recorded'})"
    if effect.state is State.PENDING:
        message = f"{unknown}. Call again in {later}, when that attempt can no longer act."
        return OutcomeUnknown(message, effect, seen.due_in)
    asks_again = policy.lookup is not None and seen.check_at is not None
    return OutcomeUnknown(
        f"{unknown}, so it is not made again. {effect.status.lookup_note} ".replace(".  ", ". ")
        + "Check at the provider, then run "
        + f"`outbox resolve {request.destination} {quote(request.key)}`.",
        effect,
        max(0.0, (seen.check_at or 0.0) - seen.now) if asks_again else None,
    )
