"""The Typer app behind `outbox`, the decorator that adds commands to it, and their event loop."""

import asyncio
import atexit
import gc
import inspect
import io
import sys
from collections.abc import Callable, Coroutine
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Annotated, Any, TypeVar

import typer

from relay.cli.support.options import Config

T = TypeVar("T")


app = typer.Typer(
    help="Deliver committed effects, and find out which ones really happened.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # Typer's tracebacks would print secrets in local variables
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
    """Run before every command: save any --config given before its name, and set up the process."""
    context.obj = config
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may lack a character
    # The garbage collection at exit would take a quarter of a short command's time.
    atexit.register(gc.freeze)


def command(
    panel: str | None = None, name: str | None = None, group: typer.Typer = app
) -> Callable[[Callable[..., None]], None]:
    """Return a decorator that adds a command to `group`, under the heading `panel` in the help.

    Commands share options through dataclasses: each field of a dataclass parameter becomes an
    option, and the command receives them together as an instance of that dataclass.
    """

    def register(function: Callable[..., None]) -> None:
        own = inspect.signature(function).parameters
        shared: dict[str, Any] = {
            key: p.annotation for key, p in own.items() if is_dataclass(p.annotation)
        }
        parameters = [p for key, p in own.items() if key not in shared]
        for kind in shared.values():
            parameters += inspect.signature(kind).parameters.values()

        @wraps(function, assigned=("__name__", "__doc__"))
        def run(**given: Any) -> None:
            for key, kind in shared.items():
                given[key] = kind(**{field.name: given.pop(field.name) for field in fields(kind)})
            function(**given)

        by_keyword = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
        vars(run)["__signature__"] = inspect.Signature(by_keyword)
        group.command(name, rich_help_panel=panel)(run)

    return register


def run_async(main: Coroutine[Any, Any, T]) -> T:
    """Run `main` in a new event loop that suits the relay: uvloop, except on Windows."""
    gc.set_threshold(50_000)  # otherwise each batch of rows would set off a garbage collection
    # Allocate and free a large block. From then on glibc reuses the memory of smaller blocks,
    # where it would otherwise map and clear new pages for every batch.
    bytes(8 * 2**20)
    if sys.platform == "win32":
        new_loop = asyncio.SelectorEventLoop  # psycopg and libcurl need readiness events
    else:
        from uvloop import new_event_loop as new_loop
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(main)
