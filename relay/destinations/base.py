"""The base class of every type of destination. See docs/guides/destinations.md."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from msgspec import Meta, field
from msgspec.structs import force_setattr

from outbox.common.durations import parse_duration
from outbox.config.handlers import Handler
from outbox.config.parsing import Duration, Horizon, RetentionPeriod, Table
from outbox.config.policies import Retry
from outbox.model.bookmarks import Bookmarks
from outbox.model.revisions import Revisions
from outbox.model.states import Contract, Outcome
from outbox.model.targets import Targets
from outbox.reconciler import Lookup, ScanningLookup
from relay.destinations.attempts import Attempt, OnOutcome
from relay.destinations.batch import Batch
from relay.destinations.support.batching import BatchExecutor
from relay.destinations.support.workers import AttemptExecutor, Workers

BatchSize = Annotated[int, Meta(ge=1, le=1000)]
_Concurrency = Annotated[int, Meta(ge=1, le=10_000)]
_SPARE_CALLS = 480


class _Default(int):
    """An int that marks a setting's default value.

    `isinstance(value, _Default)` is False if the user wrote the setting, even as the same number.
    """


_DEFAULT_CONCURRENCY = _Default(32)


class Rate(float):
    """A rate limit in calls per second. Settings write it as "100/s" or "5000/15m"."""

    @classmethod
    def parse(cls, value: object) -> Self:
        match = re.fullmatch(r" *([1-9]\d{0,8}) */ *(\d*) *(ms|[dhms]) *", str(value))
        period = match and parse_duration(f"{match[2] or 1}{match[3]}")
        if not match or not period:
            raise ValueError(f'{value!r:.40} is not a rate. Write it as "100/s" or "5000/15m"')
        return cls(int(match[1]) / period)


class PerTenant(Table, frozen=True):
    """The `per_tenant` settings: limits that apply to each tenant of a destination separately."""

    concurrency: _Concurrency | None = None  # by default a quarter of the destination's
    rate_limit: Rate | None = None
    slow_calls: Annotated[int, Meta(ge=0, le=10_000)] | None = None  # see `spare_calls`


class DestinationSettings(Table, frozen=True, kw_only=True):
    type: Any
    timeout: Duration = Duration(10)
    concurrency: _Concurrency = _DEFAULT_CONCURRENCY
    rate_limit: Rate | None = None
    per_tenant: PerTenant = field(default_factory=PerTenant)
    dedupes_for: Horizon | None = None
    retry: Retry = field(default_factory=Retry)
    breaker_after: Annotated[int, Meta(ge=1)] = 5
    retention: RetentionPeriod | None = None  # None leaves it to `relay.retention`
    on_succeeded: Handler | None = None
    on_failed: Handler | None = None
    on_unknown: Handler | None = None

    def __post_init__(self) -> None:
        if self.timeout < 0.01:
            raise ValueError('timeout must be "10ms" or more')


class BatchSettings(DestinationSettings, frozen=True, kw_only=True):
    """Settings for the types of destination that can send up to `batch` effects in one call."""

    batch: BatchSize | None = None
    concurrency: _Concurrency = 0  # 0 stands for the default, which depends on `batch`

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.concurrency:  # fewer calls, since a crash leaves all their effects in doubt
            calls = (
                max(2, _DEFAULT_CONCURRENCY // self.batch) if self.batch else _DEFAULT_CONCURRENCY
            )
            force_setattr(self, "concurrency", calls)


class Destination(ABC):
    """The base class of destinations. Each subclass sends effects to one kind of provider.

    To add a type of your own, subclass this and name the subclass as a destination's `type`.
    `__init__` should check the settings (raising ValueError) and open no connection, because
    commands that never send build destinations too.
    """

    Settings: ClassVar[type[DestinationSettings]] = DestinationSettings
    lookup: Lookup | ScanningLookup | None = None
    # True if the user has not configured the health check, so it may fail although sending works.
    health_is_a_guess = False
    # False if effects do unrelated work, so that one's unknown outcome must not slow the others.
    has_one_provider = True
    # True if each tenant's effects go to a server of its own.
    has_endpoints = False
    # True if `send` can run `max_calls` times at once, and not only `concurrency` times.
    has_spare_calls = False
    # The most effects in one call of `send_batch`. With None, `send` is called for each effect.
    batch_size: int | None = None
    revisions: Revisions  # set by the relay, for a contract with `checks_revision`
    targets: Targets  # set by the relay, for a type that chooses each effect's URL at send time

    def __init__(self, settings: Any, folder: Path) -> None:
        """`settings` is the destination's settings, as an instance of this class's `Settings`.

        `folder` is the folder that relative paths in those settings start from.
        """
        self.settings: DestinationSettings = settings
        if isinstance(settings, BatchSettings):
            self.batch_size = settings.batch

    @property
    @abstractmethod
    def target(self) -> str:
        """Text that identifies where effects go, such as a URL. The ledger stores only a digest.

        It must change whenever effects would go somewhere else, because a different provider would
        not recognise a resend as a repeat.
        """

    def send(self, attempt: Attempt) -> Awaitable[Outcome]:
        """Send the attempt's effect once, without retrying, and return the outcome.

        Any exception makes the outcome unknown. The call is cancelled at the timeout. It must not
        return while the request that it made could still be sent.
        """
        raise NotImplementedError

    def send_batch(self, batch: Batch) -> Awaitable[None]:
        """Send several effects in one call, without retrying, and report their outcomes to `batch`.

        The rules of `send` apply. Effects that have no outcome when this returns, raises or is
        cancelled are unknown.
        """
        raise NotImplementedError

    async def fetch_contract(self) -> None:  # noqa: B027 (optional)
        """Ask the provider for any part of its contract that the settings don't give.

        NATS, for example, reads its stream's duplicate window. Relays and commands call this before
        they read `terms`. It must return within a few seconds, and without raising, even if the
        provider is down.
        """

    async def is_healthy(self) -> bool:
        """Return whether the provider is up, without sending an effect.

        The relay asks while the circuit breaker is open. False delays the probes, which are the
        real effects that the relay sends to test for recovery.
        """
        return True

    async def close(self) -> None:  # noqa: B027 (optional)
        """Release connections."""

    def new_executor(
        self, report: OnOutcome, bookmarks: Bookmarks | None = None
    ) -> AttemptExecutor:
        """Create the executor, which schedules the calls of `send` or `send_batch` for a relay.

        The executor passes each outcome to `report`. A type that schedules its own calls, as Kafka
        does, overrides this.
        """
        settings = self.settings
        limits = settings.concurrency, settings.timeout
        if self.batch_size and self.sends_batches:
            size, rate = self.batch_size, settings.rate_limit
            return BatchExecutor(self.send_batch, report, size, *limits, rate)
        return Workers(self.send, report, *limits)

    @property
    def sends_batches(self) -> bool:
        """Whether effects go through `send_batch`: the type defines it, and `batch_size` is set."""
        return type(self).send_batch is not Destination.send_batch and bool(self.batch_size)

    @property
    def effects_per_call(self) -> int:
        return (self.sends_batches and self.batch_size) or 1

    @property
    def max_in_flight(self) -> int:
        """How many effects a relay can be sending at one time."""
        return self.settings.concurrency * self.effects_per_call

    @property
    def sends_runs(self) -> bool:
        """Whether the relay may chain a tenant's effects, even if they share no ordering key.

        Such a chain, or run, is sent one effect after another. That works only with the default
        executor, and only if each effect is sent by its own call of `send`.
        """
        return type(self).new_executor is Destination.new_executor and not self.sends_batches

    @property
    def calls_per_tenant(self) -> int:
        """How many calls one tenant may have in flight."""
        return self.settings.per_tenant.concurrency or max(self.settings.concurrency // 4, 1)

    @property
    def spare_calls(self) -> int:
        """How many slow calls to tenants may go on running in addition to `concurrency`.

        This keeps slow tenants from holding up the others. The setting `per_tenant.slow_calls`
        gives the number. If the user has set `concurrency` but not `slow_calls`, the number is 0,
        so that `concurrency` is a strict limit.
        """
        if not self.has_spare_calls or self.batch_size:
            return 0
        if (given := self.settings.per_tenant.slow_calls) is not None:
            return given
        return _SPARE_CALLS if isinstance(self.settings.concurrency, _Default) else 0

    @property
    def max_calls(self) -> int:
        """The most calls of `send` that can run at once, for sizing a thread or socket pool."""
        return self.settings.concurrency + self.spare_calls

    @property
    def doubt_is_cheap(self) -> bool:
        """Whether an unknown outcome can be resolved without an operator, as by a safe resend.

        If so, a relay may claim more effects than it can send at once, although a crash would leave
        the outcomes of all of them unknown.
        """
        return bool(self.settings.dedupes_for)

    @property
    def terms(self) -> Contract:
        """The provider's contract as the settings declare it, which says when a resend is safe."""
        settle = self.lookup.settings.settle if self.lookup else None
        dedupes_for = self.settings.dedupes_for
        return Contract(
            sha256(self.target.encode()).hexdigest()[:16],
            float(self.settings.timeout),
            float(dedupes_for) if dedupes_for else None,
            None if settle is None else float(settle),
        )
