"""Trouble in the relay's own process: a crashing effect, a freeze, few descriptors, a dead host."""

import resource
import signal
import socket
import threading
import time

from benchmarks.outages.stage import Figure, Stage, seconds_until
from tests.support.postgres import free_port
from tests.support.waiting import wait_until

_CRASHING = """
    import ctypes, time, urllib.request

    def send(effect):
        if effect.payload["kind"] == "poison":
            time.sleep(0.05)
            ctypes.string_at(0)
        time.sleep(0.1)
        key = {{"Idempotency-Key": str(effect.id)}}
        urllib.request.urlopen(urllib.request.Request({url!r}, effect.body, key)).close()
"""
_MAILING = """
    import socket, urllib.request

    def is_up():
        socket.create_connection(("127.0.0.1", {port})).close()

    def send(effect):
        is_up()
        key = {{"Idempotency-Key": str(effect.id)}}
        urllib.request.urlopen(urllib.request.Request({url!r}, effect.body, key)).close()
"""


def segfault(stage: Stage) -> list[Figure]:
    """One of 28 effects segfaults the relay, `max_attempts = 3`, beside a busy destination"""
    app, provider = stage.app, stage.provider
    provider.script = lambda _: time.sleep(0.02)
    app.write("crashing.py", _CRASHING.format(url=provider.url))
    ship = {"call": "crashing:send", "dedupes_for": "24h", "retry": {"max_attempts": 3}}
    stage.configure(
        ship=ship | ({"timeout": "1s"} if stage.short else {}), other={"url": provider.url}
    )
    stage.enqueue("poison", [0])
    stage.enqueue("neighbour", range(27))
    relay, crashes, numbers = stage.start_relay(), 0, iter(range(10**6))

    def is_over() -> bool:
        nonlocal relay, crashes
        stage.enqueue("elsewhere", [next(numbers)], "other")
        if relay.poll() is not None:
            relay, crashes = stage.start_relay(), crashes + 1
        time.sleep(0.03)
        return app.counts("ship") == {"succeeded": 27, "unknown": 1}

    wait_until(is_over, timeout=100 if stage.short else 400)
    wait_until(lambda: app.counts("other").keys() <= {"succeeded", "unknown"}, timeout=60)
    return [
        Figure("crashes", crashes, 3),
        Figure("neighbours not delivered", 27 - stage.applied("neighbour"), 0),
        Figure("unknown elsewhere", stage.count("unknown", "other"), 2 * 32),
    ]


def frozen(stage: Stage) -> list[Figure]:
    """A relay is frozen for 20 s, while the answers to its 64 calls arrive"""
    provider, is_frozen = stage.provider, threading.Event()
    provider.script = lambda _: is_frozen.wait(60) and None
    timeout = {"timeout": "3s"} if stage.short else {}
    stage.configure(ship={"url": provider.url, "concurrency": 64, **timeout})
    stage.enqueue("good", range(64))
    relay = stage.start_relay()
    wait_until(lambda: len(provider.writes) == 64)
    relay.send_signal(signal.SIGSTOP)
    is_frozen.set()
    time.sleep(4 if stage.short else 20)
    relay.send_signal(signal.SIGCONT)
    wait_until(lambda: stage.app.counts("ship").keys() <= {"succeeded", "unknown"})
    return [Figure("unknown", stage.count("unknown"), 0)]


def few_descriptors(stage: Stage) -> list[Figure]:
    """2,000 destinations, and a hard limit of 1,024 file descriptors"""
    count, limit = (200, 128) if stage.short else (2000, 1024)
    names, url = [f"hook-{n}" for n in range(count)], stage.provider.url
    stage.configure(**{name: {"url": f"{url}/{name}"} for name in names})
    for name in names:
        stage.enqueue("good", [0], name)
    stage.start_relay(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
    ended = "SELECT state FROM outbox.standings WHERE state <> 'pending'"
    wait_until(lambda: len(stage.app.sql(ended)) == count, timeout=100)
    return [
        Figure("not delivered", count - stage.applied("good"), 0),
        Figure("unknown", stage.app.sql(ended).count(("unknown",)), 0),
    ]


def refused(stage: Stage) -> list[Figure]:
    """A Python call with `health` raises `ConnectionRefusedError` for 30 s"""
    port = free_port()
    stage.app.write("mailing.py", _MAILING.format(port=port, url=stage.provider.url))
    stage.configure(ship={"call": "mailing:send", "health": "mailing:is_up"})
    stage.start_relay()
    for n in range(5):
        stage.enqueue("good", [n])
        wait_until(lambda n=n: stage.count("unknown") == n + 1)
    stage.enqueue("good", range(5, 105))
    time.sleep(2 if stage.short else 30)
    with socket.create_server(("127.0.0.1", port), backlog=200):
        back = seconds_until("backlog gone in", lambda: not stage.count("pending"), 10)
        wait_until(lambda: not stage.count("running"))
    return [Figure("unknown", stage.count("unknown"), 5), back]
