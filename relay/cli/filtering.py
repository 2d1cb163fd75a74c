"""The filters that `list`, `reconcile`, `resolve`, `retry` and `cancel` share."""

from typing import Annotated, Any

import typer

from outbox.filters import Filter, InvalidFilter
from outbox.states import State


def _option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="Filters")


AnyDestination = Annotated[str | None, typer.Argument(metavar="[DESTINATION]")]
InState = Annotated[str | None, _option("--state", "STATE", f"One of {', '.join(State)}.")]
KeyPrefix = Annotated[str | None, _option("--key-prefix", "TEXT", "The key starts with this.")]
ErrorText = Annotated[str | None, _option("--error", "TEXT", "The latest error contains this.")]
RunId = Annotated[str | None, _option("--run", "ID", "Made by this run of a cursor.")]
EffectId = Annotated[str | None, _option("--id", "UUID", "The id that the provider sees.")]
Since = Annotated[
    str | None, _option("--since", "TIME", 'Created since: "2h", or a date and time (UTC).')
]
Until = Annotated[str | None, _option("--until", "TIME", "Created before.")]

_PARTS = ("state", "key_prefix", "error", "run", "id", "since", "until")


def has_filters(context: typer.Context) -> bool:
    return any(context.params.get(part) is not None for part in _PARTS)


def filter_of(context: typer.Context, destination: str | None) -> Filter:
    """From the command's parameters, which are named as the filter's parts are."""
    try:
        return Filter(destination, **{part: context.params.get(part) for part in _PARTS})
    except InvalidFilter as error:
        raise typer.BadParameter(str(error)) from None
