"""The `outbox` command."""

import sys

import typer

from outbox.errors import OutboxError
from relay.cli import inspecting, repairing, serving, starting
from relay.cli.common import complain, remember_config

app = typer.Typer(
    help="Deliver committed effects, and find out which ones really happened.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback()(remember_config)
for command in (
    starting.init,
    starting.migrate,
    serving.relay,
    inspecting.status,
    inspecting.list_,
    inspecting.show,
    repairing.reconcile,
    repairing.resolve,
    repairing.retry,
    repairing.cancel,
):
    app.command(command.__name__.rstrip("_"))(command)


def main() -> None:
    try:
        app(prog_name="outbox")
    except OutboxError as error:
        complain(f"Error: {error}")
        sys.exit(1)
