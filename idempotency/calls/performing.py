"""Claim, commit, call, save."""

from contextlib import suppress
from functools import partial
from typing import Any

from tenacity import RetryAction, RetryCallState

from idempotency.calls import flows
from idempotency.calls.claiming import CallRequest, begin, note_obstacle
from idempotency.calls.flows import Blocking, Flow, Invoke, Sleep
from idempotency.calls.holding import CallerAttempt, note_error
from idempotency.calls.policy import CallPolicy
from idempotency.serialization import rejections, results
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
from outbox.model.outcomes import outcome_of_error
from outbox.model.results import stored_result
from outbox.model.states import FOREVER, Ending, Outcome, State
from outbox.store.idempotency.calls import CallSnapshot
from outbox.store.idempotency.jobs import Obstacle

GUARDED = "__outbox_once__"  # set on the functions that `once` returns


def perform(
    ledger: Ledger, request: CallRequest, policy: CallPolicy, kind: Any, function: partial[Any]
) -> Flow[Any]:
    """The effect's result, as a `kind`: the saved one, or else what `function` returns."""
    try:
        return (yield from _perform(ledger, request, policy, kind, function))
    except (NotApplied, Rejected) as error:
        note_error(error)
        raise
    except (NoResult, PayloadMismatch) as error:
        if request.slot and request.slot.is_step and (obstacle := _obstacle(error)):
            with suppress(DatabaseUnavailable, TransactionOpen):  # the next run notes it
                yield Blocking(partial(note_obstacle, ledger, request.slot, obstacle))
        raise


def _obstacle(error: NoResult | PayloadMismatch) -> Obstacle | None:
    """Why every later run of the job will raise this too, if it will."""
    if isinstance(error, PayloadMismatch):
        return Obstacle.OTHER_ARGUMENTS
    if isinstance(error, ResultUnavailable):
        return None if isinstance(error, ResultPruned) else Obstacle.NO_RESULT
    return Obstacle.CLOSED if error.effect.state in (State.CANCELLED, State.ABANDONED) else None


def _perform(
    ledger: Ledger, request: CallRequest, policy: CallPolicy, kind: Any, function: partial[Any]
) -> Flow[Any]:
    # Not the partial itself: tenacity would log its repr, which shows every argument.
    tries = policy.retry and RetryCallState(
        policy.retry, function.func, function.args, function.keywords
    )
    while True:
        held = yield from begin(ledger, request, policy)
        if not isinstance(held, CallerAttempt):
            return results.from_stored(held, kind)
        try:
            with held.as_current():
                result = yield Invoke(function)
        except GeneratorExit:
            raise
        except BaseException as error:
            seen = yield from _record_error(held, error, policy, function.func)
            pause = _pause_before_retry(tries, error, seen) if tries and seen else None
            if pause is None:
                raise
            yield Sleep(pause)
        else:
            return (yield from _record_result(held, result, kind, is_step=request.slot is not None))


def drive(flow: Flow[Any], *, awaited: bool) -> Any:
    return flows.run_async(flow) if awaited else flows.run(flow)


def _is_about_a_part(
    error: BaseException, held: CallerAttempt, policy: CallPolicy, function: object
) -> bool:
    """That an inner call did nothing does not undo what the function did before it."""
    return (
        any(error is inner for inner in held.inner_errors)
        and not isinstance(error, policy.not_applied + policy.rejected)
        and not (hasattr(function, GUARDED) or policy.contract.dedupes_for == FOREVER)
    )


def _record_error(
    held: CallerAttempt, error: BaseException, policy: CallPolicy, function: object
) -> Flow[CallSnapshot | None]:
    outcome = outcome_of_error(error, policy.not_applied, policy.rejected)
    if outcome.ending is Ending.UNKNOWN or _is_about_a_part(error, held, policy, function):
        outcome = Outcome(Ending.UNKNOWN, outcome.detail)  # only the relay parks what waits
    rejection = rejections.to_stored(error) if outcome.ending is Ending.REJECTED else None
    seen: CallSnapshot | None = None
    with suppress(DatabaseUnavailable):  # the call's own exception is the one to raise
        seen = yield Blocking(partial(held.finish, outcome, rejection))
    return seen


def _record_result(held: CallerAttempt, result: Any, kind: Any, *, is_step: bool) -> Flow[Any]:
    if results.is_nothing(kind):
        result = None
    stored = None if results.is_nothing(kind) else results.to_stored(result, kind, held.effect)
    try:
        seen = yield Blocking(partial(held.finish, Outcome(Ending.APPLIED, result=stored)))
    except DatabaseUnavailable as error:
        if is_step:  # later steps must not build on a value that a resumed job might not get
            raise
        results.log.warning("%r succeeded, which is not recorded yet. %s", held.effect, error)
        return result
    if seen is None or seen.effect.result_json == stored_result(stored)[0]:
        return result
    return results.from_stored(seen.effect, kind)  # another attempt's result was saved first


def _pause_before_retry(
    tries: RetryCallState, error: BaseException, seen: CallSnapshot
) -> float | None:
    """Tenacity is asked only about what the rules allow to be sent again."""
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
