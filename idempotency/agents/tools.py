"""Tool calls of AI agents. How a call ended is a value, with a sentence for the model."""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Concatenate, Generic, Literal, Unpack, overload

from idempotency.calls.claiming import CallRequest, JobStep, refuse_open_transaction
from idempotency.calls.decorator import P, R, Wrapped, declare, ledger_of
from idempotency.calls.flows import Blocking, Flow
from idempotency.calls.performing import drive, perform
from idempotency.calls.policy import CallOptions
from idempotency.serialization.arguments import Content
from outbox import (
    AsyncOutbox,
    DatabaseUnavailable,
    InvalidKey,
    InvalidPayload,
    Outbox,
    PayloadMismatch,
    SchemaError,
    State,
    StepMismatch,
    TransactionOpen,
)
from outbox.common.redaction import describe_error, safe_detail
from outbox.common.threads import is_async
from outbox.model.keys import KeyPart, effect_id, key_text
from outbox.store.idempotency import calls, tool_calls

_TURNS = "agent turns"  # the job that all tools of a turn share; no `Job` can have this name
_CHECK_FIRST = (
    "Do not repeat it. Check whether it took effect, or ask the user, before you act again."
)


@dataclass(frozen=True)
class ToolCall:
    """Which call this is. `turn` and `call` are positions, never ids that a model made up."""

    conversation: KeyPart
    turn: int
    call: int = 0

    def __post_init__(self) -> None:
        key_text((self.conversation,), "conversation")
        for name, position in (("turn", self.turn), ("call", self.call)):
            if type(position) is not int or not 0 <= position < 2**31:
                raise InvalidKey(
                    f"`{name}` is {position!r:.60}, not a position. Count from 0: a model's own "
                    "ids change when a turn is generated again."
                )


@dataclass(frozen=True)
class ToolResult(Generic[R]):
    """`failed` means certainly not applied. `value` is None unless the status is `applied`."""

    status: Literal["applied", "failed", "unknown"]
    message: str
    value: R | None = None

    def __str__(self) -> str:
        return self.message


