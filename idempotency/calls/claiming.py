"""From "I want this effect" to a claim on it, its saved success, or the reason for neither."""

from functools import partial
from shlex import quote
from typing import NamedTuple

from idempotency.calls.flows import CANCELLATION_POINT, Await, Blocking, Flow, Sleep
from idempotency.calls.holding import CallerAttempt
from idempotency.calls.leases import keeper_of
from idempotency.calls.lookups import look_up
from idempotency.calls.policy import CallPolicy
from idempotency.calls.restores import CallerRestores
from idempotency.serialization import rejections
from idempotency.serialization.arguments import Content
from outbox.common.clock import clock
from outbox.common.durations import describe_duration
from outbox.cursors import current_origin
from outbox.db.write_lock import holds_write_lock
from outbox.errors import (
    DatabaseUnavailable,
    EffectCancelled,
    InProgress,
    NotApplied,
    OutcomeUnknown,
    PayloadMismatch,
    Rejected,
    StepMismatch,
    TransactionOpen,
)
from outbox.ledger import Ledger
from outbox.model import rules
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.model.keys import effect_id
from outbox.model.outcomes import GIVEN_BACK
from outbox.model.states import State, StopReason
from outbox.store.admin.audits import ANY_CONTENT
from outbox.store.delivery.rows import this_process
from outbox.store.idempotency import calls, expiry, jobs
from outbox.store.idempotency.calls import (
    CallSnapshot,
    ClaimRefused,
    FirstClaimResult,
    NewCall,
    StepPosition,
)

_FIRST_POLL, _LONGEST_POLL = 0.005, 0.25
_MOST_GIVE_BACKS = 8


class JobStep(NamedTuple):
    """A `StepPosition`, by its job's name and key."""

    job: str
    key: str
    number: int
    is_step: bool = True

    def place(self, namespace: str) -> StepPosition:
        return StepPosition(effect_id(namespace, self.job, self.key), self.number, self.is_step)


class CallRequest(NamedTuple):
    destination: str
    key: str
    content: Content
    slot: JobStep | None = None


def begin(ledger: Ledger, request: CallRequest, policy: CallPolicy) -> Flow[CallerAttempt | Effect]:
    """A claim that may start now, or the effect if it has succeeded."""
    deadline, poll = clock() + policy.wait, _FIRST_POLL
    looked_at: float | None = None  # on the database's clock
    give_backs = 0
    while True:
        got = yield Blocking(partial(_claim_or_read, ledger, request, policy))
        if isinstance(got, CallerAttempt):
            if (yield from _may_start(got)):
                return got
            if (give_backs := give_backs + 1) == _MOST_GIVE_BACKS:
                raise DatabaseUnavailable(
                    f"Claiming {_named(request)} keeps taking longer than its lease of "
                    f"{describe_duration(policy.lease)}. Nothing ran. Raise `lease`."
                )
            continue
        seen: CallSnapshot = got
        effect, left = seen.effect, deadline - clock()
        if effect.state is State.SUCCEEDED:
            if seen.fingerprint == ANY_CONTENT:
                effect.key = request.key  # adopted by its id alone, which would look like pruned
            return effect
        look_in = _next_lookup_in(seen, policy, looked_at)
        if look_in is not None and look_in <= 0:
            looked_at = seen.now
            yield Await(partial(look_up, ledger, effect, policy))
            continue
        if not _is_worth_waiting(seen, look_in, left):
            raise _why_not(seen, request, policy)
        yield Sleep(min(poll, left))
        poll = min(poll * 1.5, _LONGEST_POLL)


def _next_lookup_in(
    seen: CallSnapshot, policy: CallPolicy, looked_at: float | None
) -> float | None:
    """Seconds until a lookup may tell more than this caller's last one. None if it never will."""
    effect = seen.effect
    is_open = effect.in_doubt and effect.state in (State.UNKNOWN, State.PENDING)
    if policy.lookup is None or not is_open:
        return None
    if looked_at is None:
        return 0.0
    block = rules.absence_block(effect.status, policy.contract, looked_at, trusted=True)
    if block is not rules.ResendBlock.TOO_EARLY:
        return None
    return rules.settled_at(effect.status, policy.contract) + _FIRST_POLL - seen.now


def _is_worth_waiting(seen: CallSnapshot, look_in: float | None, left: float) -> bool:
    """Whether the effect can move on, with no operator's help, in the seconds that are left."""
    if seen.effect.state is State.RUNNING:
        return left > 0
    if look_in is not None and look_in <= left:
        return True
    return seen.effect.state is State.PENDING and seen.due_in <= left


def refuse_open_transaction(ledger: Ledger, what: str) -> None:
    if holds_write_lock(ledger.database):
        raise TransactionOpen(
            f"{what} must commit on a connection of its own, but this code has a write "
            "transaction open, and SQLite allows one writer. Nothing ran. Commit first, or use "
            "box.enqueue to make the call part of the transaction."
        )


def note_obstacle(ledger: Ledger, slot: JobStep, obstacle: jobs.Obstacle) -> None:
    """Have `status` report the job, until a run gets past this step."""
    refuse_open_transaction(ledger, f"The job {slot.job} {slot.key!r}")
    ledger.run(jobs.dispute(slot.place(ledger.check()), obstacle))


def _may_start(held: CallerAttempt) -> Flow[bool]:
    may_start = False
    try:
        yield CANCELLATION_POINT
        may_start = held.may_start()
    finally:
        if not may_start:
            yield Blocking(partial(held.finish, GIVEN_BACK))
    return may_start


