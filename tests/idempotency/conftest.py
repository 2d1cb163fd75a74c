import pytest

from idempotency.calls import lookups
from tests.support.provider import Provider


@pytest.fixture(autouse=True)
def _own_lookups(monkeypatch):
    monkeypatch.setattr(lookups, "_declared", {})


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider
