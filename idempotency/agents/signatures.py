"""Adds a framework's context parameter to a tool, without changing the schema the model sees."""

import inspect
from collections.abc import Callable
from functools import wraps
from inspect import Parameter
from typing import Any, NamedTuple, get_type_hints

from idempotency.calls.flows import Flow, run_or_await
from outbox.common.threads import is_async

_CONTEXT = "onceward_context"  # the parameter added to a tool that does not take the context itself


class ContextParameter(NamedTuple):
    """Describes the parameter in which one agent framework passes its context object to a tool."""

    annotation: Any
    goes_first: bool  # otherwise the framework passes it by keyword
    matches: Callable[[str, Any], bool]  # is a parameter (name, annotation) the context?


def with_context(
    function: Callable[..., Any], wanted: ContextParameter, flow: Callable[..., Flow[Any]]
) -> Callable[..., Any]:
    """Return a function that looks like `function`, but runs `flow(context, args, kwargs)`.

    The new function has the same name, docstring and parameters. If none of those parameters takes
    the framework's context object, it also has the one that `wanted` describes. Frameworks leave
    that parameter out of the schema that the model sees.
    """
    signature, awaited = inspect.signature(function), is_async(function)
    hints = get_type_hints(function, include_extras=True)
    parameters = [
        parameter.replace(annotation=hints.get(name, Parameter.empty))
        for name, parameter in signature.parameters.items()
    ]
    own = next((p.name for p in parameters if wanted.matches(p.name, hints.get(p.name))), None)
    if own is None:
        hints[_CONTEXT] = wanted.annotation
        added = Parameter(_CONTEXT, Parameter.POSITIONAL_ONLY, annotation=wanted.annotation)
        if not wanted.goes_first:
            added = added.replace(kind=Parameter.KEYWORD_ONLY, default=None)
        parameters = sorted([added, *parameters], key=lambda parameter: parameter.kind)

    def call(*args: Any, **kwargs: Any) -> Any:
        if own is not None:
            context = signature.bind_partial(*args, **kwargs).arguments.get(own)
        elif wanted.goes_first:
            context, args = args[0], args[1:]
        else:
            context = kwargs.pop(_CONTEXT, None)
        return run_or_await(flow(context, args, kwargs), awaited=awaited)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    wrapper: Any = wraps(function)(call_async if awaited else call)
    wrapper.__annotations__ = hints
    returns = hints.get("return", Parameter.empty)
    wrapper.__signature__ = inspect.Signature(parameters, return_annotation=returns)
    return wrapper  # type: ignore[no-any-return]
