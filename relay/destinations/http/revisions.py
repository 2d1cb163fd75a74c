"""Sends writes that name the document revision they expect, so that a repeat can't apply.

The revision goes in an If-Match header, or in a field of the body.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from outbox.config.parsing import Table
from outbox.errors import DatabaseUnavailable
from outbox.model.effects import CantTell, Effect
from outbox.model.revisions import Revision, RevisionLost, Revisions
from outbox.model.states import Ending, Outcome
from outbox.model.targets import NOT_RESENT
from relay.destinations.attempts import not_sent
from relay.destinations.http import bodies
from relay.destinations.http.curl import Requester
from relay.destinations.http.judging import Judge
from relay.destinations.http.transfer import Response
from relay.destinations.support.record_fields import value_at
from relay.destinations.support.templates import Unsendable, UrlTemplate

CONFLICT = "The revision changed after it was read"
_LONGEST_REVISION = 2000
_SURE_CONFLICTS = (409, 412)


class RevisionSettings(Table, frozen=True, kw_only=True):
    url: str | None = None  # where a GET gives the revision; by default, the destination's URL
    read_field: str | None = None  # where that answer's body has it; by default, the ETag header
    write_field: str | list[str] | None = None  # where a write's body takes it; or else If-Match
    conflict: tuple[Annotated[int, Meta(ge=400, le=499)], ...] = (412,)


class _NoRevision(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class RevisionCheck:
    """Sends an effect with its document's revision, and recognises a revision conflict."""

    def __init__(
        self,
        settings: RevisionSettings,
        url: str,
        reader: tuple[Requester, list[bytes]],
        judge: Judge | None,
        with_formatted_id: Callable[[Effect], Effect],
    ) -> None:
        """`reader` is the client and the header lines with which to read a document's revision.

        `with_formatted_id` returns a copy of an effect with its id as the provider sees it.
        """
        self._settings, self._url = settings, UrlTemplate(url, "revision.url")
        self._client, self._lines = reader
        self._judge, self._with_formatted_id = judge, with_formatted_id
        self._path: Sequence[str] = ()
        if settings.write_field is not None:
            self._path = bodies.field_path(settings.write_field, "revision.write_field")
        self.target = f" revision={list(self._path) or 'If-Match'}"

    def add_to(self, effect: Effect, revision: Revision) -> Effect:
        """Return a copy of the effect with `revision` in its body or its If-Match header.

        Raises Unsendable if the effect can't carry a revision.
        """
        if self._path:
            body = bodies.with_field(effect.body, self._path, revision, "revision.write_field")
            return replace(effect, body=body, is_json=True)
        if "if-match" in map(str.lower, effect.headers):
            raise Unsendable("it has its own If-Match header, which `revision` sets. Leave it out.")
        return effect.with_headers(effect.headers | {"If-Match": str(revision)})

    async def send(
        self,
        effect: Effect,
        revisions: Revisions,
        write: Callable[[Effect], Awaitable[Response]],
        outcome_of: Callable[[Response], Outcome],
    ) -> Outcome:
        """Send the effect with its document's revision, and return the outcome.

        An effect in doubt is sent with the revision that `revisions` stored for its earlier
        attempt. Otherwise the current revision is read from the provider, and stored first. `write`
        makes the request, and `outcome_of` turns any response except a revision conflict into an
        outcome. Raises Unsendable if the effect can't carry a revision.
        """
        self.add_to(effect, "")  # an effect that can't carry a revision is refused before the read
        try:
            revision = await revisions.for_attempt(effect, partial(self._read, effect))
        except _NoRevision as problem:
            return problem.outcome
        except RevisionLost:
            lost = "a failover may have lost the revision that it was first sent with"
            return Outcome(Ending.REJECTED, NOT_RESENT + lost, sent=False)
        except DatabaseUnavailable:
            return Outcome(Ending.GIVEN_BACK, retry_after=1.0, sent=False)
        except asyncio.CancelledError:  # the relay's timeout
            return not_sent("the revision was not read and stored within the timeout")
        if revision is None:
            return not_sent("a later attempt has stored its own revision")
        reply = await write(self.add_to(effect, revision))
        if reply.status not in self._settings.conflict:
            return outcome_of(reply)
        said = bodies.describe_reply(reply)
        if effect.in_doubt:
            # Our own earlier attempt may be what changed the revision. Rejecting an effect that is
            # in doubt makes it unknown, until a lookup finds it or proves it absent.
            why = "The revision has changed, perhaps by this effect's own earlier attempt"
            return Outcome(Ending.REJECTED, f"{why}: {said}")
        # HTTP says that a weak ETag never matches, although some providers let it.
        is_unclear = reply.status not in _SURE_CONFLICTS or str(revision).startswith("W/")
        if is_unclear and await self._is_current(effect, revision):
            return outcome_of(reply)  # as with Google Docs, where a bad request gets 400 too
        return Outcome(Ending.NOT_APPLIED, f"{CONFLICT}: {said}")

    async def _is_current(self, effect: Effect, revision: Revision) -> bool:
        try:
            return await self._read(effect) == revision
        except (_NoRevision, asyncio.CancelledError):
            return False

    async def _read(self, effect: Effect) -> Revision:
        url = self._url.fill(self._with_formatted_id(effect))
        reply = await self._client.request(url, self._lines)
        if reply.status != 200:
            said = bodies.describe_reply(reply) if reply.status else reply.error
            detail = f"Nothing was sent: reading the revision failed: {said}"
            is_gone = reply.status in (404, 410)
            ending = Ending.REJECTED if is_gone else Ending.NOT_APPLIED
            raise _NoRevision(
                Outcome(ending, detail, retry_after=reply.retry_after, sent=False, no_route=is_gone)
            )
        try:
            return self._revision_in(reply)
        except ValueError as error:
            raise _NoRevision(not_sent(f"asked for the revision, {error}")) from None

    def _revision_in(self, reply: Response) -> Revision:
        field = self._settings.read_field
        if field is None:
            revision = reply.headers.get("etag")
            if not revision:
                raise ValueError("it gave no ETag. Check revision.url, or set revision.read_field.")
        else:
            if not reply.is_whole:
                raise ValueError("its answer was cut off. Have revision.url ask for fewer fields.")
            if isinstance(verdict := self._judge and self._judge.of_read(reply), CantTell):
                raise ValueError(verdict.reason)
            revision = value_at(bodies.response_body(reply), field)
        is_text = isinstance(revision, str) and revision.isascii() and revision.isprintable()
        if not (is_text or type(revision) is int) or len(str(revision)) > _LONGEST_REVISION:
            raise ValueError(f"it gave no usable {field or 'ETag'}. Check revision.read_field.")
        # With one of these, a provider would apply the write whatever its revision is.
        if str(revision).strip() in ("", "*"):
            raise ValueError(f"it gave {revision!r}, which names no revision.")
        assert isinstance(revision, str | int)
        return revision
