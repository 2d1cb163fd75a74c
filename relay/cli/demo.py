"""`outbox demo` parses its options and runs `relay.demo`."""

import signal
from typing import Annotated

import typer

from relay.cli.support.app import command
from relay.cli.support.options import AsJson
from relay.cli.support.output import complain, print_json

_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


@command("Set up")
def demo(
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Run in a throw-away schema of this database. Existing data is not touched.",
            show_default="a temporary SQLite file",
        ),
    ] = None,
    kills: Annotated[int, typer.Option(min=1, max=100, help="How many relays to kill.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Kill relays mid-call, and count what the providers really did."""
    from relay.demo.display import Display
    from relay.demo.run import run_demo

    # Signals are only noted here. Raising at once could leave a relay that had just been started,
    # and not yet recorded, running for ever.
    received: list[int] = []
    for number in signal.Signals:
        if number.name in _ENDING_SIGNALS:
            signal.signal(number, lambda number, _frame: received.append(number))

    def checkpoint() -> None:
        if received:
            complain("Interrupted. Removing the demo's processes and data.")
            raise typer.Exit(128 + received[0])

    display = Display(quiet=as_json)
    report = run_demo(database, kills, display, checkpoint)
    display.conclude(report)
    if as_json:
        print_json(report)
    raise typer.Exit(0 if report.passed else 1)
