"""A test helper that runs a migration again on the positions that a real cursor has had."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from outbox.cursors.migration import Migration
from outbox.cursors.positions import brief
from outbox.cursors.views import CursorStory
from outbox.errors import ActionRefused, SettingsError
from outbox.store.cursors.rows import Checkpoint, MigrationAnalysis

_LONGEST_POSITION = 500


# These have only the fields that a replay needs, so that a saved file outlives changes to the rest.
class _Change(Struct):
    before: Checkpoint | None
    after: Checkpoint
    verdict: MigrationAnalysis | None = None


class _Story(Struct):
    name: str
    schema: str
    position: Any
    history: list[_Change]


def replay_migration(
    migration: Migration, cursor: CursorStory | Mapping[str, Any] | str | PathLike[str]
) -> Any:
    """Assert that `migration` still gives the results that it gave on a real cursor.

    The migration is run again on each position that it has converted. `cursor` is the result of
    `box.cursors.show`, or what `outbox cursor show --json` printed, as a file's path or parsed. If
    the cursor has yet to be migrated, its current position is converted too.

    Returns the last converted position. Nothing is written.
    """
    __tracebackhide__ = True
    story, results = _read(cursor), []
    for change in story.history:
        if not (change.before and change.verdict):
            continue
        made = change.verdict.migration, change.before.schema, change.after.schema
        if made != (migration.name, migration.from_schema, migration.to_schema):
            continue
        # An operator may have allowed a loss with --drop, which the Migration does not record.
        as_run = replace(migration, drops=[*migration.drops, *change.verdict.lost])
        results.append(_convert(as_run, change.before.position))
        if _canonical(results[-1]) != _canonical(change.after.position):
            before, now, then = (
                brief(position, _LONGEST_POSITION)
                for position in (change.before.position, results[-1], change.after.position)
            )
            raise AssertionError(
                f"The migration {migration.name!r} now turns {before} into {now}, but it gave "
                f"{then} when it ran on the cursor {story.name!r}. Leave a migration that has "
                "run as it is, and add another."
            )
    if story.schema == migration.from_schema:
        results.append(_convert(migration, story.position))
    if not results:
        raise AssertionError(
            f"There is nothing to replay: the cursor {story.name!r} has the schema "
            f"{story.schema!r}, and its history has no migration {migration.name!r} from "
            f"{migration.from_schema!r} to {migration.to_schema!r}."
        )
    return results[-1]


def _read(cursor: object) -> _Story:
    try:
        if isinstance(cursor, str | PathLike):
            return msgspec.json.decode(Path(cursor).read_bytes(), type=_Story)
        return msgspec.convert(cursor, _Story, from_attributes=True)
    except (OSError, msgspec.DecodeError) as error:
        raise SettingsError(
            f"That is not a cursor's history ({error!s:.200}). Give box.cursors.show(name), or the "
            "path of a file written by `outbox cursor show NAME --json`."
        ) from None


def _convert(migration: Migration, position: Any) -> Any:
    __tracebackhide__ = True
    try:
        return migration.apply(position)[0]
    except ActionRefused as error:
        raise AssertionError(str(error)) from error


def _canonical(position: Any) -> bytes:
    return msgspec.json.encode(position, order="sorted")
