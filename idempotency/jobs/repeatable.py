"""Runs a repeatable step again if its saved result is unreadable or its arguments are outdated."""

from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from idempotency.calls.flows import Blocking, Flow
from idempotency.calls.performing import ResultKeeper, perform
from idempotency.calls.policy import CallPolicy
from idempotency.calls.requests import CallRequest
from outbox.errors import PayloadMismatch, ResultPruned, ResultUnavailable
from outbox.model.states import FOREVER
from outbox.store.idempotency import calls, reruns

_MOST_RERUNS = 3  # more than one is needed only if other runs of the job get in between


def as_repeatable(policy: CallPolicy) -> CallPolicy:
    """Return a copy of `policy` with `dedupes_for="forever"`, so that a step may run again."""
    return replace(policy, contract=structs.replace(policy.contract, dedupes_for=FOREVER))


def perform_repeatable(
    request: CallRequest, kind: Any, function: partial[Any], keeper: ResultKeeper
) -> Flow[Any]:
    """Return a repeatable step's saved result, or else run the step and save its result.

    A step that has succeeded runs again if its result is unreadable, or if an earlier step ran
    again and changed this step's arguments.
    """
    ledger = request.ledger
    for _ in range(_MOST_RERUNS):
        try:
            return (yield from perform(request, kind, function, keeper))
        except ResultPruned:
            raise  # the job ended long ago, and a new value could make later steps run again
        except ResultUnavailable as error:
            effect = error.effect
            if (effect.destination, effect.key) != (request.destination, request.key):
                raise  # the error is about a call inside the step
            yield Blocking(partial(ledger.run, reruns.reopen(effect, "Its result was unreadable.")))
        except PayloadMismatch:
            if not (yield Blocking(partial(_reopen_if_outdated, request))):
                raise
            # With `keeps_first`, the reopened step may take its new arguments.
            request = request._replace(policy=replace(request.policy, keeps_first=True))
    return (yield from perform(request, kind, function, keeper))


def _reopen_if_outdated(request: CallRequest) -> bool:
    """Make this step pending again if its arguments differ because an earlier step was rerun.

    Returns whether this step was reopened.
    """
    ledger = request.ledger
    assert request.step is not None
    seen = ledger.run(calls.find(request.effect_id()))
    if seen is None or seen.fingerprint == request.content.fingerprint:
        return False  # the mismatch was about a call inside the step
    if not ledger.run(reruns.follows_a_rerun(request.step.position(ledger))):
        return False
    ledger.run(reruns.reopen(seen.effect, "An earlier step ran again, and changed its arguments."))
    return True
