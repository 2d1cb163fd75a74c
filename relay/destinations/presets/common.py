"""Code that presets share, chiefly a lookup that searches a provider's list of objects."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Any

from outbox.audit.listings import Listed, PartialListing, Record
from outbox.common.redaction import describe_error
from outbox.model.bookmarks import Bookmarks
from outbox.model.effects import ABSENT, Answer, CantTell, Effect, Found, moment
from outbox.model.states import FOREVER
from relay.destinations.http.listing import Pager
from relay.destinations.http.settings import ConnectionSettings, HttpSettings

MARKER = "onceward_id"  # the field of a provider's metadata that holds the effect's id
_CLOCK_SKEW = 600.0
_MOST_PAGES = 100  # a lookup is repeated, and must not use up the account's rate limit


def http_settings(settings: ConnectionSettings, **fixed: Any) -> HttpSettings:
    """Combine the user's `settings` with `fixed`, the HTTP settings that a preset chooses.

    Where both give a setting, the preset's value wins.
    """
    if settings.batch:
        raise ValueError("This preset sends one effect in a request. Leave batch out")
    common = {name: getattr(settings, name) for name in ConnectionSettings.__struct_fields__}
    return HttpSettings(**common | fixed)


def required(token: str, setting: str) -> str:
    if not token.strip():
        raise ValueError(f'{setting} is empty. Write {setting} = "${{NAME}}"')
    return token.strip()


def bearer(token: str, setting: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {required(token, setting)}"}


class MarkedList:
    """A provider's paged list of objects, such as issues, for lookups and audits.

    A preset puts the effect's id in each object that it creates. `read` turns one listed object
    into a `Record` with that id, or returns None to skip the object.
    """

    def __init__(
        self, pagers: Sequence[Pager], read: Callable[[dict[str, Any]], Record | None]
    ) -> None:
        """Each pager reads one query's pages. Pass several if no one query lists every object."""
        self._pagers, self._read = pagers, read

    async def records(self, since: datetime | None) -> AsyncIterator[Listed]:
        async for page in self._pages(since):
            yield [record for item in page if (record := self._read(item))]

    async def find(self, missing: set[str], since: float, found: dict[str, Answer]) -> None:
        """Search the provider's objects from the time `since` on, for the effect ids in `missing`.

        Answers go into `found`. An id leaves `missing` only once an object proves that its effect
        was applied, which a failed payment, for example, does not. Raises PartialListing if there
        are too many pages to read.
        """
        pages: Any = self._pages(moment(max(since - _CLOCK_SKEW, 0.0)))
        async with aclosing(pages):
            for _ in range(_MOST_PAGES):
                if not missing or (page := await anext(pages, None)) is None:
                    return
                for item in page:
                    if (record := self._read(item)) and (id := str(record.id)) in missing:
                        found[id] = answer_of(record, item)
                        if record.conclusive:
                            missing.remove(id)
        raise PartialListing(f"it is not in the newest {_MOST_PAGES} pages. Run `outbox audit`.")

    async def _pages(self, since: datetime | None) -> AsyncIterator[list[dict[str, Any]]]:
        for pager in self._pagers:
            async for page in pager.pages(since):
                yield page


def answer_of(record: Record, item: dict[str, Any]) -> Answer:
    """Return the lookup's answer for an effect whose id was found in the listed object `item`."""
    if record.conclusive:
        return Found({"status": 200, "body": item})
    return CantTell(f"{record.ref} carries its id, but does not show that it was applied.")


class ListScan:
    """Looks up many effects in doubt with one pass over a provider's list of objects."""

    def __init__(self, marked: MarkedList) -> None:
        self._marked, self._since = marked, FOREVER
        self._missing: set[str] = set()
        self._found: dict[str, Answer] = {}
        self._otherwise: Answer = ABSENT

    def want(self, effect: Effect) -> None:
        self._missing.add(effect.id_text)
        self._since = min(self._since, *(doubt.began for doubt in effect.status.doubts))

    async def run(self, bookmarks: Bookmarks | None = None) -> None:
        try:
            await self._marked.find(self._missing, self._since, self._found)
        except PartialListing as problem:
            self._otherwise = CantTell(str(problem))
        except Exception as error:
            self._otherwise = CantTell(describe_error(error))

    def answer(self, effect: Effect) -> Answer:
        return self._found.get(effect.id_text, self._otherwise)
