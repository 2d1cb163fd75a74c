"""Destinations share descriptors and threads, and a shortage of either puts nothing in doubt."""

import asyncio
import os
import resource
import signal
import socket
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from outbox.common import threads
from outbox.model.states import Ending
from relay.destinations import build_destinations
from relay.destinations.http import curl, pool
from tests.relay.destinations.support import ONE_TRY, attempt_at, outcomes
from tests.support.provider import Provider
from tests.support.waiting import eventually


def sockets_and_epolls():
    links = (os.path.realpath(fd) for fd in Path("/proc/self/fd").iterdir())
    return sum("socket:" in link or "anon_inode:" in link for link in links)


@contextmanager
def no_descriptor_left():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_more_destinations_than_descriptors_all_deliver_at_the_first_attempt(app, provider):
    provider.script = lambda request: time.sleep(0.2)  # so that requests overlap
    names = [f"partner{n}" for n in range(200)]
    # The provider also plays a proxy. A login of its own keeps each destination from reusing
    # another's connection, as a host of its own would.
    proxy = f"http://%s:x@127.0.0.1:{provider.port}"
    app.configure(**{n: {"url": provider.url, "proxy": proxy % n, **ONE_TRY} for n in names})
    with app.engine.begin() as tx:
        for name in names:
            app.box.enqueue(tx, name, {}, key="a")

    app.cli(
        "relay",
        "--drain",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (96, 96)),
    )

    assert (len(provider.ledger), provider.duplicates) == (200, [])
    assert {app.state(name, "a") for name in names} == {"succeeded"}


@pytest.mark.parametrize("longest_wait", [5.0, 0.05])
async def test_waiting_for_a_connection_is_neither_timed_nor_an_attempt(
    app, provider, monkeypatch, longest_wait
):
    monkeypatch.setattr(pool, "connection_limit", lambda: 1)
    monkeypatch.setattr(curl, "_LONGEST_WAIT", longest_wait)
    provider.script = lambda request: time.sleep(0.3)
    app.enqueue_many("ship", 8)
    await app.drain(ship={"url": provider.url, "timeout": "1s", **ONE_TRY})

    assert (app.counts("ship"), len(provider.writes)) == ({"succeeded": 8}, 8)


async def test_a_provider_that_hangs_leaves_connections_for_the_others(provider, monkeypatch):
    monkeypatch.setattr(pool, "connection_limit", lambda: 8)
    hanging, healthy = (curl.Client("POST", [], 60, 100) for _ in range(2))
    with Provider(lambda request: mute.closed.wait() and None) as mute:
        stuck = [asyncio.create_task(hanging.request(mute.url, [], b"")) for _ in range(16)]
        await eventually(lambda: len(mute.requests) >= 6)
        reply = await healthy.request(provider.url, [], b"{}")
        hanging.close()
        await asyncio.gather(*stuck)
    healthy.close()

    assert (reply.sent, len(provider.ledger)) == (True, 1)


@pytest.mark.parametrize("is_open", [False, True])
async def test_having_no_descriptor_is_not_applied(app, provider, is_open, monkeypatch):
    monkeypatch.setattr(pool, "connection_limit", lambda: 10)
    ship = build_destinations(app.settings(ship={"url": provider.url}))["ship"]
    attempt = attempt_at(app, "a")
    if is_open:
        await ship.is_healthy()
    with no_descriptor_left():
        starved = await ship.send(attempt)
    afterwards = await ship.send(attempt)
    await ship.close()

    assert (starved.ending, starved.sent) == (Ending.NOT_APPLIED, False)
    assert (afterwards.ending, len(provider.ledger)) == (Ending.APPLIED, 1)


async def test_having_no_thread_is_not_applied(app, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    calls = []
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        outcome = (await outcomes(app, ["a"], call=calls.append))["a"]

    assert (outcome.ending, outcome.sent, calls) == (Ending.NOT_APPLIED, False, [])


async def test_idle_destinations_hold_nothing_and_work_again(app, provider, monkeypatch):
    monkeypatch.setattr(curl, "IDLE_SECONDS", 0.05)
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.05)
    used = []
    python = {"call": lambda effect: used.append(threading.current_thread())}
    built = build_destinations(app.settings(ship={"url": provider.url}, mail=python))
    before = sockets_and_epolls()
    for key in "ab":
        attempt = attempt_at(app, key)
        for destination in built.values():
            assert (await destination.send(attempt)).ending is Ending.APPLIED
        await eventually(lambda: sockets_and_epolls() <= before and not used[-1].is_alive())


async def test_answers_that_arrived_while_the_relay_was_frozen_are_recorded(app):
    frozen = threading.Event()
    app.enqueue_many("ship", 20)
    with Provider(lambda request: frozen.wait(60) and None) as provider:
        app.configure(ship={"url": provider.url, "timeout": "2s"})
        relay = app.spawn("relay")
        await eventually(lambda: len(provider.requests) == 20)
        relay.send_signal(signal.SIGSTOP)
        os.waitpid(relay.pid, os.WUNTRACED)
        frozen.set()
        await asyncio.sleep(2.5)  # the freeze outlasts the timeout
        relay.send_signal(signal.SIGCONT)
        await eventually(lambda: "running" not in app.counts("ship"))

    assert app.counts("ship") == {"succeeded": 20}


async def test_a_request_that_a_freeze_interrupted_is_not_finished_after_its_timeout():
    body = b"x" * 2**24  # more than the sockets' buffers hold

    def read_all():
        return sum(map(len, iter(lambda: connection.recv(2**20), b"")))

    client = curl.Client("POST", [], 1.0, 100)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        request = asyncio.create_task(client.request(url, [b"Expect:"], body))
        connection, _ = await asyncio.to_thread(server.accept)
        with connection:
            await asyncio.to_thread(connection.recv, 1)
            reading = asyncio.get_running_loop().run_in_executor(None, read_all)
            time.sleep(1.1)
            reply, received = await request, await reading
    client.close()

    assert (reply.sent, reply.status) == (True, 0)
    assert received < len(body)
