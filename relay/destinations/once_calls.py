"""Calls that `once` wraps. Their callers perform them, so the relay only looks them up."""

from pathlib import Path

from idempotency.calls import lookups
from idempotency.calls.policy import CallPolicy
from outbox.config.settings import Settings
from outbox.model.states import Contract, Ending, Outcome
from relay.destinations.attempts import Attempt
from relay.destinations.base import Destination, DestinationSettings


class WrappedCall(Destination):
    def __init__(self, policy: CallPolicy) -> None:
        super().__init__(DestinationSettings(type=WrappedCall), Path())
        self._contract, self.lookup = policy.contract, lookups.lookup_of(policy)

    @property
    def target(self) -> str:
        return self._contract.target

    @property
    def terms(self) -> Contract:
        return self._contract

    async def send(self, attempt: Attempt) -> Outcome:
        """Reached only by what was enqueued under this name, as wrapped calls are never queued."""
        detail = "this name belongs to a call that `once` wraps, and is no destination"
        return Outcome(Ending.REJECTED, detail, sent=False)


def wrapped_calls(settings: Settings) -> dict[str, Destination]:
    """Those with a lookup, once the settings' `imports` are imported."""
    return {name: WrappedCall(policy) for name, policy in lookups.declared(settings).items()}
