"""The pytest fixtures for applications' tests. pytest loads them wherever onceward is installed."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from outbox import AsyncOutbox, Outbox, Settings
from relay.testing import OutboxTester


@pytest.fixture
def outbox_url(tmp_path: Path) -> str:
    """The URL of a temporary SQLite database. Build the application's engine on it."""
    return f"sqlite:///{tmp_path / 'outbox.db'}"


@pytest.fixture
def outbox_box(outbox_url: str) -> Iterator[Outbox]:
    """An `Outbox` on the temporary database. Override this to return the application's own."""
    if Settings.default_source:  # the Django app is installed
        from relay.django import box as of_django

        yield of_django
        return
    box = Outbox(outbox_url)
    yield box
    box.close()


@pytest.fixture
def outbox_tester(outbox_box: Outbox | AsyncOutbox) -> OutboxTester:
    """An `OutboxTester` for `outbox_box`, to assert on effects, deliver them and fake crashes."""
    if Settings.default_source:
        from relay.django.testing import outbox

        if outbox_box is outbox.box:
            return outbox
    outbox_box.ledger.migrate()
    return OutboxTester(outbox_box)
