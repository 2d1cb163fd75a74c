import pytest

from outbox.model.states import Ending
from outbox.operations import Action
from tests.outbox.operations.support import age, stage
from tests.support.claims import DEDUPES
from tests.support.command import in_process


@pytest.fixture
def cli(empty_app, request, monkeypatch, capsys):
    app = request.getfixturevalue("app") if "app" in request.fixturenames else empty_app
    app.configure(ship={"url": "http://127.0.0.1:9/never-called"})
    return in_process(app, monkeypatch, capsys)


@pytest.fixture
def mixed(app):
    """Stage effects in every state. Returns their destinations and keys, newest first."""
    stage(app, "succeeded", "a:old")
    age(app, days=3)
    stage(app, "succeeded", "a:1", "b:1", destination="mail")
    stage(app, "failed", "a:2", "b:2", error='HTTP 422 "Bad" 100%')
    stage(app, "unknown", "a:3", "b:3", error="HTTP 502")
    app.operations.act(Action.ABANDON, "ship", "b:3", reason="x")
    relay, claim = stage(app, "running", "a:4")
    relay.lapse(claim)
    relay, claim = stage(app, "running", "a:5", "b:5")
    relay.report(claim, "b:5", Ending.NOT_APPLIED, detail="HTTP 429")
    relay.take()
    stage(app, "unknown", "a:6", contract=DEDUPES, error="HTTP 502")
    for key in ("a:7", "a:8"):
        app.enqueue("lined", key, ordering_key="line")
    for key in ("a:9", "b:9"):
        app.enqueue("ship", key, delay="1h")
    app.operations.act(Action.CANCEL, "ship", "b:9", reason="x")
    return app.sql("SELECT destination, key FROM outbox.effects ORDER BY seq DESC")
