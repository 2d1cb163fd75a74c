"""Printing and exit codes. Stored text is escaped so that it can't control the terminal."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import islice

import msgspec
import typer

from outbox.common.redaction import printable, safe_detail

NEEDS_ATTENTION = 3
INTERRUPTED = 130
_ROWS_MEASURED = 1000  # a table is printed this many rows at a time, and columns only ever widen


def say(text: str = "") -> None:
    """Print to standard output, with control characters escaped."""
    print(printable(text))


def complain(text: str) -> None:
    """Print to standard error, with secrets masked."""
    print(safe_detail(text), file=sys.stderr)


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def confirm() -> None:
    """Ask at the terminal whether to go ahead, and end the command unless the answer is yes."""
    if not has_terminal():
        raise typer.BadParameter("There is no terminal to ask at, so nothing changed. Add --yes.")
    sys.stdout.flush()
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        complain("Nothing was changed.")
        raise typer.Exit(1)


def print_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print plain columns. No cell is cut short, so a key can be copied or found with grep."""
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


def shown_time(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else "-"


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int | None], None]]:
    """Yield a function `show(name, done, total)` that draws a progress bar for each name.

    The bars go to standard error, and nothing is drawn unless that is a terminal.
    """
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
