"""`outbox drill` tests a destination's contract against the provider's sandbox."""

import sys
from typing import Annotated

import msgspec
import typer

from outbox.common.durations import parse_duration
from outbox.errors import ActionRefused
from relay.auditing.drill import Drill, PromiseCheck
from relay.cli.support.app import command, run_async
from relay.cli.support.options import CommonOptions, DestinationName, flag, option, parse_pairs
from relay.cli.support.output import NEEDS_ATTENTION, complain, print_json, say
from relay.destinations import build_destinations

_USUAL_WAIT = 60.0  # seconds that a lookup may take beyond `settle`, unless --wait is given


@command("Repair")
def drill(
    options: CommonOptions,
    destination: DestinationName,
    payload: Annotated[
        str, option("JSON", "A payload that the provider accepts.")
    ] = '{"drill": true}',
    param: Annotated[list[str] | None, option("NAME=VALUE", "For the URL or topic.")] = None,
    tenant: Annotated[str | None, option("TEXT", "Whose `endpoint` to call.")] = None,
    wait: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="How long a lookup may take.", show_default="settle + 60s"
        ),
    ] = None,
    repeat_after: Annotated[str, option("TIME", "Between the first call and its repeat.")] = "0s",
    yes: Annotated[bool, flag("--yes", "It is a sandbox: don't ask.")] = False,
) -> None:
    """Test a destination's contract with real calls to a sandbox. Exits with 3 unless it holds."""
    try:
        body = msgspec.json.format(payload.encode(), indent=-1)
        pause, longest = parse_duration(repeat_after), wait and parse_duration(wait)
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"Check --payload, --wait and --repeat-after: {error}.") from None
    params = dict(parse_pairs(param, "--param"))
    built = build_destinations(options.settings(), [destination])[destination]
    if getattr(built, "is_live", False):
        raise ActionRefused(f"{destination} has a live key. Drill with a test key.")
    if getattr(built.settings, "endpoint", None) and not tenant:
        raise ActionRefused(f"{destination} has a URL for each tenant. Name one with --tenant.")
    if not yes:
        _confirm(destination, built.target)

    def show(check: PromiseCheck) -> None:
        if not options.as_json:
            say(f"{check.result:<12}  {check.promise:<25}  {check.seen}")

    if not isinstance(longest, float):
        longest = (built.terms.settle or 0.0) + _USUAL_WAIT
    times = {"wait": longest, "repeat_after": pause}
    job = Drill(destination, built, body, params, **times, on_check=show, tenant=tenant)
    result = run_async(job.run())
    if options.as_json:
        print_json(result)
    else:
        say(f"The provider got these ids: {', '.join(result.ids)}")
    raise typer.Exit(0 if result.all_held else NEEDS_ATTENTION)


def _confirm(destination: str, target: str) -> None:
    complain(f"A drill makes up to 4 real calls, and may apply one twice, at: {target}")
    complain(f"If that is a sandbox, type {destination}:")
    if sys.stdin.readline().strip() != destination:
        raise ActionRefused("Not confirmed, so nothing was sent. In a script, add --yes.")
