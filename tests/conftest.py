from contextlib import closing, nullcontext

import pytest
from hypothesis import settings
from sqlalchemy import Engine, event

from tests.support.app import App
from tests.support.pgbouncer import PgBouncer, prepare_nothing
from tests.support.postgres import Postgres
from tests.support.roles import url_as

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--pgbouncer", action="store_true", help="reach PostgreSQL through PgBouncer")
    parser.addoption("--least-privilege", action="store_true", help="have only the manual's grants")


def pytest_configure(config):
    if config.option.pgbouncer:
        event.listen(Engine, "do_connect", prepare_nothing)


def pytest_collection_modifyitems(config, items):
    for item in items if config.option.pgbouncer else ():
        if "_wakes_" in item.name and "postgresql" in item.name:
            item.add_marker(pytest.mark.skip(reason="LISTEN needs a session; pooled relays poll"))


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
def empty_app(url, tmp_path):
    app = App(url, tmp_path)
    yield app
    app.close()


@pytest.fixture
def app(empty_app, pytestconfig):
    empty_app.box.migrate()
    if not (pytestconfig.option.least_privilege and empty_app.on_postgresql):
        yield empty_app
        return
    url = url_as("app", empty_app.url)
    with closing(App(url, empty_app.folder, owner=empty_app)) as limited:
        yield limited
