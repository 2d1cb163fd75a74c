from contextlib import closing

import pytest

from tests.support.app import App
from tests.support.postgres import SteppablePostgres


@pytest.fixture(scope="module")
def server():
    with SteppablePostgres(fsync="off") as server:
        yield server


@pytest.fixture
def app(server, tmp_path):
    with closing(App(server.create_database(), tmp_path)) as app:
        app.box.migrate()
        yield app
