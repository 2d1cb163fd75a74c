"""The base class of every type of destination. See docs/guides/destinations.md."""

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
from relay.destinations.attempts import Attempt, OnOutcome
from relay.destinations.support.workers import AttemptExecutor, Workers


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
    """A way to send effects. Subclass it, and name the subclass as a destination's `type`.

    `__init__` should check the settings (raising ValueError) and open no connection, because
    commands that never send build destinations too.
    """

    Settings: ClassVar[type[DestinationSettings]] = DestinationSettings
    lookup: Lookup | ScanningLookup | None = None
    # True if nobody configured the health check, so that it may fail although sending works.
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
        """Send the effect once, without retrying. Any exception makes the outcome unknown.

        The call is cancelled at the timeout. It must not return while its work can still go on.
        """

    async def is_healthy(self) -> bool:
        """Return whether the provider is up.

        The relay asks while the circuit breaker is open. False delays the trial sends with which
        the relay tests for recovery.
        """
        return True

    async def close(self) -> None:  # noqa: B027 (optional)
        """Release connections."""

    def new_executor(
        self, report: OnOutcome, bookmarks: Bookmarks | None = None
    ) -> AttemptExecutor:
        """Return what will call `send` for each attempt. Override this to send in batches."""
        return Workers(self.send, report, self.settings.concurrency, self.settings.timeout)

    @property
    def doubt_is_cheap(self) -> bool:
        """Whether an unknown outcome can be resolved without an operator.

        If so, a relay may claim more effects than it can send at once, although a crash would leave
        the outcomes of all of them unknown.
        """
        return bool(self.settings.dedupes_for)

    @property
    def terms(self) -> Contract:
        """The provider's contract, as these settings declare it."""
        settle = self.lookup.settings.settle if self.lookup else None
        dedupes_for = self.settings.dedupes_for
        return Contract(
            sha256(self.target.encode()).hexdigest()[:16],
            float(self.settings.timeout),
            float(dedupes_for) if dedupes_for else None,
            None if settle is None else float(settle),
        )
