from base64 import b64encode
from dataclasses import replace

import pytest

from outbox import Outbox
from outbox.operations import Operations
from outbox.store.delivery import sealing
from tests.support.app import App

OLD, NEW = (b64encode(letter * 32).decode() for letter in (b"o", b"n"))


class AppWithKeys(App):
    """Another process of the application, which was started with these keys."""

    def __init__(self, app, keys):
        super().__init__(app.url, app.folder, owner=app.owner)
        self.keys = keys
        self.box = Outbox(self.engine, namespace="test", encryption_keys=keys)
        self.operations = Operations(self.box.ledger)

    @property
    def key_id(self):
        return self.box.ledger.keyring.ids[0]

    def settings(self, **settings):
        return replace(super().settings(**settings), encryption_keys=self.keys)

    def write_settings(self, destinations, relay):
        super().write_settings(destinations, relay)
        with (self.folder / "outbox.toml").open("a") as file:
            file.write(f"encryption_keys = {list(self.keys)}\n")


@pytest.fixture
def with_keys(owner, monkeypatch):
    monkeypatch.setattr(sealing, "_warned_at", {})
    started = []

    def start(*keys):
        started.append(AppWithKeys(owner, keys))
        return started[-1]

    yield start
    for each in started:
        each.close()
