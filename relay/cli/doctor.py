"""`outbox doctor` checks the settings, the database and the relays."""

from typing import Annotated

import typer

from idempotency.calls import lookups
from outbox.common.durations import describe_duration
from outbox.config.settings import Settings
from outbox.errors import SettingsError
from outbox.operations import Operations
from outbox.operations.doctor import OLD_TRANSACTION, Check, Level
from relay.cli.support.app import command
from relay.cli.support.options import CommonOptions, duration_option
from relay.cli.support.output import NEEDS_ATTENTION, print_json, print_table
from relay.destinations import build_destinations


@command("Inspect")
def doctor(
    options: CommonOptions,
    old_after: Annotated[
        float, duration_option("When a transaction counts as old.")
    ] = describe_duration(OLD_TRANSACTION),  # type: ignore[assignment]  # Typer parses this text
) -> None:
    """Check the settings, schema, durability and relays. Exits with 3 if there is a problem."""
    settings = options.settings()
    checks = [_check_settings(settings), *Operations(settings).doctor(old_after=old_after)]
    if options.as_json:
        print_json({"checks": checks})
    else:
        print_table(["check", "result", ""], [(c.name, c.level, c.message) for c in checks])
    raise typer.Exit(NEEDS_ATTENTION if any(c.level is Level.PROBLEM for c in checks) else 0)


def _check_settings(settings: Settings) -> Check:
    try:
        build_destinations(settings)
    except SettingsError as error:
        return Check("settings", Level.WARNING, f"A relay would not start here. {error}")
    if settings.imports and (warning := lookups.describe_misplaced(settings)):
        return Check("settings", Level.WARNING, warning)
    return Check("settings", Level.OK, "Every destination can be built.")
