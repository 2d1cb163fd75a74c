"""Python functions as destinations."""

import asyncio
import threading
from functools import partial, wraps

import pytest

from idempotency import once
from outbox import ABSENT, NotApplied, Rejected, SettingsError
from relay.engine.dispatcher import Dispatcher
from tests.relay.destinations.support import ONE_TRY, endings
from tests.relay.engine.leases import renewed_for
from tests.support.waiting import eventually


def plain(seen, effect):
    seen.append(effect.key)
    return "done"


async def awaited(seen, effect):
    await asyncio.sleep(0)
    return plain(seen, effect)


class Plain:
    def __init__(self, seen):
        self.seen = seen

    def __call__(self, effect):
        return plain(self.seen, effect)


class Awaited(Plain):
    async def __call__(self, effect):
        return await awaited(self.seen, effect)


def injecting(seen):
    return wraps(plain)(lambda effect: plain(seen, effect))


def forgetting_to_await(seen):
    async def send(effect):
        return awaited(seen, effect)

    return send


SHAPES = {
    "partial": lambda seen: partial(plain, seen),
    "async partial": lambda seen: partial(awaited, seen),
    "object": Plain,
    "async object": Awaited,
    "async method": lambda seen: Awaited(seen).__call__,
    "lambda around async": lambda seen: lambda effect: awaited(seen, effect),
    "decorator that adds an argument": injecting,
    "async that returns a coroutine": forgetting_to_await,
}


@pytest.mark.parametrize("shape", SHAPES)
async def test_every_shape_of_callable_runs_to_its_end(app, shape):
    seen = []
    app.enqueue("ship", "a")
    await app.drain(ship={"call": SHAPES[shape](seen)})

    assert (seen, app.box.get("ship", "a").result) == (["a"], "done")


async def test_a_generator_that_never_ran_is_no_success(app):
    def send(effect):
        yield

    app.enqueue("ship", "a")
    await app.drain(ship={"call": lambda effect: send(effect)})

    assert "returned a generator" in app.box.get("ship", "a").error
    assert app.state("ship", "a") == "unknown"


class Unprintable(Exception):
    def __str__(self):
        raise ValueError


@pytest.mark.parametrize("is_async", [False, True])
async def test_only_declared_errors_are_certain_and_none_ends_the_relay(app, is_async):
    certain = {
        "not_applied": [NotApplied(), ConnectionRefusedError(), KeyError()],
        "rejected": [Rejected(), IndexError()],
    }
    uncertain = [
        *(ConnectionResetError(), TimeoutError(), StopIteration(), Unprintable()),
        *(SystemExit(1), KeyboardInterrupt(), GeneratorExit(), asyncio.CancelledError()),
        *(BaseException("\0\ud800"), ExceptionGroup("", [NotApplied(), OSError()])),
    ]
    groups = certain | {"unknown": uncertain}
    errors = {type(e).__name__: (e, ending) for ending, group in groups.items() for e in group}

    def send(effect):
        raise errors[effect.key][0]

    async def send_async(effect):
        send(effect)

    for key in errors:
        app.enqueue("ship", key)
    declared = {
        "not_applied": ["builtins:ConnectionRefusedError", KeyError],
        "rejected": [LookupError],
    }
    call = send_async if is_async else send
    await app.drain(ship={"call": call, "concurrency": 2, **declared, **ONE_TRY})

    assert endings(app, *errors) == {key: ending for key, (_, ending) in errors.items()}


async def test_a_call_can_say_when_to_try_again(app):
    def send(effect):
        raise NotApplied("busy", retry_after="1h")

    app.enqueue("ship", "a")
    async with app.relay(ship={"call": send}):
        await eventually(lambda: app.box.get("ship", "a").error)

    effect = app.box.get("ship", "a")
    assert effect.status.due_at >= effect.created_at.timestamp() + 3600


async def test_a_result_that_cannot_be_kept_is_still_a_success(app):
    loop = []
    loop.append(loop)
    results = [object(), float("nan"), loop, "\ud800", {1: 2}, "x" * 5 * 2**20]
    app.enqueue_many("ship", len(results))
    await app.drain(ship={"call": lambda effect: results[effect.payload["n"]]})

    assert app.counts("ship") == {"succeeded": len(results)}
    for n in range(len(results)):
        assert app.box.get("ship", str(n)).result is None
        assert "result was not kept" in app.operations.story("ship", str(n)).history[0].detail


