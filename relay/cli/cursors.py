"""`outbox cursor list`, `show`, `rewind`, `migrate`, `restore` and `change-source`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from outbox.cursors import Cursors, Migration
from outbox.cursors.acts import CursorChange, Reprocessed
from outbox.cursors.positions import brief
from outbox.cursors.views import CursorStory, Entry
from outbox.errors import SettingsError
from outbox.ledger import Ledger
from outbox.parsing import import_object
from outbox.states import State
from outbox.store.cursors.effects import Made
from outbox.store.cursors.rows import Image, Verdict
from relay.cli.common import AsJson, Config, app, load_settings, print_json, print_table, say

_LONGEST_POSITION = 500
_FATES = {
    State.SUCCEEDED: "already happened, and will not be sent again",
    State.PENDING: "still to be sent, once",
    State.RUNNING: "being sent now",
    State.UNKNOWN: "may have happened; the replay does not send them",
    State.ABANDONED: "may have happened; the replay does not send them",
    State.FAILED: "did not happen; only `outbox retry` sends them",
    State.CANCELLED: "did not happen, and will not be sent",
}

Name = Annotated[str, typer.Argument(metavar="NAME")]
Partition = Annotated[str, typer.Option(help="For a job with several.", show_default=False)]
Reason = Annotated[str, typer.Option(help="Why, for the cursor's history.", show_default=False)]
By = Annotated[str | None, typer.Option(help="Who decides.", show_default="user@host")]
Generation = Annotated[
    int | None, typer.Option(min=0, help="Act only if this is still the generation.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would happen.")]
Limit = Annotated[int, typer.Option(min=0, max=10**9, help="How many rows to list.")]
Position = Annotated[str, typer.Option(metavar="JSON", help="The position.")]

commands = typer.Typer(help="Inspect and move the cursors of jobs.", no_args_is_help=True)
app.add_typer(commands, name="cursor", rich_help_panel="Repair")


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
        rows.append((*where, c.generation, run, _time(c.advanced_at), c.source))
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
        _print_story(story, limit)


@commands.command()
def rewind(
    context: typer.Context,
    name: Name,
    to: Position,
    expect_generation: Generation = None,
    reason: Reason = "",
    partition: Partition = "",
    skip_ahead: Annotated[bool, typer.Option("--skip-ahead", help="Allow a later one.")] = False,
    by: By = None,
    dry_run: DryRun = False,
    limit: Limit = 100,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Move a cursor back and fence its run. This undoes no effect, and sends none again."""
    _require(dry_run, expect_generation, reason)
    change = _cursors(context, config).rewind(
        name,
        to=_position(to),
        skip_ahead=skip_ahead,
        limit=limit,
        **_terms(expect_generation, reason, partition, by, dry_run),
    )
    _print_change(change, dry_run, as_json)


