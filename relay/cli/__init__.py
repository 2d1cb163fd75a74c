"""The `outbox` command. Each module here adds its commands to `app`."""

import importlib
import pkgutil
import sys

from outbox.errors import OutboxError
from relay.cli.common import app, complain


def main() -> None:
    for module in pkgutil.iter_modules(__path__):
        if module.name != "__main__":
            importlib.import_module(f"{__name__}.{module.name}")
    try:
        app(prog_name="outbox")
    except OutboxError as error:
        complain(f"Error: {error}")
        sys.exit(1)
