"""Runs a quick repeatable step with no claim, and records it and its result in one commit.

A claim records that a step may have run, which does not matter for a repeatable step. But a claim
also keeps two runs from doing the same work, shows that a long step is under way, and is refused
during a pause. So the claim is skipped only for steps that have proved quick, and only within a
second of the last claim of a step with the same name.
"""

import time
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from idempotency.calls.attempts import running
from idempotency.calls.claiming import new_call
from idempotency.calls.flows import Blocking, Flow, Invoke
from idempotency.calls.performing import refuse_django_misuse
from idempotency.calls.requests import CallRequest, before_wrapped_call
from idempotency.calls.subjects import with_inherited_subject
from idempotency.jobs.files import keeper
from idempotency.serialization import results
from outbox.common.clock import clock
from outbox.common.stopping import inside_call
from outbox.cursors import current_origin
from outbox.errors import DatabaseUnavailable
from outbox.ledger import Ledger
from outbox.model.results import stored_result
from outbox.store.idempotency import calls, steps

QUICK = 0.05  # the most seconds that a quick step takes, with its commits
STREAK = 10  # how many quick steps in a row make the next one count as quick
CLAIM_LASTS = 1.0  # the seconds after a claim in which steps of its name need none
_MOST_PACES = 1000


class Pace:
    """Tracks whether the repeatable steps of one name and tenant are quick enough for no claim."""

    def __init__(self) -> None:
        self._streak, self._claimed_at = 0, 0.0

    def needs_claim(self, now: float) -> bool:
        return self._streak < STREAK or now > self._claimed_at + CLAIM_LASTS

    def note_success(self, began: float, *, was_claimed: bool) -> None:
        self._streak = self._streak + 1 if clock() - began < QUICK else 0
        if was_claimed:
            self._claimed_at = began

    def reset(self) -> None:
        self._streak = 0


_paces: WeakKeyDictionary[Ledger, dict[tuple[str, str | None], Pace]] = WeakKeyDictionary()


def pace_of(request: CallRequest) -> Pace:
    ledger, name = request.ledger.current, (request.destination, request.tenant)
    paces = _paces.get(ledger) or _paces.setdefault(ledger, {})
    if len(paces) > _MOST_PACES:
        paces.clear()
    return paces.get(name) or paces.setdefault(name, Pace())


def may_go_unclaimed(request: CallRequest) -> bool:
    """Return whether this step may run with no claim.

    It may not if it needs approval, or if the caller holds SQLite's write lock. Nor may it inside
    an `AtomicRequest`, whose Idempotency-Key must be claimed before any wrapped call runs.
    """
    return not (
        request.approval
        or before_wrapped_call.get()
        or request.ledger.transactions.holds_write_lock()
    )


def perform_unclaimed(
    request: CallRequest, kind: Any, function: partial[Any]
) -> Flow[tuple[Any, partial[Any] | None]]:
    """Run a new step with no claim, then record it with its result. Returns (result, None).

    If the step raises, or can't be recorded in one commit, this returns (None, stand_in). The
    caller must then perform the step with a claim, using `stand_in` as its function, so that the
    outcome is recorded. The first call of `stand_in` returns or raises what `function` just did,
    without running `function` again.
    """
    yield from refuse_django_misuse(request)
    call = new_call(request)
    effect = calls.new_effect(call, seq=0, now=round(time.time() * 1e6))
    try:
        with running(effect, []), inside_call(True):
            result = yield Invoke(function)
    except Exception as error:
        return None, _already_called(function, None, error)
    result = None if results.is_nothing(kind) else result
    stored = results.to_stored(result, kind, effect, keeper.MAX_STEP_RESULT_BYTES)
    if (yield Blocking(partial(_record, request, call, stored))):
        return result, None
    return None, _already_called(function, result, None)


def _record(request: CallRequest, call: calls.NewCall, stored: Any) -> bool:
    """Add the step as succeeded with the result `stored`, and return whether that worked."""
    ledger = request.ledger.current
    text, is_large = stored_result(stored, keeper.INLINE_WITH_STORE)
    if is_large or ledger.transactions.holds_write_lock():
        return False
    try:
        call = call._replace(subject=with_inherited_subject(request).subject)
        return ledger.run(steps.add_succeeded(ledger.layout, call, text, current_origin(ledger)))
    except DatabaseUnavailable:  # the claim tries a new connection, and finds out if this committed
        return False


def _already_called(function: partial[Any], result: Any, error: Exception | None) -> partial[Any]:
    """Return a stand-in for `function`, whose first call returns `result` or raises `error`.

    Later calls, which are retries, go to `function` itself.
    """
    is_first = True

    def call(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_first
        if not is_first:
            return function.func(*args, **kwargs)
        is_first = False
        if error is not None:
            raise error
        return result

    return partial(call, *function.args, **function.keywords)
