"""The `outbox` command. Each module here adds its commands to `app`."""

import gc
import importlib
import pkgutil
import sys

# These are run in a hurry, and by monitors, so they load no other command's module.
_QUICK = {"status": "inspecting", "show": "inspecting", "list": "listing"}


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
    from relay.cli.common import app, complain

    try:
        app(prog_name="outbox")
    except OutboxError as error:
        complain(f"Error: {error}")
        sys.exit(1)


def _modules_for(arguments: list[str]) -> list[str]:
    command = arguments[2:3] if arguments[:1] in (["-c"], ["--config"]) else arguments[:1]
    if command and command[0] in _QUICK:
        return [_QUICK[command[0]]]
    return [module.name for module in pkgutil.iter_modules(__path__) if module.name != "__main__"]
