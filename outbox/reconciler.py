"""The kinds of lookup that a destination can offer. `outbox.recovery.reconciler` runs them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from outbox.config.policies import LookupSettings
from outbox.model.bookmarks import Bookmarks
from outbox.model.effects import Answer, Effect


@dataclass(frozen=True)
class Lookup:
    """A destination's way of asking its provider whether effects were applied.

    `ask` is given up to `batch_size` effects, and returns one answer for each, in order.
    """

    ask: Callable[[Sequence[Effect]], Awaitable[Sequence[object]]]
    settings: LookupSettings
    timeout: float
    batch_size: int = 1
    concurrency: int = 8
    pace: Callable[[], Awaitable[None]] | None = None  # awaited before each request


class Scan(Protocol):
    """One pass over a provider's log or listing, which looks for any number of effects."""

    def want(self, effect: Effect) -> None:
        """Add `effect` to those that `run` will look for.

        Keep only what identifies the effect, since there may be very many of them.
        """

    async def run(self, bookmarks: Bookmarks | None = None) -> None:
        """Read the provider's log or listing, looking for the effects that were given to `want`.

        Put a timeout on each request that you make. `bookmarks` tells where in a log to start. That
        argument is None during `outbox drill`, which tests a contract with real calls.
        """

    def answer(self, effect: Effect) -> Answer:
        """After `run`, return whether `effect` was found: Found, ABSENT or CantTell.

        Return ABSENT only if the scan has read every place where the effect could be.
        """


@dataclass(frozen=True)
class ScanningLookup:
    """A lookup that finds many effects in one pass over the provider's log or listing.

    It suits a provider, such as Kafka, that can't be asked about a single effect.
    """

    new_scan: Callable[[], Scan]
    settings: LookupSettings
    timeout: float
    new_dry_scan: Callable[[], Scan] | None = None  # for dry runs, if scans have side effects