@commands.command()
def migrate(
    context: typer.Context,
    name: Name,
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
    expect_generation: Generation = None,
    reason: Reason = "",
    partition: Partition = "",
    by: By = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Convert a position to another schema, keeping the before-image."""
    spelt_out = (migration, from_schema, to_schema, to)
    if using and not any(spelt_out):
        load_settings(context, config).extend_import_path()
        chosen = _import_migration(using)
    elif not using and migration and from_schema and to_schema and to:
        _require(dry_run, expect_generation, reason)
        new = _position(to)
        chosen = Migration(
            migration, from_schema=from_schema, to_schema=to_schema, convert=lambda _: new
        )
    else:
        raise typer.BadParameter(
            "Give either --using, or all of --migration, --from-schema, --to-schema and --to."
        )
    change = _cursors(context, config).migrate(
        name,
        replace(chosen, drops=[*chosen.drops, *(drop or ())]),
        **_terms(expect_generation, reason, partition, by, dry_run),
    )
    _print_change(change, dry_run, as_json)


@commands.command()
def restore(
    context: typer.Context,
    name: Name,
    expect_generation: Generation = None,
    reason: Reason = "",
    partition: Partition = "",
    by: By = None,
    dry_run: DryRun = False,
    limit: Limit = 100,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Take the latest migration back, to its before-image."""
    _require(dry_run, expect_generation, reason)
    terms = _terms(expect_generation, reason, partition, by, dry_run)
    _print_change(_cursors(context, config).restore(name, limit=limit, **terms), dry_run, as_json)


@commands.command()
def change_source(
    context: typer.Context,
    name: Name,
    source: Annotated[str, typer.Option(help="The new source's identity.")],
    to: Position,
    schema: Annotated[str | None, typer.Option(help="If the new source has another.")] = None,
    expect_generation: Generation = None,
    reason: Reason = "",
    partition: Partition = "",
    by: By = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Start a job on a source that replaced its old one."""
    _require(dry_run, expect_generation, reason)
    change = _cursors(context, config).change_source(
        name,
        source=source,
        start=_position(to),
        schema=schema,
        **_terms(expect_generation, reason, partition, by, dry_run),
    )
    _print_change(change, dry_run, as_json)


def _cursors(context: typer.Context, config: Path | None) -> Cursors:
    return Cursors(Ledger(load_settings(context, config)))


def _require(dry_run: bool, generation: int | None, reason: str) -> None:
    if not dry_run and (generation is None or not reason):
        raise typer.BadParameter(
            "Give --expect-generation and --reason. `outbox cursor show` has the generation, "
            "and --dry-run needs neither."
        )


def _terms(
    generation: int | None, reason: str, partition: str, by: str | None, dry_run: bool
) -> dict[str, Any]:
    return {
        "expect_generation": generation,
        "reason": reason,
        "partition": partition,
        "by": by,
        "dry_run": dry_run,
    }


def _position(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise typer.BadParameter(f"--to is not JSON ({error}). Text needs quotes.") from None


def _import_migration(name: str) -> Migration:
    try:
        found = import_object(name)
    except ValueError as error:
        raise SettingsError(f"--using: {error}.") from None
    if not isinstance(found, Migration):
        raise SettingsError(f"{name} is a {type(found).__name__}. Name an outbox Migration.")
    return found


def _print_story(story: CursorStory, limit: int) -> None:
    _print_facts(
        cursor=story.name,
        partition=story.partition,
        source=story.source,
        schema=story.schema,
        position=brief(story.position, _LONGEST_POSITION),
        generation=story.generation,
        stalled=story.stalled,
    )
    entries = [(_time(e.at), e.generation, e.kind, e.by, _what(e), e.reason) for e in story.history]
    _section(["time (UTC)", "generation", "act", "by", "change", "reason"], entries)
    runs = [
        (
            r.id,
            r.generation,
            r.host,
            r.state,
            *map(_time, (r.started_at, r.advanced_at, r.ended_at)),
        )
        for r in story.runs
    ]
    _section(["run", "generation", "host", "state", "started", "last advance", "ended"], runs)
    advances = [(_time(a.at), a.run, brief(a.position)) for a in story.advances]
    _section(["advanced (UTC)", "run", "position"], advances)
    _print_effects("unsettled effect", story.unsettled[:limit], len(story.unsettled))


def _what(entry: Entry) -> str:
    if entry.before is None:
        return _image(entry.after)
    text = f"{_image(entry.before, entry.after)} -> {_image(entry.after, entry.before)}"
    return f"{text} ({_verdict(entry.verdict)})" if entry.verdict else text


def _image(image: Image, other: Image | None = None) -> str:
    """The position, with those parts of its identity that `other` does not share."""
    words = [brief(image.position)]
    if other is None or image.schema != other.schema:
        words.append(f"as {image.schema}")
    if other is None or image.source != other.source:
        words.append(f"in {image.source}")
    return " ".join(words)


def _verdict(verdict: Verdict) -> str:
    lost = f", drops {brief(verdict.lost, _LONGEST_POSITION)}" if verdict.lost else ""
    return f"{verdict.migration}: {verdict.compatibility}{lost}"


def _print_change(change: CursorChange, dry_run: bool, as_json: bool) -> None:
    if as_json:
        print_json(change)
        return
    _print_facts(
        before=_image(change.before),
        after=_image(change.after),
        verdict=change.verdict and _verdict(change.verdict),
        generation=change.generation,
    )
    if change.reprocessed:
        _print_reprocessed(change.reprocessed)
    say()
    if change.written:
        say("Written and read back. Every earlier run is fenced.")
    else:
        say("Dry run: nothing changed." if dry_run else "Already migrated: nothing changed.")


def _print_reprocessed(found: Reprocessed) -> None:
    _print_effects("effect in the range", found.effects, sum(found.counts.values()))
    counts = [(count, state, _FATES[State(state)]) for state, count in found.counts.items()]
    _section(["effects", "state", "meaning"], counts)
    say()
    if found.pruned:
        say("Effects of that time were pruned. They can't be listed, and will not be sent again.")
    elif not found.counts:
        say("The ledger has no effect of this job in that range.")
    if found.counts and not found.exact:
        say("The history does not place that position, so this is every effect on this source.")
    say("Moving back undoes nothing. To send an effect again on purpose, give it a new key.")


def _print_effects(header: str, effects: list[Made], count: int) -> None:
    _section([header, "destination", "state"], [(e.key, e.destination, e.state) for e in effects])
    if count > len(effects):
        say(f"These are the oldest {len(effects):,} of {count:,}. Raise --limit for more.")


def _print_facts(**facts: object) -> None:
    for name, value in facts.items():
        if value:
            say(f"{name + ':':<12}{value}")


def _section(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        say()
        print_table(headers, rows)


def _time(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else "-"
