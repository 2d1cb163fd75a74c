"""`outbox relay --processes`, with real processes and real signals."""

import os
import signal
import socket
import subprocess
import threading
from contextlib import suppress

import pytest

from tests.relay.observing.test_monitor import get
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.provider import Provider
from tests.support.waiting import wait_until


@pytest.fixture
def held():
    """A provider that answers once `release` is set."""
    release = threading.Event()
    with Provider(lambda _: release.wait(60) and None) as provider:
        provider.release = release
        yield provider
        release.set()


@pytest.fixture
def start(app, held):
    """Two relays with one call in flight each, and two effects left waiting."""
    groups = []

    def start(*options):
        app.configure(ship={"url": held.url, "concurrency": 1, "timeout": "60s"})
        app.enqueue_many("ship", 4)
        pipes = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        parent = app.spawn("relay", "--processes", "2", *options, **pipes)
        groups.append(parent.pid)
        wait_until(lambda: len(held.writes) == len(app.operations.status().relays) == 2, 60)
        return parent, [int(r.name.split(":")[-2]) for r in app.operations.status().relays]

    yield start
    for group in groups:
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


def await_stopping(parent, relays):
    lines = (line for line in parent.stderr if "Stopping once" in line)
    assert all(next(lines) for _ in range(relays))


def two_free_ports():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as first, suppress(OSError):
            port = first.getsockname()[1]
            socket.create_server(("127.0.0.1", port + 1)).close()
            return port


@only_postgresql
def test_they_share_the_work_and_listen_on_consecutive_ports(app, held, start):
    port = two_free_ports()
    parent, _ = start("--drain", "--listen", str(port))
    assert [get(f"127.0.0.1:{port + n}", "/livez") for n in (0, 1)] == [(200, "ok\n")] * 2
    held.release.set()
    assert parent.wait(60) == 0
    assert (len(held.applied), held.duplicates) == (4, [])
    assert app.counts("ship") == {"succeeded": 4}


@only_sqlite
@pytest.mark.parametrize(
    ("send", "number", "code"),
    [(os.kill, signal.SIGTERM, 0), (os.killpg, signal.SIGINT, 0), (os.kill, signal.SIGKILL, -9)],
    ids=["terminated", "ctrl-c", "parent killed"],
)
def test_stopping_the_parent_puts_nothing_in_doubt(app, held, start, send, number, code):
    parent, _ = start()
    send(parent.pid, number)
    await_stopping(parent, 2)
    held.release.set()
    assert "Traceback" not in parent.stderr.read()  # which ends when every process has
    assert parent.wait() == code
    assert app.counts("ship") == {"succeeded": 2, "pending": 2}
    assert app.operations.status().relays == []


@only_sqlite
def test_a_second_ctrl_c_waits_for_no_call(app, start):
    parent, _ = start()
    os.killpg(parent.pid, signal.SIGINT)
    await_stopping(parent, 2)
    os.killpg(parent.pid, signal.SIGINT)
    assert parent.wait(30) == 1


@only_sqlite
def test_when_one_dies_the_other_stops_cleanly_and_the_parent_fails(app, held, start):
    parent, children = start()
    os.kill(children[0], signal.SIGKILL)
    await_stopping(parent, 1)
    held.release.set()
    assert parent.wait(60) == 1
    assert (app.counts("ship")["succeeded"], app.counts("ship")["pending"]) == (1, 2)


@only_sqlite
def test_the_parent_checks_the_database_and_says_so_once(empty_app):
    empty_app.configure(ship={"call": "builtins:print"})
    [line] = empty_app.cli("relay", "--processes", "3", expect=1).stderr.splitlines()
    assert "outbox migrate" in line
