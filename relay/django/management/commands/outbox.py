"""`manage.py outbox ...` is the `outbox` command, on the project's settings."""

import sys
from argparse import REMAINDER, ArgumentParser
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from relay.cli import main


class Command(BaseCommand):  # type: ignore[misc]
    help = "Deliver committed effects, and find out which ones really happened."
    requires_system_checks = ()  # an operator needs the ledger even if the project's checks fail

    def run_from_argv(self, argv: list[str]) -> None:
        """Run `outbox` with the command line's arguments, less --settings and --pythonpath.

        Django has acted on those two already. Its own parser is bypassed, so --help is ours.
        """
        parser = ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--settings")
        parser.add_argument("--pythonpath")
        _run(parser.parse_known_args(argv[2:])[1])

    def add_arguments(self, parser: Any) -> None:
        parser.add_argument("args", nargs=REMAINDER, help="See `manage.py outbox --help`.")

    def handle(self, *arguments: str, stdout: Any = None, stderr: Any = None, **_: Any) -> None:
        """Run `outbox` for `call_command`. A non-zero exit status is raised as CommandError."""
        try:
            with redirect_stdout(stdout or sys.stdout), redirect_stderr(stderr or sys.stderr):
                _run(arguments)
        except SystemExit as exit:
            if exit.code:
                message = f"`outbox` ended with the status {exit.code}."
                raise CommandError(message, returncode=exit.code) from None


def _run(arguments: Sequence[str]) -> None:
    if arguments and arguments[0] == "init":
        sys.exit("A Django project needs no outbox.toml. Put the settings in OUTBOX instead.")
    main(arguments, "manage.py outbox")
