"""Options that several commands share, and parsers for their values."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from outbox.common.durations import parse_duration
from outbox.config.parsing import check_names
from outbox.config.settings import Settings
from outbox.errors import SettingsError
from relay.engine.settings import RelaySettings

if TYPE_CHECKING:
    from relay.destinations.base import Destination

Config = Annotated[
    Path | None,
    typer.Option("--config", "-c", help="The settings file.", show_default="./outbox.toml"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DestinationName = Annotated[str, typer.Argument(metavar="DESTINATION")]
Reason = Annotated[str, typer.Option(help="Why, for the history.", show_default=False)]
By = Annotated[str | None, typer.Option(help="Who decides.", show_default="user@host")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report, but change nothing.")]


@dataclass(kw_only=True)
class ConfigOption:
    """The --config option, which may stand before the command's name or after it."""

    context: typer.Context
    config: Config = None

    @property
    def file(self) -> Path | None:
        return self.config or self.context.obj

    @property
    def config_arguments(self) -> list[str]:
        """The arguments that make a suggested command use the same settings as this command."""
        return ["--config", str(self.file)] if self.file else []

    def settings(self) -> Settings:
        """Load the settings. Raise SettingsError if the name of a setting is misspelt."""
        from relay.destinations import check_spelling

        settings = Settings.load(self.file)
        check_names(RelaySettings, settings.relay, "relay")
        check_spelling(settings)
        return settings


@dataclass(kw_only=True)
class CommonOptions(ConfigOption):
    """The options of a command that reads the settings and can print JSON: --config and --json."""

    as_json: AsJson = False


def destination_if_usable(settings: Settings, name: str) -> "Destination | None":
    """Build a destination. Return None if its settings, secrets or modules are missing here."""
    from relay.destinations import build_destinations

    with suppress(SettingsError):
        return build_destinations(settings, [name])[name]
    return None


def option(metavar: str, help: str) -> Any:
    """Make an option that takes a value. It is named after the parameter that it annotates."""
    return typer.Option(metavar=metavar, help=help)


def flag(name: str, help: str) -> Any:
    """Make an option that takes no value, and has no --no-... form."""
    return typer.Option(name, help=help)


def duration_option(help: str, show_default: str | bool = True) -> Any:
    """Make an option that reads a duration such as "30s" as a number of seconds."""

    def parse(text: str) -> float:
        try:
            return parse_duration(text)
        except ValueError as error:
            raise typer.BadParameter(f"{error}.") from None

    return typer.Option(parser=parse, metavar="DURATION", help=help, show_default=show_default)


def parse_pairs(given: list[str] | None, option: str) -> list[tuple[str, str]]:
    """Split each value of a repeated NAME=VALUE option."""
    parts = [text.partition("=") for text in given or ()]
    if not all(name and equals for name, equals, _ in parts):
        raise typer.BadParameter(f"Write {option} as NAME=VALUE.")
    return [(name, value) for name, _, value in parts]


def parse_json(text: str, option: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise typer.BadParameter(f"{option} is not JSON ({error}). Text needs quotes.") from None
