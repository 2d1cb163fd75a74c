"""Parses the settings that name outcome handlers. Both destinations and `once` accept them."""

import inspect
from collections.abc import Callable
from typing import Any, Self

from outbox.config.parsing import Importable
from outbox.model.states import State

HANDLER_SETTINGS = {
    "on_succeeded": State.SUCCEEDED,
    "on_failed": State.FAILED,
    "on_unknown": State.UNKNOWN,
}


class Handler(Importable):
    """The value of a setting such as `on_failed`: a function to be called as `f(tx, effect)`."""

    @classmethod
    def parse(cls, value: object) -> Self:
        handler = super().parse(value)
        function = handler.value
        try:
            inspect.signature(function).bind("tx", "effect")
        except (TypeError, ValueError):
            raise ValueError(
                f"{value!r:.80} can't be called with a transaction and an effect. "
                "Write it as `def handler(tx, effect)`"
            ) from None
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ValueError(f"{value!r:.80} is a generator, which would not run. Remove `yield`")
        return handler


def handlers_in(settings: object) -> dict[State, Callable[..., Any]]:
    """Return the handler functions that `settings` names, by the state that triggers each.

    They are read from the attributes `on_succeeded`, `on_failed` and `on_unknown`.
    """
    named = {state: getattr(settings, name) for name, state in HANDLER_SETTINGS.items()}
    return {state: handler.value for state, handler in named.items() if handler}
