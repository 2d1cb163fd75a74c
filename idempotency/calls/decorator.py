"""`once`: a call that is made one time per key, however many callers want its result."""

from collections.abc import Awaitable, Callable, Coroutine
from functools import cached_property, partial, wraps
from typing import Any, Generic, ParamSpec, TypeVar, Unpack, cast, overload

from idempotency.calls import flows, lookups
from idempotency.calls.claiming import CallRequest
from idempotency.calls.flows import Flow
from idempotency.calls.performing import GUARDED, drive, perform
from idempotency.calls.policy import CallOptions, CallPolicy, parse_policy
from idempotency.serialization.arguments import Parameters, per_function
from idempotency.serialization.results import return_type
from outbox import AsyncOutbox, Outbox, SettingsError
from outbox.common.threads import is_async
from outbox.ledger import Ledger
from outbox.model.keys import Key, check_name, key_text

P = ParamSpec("P")
R = TypeVar("R")
Box = TypeVar("Box", Outbox, AsyncOutbox)
_parameters, _return_type = per_function(Parameters), per_function(return_type)


def ledger_of(box: Outbox | AsyncOutbox) -> Ledger:
    if not isinstance(box, Outbox | AsyncOutbox):
        raise SettingsError(
            f"An object of type {type(box).__name__} is no outbox. Pass Outbox(engine)."
        )
    return box.ledger


def declare(ledger: Ledger, name: str, options: CallOptions) -> CallPolicy:
    """Check a wrapped call's name and options, and make its lookup known to the relay."""
    policy = parse_policy(options, f"The wrapped call {check_name(name, 'name for a call')}")
    lookups.declare(ledger, name, policy)
    return policy


class Wrapped:
    """A function with what is known of it before any call."""

    def __init__(
        self, function: Callable[..., Any], options: CallOptions, *, exclude_is_shared: bool = False
    ) -> None:
        self.function, self._options = function, options
        exclude = options.get("exclude")
        self.parameters = (
            Parameters(function, exclude, exclude_is_shared) if exclude else _parameters(function)
        )

    @cached_property
    def kind(self) -> Any:
        """Read at the first call, when the names in a postponed annotation exist."""
        if "returns" in self._options:
            return self._options["returns"]
        return _return_type(self.function)


def unpack(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]:
    """What a partial has bound are arguments too."""
    while isinstance(function, partial):
        args, kwargs = function.args + args, function.keywords | kwargs
        function = function.func
    return function, args, kwargs


class Once(Generic[Box]):
    """Decorate a function with it, or use `call`."""

    def __init__(self, box: Box, name: str, key: Key | Callable[..., Key], options: CallOptions):
        self._ledger, self._awaited = ledger_of(box), isinstance(box, AsyncOutbox)
        self._name, self._options = name, options
        self._key = key if callable(key) else key_text(key)
        self._policy = declare(self._ledger, name, options)

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        flow = self._flows_of(function)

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
        """Call `function` once. Await this if the function or the box is async."""
        function, args, kwargs = unpack(function, args, kwargs)
        flow = self._flows_of(function)(args, kwargs)
        return drive(flow, awaited=self._awaited or is_async(function))

    def _flows_of(
        self, function: Callable[..., Any]
    ) -> Callable[[tuple[Any, ...], dict[str, Any]], Flow[Any]]:
        wrapped = Wrapped(function, self._options)
        parameters = wrapped.parameters
        key_of = parameters.key_maker(self._key)

        def flow(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Flow[Any]:
            bound = parameters.bind(args, kwargs)
            request = CallRequest(self._name, key_text(key_of(bound)), parameters.content(bound))
            call = partial(function, *args, **kwargs)
            return perform(self._ledger, request, self._policy, wrapped.kind, call)

        return flow


def once(
    box: Box, name: str, *, key: Key | Callable[..., Key], **options: Unpack[CallOptions]
) -> Once[Box]:
    """Make a call one time per `key`, and give every caller its result.

    `name` is its destination in the ledger. `key` names the business operation, or is a function
    of the call's arguments that does.
    """
    return Once(box, name, key, options)
