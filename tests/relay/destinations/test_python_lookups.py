"""Python functions as lookups."""

import asyncio
import threading

import pytest

from outbox import ABSENT, Found
from tests.support.waiting import eventually


def time_out(effect):
    raise TimeoutError


def note(app, key):
    return app.box.get("ship", key).status.lookup_note


@pytest.mark.parametrize("shape", ["sync", "async", "list", "by id", "by id text"])
async def test_a_lookup_confirms_what_landed_and_frees_what_did_not(app, shape):
    ledger, sizes = [], set()

    def send(effect):
        if effect.attempts > 1 or effect.payload["n"] % 2:
            ledger.append(effect.key)
        if effect.attempts == 1:
            raise TimeoutError

    def find(effect):
        return Found(effect.key) if effect.key in ledger else ABSENT

    async def find_async(effect):
        return find(effect)

    def find_all(effects):
        sizes.add(len(effects))
        return [find(effect) for effect in effects]

    lookup = {
        "sync": {"call": find},
        "async": {"call": find_async},
        "list": {"call": find_all, "batch": 4},
        "by id": {"call": lambda all: {e.id: find(e) for e in all}, "batch": 4},
        "by id text": {"call": lambda all: {str(e.id): find(e) for e in all}, "batch": 4},
    }[shape] | {"settle": "100ms"}
    app.enqueue_many("ship", 10)
    async with app.relay(ship={"call": send, "lookup": lookup, "breaker_after": 100}):
        await eventually(lambda: app.counts("ship") == {"succeeded": 10})

    assert sorted(ledger) == [str(n) for n in range(10)]
    assert app.box.get("ship", "3").result == "3"
    assert all(size <= 4 for size in sizes)


async def test_a_lookup_that_errs_or_answers_anything_else_tells_nothing(app):
    answers = [None, True, False, [], Found, OSError(), SystemExit(), GeneratorExit()]
    answers += [KeyboardInterrupt(), asyncio.CancelledError()]

    def find(effect):
        if isinstance(answer := answers[effect.payload["n"]], BaseException):
            raise answer
        return answer

    app.enqueue_many("ship", len(answers))
    lookup = {"call": find, "settle": "1ms", "trust_absent": True}
    async with app.relay(ship={"call": time_out, "lookup": lookup, "breaker_after": 100}):
        await eventually(lambda: all("can't tell" in note(app, str(n)) for n in range(10)))

    assert app.counts("ship") == {"unknown": 10}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [({}, "no entry"), ([], "0 answers for 1"), ({ABSENT}, "a set, not a list"), (None, "None")],
)
async def test_a_batch_that_is_not_answered_one_by_one_tells_nothing(app, answer, reason):
    app.enqueue("ship", "a")
    lookup = {"call": lambda effects: answer, "batch": 9, "settle": "1ms", "trust_absent": True}
    async with app.relay(ship={"call": time_out, "lookup": lookup}):
        await eventually(lambda: reason in note(app, "a"))

    assert (app.state("ship", "a"), app.box.get("ship", "a").attempts) == ("unknown", 1)


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_lookup_that_hangs_holds_up_no_other(app, is_async):
    release = threading.Event()

    def find(effect):
        return release.wait(60) if effect.key == "hangs" else Found()

    async def find_async(effect):
        return await asyncio.sleep(60) if effect.key == "hangs" else Found()

    lookup = {"call": find_async if is_async else find}
    table = {"call": time_out, "timeout": "200ms", "concurrency": 1, "lookup": lookup}
    async with app.relay(ship=table):
        app.enqueue("ship", "hangs")
        await eventually(lambda: "no answer within 200ms" in note(app, "hangs"))
        app.enqueue("ship", "later")
        await eventually(lambda: app.state("ship", "later") == "succeeded")
    release.set()

    assert app.state("ship", "hangs") == "unknown"
