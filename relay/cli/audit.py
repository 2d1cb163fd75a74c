"""`outbox audit` and `outbox drill`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from outbox.common.durations import parse_duration
from outbox.errors import ActionRefused
from relay.cli.common import (
    AsJson,
    By,
    Config,
    DestinationName,
    app,
    load_settings,
    run_async,
)
from relay.cli.output import NEEDS_ATTENTION, complain, print_json, print_table, say
from relay.destinations import build_destinations
from relay.destinations.support.record_fields import is_effect_id

if TYPE_CHECKING:
    from outbox.audit.comparison import Report
    from relay.auditing.drill import PromiseCheck

_TITLES = {
    "applied_twice": "applied twice",
    "missing": "succeeded but missing",
    "unrecorded": "applied but not succeeded here",
    "provider_only": "at the provider only",
}
_USUAL_WAIT = 60.0


@app.command(rich_help_panel="Repair")
def audit(
    context: typer.Context,
    destination: DestinationName,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", help="A CSV or JSON Lines export.")
    ] = None,
    id_field: Annotated[
        str | None, typer.Option(metavar="NAME", help="Holds the effect's id.")
    ] = None,
    key_field: Annotated[
        str | None, typer.Option(metavar="NAME", help="Holds the effect's key instead.")
    ] = None,
    ref_field: Annotated[
        str | None, typer.Option(metavar="NAME", help="Holds the record's own id.")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Count only such records.")
    ] = None,
    topic: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A Kafka topic to read.")
    ] = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="You vouch that no record is left out.")
    ] = False,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Expect only effects created since.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Expect only effects applied before.")
    ] = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Record the open effects that it finds as succeeded.")
    ] = False,
    overrule: Annotated[
        bool, typer.Option("--overrule", help="With --apply: failed and cancelled ones too.")
    ] = False,
    adopt: Annotated[
        bool,
        typer.Option("--adopt", help="With --apply: add what is at the provider only, as done."),
    ] = False,
    reason: Annotated[str, typer.Option(help="Why, for the history.")] = "found by an audit",
    by: By = None,
    limit: Annotated[int, typer.Option(min=0, help="Findings to show of each kind.")] = 1000,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Hold the ledger against the provider's own records. Exits with 3 unless they agree."""
    from relay import auditing

    if id_field and key_field:
        raise typer.BadParameter("Give --id-field or --key-field, not both.")
    if file is None and (id_field or key_field or ref_field is not None or where):
        raise typer.BadParameter("Fields are named for a --file. A listing's are in its settings.")
    if file and topic:
        raise typer.BadParameter("Give --file or --topic, not both.")
    wanted: dict[str, list[str]] = {}
    for name, value in _pairs(where, "--where"):
        wanted.setdefault(name, []).append(value)
    export = file and auditing.Export(
        file,
        id_field=id_field or None,
        key_field=key_field or None,
        ref_field=ref_field,
        where=wanted,
    )
    report = auditing.audit(
        destination,
        export,
        settings=load_settings(context, config),
        complete=complete,
        since=since,
        until=until,
        topics=topic or (),
        apply=apply,
        overrule=overrule,
        adopt=adopt,
        reason=f"{reason}, in {file.name}" if file and reason.strip() else reason,
        by=by,
        limit=limit,
    )
    if as_json:
        print_json(msgspec.to_builtins(report) | {"complete": report.complete})
    else:
        _print_report(report)
    raise typer.Exit(NEEDS_ATTENTION if report.needs_attention else 0)


