"""`outbox relay`."""

import asyncio
import gc
import logging
import signal
from typing import Annotated

import typer

from outbox.secrets import redact
from relay.cli.common import Config, app, load_settings, run_async
from relay.runner import Relay
from relay.shared import log


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


@app.command(rich_help_panel="Run")
def relay(
    context: typer.Context,
    drain: Annotated[bool, typer.Option("--drain", help="Exit once the work is done.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="DESTINATION", help="Serve just this one. Can be repeated."),
    ] = None,
    config: Config = None,
) -> None:
    """Deliver effects, recover lost claims and reconcile, until SIGTERM or Ctrl-C."""
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    log.setLevel(logging.INFO)
    built = Relay(load_settings(context, config), only=only or ())
    # Batches of rows would trigger collections that walk everything imported so far.
    gc.freeze()
    gc.set_threshold(50_000)
    run_async(_serve(built, drain))


async def _serve(built: Relay, drain: bool) -> None:
    loop = asyncio.get_running_loop()

    def stop() -> None:
        log.info("Stopping once the calls in flight have ended.")
        built.stop()

    def on_signal(number: int, _frame: object) -> None:
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)  # a second Ctrl-C ends it at once
        loop.call_soon_threadsafe(stop)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    await built.run(drain=drain)
