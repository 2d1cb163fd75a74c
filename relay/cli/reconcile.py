"""`outbox reconcile` looks up the effects in doubt and prints what it found."""

from typing import Annotated

import typer

from outbox.store.recovery.lookups import LookupResult
from relay.cli.support.app import command, run_async
from relay.cli.support.filters import AnyDestination, Filters
from relay.cli.support.options import CommonOptions, DryRun
from relay.cli.support.output import (
    INTERRUPTED,
    NEEDS_ATTENTION,
    complain,
    print_json,
    print_table,
    progress_bars,
    say,
)
from relay.reconciling import LookupProgress, Reconciliation


@command("Repair")
def reconcile(
    options: CommonOptions,
    filters: Filters,
    destination: AnyDestination = None,
    rate: Annotated[
        str | None, typer.Option(help='Most requests, as in "10/s".', show_default="its rate_limit")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Look up every effect in doubt now. Exits with 3 if any remains unknown."""
    which, settings = filters.of(destination), options.settings()
    try:
        reconciliation = Reconciliation(settings, which, dry_run=dry_run, rate=rate)
    except ValueError as problem:
        raise typer.BadParameter(f"{problem}.", param_hint="--rate") from None
    interrupted = False
    try:
        with progress_bars() as show_progress:
            run_async(reconciliation.run(show_progress))
    except KeyboardInterrupt:
        interrupted = True
        complain("Interrupted. What is counted here stands; run it again for the rest.")
    counts = {
        name: {finding.value: report.findings[finding] for finding in LookupResult}
        | {"unknown": report.unknown}
        for name, report in reconciliation.reports.items()
    }
    stuck = {name: report for name, report in reconciliation.reports.items() if report.unknown}
    if options.as_json:
        result = {"dry_run": dry_run, "interrupted": interrupted, "destinations": counts}
        reasons = {name: dict(r.reasons) for name, r in reconciliation.reports.items() if r.reasons}
        print_json(result | {"reasons": reasons} if reasons else result)
    else:
        headers = ["destination", "applied", "absent", "too early", "can't tell", "still unknown"]
        print_table(headers, [(name, *row.values()) for name, row in counts.items()])
        if dry_run:
            say("Dry run: nothing was recorded.")
        for name, report in reconciliation.reports.items():
            for reason, count in report.reasons:
                say(f"{name}: {count:,} not settled. {reason}")
        for name, report in stuck.items():
            if advice := _advice(name, report, name in settings.destinations):
                say(f"{name}: {advice}")
    raise typer.Exit(INTERRUPTED if interrupted else NEEDS_ATTENTION if stuck else 0)


def _advice(name: str, report: LookupProgress, is_configured: bool) -> str:
    """Return what to do about a destination's effects that are still unknown, or "" if nothing."""
    see = f"See `outbox list {name} --state unknown` and `outbox resolve`."
    if not report.has_lookup and not is_configured:
        return (
            "neither the settings nor their `imports` declare a lookup for it. If it is a call "
            f"or step that has one, making the call or running the job again asks it. {see}"
        )
    if not report.has_lookup:
        return f"it has no lookup. {see}"
    if report.findings[LookupResult.CANT_TELL]:
        return see
    if report.findings[LookupResult.TOO_EARLY]:
        return "attempts may still land. Run this again when `settle` has passed."
    return ""
