import pytest
from hypothesis import settings

from tests.support.app import App
from tests.support.postgres import Postgres

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    monkeypatch.delenv("OUTBOX_DATABASE_URL", raising=False)


@pytest.fixture(scope="session")
def postgres():
    with Postgres(fsync="off") as server:
        yield server


@pytest.fixture(params=["postgresql", "sqlite"])
def url(request, tmp_path):
    """An empty database. `only_postgresql` and `only_sqlite` narrow a test to one kind."""
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/app.db"
        return
    server = request.getfixturevalue("postgres")
    url = server.create_database()
    yield url
    server.drop_database(url)


@pytest.fixture
def empty_app(url, tmp_path):
    app = App(url, tmp_path)
    yield app
    app.close()


@pytest.fixture
def app(empty_app):
    empty_app.box.migrate()
    return empty_app
