"""The `outbox` command. Each of `_MODULES` adds its commands to `app`."""

import gc
import importlib
import sys
from collections.abc import Sequence

# In the order of the help.
_MODULES = (
    *("init", "demo", "relay", "status", "list", "dashboard", "reconcile"),
    *("resolve", "pause", "restored", "audit", "cursor"),
)
# These are run in a hurry, and by monitors, so they load no other command's module.
_QUICK = {"status": "status", "show": "status", "list": "list"}


def main() -> None:
    gc.disable()  # importing makes next to no garbage, and looking for it takes a fifth of the time
    try:
        for name in _modules_for(sys.argv[1:]):
            importlib.import_module(f"{__name__}.{name}")
    finally:
        if not gc.get_freeze_count():  # a later call has imported nothing
            gc.freeze()
        gc.enable()
    from outbox.errors import OutboxError
    from relay.cli.common import app
    from relay.cli.output import complain

    try:
        app(prog_name="outbox")
    except OutboxError as error:
        complain(f"Error: {error}")
        sys.exit(1)


def _modules_for(arguments: Sequence[str]) -> tuple[str, ...]:
    command = arguments[2:3] if arguments[:1] in (["-c"], ["--config"]) else arguments[:1]
    return (_QUICK[command[0]],) if command and command[0] in _QUICK else _MODULES