def _claim_or_read(
    ledger: Ledger, request: CallRequest, policy: CallPolicy
) -> CallerAttempt | CallSnapshot:
    refuse_open_transaction(ledger, f"The claim of {_named(request)}")
    keeper, epochs = keeper_of(ledger), CallerRestores(ledger, request.destination, policy)
    may_reconnect = True
    while True:
        was_up = keeper.catch_up()
        call = _call(ledger.check(), request)
        claim = Claim(request.destination, this_process(), policy.contract, policy.lease, clock())
        try:
            with epochs.claiming(claim):
                seen = _try_to_claim(ledger, call, request.content, claim, policy)
            if seen and claim.members and epochs.divert(claim, seen.effect):
                continue
        except ClaimRefused:
            if epochs.catch_up():
                continue
            raise NotApplied(
                f"{request.destination} is paused, so nothing ran. See `outbox resume`."
            ) from None
        except DatabaseUnavailable:
            if was_up:  # or a long outage would pile these up
                keeper.put_off(partial(_give_back, ledger, claim))
            # Failing at once is what a pooled connection does after the server has restarted.
            if not (was_up and may_reconnect) or clock() > claim.asked_at + 1:
                raise
            may_reconnect = False
            continue
        if seen is not None:
            return CallerAttempt(ledger, claim, seen.effect) if claim.members else seen


def _try_to_claim(
    ledger: Ledger, call: NewCall, content: Content, claim: Claim, policy: CallPolicy
) -> CallSnapshot | None:
    """None if another's write got in between, and the caller has to read again."""
    begun = ledger.run(calls.begin(ledger.layout, call, claim, current_origin(ledger)))
    _check_place(ledger, call, begun)
    seen = begun.seen
    if seen is None or claim.members:
        return seen
    if not seen.by_caller:
        raise PayloadMismatch(
            f"{_named(call)} was enqueued for the relay, so no caller may perform it. "
            "Give the wrapped call a name that no destination has."
        )
    if seen.fingerprint != call.fingerprint and content.repeats(seen.fingerprint, seen.effect.body):
        call = call._replace(fingerprint=seen.fingerprint)
    if _has_expired(seen, policy) and ledger.run(
        expiry.forget(call.destination, [seen.effect.seq], policy.ttl or 0.0)
    ):
        return None
    if seen.fingerprint not in (call.fingerprint, ANY_CONTENT) and not policy.keeps_first:
        raise _other_content(call, 'give a new operation a new key, or pass on_mismatch="keep"')
    if seen.is_lapsed or seen.is_free:
        seen = ledger.run(calls.take(call, seen.effect.seq, claim))
        if seen and seen.is_free and seen.fingerprint != call.fingerprint:
            raise _other_content(call, "it is in doubt, so a resend needs the first arguments")
    return seen


def _call(namespace: str, request: CallRequest) -> NewCall:
    destination, key, content, slot = request
    place = slot and slot.place(namespace)
    id = effect_id(namespace, destination, key)
    return NewCall(id, destination, key, content.fingerprint, content.payload, place)


def _give_back(ledger: Ledger, claim: Claim) -> None:
    ledger.run(calls.give_back_unacknowledged(claim))


def _check_place(ledger: Ledger, call: NewCall, begun: FirstClaimResult) -> None:
    if call.place is None or begun.holder is None:
        return
    if begun.holder != call.destination:
        if call.place.is_step:
            ledger.run(jobs.dispute(call.place, call.destination))
        raise StepMismatch(
            f"Step {call.place.number} of the job {call.key.rpartition(':')[0]!r} is recorded as "
            f"{begun.holder}, but this code runs {call.destination} there. Nothing ran, and the "
            "job is kept. Restore the steps' names and order, and add new steps at the end."
        )
    if begun.was_disputed:
        ledger.run(jobs.dispute(call.place, None))


def _has_expired(seen: CallSnapshot, policy: CallPolicy) -> bool:
    settled = seen.lease_until is None and not seen.effect.in_doubt
    return settled and policy.ttl is not None and seen.changed_at + policy.ttl < seen.now


def _other_content(call: NewCall, fix: str) -> PayloadMismatch:
    return PayloadMismatch(
        f"{_named(call)} was first called with other arguments, so nothing ran. "
        f"Pass the same ones: {fix}."
    )


def _why_not(seen: CallSnapshot, request: CallRequest, policy: CallPolicy) -> Exception:
    effect, named = seen.effect, _named(request)
    if effect.state is State.FAILED:
        return rejections.from_stored(seen.rejection, effect, policy.rejected)
    if effect.state is State.CANCELLED and effect.status.stop is StopReason.REJECTED:
        return Rejected(f"{named} was rejected, and is not made again. Its error has been pruned.")
    if effect.state is State.CANCELLED:
        return EffectCancelled(
            f"{named} was cancelled by an operator, and was not applied. "
            "A new operation needs a new key.",
            effect,
        )
    if effect.state is State.RUNNING:
        return InProgress(
            f"{named} is still running in another caller after {describe_duration(policy.wait)}. "
            "Call again later for its result, or raise `wait`.",
            effect,
            retry_after=1.0,
        )
    later = describe_duration(seen.due_in)
    if not effect.in_doubt:
        return NotApplied(
            f"{named} was not applied, and the provider asked for no new try for another {later}.",
            retry_after=seen.due_in,
        )
    unknown = f"{named} may have been applied ({effect.error or 'no outcome was recorded'})"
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


def _named(call: CallRequest | NewCall) -> str:
    return f"{call.destination} {call.key!r}"
