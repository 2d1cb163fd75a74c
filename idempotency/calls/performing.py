"""Performs a wrapped call: claims its effect, runs the function, and records the outcome."""

from contextlib import suppress
from functools import partial
from typing import Any

from tenacity import RetryAction, RetryCallState

from idempotency.calls.attempts import CallerAttempt, note_error
from idempotency.calls.claiming import claim_or_wait
from idempotency.calls.flows import Blocking, Flow, Invoke, Sleep, setting
from idempotency.calls.policy import CallPolicy
from idempotency.calls.requests import (
    CallRequest,
    JobStep,
    refuse_atomic_block,
    refuse_open_transaction,
    refuse_real_database,
)
from idempotency.calls.subjects import is_wrapped_twice
from idempotency.serialization import rejections, results
from outbox.common.redaction import describe_error
from outbox.common.stopping import JobSuspended
from outbox.db.adapters import django
from outbox.errors import (
    DatabaseUnavailable,
    NoResult,
    NotApplied,
    PayloadMismatch,
    Rejected,
    ResultPruned,
    ResultUnavailable,
    TransactionOpen,
)
from outbox.ledger import Ledger
from outbox.model.effects import Effect
from outbox.model.outcomes import SUSPENDED, outcome_of_error
from outbox.model.results import stored_result
from outbox.model.states import FOREVER, Ending, Outcome, State
from outbox.store.idempotency.calls import CallSnapshot
from outbox.store.idempotency.jobs import Obstacle, set_mismatch

GUARDED = "__outbox_once__"  # set on the functions that `once` returns


class ResultKeeper:
    """Converts a call's result to its stored form and back. Jobs extend this to save files too."""

    def store(self, result: Any, kind: Any, attempt: CallerAttempt) -> Flow[Any]:
        """Return the JSON value to save for `result`, whose declared type is `kind`.

        If this raises, the call is recorded as being in doubt.
        """
        yield from ()
        return results.to_stored(result, kind, attempt.effect)

    def load(self, effect: Effect, kind: Any) -> Flow[Any]:
        """Return a succeeded effect's saved result, decoded to the type `kind`."""
        yield from ()
        return results.from_stored(effect, kind)

    def discard_attempt(self) -> Flow[None]:
        """Undo an attempt's changes to local files. This base class has no files, so does nothing.

        It is called if the attempt failed, or if another attempt's result was saved first.
        """
        yield from ()


IN_THE_LEDGER = ResultKeeper()


def perform(
    request: CallRequest, kind: Any, function: partial[Any], keeper: ResultKeeper = IN_THE_LEDGER
) -> Flow[Any]:
    """Return the effect's saved result, or else call `function`, save its result and return it.

    `kind` is the type that a saved result is decoded to.
    """
    yield from refuse_django_misuse(request)
    try:
        return (yield from _perform(request, kind, function, keeper))
    except (NotApplied, Rejected) as error:
        note_error(error)
        raise
    except (NoResult, PayloadMismatch) as error:
        if (step := request.step) and step.is_step and (obstacle := _obstacle(error)):
            with suppress(DatabaseUnavailable, TransactionOpen):  # the next run records it
                yield Blocking(partial(_record_obstacle, request.ledger, step, obstacle))
        raise


def refuse_django_misuse(request: CallRequest) -> Flow[None]:
    """Raise if the call is in an atomic block, or in a test that would use the real database."""
    if django.is_loaded():
        refuse_real_database(request)
        yield from refuse_atomic_block(request)


def _record_obstacle(ledger: Ledger, step: JobStep, obstacle: Obstacle) -> None:
    """Record why the job can't get past this step, so that `outbox status` reports it as stuck."""
    refuse_open_transaction(ledger, f"The job {step.job} {step.key!r}")
    ledger.run(set_mismatch(step.position(ledger), obstacle))


def _obstacle(error: NoResult | PayloadMismatch) -> Obstacle | None:
    """Return why the job is stuck, if every later run would raise `error` too, or else None."""
    if isinstance(error, PayloadMismatch):
        return Obstacle.OTHER_ARGUMENTS
    if isinstance(error, ResultUnavailable):
        return None if isinstance(error, ResultPruned) else Obstacle.NO_RESULT
    return Obstacle.CLOSED if error.effect.state in (State.CANCELLED, State.ABANDONED) else None


