"""`box.cursors`: how operators inspect and change cursors, from Python or the command line."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypedDict, TypeVar, Unpack

from msgspec import UNSET

from outbox.cursors import actions, views
from outbox.cursors.actions import ChangeRequest, CursorChange, Planner
from outbox.cursors.migration import Migration
from outbox.cursors.opening import run_locking
from outbox.cursors.positions import address_of, identity, plain
from outbox.cursors.views import CursorInfo, CursorStory
from outbox.errors import ActionRefused
from outbox.ledger import Ledger
from outbox.model.actors import who, why
from outbox.model.filters import When
from outbox.model.keys import Key, check_name
from outbox.store.cursors import effects
from outbox.store.cursors.effects import Provenance

P = ParamSpec("P")
T = TypeVar("T")


class ChangeOptions(TypedDict, total=False):
    """The keyword arguments that every change to a cursor accepts.

    `expect_generation` and `reason` are required, except for a dry run or a migration.
    """

    expect_generation: int | None
    reason: str
    partition: str | int
    by: str | None
    dry_run: bool


class Cursors:
    """The object at `box.cursors`, with which operators list and change cursors.

    After any change, a job that has the cursor open can no longer advance it. No change undoes an
    effect.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def stalled(self) -> list[CursorInfo]:
        """Return the cursors whose jobs seem to have stopped.

        Those that have not moved for longer than their `stalled_after` come first.
        """
        return sorted((c for c in self.list() if c.stalled), key=lambda c: not c.overdue)

    def list(self, name: str | None = None) -> list[CursorInfo]:
        """Return all cursors, or every partition of the cursor with that name."""
        checked = None if name is None else check_name(name, "cursor name")
        return self._ledger.run(views.listing(checked))

    def show(self, name: str, *, partition: str | int = "", limit: int = 20) -> CursorStory:
        """Return one cursor with all of its changes, and its latest `limit` runs and advances."""
        return self._ledger.run(views.story(address_of(name, partition), limit))

    def origin(self, destination: str, key: Key) -> Provenance | None:
        """Return which cursor run made an effect and at what position, or None if no run did."""
        return self._ledger.run(effects.provenance(self._ledger.effect_id(destination, key)))

    def rewind(
        self,
        name: str,
        *,
        to: Any = UNSET,
        at: When | None = None,
        skip_ahead: bool = False,
        limit: int = 100,
        **how: Unpack[ChangeOptions],
    ) -> CursorChange:
        """Move a cursor back to the position `to`, or to the position that it had at the time `at`.

        A time is a datetime with a zone, ISO text (UTC if it has no zone), or an age such as "2h".
        """
        if (to is UNSET) == (at is None):
            raise ActionRefused("Give either a position as `to`, or a time as `at`.")
        if at is None:
            planner = partial(actions.rewind, plain(to), skip_ahead, limit)
        else:
            planner = partial(actions.rewind_to_time, at, skip_ahead, limit)
        return self._run_if_unchanged(_request(name, **how), planner)

    def migrate(
        self, name: str, migration: Migration, **how: Unpack[ChangeOptions]
    ) -> CursorChange:
        """Convert the cursor's stored position to a new format with `migration`.

        A second call changes nothing, so an application can call this at every start.
        """
        how["reason"] = how.get("reason") or f"{migration.from_schema} to {migration.to_schema}"
        return self._run(_request(name, **how), partial(actions.migrate, migration))

    def restore(
        self,
        name: str,
        *,
        schema: str | None = None,
        limit: int = 100,
        **how: Unpack[ChangeOptions],
    ) -> CursorChange:
        """Put back the schema and position that the cursor had just before its latest migration.

        With `schema`, undo every migration since the cursor last had that schema.
        """
        checked = None if schema is None else identity(schema, "schema")
        planner = partial(actions.restore, checked, limit)
        return self._run_if_unchanged(_request(name, **how), planner)

    def change_source(
        self,
        name: str,
        *,
        source: str,
        start: Any,
        schema: str | None = None,
        **how: Unpack[ChangeOptions],
    ) -> CursorChange:
        """Point the cursor at another input, `source`, and set its position to `start`."""
        new = identity(source, "source"), schema and identity(schema, "schema"), plain(start)
        return self._run_if_unchanged(_request(name, **how), partial(actions.change_source, *new))

    def _run_if_unchanged(self, request: ChangeRequest, planner: Planner) -> CursorChange:
        if request.expect_generation is None and not request.dry_run:
            raise ActionRefused(
                "Say which state you decided on: give the generation that `outbox cursor show` "
                "or a dry run reports as --expect-generation. Nothing changed."
            )
        return self._run(request, planner)

    def _run(self, request: ChangeRequest, planner: Planner) -> CursorChange:
        return run_locking(self._ledger, request.address, actions.perform(request, planner))


def _request(
    name: str,
    partition: str | int = "",
    by: str | None = None,
    reason: str = "",
    expect_generation: int | None = None,
    dry_run: bool = False,
) -> ChangeRequest:
    words = who(by), "" if dry_run else why(reason)
    return ChangeRequest(address_of(name, partition), *words, expect_generation, dry_run)


def _awaited(
    method: Callable[Concatenate[Cursors, P], T],
) -> Callable[Concatenate["AsyncCursors", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def in_thread(self: "AsyncCursors", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, self._blocking, *args, **kwargs)

    return in_thread


class AsyncCursors:
    """`Cursors` for async code. Each call runs in a thread."""

    def __init__(self, ledger: Ledger) -> None:
        self._blocking = Cursors(ledger)

    stalled = _awaited(Cursors.stalled)
    list = _awaited(Cursors.list)
    show = _awaited(Cursors.show)
    origin = _awaited(Cursors.origin)
    rewind = _awaited(Cursors.rewind)
    migrate = _awaited(Cursors.migrate)
    restore = _awaited(Cursors.restore)
    change_source = _awaited(Cursors.change_source)
