import pytest

from tests.support.command import in_process


@pytest.fixture
def cli(empty_app, request, monkeypatch, capsys):
    app = request.getfixturevalue("app") if "app" in request.fixturenames else empty_app
    app.configure(ship={"url": "http://127.0.0.1:9/never-called"})
    return in_process(app, monkeypatch, capsys)
