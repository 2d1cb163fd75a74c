"""The types with which a destination or an export gives a provider's records to an audit."""

import re
from collections.abc import AsyncIterable, Callable, Iterable
from datetime import datetime
from typing import TypeAlias
from uuid import UUID

from msgspec import Struct

from outbox.errors import OutboxError
from outbox.model.keys import Key

# The columns that `outbox list` exports, so that an audit can refuse our own export as a listing.
LIST_FIELDS = (
    *("id", "destination", "key", "state", "in_doubt", "attempts", "ordering_key", "run"),
    *("created_at", "changed_at", "expires_at", "error", "duplicated", "pruned", "tenant"),
)
# Effects' ids are of version 8, which tells them from the other UUIDs in a record.
EFFECT_ID = re.compile(
    r"(?<![0-9a-f])[0-9a-f]{8}-?[0-9a-f]{4}-?8[0-9a-f]{3}"
    r"-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}(?![0-9a-f])"
)


class Record(Struct, frozen=True, gc=False):
    """One entry in a provider's listing, such as a charge or a sent message.

    `id` or `key` says which effect caused it. A record with neither is counted, but not compared.
    """

    id: UUID | str | None = None  # the effect's id
    key: Key | None = None  # the effect's key, where the provider does not have its id
    ref: str = ""  # the provider's own id for the record: records that share one count once
    location: str = ""  # where it was read, as "line 7"
    conclusive: bool = True  # False if the record may describe a failure
    digest: int = 0  # a hash of the content, for when `ref` may not be unique
    # Status-like fields that no `where` covers, with their values. They may show a failure.
    statuses: tuple[tuple[str, str], ...] = ()


# A listing may give single records or whole pages, and an effect's id in place of a record.
Listed: TypeAlias = Record | UUID | str | list[Record | UUID | str]
Records: TypeAlias = Iterable[Listed] | AsyncIterable[Listed]
# A listing gets the earliest time of interest, or None. Unless it raises, it is taken as complete.
Listing: TypeAlias = Callable[[datetime | None], Records]


class UnreadableRecords(OutboxError):
    """An export or a listing can't be understood, so nothing is concluded from it."""


class PartialListing(Exception):
    """Raise this from a listing function that may have left records out.

    The records that the function has already yielded are still compared. If `whole_since` is given,
    the listing is complete from that time on. Pass `vouchable=True` if no error occurred and the
    function merely can't be sure. A person may then declare the listing complete.
    """

    def __init__(
        self, reason: str, *, whole_since: float | None = None, vouchable: bool = False
    ) -> None:
        super().__init__(reason)
        self.whole_since, self.vouchable = whole_since, vouchable


def canonical_id(text: str) -> str | None:
    """Return the effect id that `text` contains, as a lower-case UUID with hyphens.

    Returns None if `text` contains no effect id, or several different ones.
    """
    if len(text) == 36 and EFFECT_ID.fullmatch(text):
        return text
    ids = {found.replace("-", "") for found in EFFECT_ID.findall(text.lower())}
    return str(UUID(ids.pop())) if len(ids) == 1 else None
