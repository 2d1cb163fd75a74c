"""`outbox detach` turns a copy of a database into an independent one."""

from dataclasses import replace
from typing import Annotated

import typer

from outbox.ledger import Ledger
from outbox.model.actors import who, why
from outbox.operations import restores
from relay.cli.support.app import command
from relay.cli.support.options import By, ConfigOption, flag
from relay.cli.support.output import say


@command("Repair")
def detach(
    options: ConfigOption,
    namespace: Annotated[str, typer.Option(help="A namespace that no other database uses.")],
    reason: Annotated[str, typer.Option(help="What the copy is for, for the history.")],
    force: Annotated[
        bool, flag("--force", "Even if the database does not look like a copy.")
    ] = False,
    by: By = None,
) -> None:
    """Give a copy of a database its own namespace, and close the effects that it inherited."""
    settings = options.settings()
    # The settings may name the old namespace or the new one, so neither is checked.
    ledger = Ledger(replace(settings, namespace=None))
    closed = restores.detach(ledger, namespace, who(by), why(reason), force=force)
    say(f"{ledger.database} now has the namespace {namespace!r}.")
    say(f"Closed {closed:,} unfinished effects that it inherited. None of them will be sent.")
    if settings.namespace not in (None, namespace):
        say(f'Set namespace = "{namespace}" in the settings of this copy.')
    say("Restart the applications that use it, since they remember the old namespace.")
