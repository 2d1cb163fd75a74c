"""`outbox relay` runs one or more relay processes, with their logging and signal handling."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Annotated

import typer

from idempotency.calls.lookups import describe_misplaced
from outbox.config.parsing import parse_table
from outbox.config.settings import Settings
from outbox.errors import OutboxError
from outbox.ledger import Ledger
from relay.cli.support.app import command, run_async
from relay.cli.support.options import ConfigOption, flag, option
from relay.cli.support.output import complain
from relay.destinations.masking import mask_of_all
from relay.engine.processes import supervise, when_cut
from relay.engine.settings import RelaySettings
from relay.listening import Address
from relay.logs import LogFormat, log, log_to_stderr, masking_filter
from relay.runner import Relay

_MOST_DESCRIPTORS = 65_536


@dataclass(frozen=True)
class _ChildOptions:
    """The options of `outbox relay` that are passed to each child process.

    A child gets a function that loads the settings, and not the settings themselves. Loading is how
    a process learns which values are secrets, to be masked in its log.
    """

    load_settings: Callable[[], Settings]
    only: list[str]
    drain: bool
    log_format: LogFormat
    listen: Address | None


@command("Run")
def relay(
    options: ConfigOption,
    drain: Annotated[bool, flag("--drain", "Exit once the work is done.")] = False,
    only: Annotated[
        list[str] | None,
        option("DESTINATION", "Serve just this one. Can be repeated."),
    ] = None,
    processes: Annotated[
        int, typer.Option(min=1, max=64, help="Run this many relays, to use more cores.")
    ] = 1,
    listen: Annotated[
        str | None,
        option(
            "[HOST:]PORT",
            "Serve /metrics, /livez and /readyz here; further processes on the next ports.",
        ),
    ] = None,
    log_format: Annotated[
        LogFormat, typer.Option(envvar="OUTBOX_LOG_FORMAT", help="How to write the log.")
    ] = LogFormat.TEXT,
) -> None:
    """Deliver effects, recover lost claims and reconcile, until SIGTERM or Ctrl-C."""
    with _logging(log_format) as handler:
        settings = _listening_on(listen, options.settings())
        built = _build(settings, only or [], handler)
        if settings.imports and (warning := describe_misplaced(settings)):
            log.warning("%s", warning)
        if processes == 1:
            _run(built, drain)
            return
        ledger = Ledger(settings)
        ledger.check()
        ledger.database.close()
        address = parse_table(RelaySettings, settings.relay, "relay").listen
        load = (not options.file and Settings.default_source) or partial(
            Settings.load, options.file
        )
        child = _ChildOptions(load, only or [], drain, log_format, address)
        if not supervise(partial(_run_child, child), processes, may_finish=drain):
            sys.exit(1)


def _run_child(child: _ChildOptions, index: int, lifeline: Connection) -> None:
    """Run one relay of --processes. It listens `index` ports above the first relay's port."""
    with _logging(child.log_format) as handler:
        first = child.listen
        listen = str(Address(first.host, first.port and first.port + index)) if first else None
        settings = _listening_on(listen, child.load_settings())
        _run(_build(settings, child.only, handler), child.drain, lifeline)


def _build(settings: Settings, only: list[str], handler: logging.Handler) -> Relay:
    """Create the relay, and make the log handler `handler` mask its destinations' secrets."""
    built = Relay(settings, only=only)
    handler.addFilter(masking_filter(mask_of_all(settings, only)))
    return built


def _listening_on(listen: str | None, settings: Settings) -> Settings:
    """Return the settings with `relay.listen` replaced by the --listen option, if it was given."""
    if listen is not None:
        # Not `replace`, which would expand the variables in the database's URL a second time.
        settings = copy(settings)
        vars(settings)["relay"] = {**settings.relay, "listen": listen}
    return settings


@contextmanager
def _logging(form: LogFormat) -> Iterator[logging.Handler]:
    """Log to standard error in the format `form`. If the block raises, report that and exit 1."""
    handler = log_to_stderr(form)
    log.setLevel(logging.INFO)
    try:
        yield handler
    except Exception as error:
        is_ours = isinstance(error, OutboxError)
        if is_ours and form is LogFormat.TEXT:
            complain(f"Error: {error}")
        else:
            log.error("%s", error, exc_info=not is_ours)
        sys.exit(1)


def _raise_descriptor_limit() -> None:
    """Allow more open files: each call in flight needs a socket, and 1,024 is the usual limit."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        limit = (
            _MOST_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _MOST_DESCRIPTORS)
        )
        if 0 <= soft < limit:
            with suppress(ValueError, OSError):  # macOS refuses more than the kernel's own limit
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))


def _run(built: Relay, drain: bool, lifeline: Connection | None = None) -> None:
    _raise_descriptor_limit()
    gc.freeze()  # so that garbage collections skip everything imported so far
    run_async(_serve(built, drain, lifeline))


async def _serve(built: Relay, drain: bool, lifeline: Connection | None) -> None:
    """Run the relay until a signal arrives or, in a child process, the parent closes `lifeline`."""
    loop = asyncio.get_running_loop()

    def stop() -> None:
        log.info("Stopping once the calls in flight have ended.")
        built.stop()

    def on_signal(number: int, _frame: object) -> None:
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)  # a second Ctrl-C kills the process
        loop.call_soon_threadsafe(stop)

    signal.signal(signal.SIGTERM, on_signal)
    if lifeline:
        when_cut(lifeline, partial(loop.call_soon_threadsafe, stop))
    else:
        signal.signal(signal.SIGINT, on_signal)
    await built.run(drain=drain)
