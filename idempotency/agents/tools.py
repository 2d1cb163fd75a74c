"""`tool`: keeps a tool in your own agent loop from acting twice, and reports to the model."""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Concatenate, Unpack, overload

from idempotency.agents.reports import ToolFunction
from idempotency.agents.reports import ToolResult as ToolResult
from idempotency.calls.decorator import P, R, declare, ledger_of
from idempotency.calls.flows import Blocking, Flow, run_or_await
from idempotency.calls.policy import CallOptions, OnceOptions
from idempotency.calls.requests import JobStep, refuse_open_transaction
from idempotency.serialization.arguments import Content
from outbox import (
    AsyncOutbox,
    DatabaseUnavailable,
    InvalidKey,
    InvalidPayload,
    Outbox,
    TransactionOpen,
)
from outbox.common.threads import is_async
from outbox.model.keys import KeyPart, effect_id, key_text
from outbox.store.idempotency import tool_calls

# A turn's tool calls are stored as the steps of a job with this name, which no `Job` can have.
_TURNS = "agent turns"


@dataclass(frozen=True)
class ToolCall:
    """Identifies a tool call by its position: the conversation, the turn, and the call in the turn.

    The model's own id for a call is not used, since it changes when a turn is generated again.
    """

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


class Tool:
    """The decorator that `tool` returns.

    The decorated function takes a `ToolCall` before its own arguments, and returns a `ToolResult`.
    """

    def __init__(self, box: Outbox | AsyncOutbox, name: str, options: CallOptions) -> None:
        self._ledger, self._name, self._options = ledger_of(box), name, options
        declare(self._ledger, name, options)

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: Callable[P, Awaitable[R]]
    ) -> Callable[Concatenate[ToolCall, P], Coroutine[Any, Any, ToolResult[R]]]: ...
    @overload
    def __call__(
        self, function: Callable[P, R]
    ) -> Callable[Concatenate[ToolCall, P], ToolResult[R]]: ...
    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        target = ToolFunction(self._ledger, self._name, function, self._options)
        awaited = is_async(function)

        def call(at: ToolCall, /, *args: Any, **kwargs: Any) -> Any:
            if not isinstance(at, ToolCall):
                raise InvalidKey(
                    f"The tool {self._name} takes ToolCall(conversation, turn, call) first."
                )
            return run_or_await(self._run(at, target, args, kwargs), awaited=awaited)

        async def call_async(at: ToolCall, /, *args: Any, **kwargs: Any) -> Any:
            return await call(at, *args, **kwargs)

        wrapper = call_async if awaited else call
        wrapper.__name__ = getattr(function, "__name__", self._name)
        wrapper.__doc__ = function.__doc__
        return wrapper

    def _run(
        self, at: ToolCall, target: ToolFunction, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Flow[ToolResult[Any]]:
        wrapped = target.wrapped
        try:
            bound = wrapped.parameters.bind(args, kwargs)
            content = wrapped.parameters.content(bound)
        except (TypeError, InvalidPayload) as error:
            return target.bad_arguments(error).result
        try:
            first = yield Blocking(partial(self._original_call, at, content))
        except DatabaseUnavailable:
            return target.unreadable().result
        step = _step(first)
        request = target.request(f"{step.key}:{first.call}", content, bound, step)
        call = partial(wrapped.function, *args, **kwargs)
        result, is_final, _ = yield from target.perform(request, call)
        if is_final:
            yield Blocking(partial(self._note_answered, first))
        if first == at:
            return result
        repeats = f"This counts as the equal call of turn {first.turn}, not as a second one."
        return replace(result, message=f"{repeats} {result.message}")

    def _original_call(self, at: ToolCall, content: Content) -> ToolCall:
        """Return the tool call whose effect the call `at` must use, which is usually `at` itself.

        If an earlier call had equal arguments and the model was never told how it ended, this
        returns that call, so that the tool does not run a second time.
        """
        ledger, name, conversation = self._ledger, self._name, key_text((at.conversation,))
        refuse_open_transaction(ledger, f"The tool {name}")
        use = tool_calls.ToolUse(
            ledger.effect_id(name, (at.conversation, at.turn, at.call)),
            name,
            conversation,
            content.matches,
            effect_id(ledger.check(), name, f"{conversation}:{content.fingerprint.hex()}"),
            _step(at).position(ledger),
            tool_calls.ToolCallPosition(at.turn, at.call),
        )
        return ToolCall(at.conversation, *ledger.run(tool_calls.first_of(use)))

    def _note_answered(self, at: ToolCall) -> None:
        """Record that the model has the call's final outcome, so an equal call is now a new one."""
        # If this write fails, the next equal call counts as a repeat, so nothing happens twice.
        with suppress(DatabaseUnavailable, TransactionOpen):
            refuse_open_transaction(self._ledger, f"The tool {self._name}")
            self._ledger.run(tool_calls.answered(_step(at).position(self._ledger)))


def _step(at: ToolCall) -> JobStep:
    return JobStep(_TURNS, key_text((at.conversation, at.turn)), at.call, is_step=False)


def tool(box: Outbox | AsyncOutbox, name: str, **options: Unpack[OnceOptions]) -> Tool:
    """Return a decorator like `once` for an agent's tool, which reports errors instead of raising.

    Each call is keyed by its `ToolCall`: the conversation, the turn, and the call's number.
    """
    return Tool(box, name, options)
