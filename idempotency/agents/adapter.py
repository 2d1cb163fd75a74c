"""The part of `once_tool` that all frameworks share. Each framework's module subclasses it."""

import asyncio
import inspect
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from inspect import BoundArguments
from typing import Any, ClassVar, Unpack, get_type_hints
from uuid import UUID

from idempotency.agents.repeats import Choice, choose
from idempotency.agents.reports import ToolFunction, ToolReport, ToolResult, ToolResultKeeper
from idempotency.agents.signatures import ContextParameter, with_context
from idempotency.agents.transcripts import Transcript, digest
from idempotency.calls.decorator import ledger_of
from idempotency.calls.flows import CANCELLATION_POINT, Blocking, Flow
from idempotency.calls.policy import OnceOptions
from idempotency.calls.requests import CallRequest, refuse_open_transaction
from outbox import (
    AsyncOutbox,
    DatabaseUnavailable,
    Effect,
    InvalidKey,
    InvalidPayload,
    NoResult,
    NotApplied,
    Outbox,
    PayloadMismatch,
    Rejected,
    SettingsError,
    State,
    TransactionOpen,
)
from outbox.model.keys import Key, KeyPart, effect_id, key_text
from outbox.store.idempotency import agent_calls

log = logging.getLogger("outbox.once")

_REPEAT = "This counts as an earlier, equal call, not as a second one."


