"""Compares the ledger with a provider's own records, read from a file or a listing."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from datetime import timedelta
from typing import Any

from outbox.audit.comparison import ApplyOptions, Audit, Finding, Kind, ListingScope, Report
from outbox.audit.listings import Listed, PartialListing, Record, Records, UnreadableRecords
from outbox.common.redaction import describe_error
from outbox.config.settings import Settings
from outbox.db.sql import read_clock
from outbox.errors import ActionRefused, OutboxError, SettingsError
from outbox.model.actors import who, why
from outbox.model.filters import Filter, When
from outbox.model.keys import check_name
from outbox.operations import Operations
from outbox.store.recovery import restores
from relay.auditing.exports import Export
from relay.auditing.listings import listing_of
from relay.destinations import build_destinations
from relay.destinations.base import Destination
from relay.destinations.support.key_formats import with_effect_ids
from relay.destinations.support.listings import is_async_listing, iterate_listing

__all__ = [
    "Export",
    "Finding",
    "Kind",
    "PartialListing",
    "Record",
    "Report",
    "UnreadableRecords",
    "audit",
]

_CLOCK_SKEW = timedelta(minutes=10)  # between the database and the provider
_NOT_VOUCHED_FOR = "nothing says that these are all of the provider's records."


def audit(
    destination: str,
    records: Records | str | os.PathLike[str] | None = None,
    *,
    settings: Settings | None = None,
    complete: bool = False,
    since: When | None = None,
    until: When | None = None,
    topics: Sequence[str] = (),
    apply: bool = False,
    overrule: bool = False,
    adopt: bool = False,
    reason: str = "found by an audit",
    by: str | None = None,
    limit: int = 1000,
    on_finding: Callable[[Finding], object] = lambda finding: None,
) -> Report:
    """Compare a destination's effects with the provider's `records`, and report differences.

    `records` is a file's path, an `Export` or any iterable. Without it, the records come from the
    destination's listing. The report keeps `limit` findings of each kind, and `on_finding` is
    called with every finding. This blocks, so in an event loop use `asyncio.to_thread`.
    """
    if overrule and not apply:
        raise ActionRefused("Overruling changes effects, so it needs --apply too.")
    if adopt and not apply:
        raise ActionRefused("Adopting adds effects, so it needs --apply too.")
    apply_options = ApplyOptions(who(by), why(reason), overrule, adopt) if apply else None
    settings, window = settings or Settings.load(), Filter(since=since, until=until)
    operations = Operations(settings)
    with ExitStack() as stack:
        stack.callback(operations.ledger.database.close)
        is_new_name = _check_destination(operations, destination)
        run = Audit(operations.ledger, destination, limit, on_finding)
        stack.enter_context(closing(run))
        applied_before = operations.ledger.run(read_clock())
        key_format = settings.destinations.get(destination, {}).get("key_format", "uuid")

        def add(listed: Listed) -> None:
            run.add(with_effect_ids(listed, key_format))

        if records is None:
            built = build_destinations(settings, [destination])[destination]
            listing = listing_of(built, topics)
            if listing is None:
                raise SettingsError(
                    f"{destination} has no `listing` setting. Add one, or give an export: --file."
                )
            partial = _read_records(
                add, lambda: listing(window.since and window.since - _CLOCK_SKEW), built
            )
            applied_before -= built.terms.settle or 0.0
        else:
            given = Export(records) if isinstance(records, str | os.PathLike) else records
            partial = _read_records(add, lambda: given, None)
            partial = partial or PartialListing(_NOT_VOUCHED_FOR, vouchable=True)
            if isinstance(given, Export):
                applied_before = min(applied_before, given.saved_at)
        if window.until:
            applied_before = min(applied_before, window.until.timestamp())
        created_since = window.since.timestamp() if window.since else 0.0
        scope = ListingScope(created_since, applied_before, partial, complete)
        report = run.compare(scope, apply_options)
        report.is_new_name = is_new_name
        return report


def _check_destination(operations: Operations, name: str) -> bool:
    """Raise SettingsError for an unknown destination name, except after a database restore.

    A restore may have erased all of a destination's effects, so any name is accepted until `outbox
    restored --done`. Return True if the name is unknown and was accepted because of a restore.
    """
    check_name(name, "destination name", SettingsError)
    try:
        operations.check_destination(name)
    except SettingsError as error:
        if any(restore.is_open for restore in operations.ledger.run(restores.history())):
            return True
        hint = "If a restore erased all its calls, run `outbox restored` first."
        raise SettingsError(f"{error} {hint}") from None
    return False


def _read_records(
    add: Callable[[Listed], None],
    list_records: Callable[[], Any],
    destination_to_close: Destination | None,
) -> PartialListing | None:
    """Call `add` with each of the provider's records, which `list_records()` returns.

    Return a `PartialListing` that says why if some records may be missing, and otherwise None. Sync
    records are read outside any event loop. Async records are read in a new one, and
    `destination_to_close` is closed before that loop ends.
    """
    try:
        records = list_records()
        if is_async_listing(records):
            asyncio.run(_read_async_records(add, records, destination_to_close))
        else:
            for listed in records:
                add(listed)
    except PartialListing as partial:
        return partial
    except OutboxError:
        raise
    except Exception as error:
        return PartialListing(f"it broke off with {describe_error(error)}")
    return None


async def _read_async_records(
    add: Callable[[Listed], None], records: Any, destination_to_close: Destination | None
) -> None:
    try:
        async for listed in iterate_listing(records):
            add(listed)
    finally:
        if destination_to_close:
            await destination_to_close.close()
