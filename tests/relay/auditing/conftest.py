import pytest

from outbox import Rejected
from tests.relay.destinations.conftest import _no_outside_proxy, provider
from tests.relay.destinations.support import ONE_TRY

__all__ = ["_no_outside_proxy", "provider"]  # fixtures

KEYS = ("fine", "twice", "missing", "lost", "refused", "never")


@pytest.fixture
async def ids(app):
    """An incident's effects by key: three succeeded, two unknown and one failed."""

    def call(effect):
        if effect.key in ("lost", "never"):
            raise TimeoutError
        if effect.key == "refused":
            raise Rejected("no")

    ids = {key: str(app.enqueue("ship", key).id) for key in KEYS}
    await app.drain(ship={"call": call, **ONE_TRY})
    return ids | {"stranger": app.box.ledger.effect_id("ship", "stranger")}
