"""The `outbox` command. Each module here is named after the commands that it adds to the app."""

import gc
import importlib
import sys
from collections.abc import Sequence

# In the order of the help.
_MODULES = (
    *("init", "migrate", "demo", "relay", "status", "show", "doctor", "list", "dashboard"),
    *("reconcile", "resolve_retry_cancel", "pause_resume", "finish", "prune", "restored"),
    *("erase_erasures", "detach", "audit", "drill", "cursor", "job", "handlers", "encrypt"),
    "approvals_approve_deny",
)


def main(arguments: Sequence[str] | None = None, program: str = "outbox") -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    gc.disable()  # importing makes next to no garbage, and looking for it takes a fifth of the time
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
    """Return only the named command's module, so that it starts quickly, or else all modules."""
    command = arguments[2:3] if arguments[:1] in (["-c"], ["--config"]) else arguments[:1]
    return [name for name in _MODULES if set(command) & set(name.split("_"))] or _MODULES
