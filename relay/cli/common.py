"""Options and output that the commands share."""

import asyncio
import atexit
import gc
import io
import json
import sys
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
import typer

from outbox.durations import parse_duration
from outbox.errors import SettingsError
from outbox.parsing import check_names
from outbox.secrets import printable, safe_detail
from outbox.settings import Settings
from relay.settings import RelaySettings

if TYPE_CHECKING:
    from relay.destinations.base import Destination

T = TypeVar("T")
NEEDS_ATTENTION = 3
INTERRUPTED = 130
_ROWS_MEASURED = 1000  # a longer table streams, and its columns only ever widen

Config = Annotated[
    Path | None,
    typer.Option("--config", "-c", help="The settings file.", show_default="./outbox.toml"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DestinationName = Annotated[str, typer.Argument(metavar="DESTINATION")]
KeyText = Annotated[str, typer.Argument(metavar="KEY", help="As `outbox list` shows it.")]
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


@app.callback()
def _start(context: typer.Context, config: Config = None) -> None:
    """--config may stand before the command as well as after it."""
    context.obj = config
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a key need not fit the locale
    atexit.register(gc.freeze)  # collecting at exit would take a quarter of a short command's time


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


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int | None], None]]:
    """Gives a function of name, done and total. Bars show on a terminal's standard error only."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import console, progress

    columns = [*progress.Progress.get_default_columns(), progress.MofNCompleteColumn()]
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=console.Console(stderr=True, emoji=False)) as bars:

        def show(name: str, done: int, total: int | None) -> None:
            if name not in tasks:
                tasks[name] = bars.add_task(name, total=total)
            bars.update(tasks[name], completed=done)

        yield show


def run_async(main: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        new_loop = asyncio.SelectorEventLoop  # psycopg and libcurl need readiness events
    else:
        from uvloop import new_event_loop as new_loop
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(main)


def say(text: str = "") -> None:
    print(printable(text))


def complain(text: str) -> None:
    print(safe_detail(text), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that are never cut, so that a key can be copied or found with grep."""
    from rich.cells import cell_len

    rest = iter(rows)
    some = list(islice(rest, _ROWS_MEASURED))
    numeric = [all(isinstance(row[n], int) for row in some) for n in range(len(headers))]
    widths = [0] * len(headers)
    some.insert(0, headers)
    while some:
        cells = [[_cell(value) for value in row] for row in some]
        widths = [max(old, *(cell_len(row[n]) for row in cells)) for n, old in enumerate(widths)]
        for row in cells:
            padded = []
            for text, width, right in zip(row, widths, numeric, strict=True):
                padding = " " * (width - cell_len(text))
                padded.append(padding + text if right else text + padding)
            print("  ".join(padded).rstrip())
        some = list(islice(rest, _ROWS_MEASURED))


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else printable(str(value))
