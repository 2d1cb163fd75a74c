"""The `outbox` app, and the options that its commands share."""

import asyncio
import atexit
import gc
import inspect
import io
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
import typer

from outbox.common.durations import parse_duration
from outbox.config.parsing import check_names
from outbox.config.settings import Settings
from outbox.errors import SettingsError
from relay.engine.settings import RelaySettings

if TYPE_CHECKING:
    from relay.destinations.base import Destination

T = TypeVar("T")

Config = Annotated[
    Path | None,
    typer.Option("--config", "-c", help="The settings file.", show_default="./outbox.toml"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DestinationName = Annotated[str, typer.Argument(metavar="DESTINATION")]
Reason = Annotated[str, typer.Option(help="Why, for the history.", show_default=False)]
By = Annotated[str | None, typer.Option(help="Who decides.", show_default="user@host")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report, but change nothing.")]


app = typer.Typer(
    help="Deliver committed effects, and find out which ones really happened.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"onceward {version('onceward')}")
        raise typer.Exit


@app.callback()
def _start(
    context: typer.Context,
    config: Config = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """--config may stand before the command as well as after it."""
    context.obj = config
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a key need not fit the locale
    atexit.register(gc.freeze)  # collecting at exit would take a quarter of a short command's time


def unbundled(command: Callable[..., None]) -> Callable[..., None]:
    """Lets commands share options: the fields of a dataclass parameter become the command's."""
    own = inspect.signature(command).parameters
    bundles: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    spread = [
        part.replace(kind=part.KEYWORD_ONLY)
        for name, p in own.items()
        for part in (
            inspect.signature(p.annotation).parameters.values() if name in bundles else [p]
        )
    ]

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(**given: Any) -> None:
        for name, bundle in bundles.items():
            given[name] = bundle(**{field.name: given.pop(field.name) for field in fields(bundle)})
        command(**given)

    vars(run)["__signature__"] = inspect.Signature(spread)
    return run


def load_settings(context: typer.Context, config: Path | None) -> Settings:
    from relay.destinations import check_spelling

    settings = Settings.load(config or context.obj)
    check_names(RelaySettings, settings.relay, "relay")
    check_spelling(settings)
    return settings


def destination_if_usable(settings: Settings, name: str) -> "Destination | None":
    """None if it has no settings, or its secrets or modules are not at hand."""
    from relay.destinations import build_destinations

    with suppress(SettingsError):
        return build_destinations(settings, [name])[name]
    return None


def duration_option(help: str, show_default: str | bool = True) -> Any:
    def parse(text: str) -> float:
        try:
            return parse_duration(text)
        except ValueError as error:
            raise typer.BadParameter(f"{error}.") from None

    return typer.Option(parser=parse, metavar="DURATION", help=help, show_default=show_default)


def parse_json(text: str, option: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise typer.BadParameter(f"{option} is not JSON ({error}). Text needs quotes.") from None


def run_async(main: Coroutine[Any, Any, T]) -> T:
    gc.set_threshold(50_000)  # or each batch of rows would set off collections
    if sys.platform == "win32":
        new_loop = asyncio.SelectorEventLoop  # psycopg and libcurl need readiness events
    else:
        from uvloop import new_event_loop as new_loop
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(main)
