"""A repeatable step runs again where any other call would report that its result is lost."""

from dataclasses import replace
from functools import partial
from typing import Any

from idempotency.calls.claiming import CallRequest
from idempotency.calls.flows import Blocking, Flow
from idempotency.calls.performing import perform
from idempotency.calls.policy import CallPolicy
from outbox.errors import PayloadMismatch, ResultPruned, ResultUnavailable
from outbox.ledger import Ledger
from outbox.store.idempotency import calls, reruns

_MOST_RERUNS = 3  # more than one is needed only if other runs of the job get in between


def perform_repeatable(
    ledger: Ledger, request: CallRequest, policy: CallPolicy, kind: Any, function: partial[Any]
) -> Flow[Any]:
    for _ in range(_MOST_RERUNS):
        try:
            return (yield from perform(ledger, request, policy, kind, function))
        except ResultPruned:
            raise  # the job was over long ago, and a new value could start new work
        except ResultUnavailable as error:
            effect = error.effect
            if (effect.destination, effect.key) != (request.destination, request.key):
                raise  # about a call inside the step
            yield Blocking(partial(ledger.run, reruns.reopen(effect, "Its result was unreadable.")))
        except PayloadMismatch:
            if not (yield Blocking(partial(_reopen_if_outdated, ledger, request))):
                raise
            policy = replace(policy, keeps_first=True)  # which lets a pending call take new content
    return (yield from perform(ledger, request, policy, kind, function))


def _reopen_if_outdated(ledger: Ledger, request: CallRequest) -> bool:
    """An earlier step that ran again may have given this one new arguments."""
    assert request.slot is not None
    place = calls.StepPosition(
        ledger.effect_id(request.slot.job, request.slot.key), request.slot.number, True
    )
    seen = ledger.run(calls.find(ledger.effect_id(request.destination, request.key)))
    if seen is None or seen.fingerprint == request.content.fingerprint:
        return False  # the mismatch was about a call inside the step
    if not ledger.run(reruns.follows_a_rerun(place)):
        return False
    ledger.run(reruns.reopen(seen.effect, "An earlier step ran again, and changed its arguments."))
    return True
