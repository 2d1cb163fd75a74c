"""Helpers for the tests that step the database's clock."""

from outbox.db.sql import steady_time
from outbox.model.claims import Claim
from outbox.store.delivery import tenant_claims
from outbox.store.delivery.tenant_claims import TenantRequest
from tests.support.claims import NOTHING

HOUR = 3600


def steps(app):
    return [round(size / 1e6) for (size,) in app.sql("SELECT size FROM outbox.clock_steps")]


def look(box):
    box.ledger.run(steady_time())


def take_of_tenants(app, share):
    """Make exactly one claim, with this share for every tenant, and return its effects' keys."""
    claim, limit = Claim("ship", "by-hand", NOTHING, 60.0, asked_at=0.0), share.calls
    request = TenantRequest(
        False, 0, limit, 2**20, limit, share_of=lambda *_: share, lagging_spread=1
    )
    return [each.key for each in app.box.ledger.run(tenant_claims.take(claim, request)).effects]
