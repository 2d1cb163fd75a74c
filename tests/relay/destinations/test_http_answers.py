"""What an HTTP destination makes of answers, good and bad."""

import asyncio
import time
from email.utils import formatdate
from itertools import chain, repeat

import pytest
import uvloop

from relay.destinations.http import pool, sockets
from tests.relay.destinations.support import ONE_TRY, endings
from tests.support.provider import Raw, Response
from tests.support.waiting import eventually


async def test_statuses_count_as_documented_and_redirects_are_not_followed(app, provider):
    classes = {
        "applied": (200, 201, 202, 204, 299),
        "not_applied": (401, 403, 407, 425, 429),
        "rejected": (400, 404, 410, 417, 422),
        "unknown": (301, 302, 303, 304, 307, 308, 408, 409, 499, 500, 502, 503, 504, 600),
    }
    expected = {str(status): ending for ending, group in classes.items() for status in group}
    headers = {"Location": provider.origin + "/elsewhere", "WWW-Authenticate": "Basic"}
    provider.script = lambda request: Response(int(request.json["key"]), headers=headers)
    for status in expected:
        app.enqueue("ship", status)
    await app.drain(ship={"url": provider.url, **ONE_TRY})

    assert endings(app, *expected) == expected
    assert [request.path for request in provider.requests] == ["/things"] * len(expected)


async def test_a_destination_can_reclassify_statuses(app, provider):
    expected = {"303": "applied", "503": "not_applied", "409": "rejected", "202": "unknown"}
    provider.script = lambda request: Response(int(request.json["key"]), {"why": "é"})
    for status in expected:
        app.enqueue("ship", status)
    overrides = {ending: [int(status)] for status, ending in expected.items()}
    await app.drain(ship={"url": provider.url, **ONE_TRY, **overrides})

    assert endings(app, *expected) == expected
    assert app.box.get("ship", "409").error == 'HTTP 409 {"why":"é"}'


async def test_retry_after_outranks_max_delay_up_to_six_hours(app, provider):
    began = time.time()
    waits = {"600": 600, formatdate(began + 3600, usegmt=True): 3600, "86400": 6 * 3600}
    ignored = ["soon", "-5", "0", formatdate(began - 3600, usegmt=True)]

    def script(request):
        busy = Response(429, headers={"Retry-After": request.json["key"]})
        return busy if request.attempt == 1 else None

    provider.script = script
    for value in [*waits, *ignored]:
        app.enqueue("ship", value)
    async with app.relay(ship={"url": provider.url, "breaker_after": 100}):
        await eventually(lambda: app.counts("ship") == {"succeeded": 4, "pending": 3})

    for value, seconds in waits.items():
        effect = app.box.get("ship", value)
        assert effect.attempts == 1
        assert began + seconds - 2 <= effect.status.due_at <= time.time() + seconds + 2


async def test_a_response_is_kept_up_to_its_limit(app, provider):
    bodies = {"fits": b'{"a":1234}', "over": b"one two three", "text": b"ok \xff", "none": b""}
    provider.script = lambda request: Response(200, bodies[request.json["key"]])
    for key in bodies:
        app.enqueue("ship", key)
    await app.drain(ship={"url": provider.url, "max_response_bytes": 10})

    assert {key: app.box.get("ship", key).result for key in bodies} == {
        "fits": {"status": 200, "body": {"a": 1234}},
        "over": {"status": 200, "body": "one two ", "truncated": True},
        "text": {"status": 200, "body": "ok \ufffd"},
        "none": {"status": 200, "body": None},
    }


@pytest.mark.parametrize("new_loop", [asyncio.SelectorEventLoop, uvloop.new_event_loop])
@pytest.mark.parametrize("waiting", ["Sockets", "LoopSockets"])  # the second serves off Linux
def test_no_answer_stalls_or_crashes_a_batch(app, provider, new_loop, waiting, caplog, monkeypatch):
    monkeypatch.setattr(pool, "Sockets", getattr(sockets, waiting))

    def drip(start, drop):
        yield start
        while not provider.closed.wait(0.05):
            yield drop

    ok, failed = b"HTTP/1.1 200 OK\r\n", b"HTTP/1.1 500 No\r\n"
    answers = {
        "huge": ("applied", Response(200, b"x " * 10**7)),
        "binary": ("applied", Response(200, bytes(range(256)) * 50)),
        "binary error": ("rejected", Response(400, bytes(range(256)) * 50)),
        "endless": ("applied", Raw(chain([ok + b"\r\n"], repeat(b"x" * 9999)))),
        "endless error": ("unknown", Raw(chain([failed + b"\r\n"], repeat(b"\0" * 9999)))),
        "endless headers": ("applied", Raw(chain([ok], repeat(b"A: b\r\n" * 999)))),
        "endless 100s": ("unknown", Raw(repeat(b"HTTP/1.1 100 Continue\r\n\r\n" * 99))),
        "upgrade": ("unknown", Raw([b"HTTP/1.1 101 Switching\r\nUpgrade: x\r\n\r\n"])),
        "slow body": ("applied", Raw(drip(ok + b"\r\n", b"x"))),
        "slow status": ("unknown", Raw(drip(b"HTTP/1.1", b" "))),
        "silent": ("unknown", Raw(drip(b"", b""))),
        "not http": ("unknown", Raw([b"\xff\0garbage\r\n\r\n"])),
        "short": ("applied", Raw([ok + b"Content-Length: 99\r\n\r\n{"])),
        "bad chunks": ("applied", Raw([ok + b"Transfer-Encoding: chunked\r\n\r\n\xff\r\n"])),
        "bad header": ("applied", Raw([ok + b"Transfer-Encoding: \xff\xfe\r\n\r\nx"])),
        "deep": ("applied", Response(200, b"[" * 30_000 + b"]" * 30_000)),
        "deepish": ("applied", Response(200, b"[" * 900 + b"]" * 900)),
        "deepish error": ("rejected", Response(400, b"[" * 900 + b"]" * 900)),
        "odd json": ("applied", Response(200, b'["\\ud800", 1e999, NaN]')),
        "nul json": ("applied", Response(200, b'{"\\u0000": "\\u0000"}')),
        "long number": ("applied", Response(200, b"9" * 50_000)),
        **{f"fine {n}": ("applied", None) for n in range(20)},
    }
    provider.script = lambda request: answers[request.json["key"]][1]
    for key in answers:
        app.enqueue("ship", key)
    with asyncio.Runner(loop_factory=new_loop) as runner:
        runner.run(app.drain(ship={"url": provider.url, "timeout": "3s", **ONE_TRY}))

    assert endings(app, *answers) == {key: ending for key, (ending, _) in answers.items()}
    assert len(provider.requests) == len(answers)
    assert all(app.box.get("ship", k).error for k, (e, _) in answers.items() if e != "applied")
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []
