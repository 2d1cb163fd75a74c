"""The kinds of lookup that a destination can offer. `outbox.recovery.reconciler` uses them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from outbox.config.policies import LookupSettings
from outbox.model.bookmarks import Bookmarks
from outbox.model.effects import Answer, Effect


@dataclass(frozen=True)
class Lookup:
    """A way to ask a provider. `ask` gets up to `batch_size` effects, and answers each."""

    ask: Callable[[Sequence[Effect]], Awaitable[Sequence[object]]]
    settings: LookupSettings
    timeout: float
    batch_size: int = 1
    concurrency: int = 8
    pace: Callable[[], Awaitable[None]] | None = None  # awaited before each request


class Scan(Protocol):
    """One reading of a provider's log, for any number of effects."""

    def want(self, effect: Effect) -> None:
        """Look for this effect too. Keep little of it."""

    async def run(self, bookmarks: Bookmarks | None = None) -> None:
        """Read, under timeouts of its own. A drill has no ledger, and so no bookmarks."""

    def answer(self, effect: Effect) -> Answer:
        """ABSENT is trusted, so it takes having read everywhere that the effect could be."""


@dataclass(frozen=True)
class ScanningLookup:
    """For a provider where finding many effects costs no more than finding one."""

    new_scan: Callable[[], Scan]
    settings: LookupSettings
    timeout: float
    new_dry_scan: Callable[[], Scan] | None = None  # if `new_scan`'s changes the provider
