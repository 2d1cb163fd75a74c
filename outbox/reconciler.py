"""The kinds of lookup that a destination can offer. `outbox.recovery.reconciler` runs them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from outbox.config.policies import LookupSettings
from outbox.model.bookmarks import Bookmarks
from outbox.model.effects import Answer, Effect


@dataclass(frozen=True)
class Lookup:
    """Asks a provider whether effects were applied. `ask` answers up to `batch_size` at a time."""

    ask: Callable[[Sequence[Effect]], Awaitable[Sequence[object]]]
    settings: LookupSettings
    timeout: float
    batch_size: int = 1
    concurrency: int = 8
    pace: Callable[[], Awaitable[None]] | None = None  # awaited before each request


class Scan(Protocol):
    """One pass over a provider's log or listing, which looks for any number of effects."""

    def want(self, effect: Effect) -> None:
        """Add an effect to look for. Keep little of it in memory, since there may be very many."""

    async def run(self, bookmarks: Bookmarks | None = None) -> None:
        """Read the provider's log or listing, looking for the effects that were given to `want`.

        Put a timeout on each request that you make. `bookmarks` tells where in a log to start. It
        is None during `outbox drill`, which tests a contract with real calls.
        """

    def answer(self, effect: Effect) -> Answer:
        """Answer for one effect. Return ABSENT only after reading everywhere that it could be."""


@dataclass(frozen=True)
class ScanningLookup:
    """A lookup for a provider where finding many effects costs no more than finding one."""

    new_scan: Callable[[], Scan]
    settings: LookupSettings
    timeout: float
    new_dry_scan: Callable[[], Scan] | None = None  # for dry runs, if scans have side effects
