"""The settings in the [relay] table."""

from typing import Annotated

from msgspec import Meta

from outbox.config.parsing import Duration, Importable, Lease, Table
from outbox.db.adapters.django_runs import DEFAULT_SLOTS
from relay.listening import Address


class RelaySettings(Table, frozen=True):
    lease: Lease = Lease(15)
    poll: Duration = Duration(0.25)
    listen: Address | None = None  # for /metrics, /livez and /readyz
    retention: Duration | None = None  # how long settled effects keep their content; None: for ever
    prune_failed: bool = False  # whether that also covers failed and abandoned effects
    handler_timeout: Duration | None = None  # the default depends on the database
    handler_transactions: Importable | None = None  # a class; see `HandlerTransactions`
    django_connections: Annotated[int, Meta(ge=1)] = DEFAULT_SLOTS  # for each of its databases

    def __post_init__(self) -> None:
        if self.poll < 0.005:
            raise ValueError('poll must be "5ms" or more')
        if self.handler_timeout is not None and not 0.1 <= self.handler_timeout <= 86400:
            raise ValueError('handler_timeout must be from "100ms" to "1d"')
        if self.retention is not None and self.retention < 1:
            raise ValueError('retention must be "1s" or more. Leave it out to prune nothing')
