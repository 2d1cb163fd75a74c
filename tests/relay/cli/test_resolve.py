"""The commands that act on effects ask first, and `outbox status` shows pauses."""

import os
import pty
import subprocess

import pytest

from tests.outbox.operations.support import attempt, stage, words
from tests.support.marks import only_sqlite


@only_sqlite
def test_with_no_terminal_it_takes_yes(app, cli):
    stage(app, "failed", "a:1", "a:2", "b:1")
    command = "retry ship --key-prefix a: --reason fixed"
    refused = cli(command, expect=2)
    assert "2 failed will be sent again" in refused.out
    assert "Add --yes" in words(refused.err)
    assert cli(command, "--dry-run", "--json").json["selected"] == 2
    assert "reason is empty" in cli("retry ship --all --yes --reason=", expect=1).err
    assert "Did you mean 'ship'" in cli("retry shp --all --yes --reason x", expect=1).err
    assert app.counts("ship") == {"failed": 3}

    done = cli(command, "--yes", "--json").json
    assert done == {"dry_run": False, "selected": 2, "changed": 2, "skipped": {}}
    attempt(app, "failed")
    assert "Left alone: 2 released before" in cli(command, "--yes", expect=3).out
    assert "Changed: 2." in cli(command, "--yes", "--again").out


@only_sqlite
@pytest.mark.parametrize(
    ("answer", "code", "counts"),
    [(b"\n", 1, {"unknown": 3}), (b"y\n", 0, {"abandoned": 2, "unknown": 1})],
)
def test_at_a_terminal_it_asks_first(app, answer, code, counts):
    app.configure()
    stage(app, "unknown", "a", "b")
    ours, theirs = pty.openpty()
    command = ["resolve", "ship", "--all", "--abandon", "--reason", "x"]
    process = app.spawn(*command, stdin=theirs, stderr=subprocess.PIPE)
    assert process.stderr.read(9) == b"Go ahead?"
    stage(app, "unknown", "came meanwhile")
    os.write(ours, answer)
    assert (process.wait(), app.counts("ship")) == (code, counts)
    os.close(ours)
    os.close(theirs)


@only_sqlite
def test_status_shows_a_pause_with_who_and_why(app, cli):
    cli("pause ship --reason outage --by ops")
    assert "It was paused already" in cli("pause ship --reason again").out
    app.enqueue("ship", "a")
    shown = cli("status").out
    assert "by ops (outage), and at" in shown and "(again). `outbox resume ship`" in shown
    assert cli("status --json").json["paused"]["ship"]["reason"] == "outage"
    assert cli("resume ship --json").json["changed"]
    assert "was not paused" in cli("resume ship").out
    assert cli("status --json", expect=3).json["paused"] == {}
