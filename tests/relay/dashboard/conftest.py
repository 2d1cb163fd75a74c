import shutil
from contextlib import ExitStack

import pytest
from playwright.async_api import async_playwright, expect

from relay.dashboard import Dashboard
from relay.dashboard import app as gate
from tests.relay.dashboard.support import SHIP, TOKEN, Client, serving

expect.set_options(timeout=30_000)


@pytest.fixture
async def page():
    chromium = shutil.which("chromium")
    assert chromium, "Chromium is not installed. scripts/test installs it."
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium)
        yield await browser.new_page()
        await browser.close()


@pytest.fixture
def serve(app, monkeypatch):
    """Starts a dashboard, and returns its origin."""
    monkeypatch.setattr(gate, "PROGRESS_AFTER", 60)  # a streamed page always has status 200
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