def _perform(
    request: CallRequest, kind: Any, function: partial[Any], keeper: ResultKeeper
) -> Flow[Any]:
    policy = request.policy
    # Tenacity logs the repr of the function, and that of a partial shows every argument.
    tries = policy.retry and RetryCallState(
        policy.retry, function.func, function.args, function.keywords
    )
    while True:
        attempt = yield from claim_or_wait(request)
        if not isinstance(attempt, CallerAttempt):
            return (yield from keeper.load(attempt, kind))
        try:
            with attempt.as_current(), setting(is_wrapped_twice, hasattr(function.func, GUARDED)):
                result = yield Invoke(function)
        except GeneratorExit:
            raise
        except BaseException as error:
            seen = yield from _record_error(attempt, error, policy, function.func)
            yield from keeper.discard_attempt()
            pause = _pause_before_retry(tries, error, seen) if tries and seen else None
            if pause is None:
                raise
            yield Sleep(pause)
        else:
            return (yield from _record_result(request, attempt, result, kind, keeper))


def _record_error(
    attempt: CallerAttempt, error: BaseException, policy: CallPolicy, function: object
) -> Flow[CallSnapshot | None]:
    """Record the outcome of an attempt whose function raised, and return the effect's new state."""
    outcome = outcome_of_error(error, policy.not_applied, policy.rejected)
    # NotApplied or Rejected from a nested wrapped call is only about that call. The function may
    # have acted before it, so the outcome of this attempt is unknown.
    is_from_inner_call = (
        any(error is inner for inner in attempt.inner_errors)
        and not isinstance(error, policy.not_applied + policy.rejected)
        and not (hasattr(function, GUARDED) or policy.contract.dedupes_for == FOREVER)
    )
    if outcome.ending is Ending.UNKNOWN or is_from_inner_call:
        outcome = Outcome(Ending.UNKNOWN, outcome.detail)  # drops any delay, which only relays use
    if isinstance(error, JobSuspended) and policy.contract.dedupes_for == FOREVER:
        outcome = SUSPENDED
    rejection = rejections.to_stored(error) if outcome.ending is Ending.REJECTED else None
    seen: CallSnapshot | None = None
    with suppress(DatabaseUnavailable):  # the call's own exception is the one to raise
        seen = yield Blocking(partial(attempt.finish, outcome, rejection))
    return seen


def _record_result(
    request: CallRequest, attempt: CallerAttempt, result: Any, kind: Any, keeper: ResultKeeper
) -> Flow[Any]:
    """Save the result of an attempt that succeeded, and return the value for the caller.

    If another attempt's result was saved first, the caller gets that one.
    """
    result = None if results.is_nothing(kind) else result
    try:
        stored = yield from keeper.store(result, kind, attempt)
    except Exception as error:  # the function did run, whatever `not_applied` says of this error
        detail = f"the step returned, but its files could not be saved: {describe_error(error)}"
        with suppress(DatabaseUnavailable):
            yield Blocking(partial(attempt.finish, Outcome(Ending.UNKNOWN, detail)))
        raise
    try:
        seen = yield Blocking(partial(attempt.finish, Outcome(Ending.APPLIED, result=stored)))
    except DatabaseUnavailable as error:
        if request.step:  # later steps must not build on a value that a resumed job might not get
            raise
        results.log.warning("%r succeeded, which is not recorded yet. %s", attempt.effect, error)
        return result
    if seen is None or seen.effect.result_json == stored_result(stored)[0]:
        return result
    if seen.effect.pruned and not request.step:  # erased while it ran; only a job must stop here
        return result
    yield from keeper.discard_attempt()  # another attempt's result was saved first
    return (yield from keeper.load(seen.effect, kind))


def _pause_before_retry(
    tries: RetryCallState, error: BaseException, seen: CallSnapshot
) -> float | None:
    """Return the seconds to wait before the next attempt, or None if there is to be none.

    There is one only if the effect `seen` is pending again, and the call's `retry` option allows it
    after `error`. `tries` is tenacity's state for that option, and is updated here.
    """
    if seen.effect.state is not State.PENDING or not isinstance(error, Exception):
        return None
    retrying = tries.retry_object
    tries.set_exception((type(error), error, error.__traceback__))
    if not (retrying.enabled and retrying.retry(tries)):
        return None
    if retrying.after is not None:
        retrying.after(tries)
    tries.upcoming_sleep = pause = max(retrying.wait(tries), seen.due_in)
    if retrying.stop(tries):
        return None
    tries.next_action = RetryAction(pause)
    if retrying.before_sleep:
        retrying.before_sleep(tries)
    tries.idle_for += pause
    tries.prepare_for_next_attempt()
    return pause
