"""Options and output that the commands share."""

import asyncio
import json
import sys
from collections.abc import Coroutine, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import typer

from outbox.parsing import check_names
from outbox.secrets import printable, safe_detail
from outbox.settings import Settings
from relay.destinations import check_spelling
from relay.settings import RelaySettings

T = TypeVar("T")
NEEDS_ATTENTION = 3

Config = Annotated[
    Path | None,
    typer.Option("--config", "-c", help="The settings file.", show_default="./outbox.toml"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DestinationName = Annotated[str, typer.Argument(metavar="DESTINATION")]
KeyText = Annotated[str, typer.Argument(metavar="KEY", help="As `outbox list` shows it.")]


app = typer.Typer(
    help="Deliver committed effects, and find out which ones really happened.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _remember_config(context: typer.Context, config: Config = None) -> None:
    """--config may stand before the command as well as after it."""
    context.obj = config


def load_settings(context: typer.Context, config: Path | None) -> Settings:
    settings = Settings.load(config or context.obj)
    check_names(RelaySettings, settings.relay, "relay")
    check_spelling(settings)
    return settings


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

    rows = list(rows)
    numeric = [all(isinstance(row[n], int) for row in rows) for n in range(len(headers))]
    cells = [headers, *([_cell(value) for value in row] for row in rows)]
    widths = [max(cell_len(row[n]) for row in cells) for n in range(len(headers))]
    for row in cells:
        padded = []
        for text, width, right in zip(row, widths, numeric, strict=True):
            padding = " " * (width - cell_len(text))
            padded.append(padding + text if right else text + padding)
        print("  ".join(padded).rstrip())


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else printable(str(value))
