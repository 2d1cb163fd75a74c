"""What the commands that are run in a hurry load."""

import subprocess
import sys

import pytest

import relay
from tests.support.marks import only_sqlite

LOADED = """
import atexit, gc, sys
from relay.cli import main
atexit.register(lambda: print(gc.isenabled(), *sys.modules, file=sys.stderr))
main()
"""


@only_sqlite
@pytest.mark.parametrize(
    ("command", "unneeded"),
    [("status", set()), ("--config outbox.toml list", {"psycopg", "pycurl", "tenacity"})],
)
def test_status_and_list_load_no_relay(app, command, unneeded):
    app.configure(ship={"url": "http://127.0.0.1:9/never-called"})
    done = subprocess.run(
        [sys.executable, "-Pc", LOADED, *command.split()],
        cwd=app.folder,
        capture_output=True,
        text=True,
        check=True,
    )
    is_collecting, *loaded = done.stderr.split()
    assert is_collecting == "True"
    assert "outbox.operations" in loaded
    assert not {"relay.runner", "relay.cli.cursor", "alembic", *unneeded}.intersection(loaded)


def test_every_public_name_of_relay_loads():
    assert [getattr(relay, name).__name__ for name in relay.__all__] == relay.__all__
    assert not hasattr(relay, "Struct")
