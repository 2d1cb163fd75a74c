"""The options that select effects, shared by `list`, `resolve`, `erase` and other commands."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from outbox.model.filters import Filter, InvalidFilter
from outbox.model.states import State


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="Filters")


AnyDestination = Annotated[str | None, typer.Argument(metavar="[DESTINATION]")]
AnyKey = Annotated[str | None, typer.Argument(metavar="[KEY]", help="As `outbox list` shows it.")]
EffectId = Annotated[str | None, _option("UUID", "The id that the provider sees.")]
Tenant = Annotated[str | None, _option("TEXT", "Belongs to this tenant.")]


@dataclass
class Filters:
    state: Annotated[str | None, _option("NAME", f"One of {', '.join(State)}.")] = None
    # Not named `key`, which `resolve`, `retry` and `cancel` use for their KEY argument.
    whole_key: Annotated[str | None, _option("TEXT", "The key is exactly this.", "--key")] = None
    key_prefix: Annotated[str | None, _option("TEXT", "The key starts with this.")] = None
    tenant: Tenant = None
    subject: Annotated[str | None, _option("TEXT", "Is about this subject, such as user:7.")] = None
    error: Annotated[str | None, _option("TEXT", "The latest error contains this.")] = None
    run: Annotated[str | None, _option("ID", "Made by this run of a cursor.")] = None
    id: EffectId = None
    since: Annotated[
        str | None, _option("TIME", 'Created since: "2h", or a date and time (UTC).')
    ] = None
    until: Annotated[str | None, _option("TIME", "Created before.")] = None
    cause: Annotated[
        str | None, _option("TEXT", "Unknown or failed for this cause, as `status` names it.")
    ] = None
    changed_since: Annotated[str | None, _option("TIME", "Became unknown or failed since.")] = None
    changed_until: Annotated[str | None, _option("TIME", "Became unknown or failed before.")] = None

    def of(self, destination: str | None) -> Filter:
        """Return these options as a `Filter` on the effects of `destination`, or of all if None."""
        parts = dict(vars(self))
        parts["key"] = parts.pop("whole_key")
        try:
            return Filter(destination, **parts)
        except InvalidFilter as error:
            raise typer.BadParameter(str(error)) from None
