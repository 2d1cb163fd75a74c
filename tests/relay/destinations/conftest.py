import pytest

from tests.support.provider import Provider


@pytest.fixture
def url(sqlite_url):
    """Destinations never touch the database, so one kind is enough."""
    return sqlite_url


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(autouse=True)
def _no_outside_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
