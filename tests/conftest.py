import gc
import signal
from contextlib import closing, nullcontext

import pytest
from hypothesis import settings
from sqlalchemy import Engine, event

from tests.support.app import App
from tests.support.pgbouncer import PgBouncer, prepare_nothing
from tests.support.postgres import Postgres
from tests.support.roles import url_as
from tests.support.templates import Templates

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--pgbouncer", action="store_true", help="reach PostgreSQL through PgBouncer")
    parser.addoption("--least-privilege", action="store_true", help="have only the manual's grants")


def pytest_configure(config):
    # A shell starts a background job with SIGINT ignored, and child processes would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.option.pgbouncer:
        event.listen(Engine, "do_connect", prepare_nothing)


def pytest_collection_finish():
    gc.freeze()  # or every full collection would search all the libraries that the tests import


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    monkeypatch.delenv("OUTBOX_DATABASE_URL", raising=False)


@pytest.fixture(scope="session")
def postgres(pytestconfig):
    front = PgBouncer if pytestconfig.option.pgbouncer else nullcontext
    with Postgres(fsync="off", full_page_writes="off") as server, front(server) as reached:
        yield reached


@pytest.fixture(scope="session")
def templates(tmp_path_factory):
    return Templates(tmp_path_factory.mktemp("templates"))


@pytest.fixture
def sqlite_url(request, tmp_path, templates):
    if "owner" in request.fixturenames:
        templates.copy_to(tmp_path / "app.db")
    return f"sqlite:///{tmp_path}/app.db"


@pytest.fixture(params=["postgresql", "sqlite"])
def url(request, templates):
    """A new database, which is empty unless the test takes `owner` or `app`.

    `only_postgresql` and `only_sqlite` narrow a test to one kind.
    """
    if request.param == "sqlite":
        yield request.getfixturevalue("sqlite_url")
        return
    server = request.getfixturevalue("postgres")
    is_migrated = "owner" in request.fixturenames
    url = templates.copy_on(server) if is_migrated else server.create_database()
    yield url
    server.drop_database(url)


@pytest.fixture
def empty_app(url, tmp_path):
    app = App(url, tmp_path)
    yield app
    app.close()


@pytest.fixture
def direct(url, request):
    """Turns a URL into one that passes no pooler, as LISTEN needs."""
    if url.startswith("sqlite"):
        return lambda url: url
    return request.getfixturevalue("postgres").direct


@pytest.fixture
def owner(empty_app):
    """An `app` that may also make schemas and roles, in every environment."""
    empty_app.box.migrate()
    return empty_app


@pytest.fixture(scope="session")
def as_application(pytestconfig):
    """Turns a migrated database's URL into the one that an application is given."""
    limited = pytestconfig.option.least_privilege
    return lambda url: url_as("app", url) if limited and url.startswith("postgresql") else url


@pytest.fixture
def app(owner, as_application):
    if (url := as_application(owner.url)) == owner.url:
        yield owner
        return
    with closing(App(url, owner.folder, owner=owner)) as limited:
        limited.box.migrate()  # as at every start, when there is nothing left to do
        yield limited
