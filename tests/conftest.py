from contextlib import closing, nullcontext

import pytest
from hypothesis import settings

from tests.support.app import App
from tests.support.pgbouncer import PgBouncer
from tests.support.postgres import Postgres
from tests.support.roles import url_as

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--pgbouncer", action="store_true", help="reach PostgreSQL through PgBouncer")
    parser.addoption("--least-privilege", action="store_true", help="have only the manual's grants")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    monkeypatch.delenv("OUTBOX_DATABASE_URL", raising=False)


@pytest.fixture(scope="session")
def postgres(pytestconfig):
    front = PgBouncer if pytestconfig.option.pgbouncer else nullcontext
    with Postgres(fsync="off") as server, front(server) as reached:
        yield reached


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
def empty_app(url, tmp_path, pytestconfig):
    app = App(url, tmp_path, pooled=pytestconfig.option.pgbouncer)
    yield app
    app.close()


@pytest.fixture
def app(empty_app, pytestconfig):
    empty_app.box.migrate()
    option = pytestconfig.option
    if not (option.least_privilege and empty_app.on_postgresql):
        yield empty_app
        return
    url = url_as("app", empty_app.url)
    with closing(App(url, empty_app.folder, pooled=option.pgbouncer, owner=empty_app)) as limited:
        yield limited
