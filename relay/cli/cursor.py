"""`outbox cursor list`, `show`, `rewind`, `migrate`, `restore` and `change-source`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from outbox.config.parsing import import_object
from outbox.cursors import Cursors, Migration
from outbox.cursors.acts import CursorChange
from outbox.cursors.positions import brief
from outbox.errors import SettingsError
from outbox.ledger import Ledger
from relay.cli.common import (
    AsJson,
    By,
    Config,
    DryRun,
    Reason,
    app,
    load_settings,
    parse_json,
    unbundled,
)
from relay.cli.cursor_output import print_change, print_story
from relay.cli.output import print_json, print_table, shown_time

Name = Annotated[str, typer.Argument(metavar="NAME")]
Partition = Annotated[str, typer.Option(help="For a job with several.", show_default=False)]
Limit = Annotated[int, typer.Option(min=0, max=10**9, help="How many rows to list.")]
Position = Annotated[str, typer.Option(metavar="JSON", help="The position.")]

commands = typer.Typer(help="Inspect and move the cursors of jobs.", no_args_is_help=True)
app.add_typer(commands, name="cursor", rich_help_panel="Repair")


@dataclass
class CursorCommand:
    """What every change of a cursor is told."""

    context: typer.Context
    name: Name
    expect_generation: Annotated[
        int | None, typer.Option(min=0, help="Act only if this is still the generation.")
    ] = None
    reason: Reason = ""
    partition: Partition = ""
    by: By = None
    dry_run: DryRun = False
    as_json: AsJson = False
    config: Config = None

    def require_generation_and_reason(self) -> None:
        if not self.dry_run and (self.expect_generation is None or not self.reason):
            raise typer.BadParameter(
                "Give --expect-generation and --reason. `outbox cursor show` has the generation, "
                "and --dry-run needs neither."
            )

    def carry_out(self, act: Callable[..., CursorChange], **more: object) -> None:
        change = act(
            _cursors(self.context, self.config),
            self.name,
            expect_generation=self.expect_generation,
            reason=self.reason,
            partition=self.partition,
            by=self.by,
            dry_run=self.dry_run,
            **more,
        )
        print_change(change, self.dry_run, self.as_json)


@commands.command("list")
def list_(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List cursors, or the partitions of one job."""
    cursors = _cursors(context, config).list(name)
    if as_json:
        print_json(cursors)
        return
    headers = ["name", "partition", "position", "generation", "run", "last advance (UTC)", "source"]
    rows = []
    for c in cursors:
        run = f"{c.run_state or '-'}{' (stalled)' if c.stalled else ''}"
        where = c.name, c.partition or "-", brief(c.position)
        rows.append((*where, c.generation, run, shown_time(c.advanced_at), c.source))
    print_table(headers, rows)


@commands.command()
def show(
    context: typer.Context,
    name: Name,
    partition: Partition = "",
    limit: Limit = 20,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show a cursor with its lineage, its latest runs and advances, and what they left open."""
    story = _cursors(context, config).show(name, partition=partition, limit=limit)
    if as_json:
        print_json(story)
    else:
        print_story(story, limit)


@commands.command()
@unbundled
def rewind(
    to: Position,
    order: CursorCommand,
    skip_ahead: Annotated[bool, typer.Option("--skip-ahead", help="Allow a later one.")] = False,
    limit: Limit = 100,
) -> None:
    """Move a cursor back and fence its run. This undoes no effect, and sends none again."""
    order.require_generation_and_reason()
    order.carry_out(Cursors.rewind, to=parse_json(to, "--to"), skip_ahead=skip_ahead, limit=limit)


@commands.command()
@unbundled
def migrate(
    *,
    using: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="A Migration to run.")
    ] = None,
    migration: Annotated[str | None, typer.Option(help="Without --using: its name.")] = None,
    from_schema: Annotated[str | None, typer.Option(help="Without --using.")] = None,
    to_schema: Annotated[str | None, typer.Option(help="Without --using.")] = None,
    to: Annotated[str | None, typer.Option(metavar="JSON", help="Without --using.")] = None,
    drop: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="A field that may be lost.")
    ] = None,
    order: CursorCommand,
) -> None:
    """Convert a position to another schema, keeping the before-image."""
    spelt_out = (migration, from_schema, to_schema, to)
    if using and not any(spelt_out):
        load_settings(order.context, order.config).extend_import_path()
        chosen = _import_migration(using)
    elif not using and migration and from_schema and to_schema and to:
        order.require_generation_and_reason()
        new = parse_json(to, "--to")
        chosen = Migration(
            migration, from_schema=from_schema, to_schema=to_schema, convert=lambda _: new
        )
    else:
        raise typer.BadParameter(
            "Give either --using, or all of --migration, --from-schema, --to-schema and --to."
        )
    chosen = replace(chosen, drops=[*chosen.drops, *(drop or ())])
    order.carry_out(Cursors.migrate, migration=chosen)


@commands.command()
@unbundled
def restore(order: CursorCommand, limit: Limit = 100) -> None:
    """Take the latest migration back, to its before-image."""
    order.require_generation_and_reason()
    order.carry_out(Cursors.restore, limit=limit)


@commands.command()
@unbundled
def change_source(
    source: Annotated[str, typer.Option(help="The new source's identity.")],
    to: Position,
    order: CursorCommand,
    schema: Annotated[str | None, typer.Option(help="If the new source has another.")] = None,
) -> None:
    """Start a job on a source that replaced its old one."""
    order.require_generation_and_reason()
    start = parse_json(to, "--to")
    order.carry_out(Cursors.change_source, source=source, start=start, schema=schema)


def _cursors(context: typer.Context, config: Path | None) -> Cursors:
    return Cursors(Ledger(load_settings(context, config)))


def _import_migration(name: str) -> Migration:
    try:
        found = import_object(name)
    except ValueError as error:
        raise SettingsError(f"--using: {error}.") from None
    if not isinstance(found, Migration):
        raise SettingsError(f"{name} is a {type(found).__name__}. Name an outbox Migration.")
    return found
