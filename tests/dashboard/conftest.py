from contextlib import ExitStack

import pytest

from relay.dashboard import Dashboard
from relay.dashboard import app as gate
from tests.dashboard.support import SHIP, TOKEN, Client, serving


@pytest.fixture
def serve(app, monkeypatch):
    """Starts a dashboard, and returns its origin."""
    monkeypatch.setattr(gate, "PATIENCE", 60)  # else a loaded machine would turn statuses to 200
    with ExitStack() as stack:

        def serve(destinations=None, mount=lambda dashboard: dashboard, **options):
            options = options if "authenticate" in options else {"token": TOKEN} | options
            dashboard = Dashboard(app.settings(**destinations or {"ship": SHIP}), **options)
            stack.callback(dashboard.close)
            return stack.enter_context(serving(mount(dashboard)))

        yield serve


@pytest.fixture
def sign_in(serve):
    def sign_in(*arguments, **options):
        client = Client(serve(*arguments, **options))
        assert client.get(f"/?token={TOKEN}").status == 200
        return client

    return sign_in


@pytest.fixture
def client(sign_in):
    return sign_in()
