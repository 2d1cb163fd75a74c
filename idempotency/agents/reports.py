"""Runs a tool's function as a wrapped call, and describes the outcome in words for the model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from inspect import BoundArguments
from typing import Any, Generic, Literal, NamedTuple

from idempotency.calls.decorator import R, Wrapped, declare
from idempotency.calls.flows import Await, Blocking, Flow
from idempotency.calls.lookups import look_up
from idempotency.calls.performing import GUARDED, ResultKeeper, perform
from idempotency.calls.policy import CallOptions
from idempotency.calls.requests import CallRequest, JobStep
from idempotency.serialization import results
from idempotency.serialization.arguments import Content
from outbox import (
    AwaitingApproval,
    DatabaseUnavailable,
    Effect,
    EffectCancelled,
    PayloadMismatch,
    ResultUnavailable,
    SchemaError,
    State,
    StepMismatch,
    TransactionOpen,
)
from outbox.common.redaction import describe_error, safe_detail
from outbox.ledger import Ledger
from outbox.model.states import Approval
from outbox.store.delivery.rows import to_json
from outbox.store.idempotency import calls

_CHECK_FIRST = (
    "Do not repeat it. Check whether it took effect, or ask the user, before you act again."
)


@dataclass(frozen=True)
class ToolResult(Generic[R]):
    """How a tool call ended, with a `message` to give the model.

    `failed` means that the tool certainly took no effect. Only `applied` comes with a `value`.
    """

    status: Literal["applied", "failed", "unknown"]
    message: str
    value: R | None = None

    def __str__(self) -> str:
        return self.message


class ToolReport(NamedTuple):
    """A `ToolResult` for the model, plus `is_final` and `error`, which only our own code reads."""

    result: ToolResult[Any]
    is_final: bool = False  # the effect has ended, so a repeat would get the same outcome
    error: Exception | None = None  # what the call raised. An applied call then has no value.


class ToolResultKeeper(ResultKeeper):
    """Stores a tool's return values, reads them back, and turns them into text for the model.

    A framework's adapter can extend it to handle that framework's own types.
    """

    def read(self, effect: Effect, kind: Any) -> Any:
        return results.from_stored(effect, kind)

    def load(self, effect: Effect, kind: Any) -> Flow[Any]:
        yield from ()
        return self.read(effect, kind)

    def show(self, value: Any) -> str | None:
        """Return a value as text for the model."""
        return to_json(results.found_to_stored(value))


class ToolFunction:
    """Runs a tool's function as a wrapped call, and returns a report where `once` would raise."""

    def __init__(
        self,
        ledger: Ledger,
        name: str,
        function: Callable[..., Any],
        options: CallOptions,
        keeper: ToolResultKeeper | None = None,
    ) -> None:
        self._keeper = keeper or ToolResultKeeper()
        if is_once := hasattr(function, GUARDED):
            # The function is wrapped by `once` itself, which makes it safe to call again.
            options = {"dedupes_for": "forever", **options}
        self.ledger, self.name, self.wrapped = ledger, name, Wrapped(function, options)
        self._policy = policy = declare(ledger, name, options)
        if is_once:
            self._policy = replace(
                policy,
                not_applied=(*policy.not_applied, AwaitingApproval),
                rejected=(*policy.rejected, EffectCancelled),
            )

    def request(
        self, key: str, content: Content, bound: BoundArguments, step: JobStep | None = None
    ) -> CallRequest:
        per_call = self.wrapped.per_call(bound)
        return CallRequest(self.ledger, self._policy, self.name, key, content, step, **per_call)

    def perform(self, request: CallRequest, call: partial[Any]) -> Flow[ToolReport]:
        """Call the function and report its outcome.

        If the effect has succeeded before, or may not be tried again, its saved outcome is reported
        and nothing runs.
        """
        try:
            value = yield from perform(request, self.wrapped.result_type, call, self._keeper)
        except (PayloadMismatch, StepMismatch) as error:
            message = (
                f"{self.name} was not run now: an earlier try already made a different call in "
                "its place, which may have taken effect. Check what has been done, or ask the "
                "user, before you act again."
            )
            return ToolReport(ToolResult("unknown", message), error=error)
        except (SchemaError, TransactionOpen):
            raise  # the application's fault, about which a model can do nothing
        except Exception as error:
            # The error alone would mislead, since an earlier attempt may have applied the effect.
            try:
                effect = yield Blocking(partial(self.find, request.effect_id()))
            except DatabaseUnavailable:
                return self.unreadable()._replace(error=error)
            return self.describe(effect, error)._replace(error=error)
        return self._succeeded(value)

    def check(self, effect: Effect) -> Flow[ToolReport]:
        """Report how an earlier call ended, asking the lookup if in doubt. The tool is not run."""
        if effect.state in (State.RUNNING, State.UNKNOWN, State.PENDING):
            yield Blocking(partial(self.ledger.run, calls.recover(self.name, effect.seq)))
            effect = (yield Blocking(partial(self.find, effect.id_text))) or effect
        if self._policy.lookup and effect.in_doubt and effect.state is not State.RUNNING:
            yield Await(partial(look_up, self.ledger, effect, self._policy))
            effect = (yield Blocking(partial(self.find, effect.id_text))) or effect
        return self.describe(effect)

    def find(self, effect_id: str) -> Effect | None:
        seen = self.ledger.run(calls.find(effect_id))
        return seen.effect if seen else None

    def describe(self, effect: Effect | None, error: Exception | None = None) -> ToolReport:
        """Describe an effect's state to the model. `error` is the reason if none is recorded."""
        name = self.name
        if effect is None:
            message = f"{name} was not run, and nothing changed. Try later."
            return ToolReport(ToolResult("failed", message))
        if effect.state is State.SUCCEEDED:
            try:
                return self._succeeded(self._keeper.read(effect, self.wrapped.result_type))
            except ResultUnavailable as unavailable:
                message = f"{name} succeeded, but its result is not available. Do not repeat it."
                return ToolReport(ToolResult("applied", message), True, unavailable)
        if effect.state is State.RUNNING:
            return ToolReport(ToolResult("unknown", f"{name} is still running. {_CHECK_FIRST}"))
        is_final = effect.state in (State.FAILED, State.CANCELLED)
        why = safe_detail(effect.error or (describe_error(error) if error else effect.state), 300)
        if effect.awaits_approval or (isinstance(error, AwaitingApproval) and not effect.in_doubt):
            message = (
                f"{name} has not run: it waits for a person's approval. Do not try another way. "
                "Call it again with the same arguments once they have decided."
            )
            return ToolReport(ToolResult("failed", message))
        if effect.status.approval is Approval.DENIED:
            message = f"{name} was not run, and nothing changed ({why}). Do not try another way."
            return ToolReport(ToolResult("failed", message), is_final)
        if effect.in_doubt:
            message = f"It is unknown whether {name} took effect ({why}). {_CHECK_FIRST}"
            return ToolReport(ToolResult("unknown", message), is_final)
        advice = (
            "It may work later" if effect.state is State.PENDING else "Do not retry it as it is"
        )
        message = f"{name} failed, and nothing changed ({why}). {advice}."
        return ToolReport(ToolResult("failed", message), is_final)

    def bad_arguments(self, error: Exception) -> ToolReport:
        why = safe_detail(str(error), 300)
        return ToolReport(ToolResult("failed", f"{self.name} was not run: bad arguments ({why})."))

    def unreadable(self) -> ToolReport:
        message = f"The outcome of {self.name} can't be read. {_CHECK_FIRST}"
        return ToolReport(ToolResult("unknown", message))

    def _succeeded(self, value: Any) -> ToolReport:
        message = f"{self.name} succeeded. Do not repeat it."
        if value is not None:
            message += f" Its result: {self._keeper.show(value)}"
        return ToolReport(ToolResult("applied", message, value), is_final=True)
