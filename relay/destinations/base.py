"""The protocol that every type of destination follows. docs/destinations.md is its manual."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from msgspec import Meta, field

from outbox.common.durations import parse_duration
from outbox.config.parsing import Duration, Horizon, Table
from outbox.config.policies import Retry
from outbox.model.bookmarks import Bookmarks
from outbox.model.states import Contract, Outcome
from outbox.reconciler import Lookup, ScanningLookup
from relay.destinations.attempts import Attempt
from relay.destinations.support.workers import AttemptExecutor, OnOutcome, Workers


class Rate(float):
    """Calls per second, written as "100/s" or "5000/15m"."""

    @classmethod
    def parse(cls, value: object) -> Self:
        match = re.fullmatch(r" *([1-9]\d{0,8}) */ *(\d*) *(ms|[dhms]) *", str(value))
        period = match and parse_duration(f"{match[2] or 1}{match[3]}")
        if not match or not period:
            raise ValueError(f'{value!r:.40} is not a rate. Write it as "100/s" or "5000/15m"')
        return cls(int(match[1]) / period)


class DestinationSettings(Table, frozen=True, kw_only=True):
    type: Any
    timeout: Duration = Duration(10)
    concurrency: Annotated[int, Meta(ge=1, le=10_000)] = 32
    rate_limit: Rate | None = None
    dedupes_for: Horizon | None = None
    retry: Retry = field(default_factory=Retry)
    breaker_after: Annotated[int, Meta(ge=1)] = 5

    def __post_init__(self) -> None:
        if self.timeout < 0.01:
            raise ValueError('timeout must be "10ms" or more')


class Destination(ABC):
    """Subclass this, and name the class as a destination's `type`.

    `__init__` checks the settings (raise ValueError) and opens nothing: commands that never
    send build destinations too.
    """

    Settings: ClassVar[type[DestinationSettings]] = DestinationSettings
    lookup: Lookup | ScanningLookup | None = None
    # True if `is_healthy` asks something that nobody declared, which may fail while sending works.
    health_is_a_guess = False

    def __init__(self, settings: Any, folder: Path) -> None:
        """`settings` is an instance of `Settings`; relative paths start from `folder`."""
        self.settings: DestinationSettings = settings

    @property
    @abstractmethod
    def target(self) -> str:
        """Text that changes whenever effects would go somewhere else. Only a digest is stored."""

    @abstractmethod
    def send(self, attempt: Attempt) -> Awaitable[Outcome]:
        """Try once, and never resend by yourself. Any exception counts as unknown.

        It is cancelled at the timeout. It must not return while the call can still act.
        """

    async def is_healthy(self) -> bool:
        """Asked before each probe while the breaker is open. False spares the probe's effect."""
        return True

    async def close(self) -> None:  # noqa: B027 (optional)
        """Release connections."""

    def new_executor(
        self, report: OnOutcome, bookmarks: Bookmarks | None = None
    ) -> AttemptExecutor:
        """Calls `send` for each attempt. A type that sends in batches brings its own."""
        return Workers(self.send, report, self.settings.concurrency, self.settings.timeout)

    @property
    def doubt_is_cheap(self) -> bool:
        """Whether a relay may claim ahead, although a crash then puts all of that in doubt."""
        return bool(self.settings.dedupes_for)

    @property
    def terms(self) -> Contract:
        settle = self.lookup.settings.settle if self.lookup else None
        dedupes_for = self.settings.dedupes_for
        return Contract(
            sha256(self.target.encode()).hexdigest()[:16],
            float(self.settings.timeout),
            float(dedupes_for) if dedupes_for else None,
            None if settle is None else float(settle),
        )