class Adapter(ABC):
    """The base class of each framework's `once_tool` decorator, which stops a tool acting twice.

    Users write `@once_tool` below the framework's own tool decorator. A subclass says how to read
    the conversation from the framework's context object, and how to answer the model.
    """

    context_type: ClassVar[Any]  # the annotation that makes the framework pass its context
    context_goes_first: ClassVar[bool] = True
    pauses: ClassVar[tuple[type[Exception], ...]] = ()  # exceptions that suspend the agent's run
    model_errors: ClassVar[tuple[type[Exception], ...]] = ()  # exceptions meant for the model
    keeper: ClassVar[ToolResultKeeper] = ToolResultKeeper()

    def __init__(
        self,
        box: Outbox | AsyncOutbox,
        name: str | None = None,
        *,
        key: Callable[..., Key] | None = None,
        conversation: Callable[[Any], KeyPart] | None = None,
        **options: Unpack[OnceOptions],
    ) -> None:
        """Set up the decorator. `options` are those of `once`.

        `name` is the destination, by default the function's name. `key` computes the effect's key
        from the tool's arguments. If `key` is given, calls with the same key share one effect, even
        in different conversations. `conversation` reads the conversation's id from the framework's
        context.
        """
        for option, given in (("key", key), ("conversation", conversation)):
            if given is not None and not callable(given):
                raise SettingsError(f"once_tool: {option} is {given!r:.60}. Pass a function.")
        self._ledger, self._name, self._options = ledger_of(box), name, options
        self._key, self._conversation = key, conversation or self.conversation
        self._tools: dict[str, ToolFunction] = {}
        self._checker: str | None = None

    @abstractmethod
    def is_context(self, name: str, annotation: Any) -> bool:
        """Return whether the framework passes its context object in this parameter of a tool."""

    def is_injected(self, name: str, annotation: Any) -> bool:
        """Return whether the framework, and not the model, fills in this parameter of a tool."""
        return False

    @abstractmethod
    def conversation(self, context: Any) -> KeyPart:
        """Return the conversation's id. Raise InvalidKey if a resumed run would get another id."""

    @abstractmethod
    def identify(self, context: Any) -> tuple[Transcript, str] | str:
        """Return what identifies the running tool call within its conversation.

        That is the conversation's transcript with the model's id for the call, or else an
        idempotency key that the client sent.
        """

    @abstractmethod
    def reply(self, context: Any, result: ToolResult[Any]) -> Any:
        """Give the model `result.message` in place of the tool's value, by returning or raising."""

    def deliver(self, context: Any, value: Any) -> Any:
        """Return the tool's value to the framework. A subclass can adapt a replayed value here."""
        return value

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        name, given = self._name or function.__name__, self._options.get("exclude", ())
        hints = get_type_hints(function, include_extras=True)
        injected = [
            parameter
            for parameter in inspect.signature(function).parameters
            if self.is_context(parameter, hints.get(parameter))
            or self.is_injected(parameter, hints.get(parameter))
        ]
        exclude: Collection[str] = [*([given] if isinstance(given, str) else given), *injected]
        options: OnceOptions = {**self._options, "exclude": exclude}
        tool = self._tools[name] = ToolFunction(self._ledger, name, function, options, self.keeper)
        key_of = self._key and tool.wrapped.parameters.key_function(self._key)
        return self._with_context(function, partial(self._run, tool, key_of))

    def check_tool(self, name: str = "check_outcome") -> Callable[..., Any]:
        """Return an extra tool, with which the model can ask how a call of unknown outcome ended.

        The extra tool knows every tool that this decorator object has wrapped. It may call such a
        tool's `lookup`, but never runs the tool itself.
        """

        def check_outcome(reference: str) -> str:
            """Find out whether an action whose outcome was unknown took effect. Changes nothing.

            Args:
                reference: The reference that came with the unknown outcome.
            """
            raise NotImplementedError  # only its signature and docstring are used

        check_outcome.__name__ = self._checker = name
        return self._with_context(check_outcome, self._check)

    def _with_context(
        self, function: Callable[..., Any], flow: Callable[..., Flow[Any]]
    ) -> Callable[..., Any]:
        wanted = ContextParameter(self.context_type, self.context_goes_first, self.is_context)
        return with_context(function, wanted, flow)

    def _run(
        self,
        tool: ToolFunction,
        key_of: Callable[[BoundArguments], Key] | None,
        context: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Flow[Any]:
        """Handle one call of a tool: find its effect's key, perform the effect and answer."""
        bound = tool.wrapped.parameters.bind(args, kwargs)
        try:
            content = tool.wrapped.parameters.content(bound)
            business_key = key_of and key_text(key_of(bound))
        except (InvalidPayload, InvalidKey) as error:
            return self.reply(context, tool.bad_arguments(error).result)
        key = business_key or key_text((self._conversation(context),))
        request = tool.request(key, content, bound)._replace(is_in_conversation=not key_of)
        call = partial(tool.wrapped.function, *args, **kwargs)
        if key_of:
            return self._answer(context, request, (yield from tool.perform(request, call)))
        if isinstance(client_key := self.identify(context), str):
            request = request._replace(key=_join(key, client_key))
            return self._answer(context, request, (yield from tool.perform(request, call)))
        return (yield from self._run_in_conversation(tool, request, context, call))

    def _run_in_conversation(
        self, tool: ToolFunction, request: CallRequest, context: Any, call: partial[Any]
    ) -> Flow[Any]:
        """Run a call of a tool with no `key` option, using the transcript to recognize a repeat.

        On entry, `request.key` identifies only the conversation. This method appends the reference
        that `_record` chooses for the call, which completes the effect's key.
        """
        try:
            scope, choice, lost = yield Blocking(partial(self._record, tool, request, context))
            if lost:
                return self.reply(context, (yield from self._describe_lost(tool, lost)))
        except DatabaseUnavailable:
            return self.reply(context, _ledger_is_down(tool))
        request = request._replace(key=_join(request.key, choice.call.reference))
        is_unexpected = choice.call.kind == "repeat" and not choice.is_replay
        if is_unexpected:  # say that it is a repeat, unless the earlier call did nothing
            with suppress(DatabaseUnavailable):
                effect = yield Blocking(partial(tool.find, request.effect_id()))
                is_unexpected = effect is not None and not _did_nothing(effect)
        report = yield from tool.perform(request, call)
        if report.result == tool.unreadable().result:
            report = report._replace(result=_ledger_is_down(tool))
        if report.is_final:
            note = partial(self._set_told, scope, choice.call.number)
            yield Blocking(partial(note, report.result.status))
            try:
                yield CANCELLATION_POINT
            except asyncio.CancelledError:  # the model won't get this outcome after all
                yield Blocking(partial(note, None))
                raise
        return self._answer(context, request, report, _REPEAT if is_unexpected else "")

    def _record(
        self, tool: ToolFunction, request: CallRequest, context: Any
    ) -> tuple[str, Choice, list[Effect]]:
        """Decide which effect a tool call uses, and save that choice for when the call is resumed.

        Return (scope, choice, lost). `scope` is an id for this tool in this conversation. `lost`
        has the effects of the lost calls that may have been applied. If `lost` is not empty, the
        tool must not run, and the model is told of those calls instead.
        """
        ledger = self._ledger
        refuse_open_transaction(ledger, f"The tool {tool.name}")
        scope = effect_id(ledger.check(), tool.name, digest(request.key, request.tenant))
        arguments = digest(scope, request.content.fingerprint.hex())

        def id_of(reference: str) -> str:
            return request._replace(key=_join(request.key, reference)).effect_id()

        while True:
            earlier = ledger.run(agent_calls.read(scope))
            # Read the transcript second, so that it has every parallel call that is in `earlier`.
            identity = self.identify(context)
            assert not isinstance(identity, str)
            choice = choose(earlier, *identity, arguments)
            if ledger.keyring.is_on and not choice.is_saved and choice.call.kind == "new":
                plain = choice.call.reference
                keyed = ledger.run(agent_calls.keyed_reference(plain, id_of(plain)))
                choice = choice._replace(call=choice.call._replace(reference=keyed))
            effects = [tool.find(id_of(reference)) for reference in choice.lost]
            lost = [effect for effect in effects if effect and not _did_nothing(effect)]
            row = choice.call._replace(kind="held") if lost else choice.call
            if choice.is_saved or ledger.run(agent_calls.add(scope, row, id_of(row.reference))):
                return scope, choice, lost

    def _set_told(self, scope: str, number: int, told: str | None) -> None:
        """Record `told`, the final outcome that the model was given for a call, or None for none.

        `scope` identifies the tool and the conversation, and `number` the call among their rows in
        `agent_calls`.
        """
        # If this write fails, the next equal call counts as a repeat, so nothing happens twice.
        with suppress(DatabaseUnavailable, TransactionOpen):
            refuse_open_transaction(self._ledger, "A tool")
            self._ledger.run(agent_calls.set_told(scope, number, told))

    def _describe_lost(self, tool: ToolFunction, lost: list[Effect]) -> Flow[ToolResult[Any]]:
        """Build the message that tells the model of earlier calls that its history lacks."""
        lines = [
            f"{tool.name} was not run now. Your history does not show these earlier calls of it, "
            "perhaps because a try at this request was interrupted:"
        ]
        for effect in lost:
            result = self._with_reference((yield from tool.check(effect)).result, effect.id_text)
            arguments = "erased arguments" if effect.pruned else bytes(effect.body).decode()
            lines.append(f"- With {arguments}: {result.message}")
        lines.append(
            "If they already do what the user asks, do not call it again. If the user wants "
            "something else or one more, make your call again now."
        )
        return ToolResult("failed", "\n".join(lines))

    def _answer(
        self, context: Any, request: CallRequest, report: ToolReport, preface: str = ""
    ) -> Any:
        """Turn a call's report into what the framework gets: the tool's value or a message.

        If the tool raised one of the framework's own exceptions, such as a pause for approval, that
        is raised again instead. `preface` goes before the message.
        """
        result, _, error = report
        is_declared = isinstance(error, request.policy.not_applied + request.policy.rejected)
        if isinstance(error, self.pauses):
            raise error if is_declared else _undeclared_pause(request.destination, error)
        if isinstance(error, self.model_errors) and is_declared and result.status == "failed":
            raise error
        if error and not (is_declared or isinstance(error, NoResult | NotApplied | Rejected)):
            # The framework never sees this exception, so nothing else would log its traceback.
            log.warning("The tool call %s raised an exception.", request, exc_info=error)
        if result.status == "applied" and error is None and not preface:
            return self.deliver(context, result.value)
        if self._ledger.is_checked and not isinstance(error, PayloadMismatch):
            result = self._with_reference(result, request.effect_id())
        return self.reply(context, replace(result, message=f"{preface} {result.message}".lstrip()))

    def _with_reference(self, result: ToolResult[Any], id: str) -> ToolResult[Any]:
        if result.status != "unknown" or self._checker is None:
            return result
        how = f"To check, call {self._checker} with the reference {id}"
        return replace(result, message=f"{result.message} {how}")

    def _check(self, context: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Flow[str]:
        """Run the tool made by `check_tool`: say how the call with the given reference ended."""
        [reference] = [*args, *kwargs.values()]
        prefix = "" if self._key else key_text((self._conversation(context),)) + ":"
        no_such_call = "No call has this reference. Copy it from the unknown outcome."
        try:
            id = str(UUID(reference))
        except ValueError:
            return no_such_call
        try:
            for tool in self._tools.values():
                effect = yield Blocking(partial(tool.find, id))
                if effect and effect.destination == tool.name and effect.key.startswith(prefix):
                    result = (yield from tool.check(effect)).result
                    # With a business key, we can't tell whether this effect is the asking tenant's.
                    # So give the status, but not the result.
                    if self._key and effect.tenant is not None:
                        return f"The outcome of {tool.name}: {result.status}."
                    return result.message
        except DatabaseUnavailable:
            return "The outcome can't be read now. Do not repeat the call. Check again later."
        return no_such_call


def no_identity(problem: str, fix: str) -> InvalidKey:
    """Build the error for a tool call that lacks what is needed to recognize a repeat of it."""
    return InvalidKey(
        f"Nothing ran: {problem}, so a repeat of this tool call could not be recognized. {fix}, "
        "or give once_tool a key= function of the arguments."
    )


def _undeclared_pause(name: str, pause: Exception) -> SettingsError:
    kind = type(pause).__name__
    return SettingsError(
        f"The tool {name} raised {kind}, perhaps after it had acted, so its outcome is unknown and "
        f"a resume would not run it. If it raises {kind} only before it acts, pass "
        f"not_applied={kind} to once_tool."
    )


def _ledger_is_down(tool: ToolFunction) -> ToolResult[Any]:
    """Build the message for a tool call whose outcome can't be read because the database is down.

    It invites a retry, which is safe: within a conversation, an equal call counts as a repeat.
    """
    message = (
        f"The outcome of {tool.name} can't be read, because its database is down. Do not try "
        "another way. It is safe to call it again with the same arguments."
    )
    return ToolResult("unknown", message)


def _join(conversation: str, part: str) -> str:
    return key_text(f"{conversation}:{key_text((part,))}")


def _did_nothing(effect: Effect) -> bool:
    return not effect.in_doubt and effect.state not in (State.RUNNING, State.SUCCEEDED)
