"""A revision-checked write names the revision of the document that it changes.

The provider applies a write only if that revision is current, and the write replaces it. So all
requests that name one revision are applied once at most, and an effect in doubt may be sent again
with the revision that its earlier attempts had. With any other, it could be applied twice.
"""

from collections.abc import Awaitable, Callable
from typing import Protocol, TypeAlias

from outbox.model.effects import Effect

Revision: TypeAlias = str | int


class RevisionLost(Exception):
    """An attempt in doubt may have been sent with a revision that is no longer stored."""


class Revisions(Protocol):
    """The storage that remembers which document revision each effect was sent with."""

    async def for_attempt(
        self, effect: Effect, read: Callable[[], Awaitable[Revision]]
    ) -> Revision | None:
        """Return the document revision to send a claimed effect with, after committing it.

        An effect in doubt gets the revision of its earlier attempts. Otherwise `read` is called,
        which asks the provider for the current revision.

        Returns None if a later attempt has taken the effect over, so nothing may be sent. Raises
        RevisionLost if a restore may have erased the earlier revision.
        """
