"""`once`: a call that is made one time per key, however many callers want its result."""

from collections.abc import Awaitable, Callable, Coroutine
from functools import cached_property, partial, wraps
from inspect import BoundArguments
from typing import Any, Generic, ParamSpec, TypeVar, Unpack, cast, overload

from idempotency.calls import flows, lookups
from idempotency.calls.flows import Flow, run_or_await
from idempotency.calls.performing import GUARDED, perform
from idempotency.calls.policy import CallOptions, CallPolicy, OnceOptions, parse_policy
from idempotency.calls.requests import CallRequest
from idempotency.serialization.arguments import Parameters, per_function
from idempotency.serialization.results import return_type
from outbox import AsyncOutbox, Outbox, SettingsError
from outbox.common.threads import is_async
from outbox.ledger import Ledger
from outbox.model.intents import check_approval
from outbox.model.keys import Key, check_name, key_text, label_text

P = ParamSpec("P")
R = TypeVar("R")
Box = TypeVar("Box", Outbox, AsyncOutbox)
_parameters, _return_type = per_function(Parameters), per_function(return_type)
# The options that may be functions of a call's arguments, each with the check of its value.
_PER_CALL: dict[str, Callable[[Any], object]] = {
    "tenant": partial(label_text, what="tenant"),
    "subject": partial(label_text, what="subject"),
    "approval": check_approval,
}


def ledger_of(box: Outbox | AsyncOutbox) -> Ledger:
    if not isinstance(box, Outbox | AsyncOutbox):
        raise SettingsError(
            f"An object of type {type(box).__name__} is no outbox. Pass Outbox(engine)."
        )
    return box.ledger


def declare(ledger: Ledger, name: str, options: CallOptions) -> CallPolicy:
    """Check a call's name and options, and make its lookup and handlers known to relays."""
    where = f"The wrapped call {check_name(name, 'name for a call')}"
    policy = parse_policy(options, where, OnceOptions.__optional_keys__)
    lookups.declare(ledger, name, policy)
    return policy


class Wrapped:
    """The function of a `once` call or a step, with its parameters and its return type."""

    def __init__(
        self, function: Callable[..., Any], options: CallOptions, *, exclude_is_shared: bool = False
    ) -> None:
        self.function, self._options = function, options
        exclude = options.get("exclude")
        self.parameters = (
            Parameters(function, exclude, exclude_is_shared) if exclude else _parameters(function)
        )
        self._per_call = {
            name: self.parameters.key_function(cast(Any, given))
            for name in _PER_CALL
            if (given := options.get(name)) is not None
        }

    @cached_property
    def result_type(self) -> Any:
        """The type that saved results are decoded to: `returns`, or the return annotation.

        It is read on first use, since the annotation may name a class that is defined later.
        """
        if "returns" in self._options:
            return self._options["returns"]
        return _return_type(self.function)

    def per_call(self, bound: BoundArguments) -> dict[str, Any]:
        """Return one call's `tenant`, `subject` and `approval`, if those options are set.

        An option that is a function is called with the call's arguments, `bound`.
        """
        return {name: _PER_CALL[name](read(bound)) for name, read in self._per_call.items()}


def unwrap_partial(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]:
    """Return the function inside a `partial`, with its bound arguments added to the given ones."""
    while isinstance(function, partial):
        args, kwargs = function.args + args, function.keywords | kwargs
        function = function.func
    return function, args, kwargs


class Once(Generic[Box]):
    """What `once` returns. Use it as a decorator, or pass a function to its `call` method."""

    def __init__(self, box: Box, name: str, key: Key | Callable[..., Key], options: CallOptions):
        self._ledger, self._awaited = ledger_of(box), isinstance(box, AsyncOutbox)
        self._name, self._options = name, options
        self._key = key if callable(key) else key_text(key)
        self._policy = declare(self._ledger, name, options)

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        flow = self._flow_factory(function)

        def blocking(*args: Any, **kwargs: Any) -> Any:
            return flows.run(flow(args, kwargs))

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return await flows.run_async(flow(args, kwargs))

        wrapper = wraps(function)(awaited if is_async(function) else blocking)
        setattr(wrapper, GUARDED, True)
        return cast(Callable[P, R], wrapper)

    @overload
    def call(
        self, function: Callable[P, Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, R]: ...
    @overload
    def call(
        self: "Once[Outbox]", function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R: ...
    @overload
    def call(
        self: "Once[AsyncOutbox]", function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, R]: ...
    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Return the saved result for this key, or else call `function` and save what it returns.

        Await this if the function or the box is async.
        """
        function, args, kwargs = unwrap_partial(function, args, kwargs)
        flow = self._flow_factory(function)(args, kwargs)
        return run_or_await(flow, awaited=self._awaited or is_async(function))

    def _flow_factory(self, function: Callable[..., Any]) -> Callable[..., Flow[Any]]:
        wrapped = Wrapped(function, self._options)
        parameters = wrapped.parameters
        key_of = parameters.key_function(self._key)

        def flow(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Flow[Any]:
            bound = parameters.bind(args, kwargs)
            key, content = key_text(key_of(bound)), parameters.content(bound)
            request = CallRequest(
                self._ledger, self._policy, self._name, key, content, **wrapped.per_call(bound)
            )
            return perform(request, wrapped.result_type, partial(function, *args, **kwargs))

        return flow


def once(
    box: Box, name: str, *, key: Key | Callable[..., Key], **options: Unpack[OnceOptions]
) -> Once[Box]:
    """Make a call one time per `key`, and give every caller its result.

    `name` is the call's destination in the ledger. `key` identifies the business operation. It may
    be a function that computes the key from the call's arguments.
    """
    return Once(box, name, key, options)
