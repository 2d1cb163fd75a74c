"""Stand-in destinations for `once` calls, so that a relay can run their lookups and handlers."""

from pathlib import Path
from typing import Any

from idempotency.calls import lookups
from idempotency.calls.policy import CallPolicy
from outbox.config.settings import Settings
from outbox.model.states import Contract, Ending, Outcome
from relay.destinations.attempts import Attempt
from relay.destinations.base import Destination, DestinationSettings


class WrappedCall(Destination):
    """A destination that sends nothing, and only carries a `once` call's lookup and handlers."""

    def __init__(self, policy: CallPolicy) -> None:
        handlers: dict[str, Any] = policy.handlers
        super().__init__(DestinationSettings(type=WrappedCall, **handlers), Path())
        self._contract = policy.contract
        self.lookup = lookups.lookup_of(policy) if policy.lookup else None

    @property
    def target(self) -> str:
        return self._contract.target

    @property
    def terms(self) -> Contract:
        return self._contract

    async def send(self, attempt: Attempt) -> Outcome:
        """Reject the effect, which was enqueued under a `once` call's name by mistake.

        A `once` call is run by its caller, and never by a relay.
        """
        detail = "this name belongs to a call that `once` wraps, and is no destination"
        return Outcome(Ending.REJECTED, detail, sent=False)


def wrapped_calls(settings: Settings) -> dict[str, Destination]:
    """Return a `WrappedCall`, by name, for each `once` call that has a lookup or a handler.

    Only calls that this process has imported, and that use the database in `settings`, count.
    """
    return {name: WrappedCall(policy) for name, policy in lookups.declared(settings).items()}
