"""`outbox restored` records a restore of the database, or that recovery from it is finished."""

from typing import Annotated

import typer

from outbox.config.parsing import parse_table
from outbox.config.settings import Settings
from outbox.db.async_database import open_async
from outbox.errors import SettingsError
from outbox.ledger import Ledger
from outbox.model.actors import who, why
from outbox.operations import restores as restore_actions
from outbox.recovery import restoring
from outbox.recovery.witness import DatabaseView
from outbox.store.recovery import restores
from relay.cli.support.app import command, run_async
from relay.cli.support.options import By, ConfigOption, flag
from relay.cli.support.output import say
from relay.destinations import build_destinations
from relay.engine.catching_up import catch_up
from relay.engine.settings import RelaySettings


@command("Repair")
def restored(
    options: ConfigOption,
    reason: Annotated[str, typer.Option(help="What happened, for the history.")],
    lossless: Annotated[
        bool, flag("--lossless", "It was a planned move that lost no commit.")
    ] = False,
    done: Annotated[
        bool, flag("--done", "Recovery is finished: end holds and extra lookups.")
    ] = False,
    force: Annotated[
        bool, flag("--force", "With --done: the jobs that wait have lost no signal or approval.")
    ] = False,
    by: By = None,
) -> None:
    """Record that the database was restored, so that no effect is blindly sent a second time."""
    if lossless and done:
        raise typer.BadParameter("Give --lossless or --done, not both.")
    settings, actor, reason = options.settings(), who(by), why(reason)
    ledger = Ledger(settings)
    if lossless:
        lifted = restore_actions.accept_lossless(ledger, actor, reason)
        say(f"The move is recorded as lossless. Its doubt is lifted from {lifted:,} effects.")
        return
    if done:
        were_held = restore_actions.end(ledger, actor, reason, force=force)
        say("The restore is ended. New effects are sent without a lookup again.")
        if were_held:
            say(f"No longer held: {', '.join(were_held)}.")
        return

    parse_table(RelaySettings, settings.relay, "relay")  # bad settings must change nothing
    view = restore_actions.declare(ledger, actor, reason)
    say("Every claim and cursor run is fenced.")
    run_async(_catch_up_all(settings, ledger, view))
    say("Where there is a lookup, new effects are looked up first until `outbox restored --done`.")
    if held := ledger.run(restores.held()):
        say(restoring.describe_hold(held))


async def _catch_up_all(settings: Settings, ledger: Ledger, view: DatabaseView) -> None:
    database = open_async(ledger.database)
    try:
        for name in settings.destinations:
            try:
                destination = build_destinations(settings, [name])[name]
            except SettingsError as error:
                say(f"{name}: left to its relay, which doubts before it sends. {error}")
                continue
            try:
                await catch_up(settings, database, name, destination, view)
            finally:
                await destination.close()
            say(f"{name}: its unfinished effects are in doubt.")
    finally:
        await database.close()
