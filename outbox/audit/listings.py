"""A provider's own records, as an audit is given them."""

import re
from collections.abc import AsyncIterable, Callable, Iterable
from datetime import datetime
from typing import TypeAlias
from uuid import UUID

from msgspec import Struct

from outbox.errors import OutboxError
from outbox.model.keys import Key

# What `outbox list` exports. An audit must not take that for a provider's records.
LIST_FIELDS = (
    *("id", "destination", "key", "state", "in_doubt", "attempts", "ordering_key", "run"),
    *("created_at", "changed_at", "expires_at", "error", "duplicated", "pruned"),
)
# Effects' ids are of version 8, which tells them from the other UUIDs in a record.
EFFECT_ID = re.compile(
    r"(?<![0-9a-f])[0-9a-f]{8}-?[0-9a-f]{4}-?8[0-9a-f]{3}"
    r"-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}(?![0-9a-f])"
)


class Record(Struct, frozen=True, gc=False):
    """One thing that the provider did. With neither `id` nor `key`, it is someone else's."""

    id: UUID | str | None = None  # the effect's
    key: Key | None = None  # the effect's, where the provider does not have its id
    ref: str = ""  # the provider's own name for it: records that share one are the same
    place: str = ""  # where it was read, as "line 7"
    conclusive: bool = True  # False for one that may stand for a failure
    digest: int = 0  # tells records apart where `ref` is only a guess
    # Fields, with their values, that may mark it as a failure and that no `where` has covered.
    statuses: tuple[tuple[str, str], ...] = ()


# A listing may give single records or whole pages, and an effect's id in place of a record.
Listed: TypeAlias = Record | UUID | str | list[Record | UUID | str]
Records: TypeAlias = Iterable[Listed] | AsyncIterable[Listed]
# Is given the earliest time of interest, if any. By ending it says that it left nothing out.
Listing: TypeAlias = Callable[[datetime | None], Records]


class UnreadableRecords(OutboxError):
    """An export or a listing can't be understood, so nothing is concluded from it."""


class PartialListing(Exception):
    """Raise from a listing that may have left records out. Those that it gave still count.

    `whole_since` says that it has every record from then on. `vouchable` says that nothing went
    wrong, so that a person who knows the listing to be complete may say so.
    """

    def __init__(
        self, reason: str, *, whole_since: float | None = None, vouchable: bool = False
    ) -> None:
        super().__init__(reason)
        self.whole_since, self.vouchable = whole_since, vouchable


def canonical_id(text: str) -> str | None:
    """The one effect id in a text, however it is spelt."""
    if len(text) == 36 and EFFECT_ID.fullmatch(text):
        return text
    ids = {found.replace("-", "") for found in EFFECT_ID.findall(text.lower())}
    return str(UUID(ids.pop())) if len(ids) == 1 else None
