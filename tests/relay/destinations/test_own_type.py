"""A third party's type of destination, exactly as docs/guides/destinations.md shows it."""

import runpy

import pytest

from outbox import SettingsError
from tests.support import manual
from tests.support.waiting import eventually


def example(language):
    return manual.code("destinations", language, "Adding a type")


@pytest.fixture
def spool_type(app):
    app.write("spool.py", example("python"))
    return runpy.run_path(app.folder / "spool.py")["Spool"]


def test_a_type_named_in_outbox_toml_sends(app, spool_type):
    app.write("outbox.toml", f'database = "{app.url}"\n{example("toml")}')
    (app.folder / "outgoing").mkdir()
    receipt = app.enqueue("printer", "a", b"page")
    app.cli("relay", "--drain")

    assert (app.folder / "outgoing" / str(receipt.id)).read_bytes() == b"page"
    assert app.state("printer", "a") == "succeeded"


async def test_a_type_given_as_a_class_retries_and_looks_up(app, spool_type):
    class Crashing(spool_type):
        async def send(self, attempt):
            outcome = await super().send(attempt)
            if outcome.ending == "applied":
                raise OSError("the answer was lost")
            return outcome

    app.enqueue("printer", "a")
    async with app.relay(printer={"type": Crashing, "path": "outgoing"}):
        await eventually(lambda: app.box.get("printer", "a").error)
        (app.folder / "outgoing").mkdir()
        await eventually(lambda: app.state("printer", "a") == "succeeded")

    history = app.history("printer", "a")
    assert (history[0], history.count("unknown"), history[-1]) == ("not_applied", 1, "found")


def test_a_types_own_settings_are_checked(app, spool_type):
    with pytest.raises(SettingsError, match="Did you mean 'path'"):
        app.relay(printer={"type": spool_type, "pth": "outgoing"})
