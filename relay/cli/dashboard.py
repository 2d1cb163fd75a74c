"""`outbox dashboard` serves the web dashboard."""

import os
import sys
from contextlib import suppress
from ipaddress import ip_address
from secrets import token_urlsafe
from typing import Annotated

import typer

from outbox.config.extras import needs_extra
from relay.cli.support.app import command, run_async
from relay.cli.support.options import ConfigOption, flag, option
from relay.cli.support.output import complain, say
from relay.listening import Address

TOKEN_VARIABLE = "OUTBOX_DASHBOARD_TOKEN"


@command("Inspect")
def dashboard(
    options: ConfigOption,
    listen: Annotated[str, option("[HOST:]PORT", "Where to serve it.")] = "127.0.0.1:8642",
    allow_host: Annotated[
        list[str] | None,
        option("NAME", "A name that browsers reach it by. Can be repeated."),
    ] = None,
    read_only: Annotated[bool, flag("--read-only", "Offer no action.")] = False,
) -> None:
    """Serve the web dashboard. Sign in with OUTBOX_DASHBOARD_TOKEN, or else a printed token."""
    with needs_extra("dashboard"):
        from relay.dashboard import Dashboard
        from relay.dashboard.server import http_server

    try:
        requested = Address.parse(listen)
    except ValueError as error:
        raise typer.BadParameter(f"{error}.", param_hint="--listen") from None
    given = os.environ.get(TOKEN_VARIABLE)
    token = given or token_urlsafe(24)
    hosts = [str(requested), *(allow_host or ())]
    settings = options.settings()
    app = Dashboard(settings, token=token, allowed_hosts=hosts, read_only=read_only)
    app.context.ledger.check()
    listener, address = requested.listen()
    bound = ip_address(listener.getsockname()[0])
    if not bound.is_loopback:
        complain(f"Warning: {address} is open to the network, unencrypted. Put HTTPS in front.")
    link = f"http://{Address('localhost', address.port) if bound.is_unspecified else address}/"
    say(
        f"Open {link} and sign in with {TOKEN_VARIABLE}." if given else f"Open {link}?token={token}"
    )
    sys.stdout.flush()
    with suppress(KeyboardInterrupt):
        run_async(http_server(app).serve([listener]))
