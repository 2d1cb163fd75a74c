"""`outbox job` lists jobs, shows one job's steps, and resets a step so that it runs again."""

from typing import Annotated

import typer

from outbox.common.durations import describe_duration
from outbox.common.redaction import safe_detail
from outbox.operations import Operations
from relay.cli.support.app import app, command
from relay.cli.support.options import By, CommonOptions, ConfigOption, Reason, flag
from relay.cli.support.output import NEEDS_ATTENTION, print_json, print_table, say, shown_time

group = typer.Typer(help="Inspect jobs, and reset their repeatable steps.", no_args_is_help=True)
app.add_typer(group, name="job", rich_help_panel="Repair")

Name = Annotated[str, typer.Argument(metavar="NAME")]
JobKey = Annotated[str, typer.Argument(metavar="KEY")]
_LONGEST_ERROR = 100


@command(name="list", group=group)
def list_jobs(
    options: CommonOptions,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", show_default=False)] = None,
    limit: Annotated[int, typer.Option(min=0, max=10**9, help="How many jobs to list.")] = 100,
    exit_code: Annotated[bool, flag("--exit-code", "Exit with 3 if any is under way.")] = False,
) -> None:
    """List the jobs that are under way, or those named NAME, with the stalled ones first."""
    found = Operations(options.settings()).jobs.list(name, limit=limit)
    total = sum(count for each, count in found.under_way.items() if name in (None, each))
    if options.as_json:
        print_json(found)
    elif total:
        rows = (
            (
                *(job.name, job.key, job.state, job.step_count, job.at_step or "-"),
                *(describe_duration(job.idle_seconds), job.waits_for or "-"),
            )
            for job in found.jobs
        )
        print_table(["name", "key", "state", "steps", "at step", "idle", "waits for"], rows)
        say(f"Under way: {total:,}." + (" --limit lists more." if total > limit else ""))
    elif found.under_way:  # list the real names, since a misspelt one would pass --exit-code
        say(f"No job named {name} is under way. These are: {', '.join(found.under_way)}.")
    else:
        say("No job is under way.")
    if exit_code and total:
        raise typer.Exit(NEEDS_ATTENTION)


@command(group=group)
def show(options: CommonOptions, name: Name, key: JobKey) -> None:
    """Show a job's steps, what each waits for, and the signals that it has not read."""
    job = Operations(options.settings()).jobs.show(name, key)
    if options.as_json:
        print_json(job)
        return
    say(
        f"The job {job.name} {job.key!r} is {job.state}{f': {job.stalled}' if job.stalled else '.'}"
    )
    say()
    rows = (
        (
            *(step.number, step.name, step.state, "yes" if step.repeatable else "no"),
            *(step.attempts, shown_time(step.changed_at)),
            step.waits_for or safe_detail(step.error or "", _LONGEST_ERROR),
        )
        for step in job.steps
    )
    headers = "step", "name", "state", "repeatable", "attempts", "changed (UTC)"
    print_table([*headers, "waits for, or error"], rows)
    if job.unread_signals:
        say()
        unread = ((signal.name, shown_time(signal.sent_at)) for signal in job.unread_signals)
        print_table(["unread signal", "sent (UTC)"], unread)


@command(group=group)
def reset(
    *,
    options: ConfigOption,
    name: Name,
    key: JobKey,
    step: Annotated[int, typer.Argument(metavar="STEP", help="Its number in `job show`.")],
    reason: Reason,
    by: By = None,
    force: Annotated[bool, flag("--force", "Even if a later step has acted on it.")] = False,
) -> None:
    """Drop the result of a repeatable step, a sleep or a wait, so that it runs again."""
    Operations(options.settings()).jobs.reset(name, key, step, reason=reason, by=by, force=force)
    say(f"Step {step} runs again in the job's next run. If a relay failed the job, retry that.")