def _print_report(report: "Report") -> None:
    say(f"{report.records:,} records, of {report.matched:,} effects of {report.destination}.")
    if report.is_new_name:
        say("The ledger had no effect under that name, so check its spelling.")
    if report.without_id:
        say(f"{report.without_id:,} records name no effect.")
    if report.of_other_destinations:
        say(f"{report.of_other_destinations:,} effects belong to other destinations.")
    print_table(["finding", "count"], [(_TITLES[k], n) for k, n in report.counts.items()])
    if report.findings:
        say()
        rows = [
            (_TITLES[f.kind], f.key or f.id, _state(f.state, f.settled), ", ".join(f.refs))
            for f in report.findings
        ]
        print_table(["finding", "key or id", "state here", "records"], rows)
    if hidden := sum(report.counts.values()) - len(report.findings):
        say(f"{hidden:,} more are not shown. Raise --limit.")
    say()
    if report.settled:
        say(f"Recorded {report.settled:,} as succeeded.")
    left = {f.state for f in report.findings if f.kind == "unrecorded" and not f.settled}
    if left - {"failed", "cancelled"}:
        say("--apply records the unknown, abandoned and pending ones as succeeded.")
    if left & {"failed", "cancelled"}:
        say("Don't retry the failed ones. If their records are real, add --apply --overrule.")
    if any(
        f.kind == "provider_only" and not f.settled and is_effect_id(f.id) for f in report.findings
    ):
        say(
            "If a restore erased those at the provider only, --apply --adopt records them as "
            "succeeded, so that they are not sent again."
        )
    if report.status_question:
        say(report.status_question)
    if report.too_recent:
        say(f"{report.too_recent:,} succeeded too recently to be expected in these records.")
    if report.partial is None:
        say("The records are taken as complete.")
        return
    say(f"The records prove no absence: {report.partial}")
    if report.unverified:
        say(f"{report.unverified:,} succeeded effects are not in them, and stay unverified.")
    if report.can_be_vouched_for:
        say("If you know that nothing is left out, add --complete.")


def _state(state: str | None, settled: bool) -> str:
    return f"{state or 'adopted'}, now succeeded" if settled else state or ""


@app.command(rich_help_panel="Repair")
def drill(
    context: typer.Context,
    destination: DestinationName,
    payload: Annotated[
        str, typer.Option(metavar="JSON", help="One that the provider accepts.")
    ] = '{"drill": true}',
    param: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="For the URL or topic.")
    ] = None,
    wait: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="For a lookup to find it.", show_default="settle + 60s"),
    ] = None,
    repeat_after: Annotated[
        str, typer.Option(metavar="TIME", help="Between the first call and its repeat.")
    ] = "0s",
    yes: Annotated[bool, typer.Option("--yes", help="It is a sandbox: don't ask.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Try the declared promises with real calls to a sandbox. Exits with 3 unless they held."""
    from relay.auditing.drill import Drill

    try:
        body = msgspec.json.format(payload.encode(), indent=-1)
        pause, longest = parse_duration(repeat_after), wait and parse_duration(wait)
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"Check --payload, --wait and --repeat-after: {error}.") from None
    params = dict(_pairs(param, "--param"))
    built = build_destinations(load_settings(context, config), [destination])[destination]
    if getattr(built, "is_live", False):
        raise ActionRefused(f"{destination} has a live key. Drill with a test key.")
    if not yes:
        _confirm(destination, built.target)

    def show(check: "PromiseCheck") -> None:
        if not as_json:
            say(f"{check.result:<12}  {check.promise:<25}  {check.seen}")

    if not isinstance(longest, float):
        longest = (built.terms.settle or 0.0) + _USUAL_WAIT
    exercise = Drill(
        destination, built, body, params, wait=longest, repeat_after=pause, on_check=show
    )
    drilled = run_async(exercise.run())
    if as_json:
        print_json(drilled)
    else:
        say(f"The provider got these ids: {', '.join(drilled.ids)}")
    raise typer.Exit(0 if drilled.all_held else NEEDS_ATTENTION)


def _confirm(destination: str, target: str) -> None:
    complain(f"A drill makes up to 4 real calls, and may apply one twice, at: {target}")
    complain(f"If that is a sandbox, type {destination}:")
    if sys.stdin.readline().strip() != destination:
        raise ActionRefused("Not confirmed, so nothing was sent. In a script, add --yes.")


def _pairs(given: list[str] | None, option: str) -> list[tuple[str, str]]:
    for text in given or ():
        if not text.partition("=")[0] or "=" not in text:
            raise typer.BadParameter(f"Write {option} as NAME=VALUE.")
    return [(name, value) for name, _, value in (text.partition("=") for text in given or ())]
