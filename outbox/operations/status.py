"""Gathers all that `outbox status` and the dashboard's front page show."""

from collections.abc import Collection

from msgspec.structs import asdict, replace

from outbox.cursors import Cursors
from outbox.cursors.views import CursorInfo
from outbox.ledger import Ledger
from outbox.model.filters import Filter
from outbox.operations.incidents import Incident, find_incidents
from outbox.operations.stalled_jobs import StalledJob, find_stalled
from outbox.recovery import restoring
from outbox.store.admin import erasure, overview, pauses, tenant_counts
from outbox.store.delivery import approvals
from outbox.store.handlers import admin as handler_admin
from outbox.store.idempotency import unattended as calls
from outbox.store.recovery import restores


class Status(overview.Overview, frozen=True):
    """All that `outbox status` shows: each destination's counts, and what may need an operator."""

    tenant: str | None  # if set, the counts and incidents are only this tenant's
    configured: frozenset[str]  # the destinations that the settings have
    stalled_cursors: list[CursorInfo]
    stalled_jobs: list[StalledJob]
    has_moved: bool  # the database is a copy or has failed over, so nothing is sent
    held: list[str]  # the destinations and `once` names that a restore holds
    withheld: str  # describes `has_moved` or `held`, with the command that ends it
    open_restores: list[restores.Restore]
    incidents: list[Incident]
    rejected: dict[str, int]  # failed `once` calls by name: their callers got the error
    handled: dict[str, int]  # other failed effects by destination: `on_failed` deals with them
    unattended: list[calls.Unattended]
    handlers: list[handler_admin.HandlerInfo]
    paused_tenants: list[pauses.Pause]
    awaiting_approval: dict[str, int]  # by destination; these are also counted as pending
    interrupted_erasures: list[erasure.Erasure]

    @property
    def unserved(self) -> list[str]:
        """The destinations that have due effects but no live relay, and are not paused or held."""
        return sorted(self.oldest_due.keys() - self.served - self.paused.keys() - {*self.held})


def gather_status(
    ledger: Ledger, configured: Collection[str], also: Collection[str], tenant: str | None
) -> Status:
    blocks = ledger.run(restoring.sending_blocks(ledger.sqlite_file))
    status = Status(
        **asdict(ledger.run(overview.status({*also, *configured}))),
        tenant=tenant,
        configured=frozenset(configured),
        stalled_cursors=Cursors(ledger).stalled(),
        stalled_jobs=ledger.run(find_stalled()),
        has_moved=blocks.halt is not None,
        held=blocks.held,
        withheld=blocks.describe(),
        open_restores=[restore for restore in ledger.run(restores.history()) if restore.is_open],
        incidents=ledger.run(find_incidents(Filter(tenant=tenant))),
        rejected=ledger.run(calls.rejected()),
        handled=ledger.run(handler_admin.handled_failures()),
        unattended=ledger.run(calls.unattended()),
        handlers=ledger.run(handler_admin.overview()),
        paused_tenants=ledger.run(pauses.of_tenants()),
        awaiting_approval=ledger.run(approvals.counts()),
        interrupted_erasures=ledger.run(erasure.interrupted()),
    )
    return status if tenant is None else _of_tenant(ledger, status, tenant)


def _of_tenant(ledger: Ledger, status: Status, tenant: str) -> Status:
    """Return `status` with one tenant's counts and pauses in place of the whole ledger's.

    Parts that are not recorded by tenant, such as stalled jobs and handlers, are emptied.
    """
    counts, oldest_due = ledger.run(tenant_counts.count(tenant))
    return replace(
        status,
        destinations=counts,
        oldest_due=oldest_due,
        paused={name: pause for name, pause in status.paused.items() if name in counts},
        paused_tenants=[pause for pause in status.paused_tenants if pause.tenant == tenant],
        stalled_cursors=[],
        stalled_jobs=[],
        rejected={},
        handled={},
        unattended=[],
        handlers=[],
        interrupted_erasures=[],
        awaiting_approval=ledger.run(tenant_counts.awaiting_approval(tenant)),
    )
