"""`outbox relay`."""

import asyncio
import gc
import logging
import signal
from dataclasses import replace
from typing import Annotated

import typer

from outbox.errors import OutboxError
from relay.cli.common import Config, app, load_settings, run_async
from relay.observing.logs import LogFormat, log_to_stderr
from relay.runner import Relay
from relay.shared import log


@app.command(rich_help_panel="Run")
def relay(
    context: typer.Context,
    drain: Annotated[bool, typer.Option("--drain", help="Exit once the work is done.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="DESTINATION", help="Serve just this one. Can be repeated."),
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Serve /metrics, /livez and /readyz here."),
    ] = None,
    log_format: Annotated[
        LogFormat, typer.Option(envvar="OUTBOX_LOG_FORMAT", help="How to write the log.")
    ] = LogFormat.TEXT,
    config: Config = None,
) -> None:
    """Deliver effects, recover lost claims and reconcile, until SIGTERM or Ctrl-C."""
    log_to_stderr(log_format)
    log.setLevel(logging.INFO)
    try:
        settings = load_settings(context, config)
        if listen is not None:
            settings = replace(settings, relay={**settings.relay, "listen": listen})
        built = Relay(settings, only=only or ())
        # Batches of rows would trigger collections that walk everything imported so far.
        gc.freeze()
        gc.set_threshold(50_000)
        run_async(_serve(built, drain))
    except Exception as error:
        if log_format is LogFormat.TEXT:
            raise
        log.error("%s", error, exc_info=not isinstance(error, OutboxError))
        raise typer.Exit(1) from None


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
