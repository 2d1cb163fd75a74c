"""`outbox cursor list`, `show`, `rewind`, `migrate`, `restore` and `change-source`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

import typer

from outbox.config.parsing import import_object
from outbox.cursors import Cursors, Migration
from outbox.cursors.actions import CursorChange
from outbox.cursors.positions import brief
from outbox.errors import SettingsError
from outbox.ledger import Ledger
from relay.cli.support.app import app, command
from relay.cli.support.cursor_output import print_change, print_story
from relay.cli.support.options import By, CommonOptions, DryRun, Reason, flag, option, parse_json
from relay.cli.support.output import print_json, print_table, shown_time

Name = Annotated[str, typer.Argument(metavar="NAME")]
Partition = Annotated[str, typer.Option(help="Which partition of the cursor.", show_default=False)]
Limit = Annotated[int, typer.Option(min=0, max=10**9, help="How many rows to list.")]
Position = Annotated[str, option("JSON", "The position.")]

group = typer.Typer(help="Inspect and move the cursors of jobs.", no_args_is_help=True)
app.add_typer(group, name="cursor", rich_help_panel="Repair")


@dataclass(kw_only=True)
class ChangeOptions(CommonOptions):
    """The arguments and options of every command that changes a cursor."""

    name: Name
    expect_generation: Annotated[
        int | None, typer.Option(min=0, help="Refuse if the generation is no longer this.")
    ] = None
    reason: Reason = ""
    partition: Partition = ""
    by: By = None
    dry_run: DryRun = False

    def require_generation_and_reason(self) -> None:
        if not self.dry_run and (self.expect_generation is None or not self.reason):
            raise typer.BadParameter(
                "Give --expect-generation and --reason. `outbox cursor show` has the generation, "
                "and --dry-run needs neither."
            )

    def carry_out(self, method: Callable[..., CursorChange], **more: object) -> None:
        """Call `method`, a method of `Cursors`, with these options, and print what it changed."""
        change = method(
            Cursors(Ledger(self.settings())),
            self.name,
            expect_generation=self.expect_generation,
            reason=self.reason,
            partition=self.partition,
            by=self.by,
            dry_run=self.dry_run,
            **more,
        )
        print_change(change, self.dry_run, self.as_json)


@command(name="list", group=group)
def list_(
    options: CommonOptions, name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None
) -> None:
    """List all cursors, or only the cursor NAME, with one row for each partition."""
    cursors = Cursors(Ledger(options.settings())).list(name)
    if options.as_json:
        print_json(cursors)
        return
    headers = ["name", "partition", "position", "generation", "run", "last advance (UTC)", "source"]
    rows = []
    for c in cursors:
        run = f"{c.run_state or '-'}{' (stalled)' if c.stalled else ''}"
        where = c.name, c.partition or "-", brief(c.position)
        rows.append((*where, c.generation, run, shown_time(c.advanced_at), c.source))
    print_table(headers, rows)


@command(group=group)
def show(options: CommonOptions, name: Name, partition: Partition = "", limit: Limit = 20) -> None:
    """Show a cursor with its past changes, latest runs and advances, and unsettled effects."""
    story = Cursors(Ledger(options.settings())).show(name, partition=partition, limit=limit)
    if options.as_json:
        print_json(story)
    else:
        print_story(story, limit)


@command(group=group)
def rewind(
    *,
    to: Annotated[str | None, option("JSON", "The position.")] = None,
    at: Annotated[
        str | None,
        option("TIME", "Or the position at this time: an age such as 2h, or an ISO time (UTC)."),
    ] = None,
    options: ChangeOptions,
    skip_ahead: Annotated[bool, flag("--skip-ahead", "Allow a later position.")] = False,
    limit: Limit = 100,
) -> None:
    """Move a cursor back. A job that has the cursor open can no longer advance it.

    Rewinding undoes no effect, and sends no effect again.
    """
    if (to is None) == (at is None):
        raise typer.BadParameter("Give either a position with --to, or a time with --at.")
    options.require_generation_and_reason()
    try:
        target = {"at": at} if to is None else {"to": parse_json(to, "--to")}
    except typer.BadParameter as error:
        raise typer.BadParameter(f"{error.message} For a time, use --at.") from None
    options.carry_out(Cursors.rewind, **target, skip_ahead=skip_ahead, limit=limit)


@command(group=group)
def migrate(
    *,
    using: Annotated[str | None, option("MODULE:NAME", "A Migration to run.")] = None,
    reverse: Annotated[bool, flag("--reverse", "With --using: run its `back`.")] = False,
    migration: Annotated[str | None, typer.Option(help="Without --using: a name for it.")] = None,
    from_schema: Annotated[str | None, typer.Option(help="Without --using: old schema.")] = None,
    to_schema: Annotated[str | None, typer.Option(help="Without --using: new schema.")] = None,
    to: Annotated[str | None, option("JSON", "Without --using: the new position.")] = None,
    drop: Annotated[list[str] | None, option("FIELD", "A field that may be lost.")] = None,
    options: ChangeOptions,
) -> None:
    """Convert a position to another schema. The old position is kept for `restore`."""
    spelt_out = (migration, from_schema, to_schema, to)
    if using and not any(spelt_out):
        options.settings().extend_import_path()
        chosen = _import_migration(using)
        if reverse:
            chosen = chosen.reversed()
    elif not (using or reverse) and migration and from_schema and to_schema and to:
        options.require_generation_and_reason()
        new = parse_json(to, "--to")
        chosen = Migration(
            migration, from_schema=from_schema, to_schema=to_schema, convert=lambda _: new
        )
    else:
        raise typer.BadParameter(
            "Give either --using, with --reverse to go back, or all of --migration, "
            "--from-schema, --to-schema and --to."
        )
    chosen = replace(chosen, drops=[*chosen.drops, *(drop or ())])
    options.carry_out(Cursors.migrate, migration=chosen)


@command(group=group)
def restore(
    options: ChangeOptions,
    schema: Annotated[
        str | None, typer.Option(help="Undo all migrations back to this schema.")
    ] = None,
    limit: Limit = 100,
) -> None:
    """Undo the latest migration: go back to the position and schema from before it."""
    options.require_generation_and_reason()
    options.carry_out(Cursors.restore, schema=schema, limit=limit)


@command(group=group)
def change_source(
    source: Annotated[str, typer.Option(help="The new source's identity.")],
    to: Position,
    options: ChangeOptions,
    schema: Annotated[str | None, typer.Option(help="The new schema, if it changes too.")] = None,
) -> None:
    """Point a cursor at a new data source, and set the position to start reading from."""
    options.require_generation_and_reason()
    start = parse_json(to, "--to")
    options.carry_out(Cursors.change_source, source=source, start=start, schema=schema)


def _import_migration(name: str) -> Migration:
    try:
        found = import_object(name)
    except ValueError as error:
        raise SettingsError(f"--using: {error}.") from None
    if not isinstance(found, Migration):
        raise SettingsError(f"{name} is a {type(found).__name__}. Name an outbox Migration.")
    return found