class Tool:
    """Decorates a function. The result takes a `ToolCall` before the function's arguments."""

    def __init__(self, box: Outbox | AsyncOutbox, name: str, options: CallOptions) -> None:
        self._ledger, self._name, self._options = ledger_of(box), name, options
        self._policy = declare(self._ledger, name, options)

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: Callable[P, Awaitable[R]]
    ) -> Callable[Concatenate[ToolCall, P], Coroutine[Any, Any, ToolResult[R]]]: ...
    @overload
    def __call__(
        self, function: Callable[P, R]
    ) -> Callable[Concatenate[ToolCall, P], ToolResult[R]]: ...
    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        wrapped, awaited = Wrapped(function, self._options), is_async(function)

        def call(at: ToolCall, /, *args: Any, **kwargs: Any) -> Any:
            if not isinstance(at, ToolCall):
                raise InvalidKey(
                    f"The tool {self._name} takes ToolCall(conversation, turn, call) first."
                )
            return drive(self._run(at, wrapped, args, kwargs), awaited=awaited)

        async def call_async(at: ToolCall, /, *args: Any, **kwargs: Any) -> Any:
            return await call(at, *args, **kwargs)

        made = call_async if awaited else call
        made.__name__, made.__doc__ = getattr(function, "__name__", self._name), function.__doc__
        return made

    def _run(
        self, at: ToolCall, wrapped: Wrapped, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Flow[ToolResult[Any]]:
        name = self._name
        try:
            content = wrapped.parameters.content(wrapped.parameters.bind(args, kwargs))
        except (TypeError, InvalidPayload) as error:
            return ToolResult("failed", f"{name} was not run: bad arguments ({_brief(error)}).")
        try:
            first = yield Blocking(partial(self._first_of, at, content))
        except DatabaseUnavailable:
            return self._unreadable()
        call = partial(wrapped.function, *args, **kwargs)
        result: ToolResult[Any] = yield from self._make(first, content, wrapped.kind, call)
        if first == at:
            return result
        repeats = f"This counts as the equal call of turn {first.turn}, not as a second one."
        return replace(result, message=f"{repeats} {result.message}")

    def _first_of(self, at: ToolCall, content: Content) -> ToolCall:
        """An equal, earlier call whose outcome the model has not learnt, or else `at` itself."""
        ledger, name, conversation = self._ledger, self._name, key_text((at.conversation,))
        refuse_open_transaction(ledger, f"The tool {name}")
        use = tool_calls.ToolUse(
            ledger.effect_id(name, (at.conversation, at.turn, at.call)),
            name,
            conversation,
            lambda stored, payload: (
                stored == content.fingerprint or content.repeats(stored, payload)
            ),
            effect_id(ledger.check(), name, f"{conversation}:{content.fingerprint.hex()}"),
            _slot(at).place(ledger.check()),
            tool_calls.ToolCallPosition(at.turn, at.call),
        )
        return ToolCall(at.conversation, *ledger.run(tool_calls.first_of(use)))

    def _make(
        self, at: ToolCall, content: Content, kind: Any, call: partial[Any]
    ) -> Flow[ToolResult[Any]]:
        name, slot = self._name, _slot(at)
        request = CallRequest(name, f"{slot.key}:{at.call}", content, slot)
        try:
            value = yield from perform(self._ledger, request, self._policy, kind, call)
        except (PayloadMismatch, StepMismatch):
            return ToolResult(
                "unknown",
                f"{name} was not run now: an earlier try at this turn already made a different "
                "call in its place, which may have taken effect. Check what has been done, or "
                "ask the user, before you act again.",
            )
        except (SchemaError, TransactionOpen):
            raise  # the application's fault, about which a model can do nothing
        except Exception as error:
            return (yield from self._after(error, at, request))
        yield Blocking(partial(self._note_answered, at))
        return ToolResult("applied", f"{name} succeeded. Do not repeat it.", value)

    def _after(self, error: Exception, at: ToolCall, request: CallRequest) -> Flow[ToolResult[Any]]:
        """The ledger decides, since a rejection does not clear an earlier attempt's doubt."""
        ledger, name = self._ledger, self._name
        try:
            seen = yield Blocking(
                lambda: ledger.run(calls.find(ledger.effect_id(name, request.key)))
            )
        except DatabaseUnavailable:
            return self._unreadable()
        effect = seen and seen.effect
        if effect is None:
            return ToolResult("failed", f"{name} was not run, and nothing changed. Try later.")
        if effect.state in (State.SUCCEEDED, State.FAILED, State.CANCELLED):
            yield Blocking(partial(self._note_answered, at))
        if effect.state is State.SUCCEEDED:
            message = f"{name} succeeded, but its result is not available. Do not repeat it."
            return ToolResult("applied", message)
        if effect.state is State.RUNNING:
            return ToolResult("unknown", f"{name} is still running. {_CHECK_FIRST}")
        why = safe_detail(effect.error or describe_error(error), 300)
        if effect.in_doubt:
            message = f"It is unknown whether {name} took effect ({why}). {_CHECK_FIRST}"
            return ToolResult("unknown", message)
        advice = (
            "It may work later" if effect.state is State.PENDING else "Do not retry it as it is"
        )
        return ToolResult("failed", f"{name} failed, and nothing changed ({why}). {advice}.")

    def _note_answered(self, at: ToolCall) -> None:
        # If this write is lost, the next equal call reports this one, which is the safe side.
        with suppress(DatabaseUnavailable, TransactionOpen):
            refuse_open_transaction(self._ledger, f"The tool {self._name}")
            self._ledger.run(tool_calls.answered(_slot(at).place(self._ledger.check())))

    def _unreadable(self) -> ToolResult[Any]:
        return ToolResult("unknown", f"The outcome of {self._name} can't be read. {_CHECK_FIRST}")


def _slot(at: ToolCall) -> JobStep:
    return JobStep(_TURNS, key_text((at.conversation, at.turn)), at.call, is_step=False)


def _brief(error: Exception) -> str:
    return safe_detail(str(error), 300)


def tool(box: Outbox | AsyncOutbox, name: str, **options: Unpack[CallOptions]) -> Tool:
    """`once` for an agent's tool, keyed by conversation, turn and call."""
    return Tool(box, name, options)
