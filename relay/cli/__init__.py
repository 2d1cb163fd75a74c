"""The `outbox` command. Each module here defines one command, or one group of related commands."""

import gc
import importlib
import sys
from collections.abc import Sequence

# Importing a module registers its commands, so this is also their order in the help.
_MODULES = (
    *("init", "migrate", "demo", "relay", "status", "show", "doctor", "list", "dashboard"),
    *("reconcile", "resolve", "pause", "finish", "prune", "restored", "erase", "detach"),
    *("audit", "drill", "cursor", "job", "handlers", "encrypt", "approvals"),
)
# The commands that are not named like their module.
_MODULE_OF = {
    "retry": "resolve",
    "cancel": "resolve",
    "resume": "pause",
    "erasures": "erase",
    "approve": "approvals",
    "deny": "approvals",
}


def main(arguments: Sequence[str] | None = None, program: str = "outbox") -> None:
    """Run the command in `arguments`, then exit the process. `program` is the name in the help."""
    arguments = sys.argv[1:] if arguments is None else arguments
    gc.disable()  # imports leave little garbage, yet collections take a fifth of their time
    try:
        for name in _modules_for(arguments):
            importlib.import_module(f"{__name__}.{name}")
    finally:
        if not gc.get_freeze_count():  # freeze only the first time that `main` runs in a process
            gc.freeze()
        gc.enable()
    from outbox.errors import OutboxError
    from relay.cli.support.app import app
    from relay.cli.support.output import complain

    try:
        app(arguments, prog_name=program)
    except OutboxError as error:
        complain(f"Error: {error}")
        sys.exit(1)


def _modules_for(arguments: Sequence[str]) -> Sequence[str]:
    """Return the modules to import for a command line.

    For a known command this is only its own module, so that it starts quickly. For anything else,
    such as --help, it is all of them.
    """
    command = arguments[2:3] if arguments[:1] in (["-c"], ["--config"]) else arguments[:1]
    modules = [_MODULE_OF.get(name, name) for name in command]
    return [name for name in modules if name in _MODULES] or _MODULES
