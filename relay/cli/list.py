"""`outbox list` streams effects as a table, JSON or CSV."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import Annotated

import typer

from outbox.audit.listings import LIST_FIELDS
from outbox.common.redaction import printable
from outbox.config.settings import Settings
from outbox.errors import SettingsError
from outbox.operations import Operations, Summary
from relay.cli.support.app import command
from relay.cli.support.effect_output import effect_fields, print_effects
from relay.cli.support.filters import AnyDestination, Filters
from relay.cli.support.options import CommonOptions, flag
from relay.cli.support.output import complain, shown_time

_USUAL_LIMIT = 100
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# Text that a spreadsheet would run as a formula, or convert to a number, date or boolean.
_NOT_KEPT_AS_TEXT = re.compile(
    rf"""\s*[-=+@'\uff0d\uff1d\uff0b\uff20].* | \s*(true|false)\s*
    | (?![1-9][0-9]{{0,10}}\Z|0\Z) (?=.*\d) ([-+\d\s.,:/%$€£()et]|{_MONTH}|[ap]m)+""",
    re.IGNORECASE | re.VERBOSE,
)
# Where the locale's separator is a semicolon, a spreadsheet starts a new cell after one.
_BEFORE_INNER_FORMULA = re.compile(r';(?=[\s"]*[=+@]|"*-)')


@command("Inspect", "list")
def list_(
    options: CommonOptions,
    filters: Filters,
    destination: AnyDestination = None,
    named: Annotated[str | None, typer.Option("--destination", help="Same as DESTINATION.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, max=10**9, show_default=str(_USUAL_LIMIT))
    ] = None,
    everything: Annotated[bool, flag("--all", "No limit.")] = False,
    as_csv: Annotated[bool, flag("--csv", "Print CSV for a spreadsheet.")] = False,
) -> None:
    """List effects, newest first."""
    if options.as_json and as_csv:
        raise typer.BadParameter("Give --json or --csv, not both.")
    if everything and limit:
        raise typer.BadParameter("Give --all or --limit, not both.")
    if None not in (destination, named) and destination != named:
        raise typer.BadParameter("Name one destination.")
    which = filters.of(named if destination is None else destination)
    # Not `options.settings()`: its check for misspelt settings loads the destinations' libraries.
    operations = Operations(Settings.load(options.file))
    operations.ledger.check()
    limit = None if everything else limit or _USUAL_LIMIT
    effects = operations.each(which, limit=limit and limit + 1)
    write = _print_json if options.as_json else _print_csv if as_csv else print_effects
    write(islice(effects, limit))
    if next(effects, None):
        complain(f"These are the newest {limit:,}. Add --all, or raise --limit, for more.")
    elif which.destination:
        try:
            operations.check_destination(which.destination)
        except SettingsError as misspelt:
            complain(str(misspelt))


def _print_json(effects: Iterable[Summary]) -> None:
    before = "[\n"
    for effect in effects:
        sys.stdout.write(f"{before}  {json.dumps(effect_fields(effect))}")
        before = ",\n"
    print("\n]" if before == ",\n" else "[]")


def _print_csv(effects: Iterable[Summary]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    # Excel reads UTF-8 only after a byte order mark.
    sys.stdout.write("\ufeff" + ",".join(LIST_FIELDS) + "\r\n")
    rows = ([_cell(getattr(effect, name)) for name in LIST_FIELDS] for effect in effects)
    csv.writer(sys.stdout, quoting=csv.QUOTE_ALL).writerows(rows)


def _cell(value: object) -> object:
    """Format a CSV cell so that a spreadsheet neither runs it as a formula nor converts it."""
    if isinstance(value, datetime):
        return shown_time(value)
    if isinstance(value, str):
        text = _BEFORE_INNER_FORMULA.sub(";'", printable(value))
        return f"'{text}" if _NOT_KEPT_AS_TEXT.fullmatch(text) else text
    return str(value).lower() if isinstance(value, bool) else value
