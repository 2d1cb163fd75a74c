"""The real `outbox` parser, with nothing behind it."""

import importlib
import pkgutil

import typer

import relay.cli
from relay.cli.support.app import app


def _walk(command, name):
    command.callback = None
    yield name, command
    for word, below in getattr(command, "commands", {}).items():
        yield from _walk(below, f"{name} {word}".strip())


for _module in pkgutil.iter_modules(relay.cli.__path__):
    if _module.name != "__main__":
        importlib.import_module(f"relay.cli.{_module.name}")

COMMANDS = dict(_walk(typer.main.get_command(app), ""))  # "" is `outbox` itself


def parse(arguments):
    COMMANDS[""].main(arguments, prog_name="outbox", standalone_mode=False)


def options(name):
    """The long names, less the hidden ones."""
    return {
        flag
        for parameter in COMMANDS[name].params
        if not getattr(parameter, "hidden", False)
        for flag in (*parameter.opts, *parameter.secondary_opts)
        if flag.startswith("--")
    }
