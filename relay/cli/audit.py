"""`outbox audit` compares the ledger with a provider's records and prints the differences."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from relay import auditing
from relay.cli.support.app import command
from relay.cli.support.options import By, CommonOptions, DestinationName, flag, option, parse_pairs
from relay.cli.support.output import NEEDS_ATTENTION, print_json, print_table, say
from relay.destinations.support.record_fields import is_effect_id

_TITLES = {
    "applied_twice": "applied twice",
    "missing": "succeeded but missing",
    "unrecorded": "applied but not succeeded here",
    "provider_only": "at the provider only",
}


@command("Repair")
def audit(
    options: CommonOptions,
    destination: DestinationName,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", help="A CSV or JSON Lines export.")
    ] = None,
    id_field: Annotated[str | None, option("NAME", "The field with the effect's id.")] = None,
    key_field: Annotated[str | None, option("NAME", "The field with the effect's key.")] = None,
    ref_field: Annotated[str | None, option("NAME", "The field with the record's id.")] = None,
    where: Annotated[list[str] | None, option("NAME=VALUE", "Count only such records.")] = None,
    topic: Annotated[list[str] | None, option("NAME", "A Kafka topic to read.")] = None,
    complete: Annotated[bool, flag("--complete", "Trust that no record is left out.")] = False,
    since: Annotated[str | None, option("WHEN", "Expect only effects created since.")] = None,
    until: Annotated[str | None, option("WHEN", "Expect only effects applied before.")] = None,
    apply: Annotated[
        bool, flag("--apply", "Record open effects that the provider has as succeeded.")
    ] = False,
    overrule: Annotated[
        bool, flag("--overrule", "With --apply: failed and cancelled ones too.")
    ] = False,
    adopt: Annotated[
        bool, flag("--adopt", "With --apply: add what is at the provider only, as done.")
    ] = False,
    reason: Annotated[str, typer.Option(help="Why, for the history.")] = "found by an audit",
    by: By = None,
    limit: Annotated[int, typer.Option(min=0, help="Findings to show of each kind.")] = 1000,
) -> None:
    """Compare the ledger with the provider's own records. Exits with 3 unless they agree."""
    if id_field and key_field:
        raise typer.BadParameter("Give --id-field or --key-field, not both.")
    if file is None and (id_field or key_field or ref_field is not None or where):
        raise typer.BadParameter(
            "--id-field, --key-field, --ref-field and --where go with --file. "
            "For a listing, name the fields in the destination's settings."
        )
    if file and topic:
        raise typer.BadParameter("Give --file or --topic, not both.")
    conditions: dict[str, list[str]] = {}
    for name, value in parse_pairs(where, "--where"):
        conditions.setdefault(name, []).append(value)
    export = file and auditing.Export(
        file,
        id_field=id_field or None,
        key_field=key_field or None,
        ref_field=ref_field,
        where=conditions,
    )
    report = auditing.audit(
        destination,
        export,
        settings=options.settings(),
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
    if options.as_json:
        print_json(msgspec.to_builtins(report) | {"complete": report.complete})
    else:
        _print_report(report)
    raise typer.Exit(NEEDS_ATTENTION if report.needs_attention else 0)


def _print_report(report: auditing.Report) -> None:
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
