"""`outbox finish` marks as finished a job that has stopped making progress. It runs no step."""

from outbox.operations import Operations
from relay.cli.support.app import command
from relay.cli.support.options import ConfigOption
from relay.cli.support.output import say


@command("Repair")
def finish(options: ConfigOption, job: str, key: str) -> None:
    """Give up a stalled job, so that `status` no longer reports it."""
    Operations(options.settings()).finish_job(job, key)
    say(f"The job {job} {key!r} is finished. Its steps are not undone, and can now be pruned.")
