"""`audit`: the ledger against a provider's own records. docs/audit.md is its manual."""

import asyncio
import inspect
import os
from collections.abc import AsyncIterable, Callable, Sequence
from contextlib import ExitStack, closing, suppress
from datetime import datetime, timedelta
from typing import Any

from outbox.audit.comparison import ApplyOptions, Audit, Finding, Kind, ListingScope, Report
from outbox.audit.listings import Listing, PartialListing, Record, Records, UnreadableRecords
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
from relay.destinations import build_destinations
from relay.destinations.base import Destination
from relay.extras import MissingExtra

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
    """Compare with `records` (a file, an `Export` or any iterable), or the destination's listing.

    The report keeps `limit` findings of each kind; `on_finding` is given all. This blocks: in an
    event loop, use `asyncio.to_thread`.
    """
    if overrule and not apply:
        raise ActionRefused("Overruling changes effects, so it needs --apply too.")
    if adopt and not apply:
        raise ActionRefused("Adopting adds effects, so it needs --apply too.")
    settling = ApplyOptions(who(by), why(reason), overrule, adopt) if apply else None
    settings, window = settings or Settings.load(), Filter(since=since, until=until)
    operations = Operations(settings)
    with ExitStack() as stack:
        stack.callback(operations.ledger.database.close)
        is_new_name = _check_destination(operations, destination)
        run = Audit(operations.ledger, destination, limit, on_finding)
        stack.enter_context(closing(run))
        applied_before = operations.ledger.run(read_clock())
        if records is None:
            built = build_destinations(settings, [destination])[destination]
            listing = listing_of(built, topics)
            if listing is None:
                raise SettingsError(
                    f"{destination} has no `listing` setting. Add one, or give an export: --file."
                )
            partial = _read(
                run, lambda: listing(window.since and window.since - _CLOCK_SKEW), built
            )
            applied_before -= built.terms.settle or 0.0
        else:
            given = Export(records) if isinstance(records, str | os.PathLike) else records
            partial = _read(run, lambda: given, None)
            partial = partial or PartialListing(_NOT_VOUCHED_FOR, vouchable=True)
            if isinstance(given, Export):
                applied_before = min(applied_before, given.saved_at)
        if window.until:
            applied_before = min(applied_before, window.until.timestamp())
        scope = ListingScope(_seconds(window.since), applied_before, partial, complete)
        report = run.compare(scope, settling)
        report.is_new_name = is_new_name
        return report


def _check_destination(operations: Operations, name: str) -> bool:
    """True for an unknown name, which is accepted while a restore may have erased its calls."""
    check_name(name, "destination name", SettingsError)
    try:
        operations.check_destination(name)
    except SettingsError as error:
        if any(restore.is_open for restore in operations.ledger.run(restores.history())):
            return True
        hint = "If a restore erased all its calls, run `outbox restored` first."
        raise SettingsError(f"{error} {hint}") from None
    return False


def listing_of(destination: Destination, topics: Sequence[str] = ()) -> Listing | None:
    with suppress(MissingExtra):  # then no destination can be a Kafka one
        from relay.auditing.topics import TopicListing
        from relay.destinations.kafka import KafkaDestination

        if isinstance(destination, KafkaDestination):
            return TopicListing(destination, topics)
    if topics:
        raise SettingsError("Only a Kafka destination has topics. Leave --topic out.")
    return getattr(destination, "listing", None)


def _read(run: Audit, start: Callable[[], Any], owner: Destination | None) -> PartialListing | None:
    """Returns why the records may not be all. Sync code runs outside any event loop."""
    try:
        records = start()
        if inspect.isawaitable(records) or isinstance(records, AsyncIterable):
            asyncio.run(_read_async(run, records, owner))
        else:
            for listed in records:
                run.add(listed)
    except PartialListing as partial:
        return partial
    except OutboxError:
        raise
    except Exception as error:
        return PartialListing(f"it broke off with {describe_error(error)}")
    return None


async def _read_async(run: Audit, records: Any, owner: Destination | None) -> None:
    try:
        await feed(records, run.add)
    finally:
        if owner:
            await owner.close()


async def feed(records: Any, add: Callable[[Any], None]) -> None:
    """`records` is what a listing returned, be that sync or async."""
    if inspect.isawaitable(records):
        records = await records
    if isinstance(records, AsyncIterable):
        async for listed in records:
            add(listed)
    else:
        for listed in records:
            add(listed)


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0.0