async def test_an_async_call_is_cancelled_at_its_timeout_and_others_go_on(app):
    cancelled = []

    async def send(effect):
        try:
            await asyncio.sleep(100 if effect.key == "0" else 0)
        except asyncio.CancelledError:
            cancelled.append(effect.key)
            raise

    app.enqueue_many("ship", 5)
    table = {"timeout": "300ms", "concurrency": 1, "not_applied": [TimeoutError]}
    await app.drain(ship={"call": send, **table})

    assert (cancelled, app.counts("ship")) == (["0"], {"unknown": 1, "succeeded": 4})
    assert "timeout of 300ms" in app.box.get("ship", "0").error


@pytest.mark.parametrize("license", ["dedupes_for", "lookup"])
@pytest.mark.parametrize("late", ["applied", "not_applied"])
async def test_a_thread_past_its_timeout_is_unknown_until_it_ends(app, license, late):
    release, calls = threading.Event(), []

    def send(effect):
        calls.append(release.is_set())
        release.wait(60)
        if late == "not_applied" and len(calls) == 1:
            raise NotApplied
        return len(calls)

    lookup = {"call": lambda effect: ABSENT, "settle": "10ms", "trust_absent": True}
    contract = {"dedupes_for": "forever"} if license == "dedupes_for" else {"lookup": lookup}
    app.enqueue("ship", "a")
    async with app.relay(lease="600ms", ship={"call": send, "timeout": "100ms", **contract}):
        await eventually(lambda: app.state("ship", "a") == "unknown")
        await renewed_for(app, 1)  # past the lease, the timeout and settle
        assert (app.state("ship", "a"), calls) == ("unknown", [False])
        release.set()
        await eventually(lambda: app.state("ship", "a") == "succeeded")

    assert calls == ([False] if late == "applied" else [False, True])
    assert app.box.get("ship", "a").result == len(calls)
    assert late in app.history("ship", "a")


async def test_stopping_the_relay_does_not_declare_a_living_thread_ended(app, monkeypatch):
    async def close_and_record(dispatcher, close=Dispatcher.close):
        await close(dispatcher)
        await eventually(lambda: dispatcher.recorder.is_idle)  # the worker's last report is written

    monkeypatch.setattr(Dispatcher, "close", close_and_record)
    release = threading.Event()
    app.enqueue("ship", "a")
    async with app.relay(ship={"call": lambda effect: release.wait(60), "timeout": "50ms"}):
        await eventually(lambda: app.state("ship", "a") == "unknown")
    release.set()

    assert [doubt.living for doubt in app.box.get("ship", "a").status.doubts] == [True]


def test_a_thread_that_hangs_lets_the_process_exit(app):
    app.write("stuck.py", "import time\ndef send(effect): time.sleep(1000)")
    app.configure(ship={"call": "stuck:send", "timeout": "100ms"})
    app.enqueue("ship", "a")
    app.cli("relay", "--drain")

    assert app.state("ship", "a") == "unknown"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"call": "no_such_module:send"}, "Cannot import"),
        ({"call": "os:sep"}, "not a function"),
        ({"call": "ast:walk"}, "not a function that runs when called"),
        ({"call": plain}, "must take one argument"),
        ({"listing": plain}, "listing must take one argument"),
        ({"listing": "os:sep"}, "listing must take one argument"),
        ({"rejected": [int]}, "List exception classes"),
        ({"lookup": {"call": plain}}, "lookup.call must take one argument"),
    ],
)
def test_bad_settings_are_refused_at_the_start(empty_app, table, message):
    with pytest.raises(SettingsError, match=f"destinations.ship.*{message}"):
        empty_app.relay(ship={"call": id, **table})


def test_a_call_that_once_wraps_must_take_the_effect_too(app):
    charge = once(app.box, "charge", key="k")(lambda order_id, cents: None)
    with pytest.raises(SettingsError, match="call must take one argument"):
        app.relay(ship={"call": charge})
